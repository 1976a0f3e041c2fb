"""Full-text search over short texts, in any script."""

import sqlite3
from collections.abc import Iterable, Sequence

from nlsql.language.words import in_pairs, without_accents

LabelledText = tuple[str, str]


class TextIndex:
    """An FTS5 index. Each text is in a numbered group, to which a search can be limited."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.executescript(
            "CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5("
            "words, grp, label UNINDEXED, text UNINDEXED, tokenize = 'porter unicode61');"
            "CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab(texts, 'row')"
        )

    def add(self, texts: Iterable[LabelledText], group: int = 0) -> None:
        rows = ((in_pairs(without_accents(text)), group, label, text) for label, text in texts)
        self._connection.executemany("INSERT INTO texts VALUES (?, ?, ?, ?)", rows)

    def search(
        self, words: Sequence[str], limit: int, groups: Sequence[int] = ()
    ) -> list[LabelledText]:
        """Find the texts that have any of the words, best first."""
        if not words:
            return []
        query = f"words: ({_any_of(words)})"
        if groups:
            query += f" AND grp: ({_any_of(groups)})"
        sql = "SELECT label, text FROM texts(?) ORDER BY rank LIMIT ?"
        return self._connection.execute(sql, (query, limit)).fetchall()

    def stems_beginning(self, start: str) -> list[str]:
        sql = "SELECT term FROM vocabulary WHERE term >= ? AND term < ?"
        return [term for (term,) in self._connection.execute(sql, (start, f"{start}\U0010ffff"))]


def _any_of(words: Iterable[object]) -> str:
    """Join words with OR, in quotes so that none is read as an operator."""
    return " OR ".join('"{}"'.format(str(word).replace('"', '""')) for word in words)
