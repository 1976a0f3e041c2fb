"""Having MetricFlow write the SQL of a metric query. It runs none."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from threading import Lock
from types import SimpleNamespace
from typing import Any, cast

from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlClient, SqlEngine
from metricflow_semantics.errors.error_classes import InformativeUserError
from metricflow_semantics.model.dbt_manifest_parser import (
    parse_manifest_from_dbt_generated_manifest,
)
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

from nlsql.core.files import read_text, stamp
from nlsql.errors import ActionError, ArgumentError, UsageError
from nlsql.knowledge.dbt.conditions import Condition
from nlsql.knowledge.dbt.transpiling import NotCompiledError, transpiled
from nlsql.knowledge.entries import TableName

# By sqlglot's name for the dialect.
_RENDERERS = {
    "duckdb": (SqlEngine.DUCKDB, "duckdb_renderer:DuckDbSqlPlanRenderer"),
    "postgres": (SqlEngine.POSTGRES, "postgres:PostgresSQLSqlPlanRenderer"),
    "trino": (SqlEngine.TRINO, "trino:TrinoSqlPlanRenderer"),
    "bigquery": (SqlEngine.BIGQUERY, "big_query:BigQuerySqlPlanRenderer"),
    "databricks": (SqlEngine.DATABRICKS, "databricks:DatabricksSqlPlanRenderer"),
    "redshift": (SqlEngine.REDSHIFT, "redshift:RedshiftSqlPlanRenderer"),
    "snowflake": (SqlEngine.SNOWFLAKE, "snowflake:SnowflakeSqlPlanRenderer"),
}
_NOT_A_DIMENSION = "where takes only dimensions, named as in by, and no metric."
_TABLE = re.compile(r"nlsql\.table_(\d+)\b")
# MetricFlow numbers its aliases from one counter for the whole process.
_LOCK = Lock()


@dataclass(frozen=True)
class MetricQuery:
    metrics: Sequence[str]
    by: Sequence[str] = ()
    where: str | None = None
    order: Sequence[str] = ()
    limit: int | None = None


@dataclass(frozen=True)
class _Project:
    engine: MetricFlowEngine
    tables: Sequence[TableName]
    """By their numbers in the SQL."""
    entities: frozenset[str]


def compile_query(
    query: MetricQuery, manifest: Path, dialect: str, name_of: Callable[[TableName], str]
) -> str:
    """`name_of` gives a table's name in this database, which may not be dbt's target."""
    condition = Condition(query.where, dialect) if query.where else None
    with _LOCK:
        project = _load(manifest, stamp(manifest), dialect if dialect in _RENDERERS else "duckdb")
        request = MetricFlowQueryRequest.create(
            metric_names=query.metrics,
            group_by_names=query.by,
            where_constraints=[condition.template(project.entities)] if condition else None,
            order_by_names=query.order or query.by,
            limit=query.limit,
        )
        try:
            sql = project.engine.explain(request).sql_statement.without_descriptions.sql
        except InformativeUserError as error:
            # A name in a condition that it cannot read gives a whole traceback.
            cause = _NOT_A_DIMENSION if "Traceback" in str(error) else " ".join(str(error).split())
            raise ArgumentError(cause) from None
        except Exception as error:
            # It has no one class for a query that it cannot plan.
            raise NotCompiledError(f"MetricFlow failed: {_cause(error)}") from None
    sql = sql if dialect in _RENDERERS else transpiled(sql, dialect)
    sql = _TABLE.sub(lambda match: name_of(project.tables[int(match[1])]), sql)
    return condition.put_into(sql) if condition else sql


@lru_cache(maxsize=4)
def _load(path: Path, _version: object, dialect: str) -> _Project:
    for name in ("metricflow", "metricflow_semantics", "metricflow_semantic_interfaces"):
        # They would write over the live view.
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    kind, renderer = _RENDERERS[dialect]
    client = SimpleNamespace(
        sql_engine_type=kind, sql_plan_renderer=resolve_name(f"metricflow.sql.render.{renderer}")()
    )
    try:
        manifest = parse_manifest_from_dbt_generated_manifest(read_text(path))
        spines = manifest.project_configuration.time_spines
        owners: list[Any] = [*manifest.semantic_models, *spines]
        tables = [
            TableName(own.node_relation.alias, own.node_relation.schema_name) for own in owners
        ]
        for number, owner in enumerate(owners):
            owner.node_relation.relation_name = f"nlsql.table_{number}"
        for older in manifest.project_configuration.time_spine_table_configurations:
            *_, schema, name = (part.strip('"`') for part in older.location.split("."))
            older.location = f"nlsql.table_{len(tables)}"
            tables.append(TableName(name, schema))
        engine = MetricFlowEngine(SemanticManifestLookup(manifest), cast(SqlClient, client))
    except UsageError as error:
        raise ActionError(str(error)) from None
    except Exception as error:
        raise NotCompiledError(f"MetricFlow cannot read {path.name}: {_cause(error)}") from None
    entities = (own.name for model in manifest.semantic_models for own in model.entities)
    return _Project(engine, tables, frozenset(entities))


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:200].removesuffix(".") + "."
