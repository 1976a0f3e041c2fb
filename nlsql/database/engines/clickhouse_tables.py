"""What ClickHouse's tables are made of. Besides views, several engines give other tables' rows."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from nlsql.database.guard.rules import Path

# To read one takes messages off a queue, or runs a program or a statement.
_ACTIVE_ENGINES = re.compile(
    r"Kafka|RabbitMQ|NATS|Pulsar|FileLog|\w+Queue|Executable\w*|QueryRunner"
)
_KINDS = {"View": "view", "MaterializedView": "materialized view"}
_WRAPPER = re.compile(r"(?:LowCardinality|Nullable)\((.*)\)|SimpleAggregateFunction\(\w+, (.*)\)")
_STRING = r"'((?:[^'\\]|\\.)*)'"


class StoredTable(NamedTuple):
    database: str
    name: str
    engine: str
    comment: str
    query: str
    engine_call: str
    creation: str

    @property
    def path(self) -> Path:
        return self.database, self.name

    @property
    def kind(self) -> str:
        return _KINDS.get(self.engine, "table")

    @property
    def is_active(self) -> bool:
        return bool(_ACTIVE_ENGINES.fullmatch(self.engine)) or "EXECUTABLE" in self._origin.upper()

    def definition(self, others: Collection[Path]) -> str:
        """Return a query that reads at least the tables that this one does, or nothing."""
        texts = [_unescaped(own) for own in re.findall(_STRING, self.engine_call)]
        if self.engine == "Merge" and texts:
            read = [own for own in others if own != self.path and _matches(texts[-1], own[-1])]
        elif self.engine_call or self._origin:
            words = {*texts, *re.findall(r"\w+", self.engine_call + self._origin)}
            read = [own for own in others if own != self.path and own[-1] in words]
        else:
            return self.query
        names = (exp.table_(name, database, quoted=True) for database, name in read)
        return " UNION ALL ".join(f"SELECT * FROM {own.sql('clickhouse')}" for own in names)

    @property
    def target(self) -> str:
        """The table in which a materialized view keeps its rows, if it names one."""
        found = re.match(r"CREATE MATERIALIZED VIEW [^(]*? TO (\S+)", self.creation)
        return found[1] if found else ""

    @property
    def _origin(self) -> str:
        return self.creation.partition(" SOURCE(")[2] if self.engine == "Dictionary" else ""


def plain_type(declared: str) -> str:
    """Drop what only says how values are stored, and write an enum as other engines do."""
    while wrapped := _WRAPPER.fullmatch(declared):
        declared = wrapped[1] or wrapped[2]
    return re.sub(rf"Enum\d+\(((?:{_STRING}|[^'()])*)\)", _enum, declared)


def _enum(found: re.Match[str]) -> str:
    labels = (_unescaped(own).replace("'", "''") for own in re.findall(_STRING, found[1]))
    return "Enum('{}')".format("', '".join(labels))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _matches(pattern: str, name: str) -> bool:
    with suppress(re.error):
        return bool(re.search(pattern, name))
    return True
