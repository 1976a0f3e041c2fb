"""Apache Ossie and Snowflake semantic model files.

Both name logical tables and fields. The knowledge that comes of them names the stored ones.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from nlsql.errors import UsageError
from nlsql.knowledge.documents import read_document
from nlsql.knowledge.entries import Definition, Example, Join, Passage, Rule, TableName, TableNote
from nlsql.knowledge.knowledge import Knowledge
from nlsql.knowledge.logical_sql import ANSI, LogicalTable, LogicalTables
from nlsql.knowledge.shapes import Foreign, one_of, read_yaml, sentences, validated

_OSSIE_VERSIONS = ("0.1", "0.2")
_SQL_DIALECTS = {
    "ANSI_SQL": "",
    "SNOWFLAKE": "snowflake",
    "DATABRICKS": "databricks",
    "BIGQUERY": "bigquery",
}
_MAX_MB = 20
_KEYS = re.compile(r"\b(?:semantic_model|datasets|base_table)\W?\s*:")


def _any_of(*names: str | AliasPath, default: Any) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class _Context(Foreign):
    instructions: str = ""
    synonyms: list[str] = []


class _Described(Foreign):
    name: str
    description: str = ""
    synonyms: list[str] = []
    ai_context: Annotated[
        _Context,
        BeforeValidator(lambda own: {"instructions": own} if isinstance(own, str) else own),
    ] = _Context()

    @property
    def other_names(self) -> tuple[str, ...]:
        return *self.synonyms, *self.ai_context.synonyms

    @property
    def text(self) -> str:
        return sentences(self.description, self.ai_context.instructions)

    @property
    def note(self) -> str:
        also = f"also: {', '.join(self.other_names)}" if self.other_names else ""
        return sentences(self.text, also)


class _Spelling(Foreign):
    dialect: str = "ANSI_SQL"
    expression: str


class _Member(_Described):
    """A field, a metric or a filter."""

    expr: str = ""
    spellings: list[_Spelling] = _any_of(AliasPath("expression", "dialects"), default=[])
    only_where: str = _any_of(AliasPath("filter", "expr"), default="")
    access_modifier: str = ""
    is_enum: bool = False
    sample_values: list[Any] = []

    @property
    def sql(self) -> tuple[str, str]:
        """Its text and its dialect."""
        usable = [own for own in self.spellings if own.dialect in _SQL_DIALECTS]
        if best := min(usable, key=lambda own: own.dialect != "ANSI_SQL", default=None):
            return best.expression, _SQL_DIALECTS[best.dialect]
        return self.expr, "snowflake"


class _Dataset(_Described):
    source: str = ""
    base_table: dict[str, str | None] = {}
    primary_key: list[str] = _any_of(AliasPath("primary_key", "columns"), "primary_key", default=[])
    fields: list[_Member] = _any_of("fields", "columns", default=[])
    dimensions: list[_Member] = []
    time_dimensions: list[_Member] = []
    facts: list[_Member] = _any_of("facts", "measures", default=[])
    metrics: list[_Member] = []
    filters: list[_Member] = []

    @property
    def members(self) -> list[_Member]:
        return [*self.fields, *self.dimensions, *self.time_dimensions, *self.facts]

    @property
    def table(self) -> TableName | None:
        """None if its source is a query."""
        if re.match(r"\W*(?:select|with)\s", self.source, re.IGNORECASE):
            return None
        parts = (
            self.source.split(".") if self.source else map(self.base_table.get, ("schema", "table"))
        )
        *_, schema, name = [None, *(own and own.strip('"`[] ') for own in parts)]
        return TableName(name, schema) if name else None


class _Pair(Foreign):
    left_column: str
    right_column: str


class _Relationship(Foreign):
    start: str = _any_of("from", "left_table", default=...)
    end: str = _any_of("to", "right_table", default=...)
    from_columns: list[str] = []
    to_columns: list[str] = []
    relationship_columns: list[_Pair] = []


class _VerifiedQuery(Foreign):
    question: str
    sql: str


class _Model(_Described):
    name: str = ""
    datasets: list[_Dataset] = _any_of("datasets", "tables", default=[])
    relationships: list[_Relationship] = []
    metrics: list[_Member] = []
    verified_queries: list[_VerifiedQuery] = []
    custom_instructions: str = ""
    for_sql: str = _any_of(AliasPath("module_custom_instructions", "sql_generation"), default="")


class _Models(Foreign):
    semantic_model: list[_Model]


def read_semantic_model(path: Path, name: str, database: str | None) -> Knowledge:
    """Any other YAML file gives nothing."""
    is_small = path.stat().st_size < _MAX_MB * 2**20
    # Other tools' files need not even be YAML: many are templates.
    content = read_yaml(path) if is_small and _KEYS.search(read_document(path)) else None
    if not isinstance(content, dict):
        return Knowledge()
    is_ossie = "semantic_model" in content or {"datasets", "version"} <= content.keys()
    version = str(content.get("version", _OSSIE_VERSIONS[0]))
    if is_ossie and ".".join(version.split(".")[:2]) not in _OSSIE_VERSIONS:
        raise UsageError(
            f"{path} has the unknown version {version[:50]}. "
            f"nlsql reads Ossie {' and '.join(_OSSIE_VERSIONS)}."
        )
    tables = content.get("tables")
    if "semantic_model" in content:
        models = validated(content, _Models, path).semantic_model
    elif is_ossie or (isinstance(tables, list) and any(map(_has_a_base, tables))):
        models = [validated(content, _Model, path)]
    else:
        models = []
    knowledge = Knowledge()
    for model in models:
        knowledge.add(_knowledge_of(model, name, database))
    return knowledge


def _has_a_base(table: object) -> bool:
    return isinstance(table, dict) and "base_table" in table


def _knowledge_of(model: _Model, file: str, database: str | None) -> Knowledge:
    tables = LogicalTables(
        {
            own.name: LogicalTable(
                own.table, {one.name: one.sql for one in [*own.metrics, *own.members]}
            )
            for own in model.datasets
        },
        {own.name: own.sql for own in model.metrics},
    )
    instructions = (model.ai_context.instructions, model.custom_instructions, model.for_sql)
    queries = [f"{own.name} is this query: {own.source}" for own in model.datasets if not own.table]
    return Knowledge(
        definitions=list(_definitions(model, tables, database)),
        rules=[Rule(sentences(text), database=database) for text in instructions if text.strip()],
        notes=[
            _note(own, own.table, model, tables, database) for own in model.datasets if own.table
        ],
        examples=[
            Example(own.question, (tables.stored_query(own.sql, "snowflake"),), database)
            for own in model.verified_queries
        ],
        passages=[Passage(file, text) for text in queries],
    )


def _definitions(
    model: _Model, tables: LogicalTables, database: str | None
) -> Iterator[Definition]:
    owned: list[tuple[str | None, _Member]] = [(None, metric) for metric in model.metrics]
    for dataset in model.datasets:
        computed = (own for own in dataset.members if not tables.column(dataset.name, own.name))
        owned += ((dataset.name, own) for own in (*dataset.metrics, *dataset.filters, *computed))
    for owner, member in owned:
        (sql, dialect), text = member.sql, member.text
        stored = tables.stored_expression(member.name, member.sql, owner, member.only_where)
        if sql and not stored:
            text = sentences(text, f"{sql} in {owner}" if owner else sql, member.only_where)
        if (text or stored) and member.access_modifier != "private_access":
            yield Definition(
                member.name, text, database, stored, member.other_names, dialect or ANSI
            )


def _note(
    dataset: _Dataset, table: TableName, model: _Model, tables: LogicalTables, database: str | None
) -> TableNote:
    def stored(owner: str, names: list[str]) -> tuple[str, ...]:
        return tuple(tables.column(owner, name) or name for name in names)

    columns = {}
    for member in dataset.members:
        if column := tables.column(dataset.name, member.name):
            is_renamed = column.casefold() != member.name.casefold()
            values = one_of(member.sample_values if member.is_enum else [])
            columns[column] = sentences(member.name * is_renamed, values, member.note)
    joins = []
    for own in model.relationships:
        near = own.from_columns or [pair.left_column for pair in own.relationship_columns]
        far = own.to_columns or [pair.right_column for pair in own.relationship_columns]
        if own.start.casefold() == dataset.name.casefold() and (target := tables.table(own.end)):
            joins.append(Join(stored(own.start, near), target, stored(own.end, far)))
    is_renamed = table.name.casefold() != dataset.name.casefold()
    text = sentences(dataset.name * is_renamed, dataset.note)
    key = stored(dataset.name, dataset.primary_key)
    return TableNote(table, text, columns, database, key, tuple(joins))
