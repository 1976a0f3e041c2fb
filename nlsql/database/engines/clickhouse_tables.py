"""What ClickHouse's tables are made of. Besides views, several engines give other tables' rows."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from nlsql.database.guard.policy import Uses, uses_in
from nlsql.database.guard.rules import Path
from nlsql.sql.dialects import NEEDS_FINAL

# To read one takes messages off a queue, or runs a program or a statement.
_ACTIVE_ENGINES = re.compile(
    r"Kafka|RabbitMQ|NATS|Pulsar|FileLog|\w+Queue|Executable\w*|QueryRunner"
)
_READING_ENGINES = ("Merge", "Distributed", "Buffer", "Alias", "Loop", "Dictionary", "Remote")
_AS_FUNCTION = re.compile(r" AS \w+\(")
_KINDS = {"View": "view", "MaterializedView": "materialized view"}
_WRAPPER = re.compile(r"(?:LowCardinality|Nullable)\((.*)\)|SimpleAggregateFunction\(\w+, (.*)\)")
_STRING = r"'((?:[^'\\]|\\.)*)'"


class StoredColumn(NamedTuple):
    name: str
    type: str
    comment: str
    formula_kind: str
    formula: str


@dataclass
class StoredTable:
    path: Path
    engine: str
    comment: str
    creation: str
    columns: list[StoredColumn] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return _KINDS.get(self.engine, "table")

    @property
    def is_active(self) -> bool:
        return bool(_ACTIVE_ENGINES.fullmatch(self.engine)) or "SOURCE(EXECUTABLE" in self._tail

    @property
    def note(self) -> str | None:
        needs_final = re.search("Replacing|Collapsing|Coalescing", self.engine)
        notes = (self.comment, f"{self.engine}: {NEEDS_FINAL}" if needs_final else "")
        return ". ".join(filter(None, notes)) or None

    def definition(self, others: Collection[Path]) -> str:
        """Return a query that gives its columns, unless they are simply stored."""
        if self.kind != "table":
            return re.sub(r"(?s).*?\bAS (?=\(*(?:SELECT|WITH)\b)", "", self._tail, count=1)
        if read := self._sources(others):
            return " UNION ALL ".join(f"SELECT * FROM {_quoted(*own)}" for own in read)
        if not any(own.formula for own in self.columns):
            return ""
        listed = (
            f"{own.formula} AS {_quoted(own.name)}" if own.formula else _quoted(own.name)
            for own in self.columns
        )
        return f"SELECT {', '.join(listed)} FROM {_quoted(*self.path)}"

    def uses(self, definition: str) -> Uses:
        """Only a view, an ALIAS and a table function are worked out when the table is read."""
        if self.kind != "table":
            return uses_in(self._tail) | uses_in(
                self.creation.partition("(")[0].partition(" TO ")[2]
            )
        formulas = (own.formula for own in self.columns if own.formula_kind == "ALIAS")
        function = _AS_FUNCTION.match(self._tail)
        running = " ".join([*formulas, function[0] if function else ""])
        return Uses(uses_in(running).calls, uses_in(definition).reads)

    def _sources(self, others: Collection[Path]) -> list[Path]:
        """Return at least the tables whose rows it gives."""
        if self.engine not in _READING_ENGINES:
            return []
        words = set(re.findall(r"\w+", self._tail))
        texts = [_unescaped(own) for own in re.findall(_STRING, self._tail)]
        patterns = texts[:2] if self.engine == "Merge" else ()
        return [
            own
            for own in others
            if own != self.path
            if own[-1] in words
            or own[-1] in texts
            or any(_matches(one, own[-1]) for one in patterns)
        ]

    @cached_property
    def _tail(self) -> str:
        """What follows the list of its columns in the statement that made it."""
        depth = 0
        for found in re.finditer(rf"{_STRING}|`(?:[^`\\]|\\.)*`|[()]| AS ", self.creation):
            depth += (found[0] == "(") - (found[0] == ")")
            if not depth and found[0] in (")", " AS "):
                return self.creation[found.start() + (found[0] == ")") :]
        return self.creation


def _quoted(*path: str) -> str:
    return ".".join(exp.to_identifier(own, quoted=True).sql("clickhouse") for own in path)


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
