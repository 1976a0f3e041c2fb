"""Full-text search over short texts, in any script."""

import sqlite3
from collections.abc import Iterable, Sequence

from nlsql.language.words import in_pairs, without_accents

Found = tuple[str, str]
"""A text's label, and the text."""


class TextIndex:
    """Each text belongs to a numbered group, to which a search can be held."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.executescript(
            "CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5("
            "words, grp, label UNINDEXED, text UNINDEXED, tokenize = 'porter unicode61');"
            "CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab(texts, 'row')"
        )

    def add(self, texts: Iterable[Found], group: int = 0) -> None:
        rows = ((in_pairs(without_accents(text)), group, label, text) for label, text in texts)
        self._connection.executemany("INSERT INTO texts VALUES (?, ?, ?, ?)", rows)

    def search(self, words: Sequence[str], limit: int, groups: Sequence[int] = ()) -> list[Found]:
        """Those with any of the words, best first."""
        if not words:
            return []
        query = f"words: ({_any_of(words)})" + f" AND grp: ({_any_of(groups)})" * bool(groups)
        sql = "SELECT label, text FROM texts(?) ORDER BY rank LIMIT ?"
        return self._connection.execute(sql, (query, limit)).fetchall()

    def stems_beginning(self, start: str) -> list[str]:
        sql = "SELECT term FROM vocabulary WHERE term >= ? AND term < ?"
        return [term for (term,) in self._connection.execute(sql, (start, f"{start}\U0010ffff"))]


def _any_of(words: Iterable[object]) -> str:
    """In quotes, so that no word is read as an operator."""
    return " OR ".join('"{}"'.format(str(word).replace('"', '""')) for word in words)
