"""Describing dbt's metrics to a model. MetricFlow alone turns them into SQL."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from nlsql.knowledge.entries import Definition, Metric
from nlsql.knowledge.shapes import Foreign, as_mapping, sentences

_REFERENCE = re.compile(r"""\{\{\s*\w+\(\s*["']([\w]+)["'][^{}]*\}\}""")
_UNSAID = {
    "name",
    "description",
    "label",
    "type",
    "config",
    "meta",
    "metadata",
    "tags",
    "is_private",
}
_UNSAID |= {"input_measures", "create_metric", "is_partition"}
_WRAPPERS = {"type_params", "cumulative_type_params", "where_filters", "where_sql_template"}
_WRAPPERS |= {"metric_aggregation_params", "conversion_type_params"}


class _Member(Foreign, extra="allow"):
    """An entity, a dimension, a measure or a metric."""

    name: str
    type: str = ""
    label: str = ""
    description: str = ""
    expr: str | bool = ""
    create_metric: bool = False


class _SemanticModel(Foreign):
    name: str
    model: str = ""
    node_relation: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    primary_entity: str = ""
    entities: list[_Member] = []
    dimensions: list[_Member] = []
    measures: list[_Member] = []

    @property
    def table(self) -> str:
        named = re.findall(r"""["'](\w+)["']""", self.model)
        return str(self.node_relation.get("alias") or (named or [self.name])[-1])

    @property
    def keys(self) -> list[str]:
        """The entities by which its dimensions are reached, the primary one first."""
        own = (entity for entity in self.entities if entity.type.lower() != "foreign")
        names = [one.name for one in sorted(own, key=lambda one: one.type.lower() != "primary")]
        return [*filter(None, [self.primary_entity]), *names]


class _Model(Foreign):
    """In dbt's newest YAML, a model holds its own metrics."""

    name: str
    agg_time_dimension: str = ""
    metrics: list[_Member] = []


class SemanticLayer(Foreign):
    semantic_models: list[_SemanticModel] = []
    metrics: list[_Member] = []
    models: list[_Model] = []

    def add(self, other: "SemanticLayer") -> None:
        self.semantic_models += other.semantic_models
        self.metrics += other.metrics
        for model in other.models:
            place = {"table": model.name, "dated_by": model.agg_time_dimension}
            self.metrics += (own.model_copy(update=place) for own in model.metrics)
        for measure in (own for model in other.semantic_models for own in model.measures):
            if measure.create_metric:
                about = measure.model_dump(include={"name", "label", "description"})
                self.metrics.append(_Member.model_validate(about | {"measure": measure.name}))


def metrics_of(layer: SemanticLayer, manifest: Path | None, database: str | None) -> list[Metric]:
    describer, metrics = _Describer(layer), []
    for own in layer.metrics:
        if _type_param(own, "is_private"):
            continue
        summary = sentences(own.label, own.description, _how_it_accumulates(own))
        text = sentences(own.description, describer.recipe(own))
        definition = Definition(own.name, text, database, synonyms=(own.label,) * bool(own.label))
        dimensions = describer.dimensions(own.name)
        metrics.append(Metric(own.name, definition, summary, dimensions, manifest))
    return metrics


def _type_param(metric: _Member, name: str) -> object:
    return as_mapping(dict(metric).get("type_params")).get(name)


def _how_it_accumulates(metric: _Member) -> str:
    if metric.type != "cumulative":
        return ""
    which = as_mapping(_type_param(metric, "cumulative_type_params")).get("period_agg") or "first"
    return f"cumulative: over a longer period, it is the {which} of its days' values"


class _Describer:
    def __init__(self, layer: SemanticLayer) -> None:
        self._models = layer.semantic_models
        self._by_name = {model.name: model for model in self._models}
        self._metrics = {metric.name: metric.model_dump() for metric in layer.metrics}
        self._measures = {
            own.name: (model, own) for model in self._models for own in model.measures
        }

    def recipe(self, metric: _Member) -> str:
        return f"A {metric.type or 'simple'} metric: {self._said(self._metrics[metric.name])}"

    def dimensions(self, metric: str) -> tuple[str, ...]:
        """List those that each of its inputs has, in its own table or one join away."""
        each = [
            [name for own in model.entities for name in self._by_entity.get(own.name, ())]
            + [name for own in model.keys[:1] for name in self._by_entity[own]]
            for model in self._inputs(self._metrics[metric], {metric})
        ]
        shared = (name for name in (each or [[]])[0] if all(name in own for own in each))
        return tuple(dict.fromkeys(shared))

    @cached_property
    def _by_entity(self) -> dict[str, dict[str, str]]:
        """For each entity, the SQL of each of its dimensions."""
        found: dict[str, dict[str, str]] = {}
        for model in self._models:
            for key in model.keys:
                found.setdefault(key, {}).update(
                    (f"{key}__{own.name}", _in_table(own, model)) for own in model.dimensions
                )
        return found

    def _inputs(self, part: object, seen: set[str], key: str = "") -> Iterator[_SemanticModel]:
        if isinstance(part, dict):
            for own, value in part.items():
                yield from self._inputs(value, seen, key if own == "name" else own)
        elif isinstance(part, list):
            yield from (model for own in part for model in self._inputs(own, seen, key))
        elif not isinstance(part, str):
            return
        elif key.endswith("measure") and part in self._measures:
            yield self._measures[part][0]
        elif key == "semantic_model" and part in self._by_name:
            yield self._by_name[part]
        elif key.endswith(("ator", "metric", "metrics")) and part in self._metrics.keys() - seen:
            yield from self._inputs(self._metrics[part], seen | {part})

    def _said(self, part: object, key: str = "") -> str:
        """Write a metric's settings out as they are, with its measures and dimensions as SQL."""
        if isinstance(part, list):
            return (" AND " if "filter" in key else ", ").join(self._said(own, key) for own in part)
        if isinstance(part, dict):
            name = self._said(part["name"], key) if key and "name" in part else ""
            rest = ", ".join(
                said if own in _WRAPPERS else f"{own} {said}"
                for own, value in part.items()
                if own not in _UNSAID and (value or (value == 0 and value is not False))
                if (said := self._said(value, own))
            )
            return f"{name} ({rest})" if name and rest else name or rest
        if key.endswith("measure") and part in self._measures:
            model, own = self._measures[part]
            settings = {"dated_by": model.defaults.get("agg_time_dimension"), **dict(own)}
            how = settings.pop("agg", "")
            rest = self._said(settings | {"expr": ""})
            return f"{how} of {_in_table(own, model)}" + f" ({rest})" * bool(rest)
        return _REFERENCE.sub(lambda match: self._dimension(match[1]), " ".join(str(part).split()))

    def _dimension(self, name: str) -> str:
        entity, *_ = parts = name.split("__")[-2:]
        return self._by_entity.get(entity, {}).get("__".join(parts), name)


def _in_table(member: _Member, model: _SemanticModel) -> str:
    sql = " ".join(str(member.expr or member.name).split())
    return f"{model.table}.{sql}" if sql.isidentifier() else f"({sql}) in {model.table}"
