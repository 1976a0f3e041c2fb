"""The TOML files at the top of a knowledge folder."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from nlsql.config import Names, Text
from nlsql.core.files import read_toml
from nlsql.errors import UsageError
from nlsql.knowledge.entries import LIKE_SQL, Definition, Domain, Example, Rule, TableNote
from nlsql.knowledge.knowledge import Knowledge
from nlsql.knowledge.shapes import Strict, sentences, validated


class _Entry(Strict, extra="allow"):
    definition: str = ""
    sql: Text | None = None
    synonyms: Names = []


class _Rule(Strict):
    text: Text
    table: Text | None = None
    where: Text | None = None
    database: Text | None = None


class _Rules(Strict):
    version: Literal[1] = 1
    rules: list[_Rule] = []


class _Note(Strict):
    note: str = ""
    columns: dict[str, str] = {}


class _Domain(Strict):
    tables: Names
    description: str = ""


class _Example(Strict):
    question: Text
    sql: Names
    database: Text | None = None


class _Examples(Strict):
    examples: list[_Example] = []


def _or_just(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


def _glossary(path: Path, database: str | None) -> Knowledge:
    def definitions(section: Mapping[str, Any]) -> Iterator[Definition]:
        for term, value in section.items():
            if isinstance(value, list) or not str(value).strip():
                raise UsageError(f'{path}: write {term} as "term" = "definition".')
            if not isinstance(value, dict):
                yield Definition(term, str(value).strip(), database)
            elif "definition" in value or "synonyms" in value or _is_sql(value):
                own = validated({term: value}, dict[str, _Entry], path)[term]
                others = (f"{key}: {text}" for key, text in (own.model_extra or {}).items())
                text = sentences(own.definition, *others)
                yield Definition(term, text, database, own.sql, tuple(own.synonyms))
            else:
                # Any other section only groups its terms.
                yield from definitions(value)

    return Knowledge(definitions=list(definitions(read_toml(path))))


def _is_sql(section: Mapping[str, Any]) -> bool:
    """A group may well have the term SQL."""
    return section.keys() == {"sql"} or bool(LIKE_SQL.search(str(section.get("sql"))))


def _rules(path: Path, database: str | None) -> Knowledge:
    rules = validated(read_toml(path), _Rules, path).rules
    return Knowledge(
        rules=[Rule(own.text, own.table, own.where, own.database or database) for own in rules]
    )


def _tables(path: Path, database: str | None) -> Knowledge:
    notes = validated(read_toml(path), dict[str, Annotated[_Note, _or_just("note")]], path)
    return Knowledge(
        notes=[TableNote(table, own.note, own.columns, database) for table, own in notes.items()]
    )


def _domains(path: Path, database: str | None) -> Knowledge:
    found = validated(read_toml(path), dict[str, Annotated[_Domain, _or_just("tables")]], path)
    return Knowledge(
        domains=[
            Domain(name, tuple(own.tables), own.description, database)
            for name, own in found.items()
        ]
    )


def _examples(path: Path, database: str | None) -> Knowledge:
    found = validated(read_toml(path), _Examples, path).examples
    return Knowledge(
        examples=[Example(own.question, tuple(own.sql), own.database or database) for own in found]
    )


READERS: dict[str, Callable[[Path, str | None], Knowledge]] = {
    "glossary.toml": _glossary,
    "rules.toml": _rules,
    "tables.toml": _tables,
    "domains.toml": _domains,
    "examples.toml": _examples,
}
