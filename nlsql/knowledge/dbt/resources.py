"""dbt's models, seeds, snapshots and sources, and what their properties say of their tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import AliasChoices, Field

from nlsql.knowledge.entries import Join, TableName, TableNote
from nlsql.knowledge.shapes import Foreign, as_mapping, one_of, sentences

_QUOTED = re.compile(r"""(?<![=\w])(?<!= )["']([^"',()]+)["']""")
_Test = str | dict[str, Any]
_TESTS: Any = Field([], validation_alias=AliasChoices("data_tests", "tests"))


class Constraint(Foreign):
    type: str = ""
    columns: list[str] = []
    to: str = ""
    to_columns: list[str] = []


class Column(Foreign):
    name: str
    description: str = ""
    constraints: list[Constraint] = []
    tests: list[_Test] = _TESTS


class Config(Foreign):
    alias: str = ""
    enabled: bool | str = True
    materialized: str = ""


class Resource(Foreign):
    name: str
    source_name: str = ""
    alias: str = Field("", validation_alias=AliasChoices("alias", "identifier"))
    schema_name: str = Field("", alias="schema")
    relation_name: str = ""
    description: str = ""
    config: Config = Config()
    columns: list[Column] = []
    constraints: list[Constraint] = []
    tests: list[_Test] = _TESTS

    @property
    def table(self) -> TableName:
        return TableName(self.alias or self.config.alias or self.name, self.schema_name or None)

    @property
    def is_stored(self) -> bool:
        return self.config.enabled is not False and self.config.materialized != "ephemeral"


class Targets:
    """Finds the table that `ref('model')`, `source('name', 'table')` or a relation's name means."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self._tables = {(own.source_name, own.name): own.table for own in resources}
        self._tables |= {("relation", own.relation_name): own.table for own in resources}

    def find(self, reference: str) -> TableName | None:
        if "(" not in reference:
            return self._tables.get(("relation", reference)) if reference else None
        if not (names := _QUOTED.findall(reference)):
            return None
        source = names[0] if re.search(r"\bsource\s*\(", reference) else ""
        # A model need not have properties of its own.
        return self._tables.get((source, names[-1]), TableName(names[-1]))


def notes_of(resources: Sequence[Resource], database: str | None) -> list[TableNote]:
    targets = Targets(resources)
    return [_note(own, targets, database) for own in resources if own.is_stored]


def _note(resource: Resource, targets: Targets, database: str | None) -> TableNote:
    texts = {column.name: column.description for column in resource.columns}
    keys: list[list[str]] = []
    joins = []
    for kind, columns, arguments in _facts(resource):
        # One that holds for only some rows says nothing of the table.
        is_partial = arguments.get("where") or as_mapping(arguments.get("config")).get("where")
        far = _listed(arguments.get("field") or arguments.get("to_columns"))
        if kind in ("relationships", "foreign_key") and 0 < len(columns) == len(far):
            if target := targets.find(str(arguments.get("to", ""))):
                joins.append(Join(tuple(columns), target, tuple(far)))
        elif is_partial or not columns:
            continue
        elif kind == "accepted_values" and isinstance(values := arguments.get("values"), list):
            texts[columns[0]] = sentences(one_of(values), texts.get(columns[0]))
        elif kind in ("primary_key", "unique", "unique_combination_of_columns"):
            keys.insert(0 if kind == "primary_key" else len(keys), columns)
    return TableNote(
        resource.table,
        resource.description,
        texts,
        database,
        tuple(keys[0]) if keys else (),
        tuple(dict.fromkeys(joins)),
        dbt_kind="source" if resource.source_name else "model",
    )


def _facts(resource: Resource) -> Iterator[tuple[str, list[str], Mapping[str, Any]]]:
    """Yield each test and constraint as its kind, its columns and its arguments."""
    owners: list[Resource | Column] = [resource, *resource.columns]
    for owner in owners:
        own = [] if owner is resource else [owner.name]
        for constraint in owner.constraints:
            yield constraint.type, own or constraint.columns, constraint.model_dump()
        for test in owner.tests:
            kind, given = (
                (test, {}) if isinstance(test, str) else next(iter(test.items()), ("", {}))
            )
            if isinstance(test, dict) and "test_name" in test:
                kind, given = test["test_name"], test
            arguments = {**as_mapping(given), **as_mapping(as_mapping(given).get("arguments"))}
            named = arguments.get("combination_of_columns") or arguments.get("column_name")
            if as_mapping(arguments.get("config")).get("enabled") is not False:
                yield str(kind).rpartition(".")[2], own or _listed(named), arguments


def _listed(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [own.strip('"`') for own in values if isinstance(own, str)]
