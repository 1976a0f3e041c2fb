"""Finding tables and columns from a name that may be misspelt, or from a few words."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz, process

from nlsql.database.schema import Table

_SUGGESTIONS = 5
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_A-Za-z]+")


def find_table(tables: Sequence[Table], name: str) -> Table | None:
    for table in tables:
        if name in (table.name, table.sql_name):
            return table
    return next((table for table in tables if _bare(table.name) == _bare(name)), None)


def nearest_tables(tables: Sequence[Table], name: str) -> list[str]:
    return _nearest(name, {table.sql_name: table.name for table in tables})


def nearest_columns(tables: Sequence[Table], name: str) -> list[str]:
    choices = {
        f"{table.sql_name}.{column.sql_name}": column.name
        for table in tables
        for column in table.columns
    }
    return _nearest(name, choices)


def search_tables(tables: Sequence[Table], query: str) -> list[Table]:
    """The tables whose names, columns or comments resemble the words, best first."""
    wanted = _words(query)

    def score(table: Table) -> float:
        details = [table.comment or ""]
        details += [f"{column.name} {column.comment or ''}" for column in table.columns]
        name, rest = _words(table.name), _words(" ".join(details))
        return sum(2 * _resemblance(word, name) + _resemblance(word, rest) for word in wanted)

    scored = sorted(((score(table), table) for table in tables), key=lambda pair: -pair[0])
    return [table for points, table in scored if points]


def _nearest(name: str, choices: dict[str, str]) -> list[str]:
    matches = process.extract(name, choices, processor=_bare, limit=_SUGGESTIONS, score_cutoff=60)
    return [key for _, _, key in matches]


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip("\"'`[]").casefold()


def _words(text: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(text)}


def _resemblance(word: str, words: set[str]) -> float:
    # Scripts without spaces have whole phrases where others have words.
    scorer = fuzz.ratio if word.isascii() else fuzz.partial_ratio
    match = process.extractOne(word, list(words), scorer=scorer, score_cutoff=80)
    return match[1] if match else 0
