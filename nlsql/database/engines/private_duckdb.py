"""A DuckDB of nlsql's own, whose tables are loaded once and then read through views."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

import duckdb

from nlsql.database.engines.duckdb import Duckdb
from nlsql.database.guard import rules
from nlsql.database.guard.policy import Survey, Uses
from nlsql.database.sources.source import Limits, Source
from nlsql.events import OnProgress

_MAX_SPILL = "50GiB"
_BY_ITS_COPY = "its file by another name"


class PrivateDuckdb(Duckdb):
    def __init__(self, source: Source, limits: Limits, on_progress: OnProgress) -> None:
        super().__init__(Path(source.location), limits)
        self._source, self._on_progress = source, on_progress
        self._settings |= {
            "temp_directory": str(self._path / "spill"),
            "max_temp_directory_size": _MAX_SPILL,
            "memory_limit": f"{limits.memory_bytes // 2 // 2**20}MiB",
        }
        # One connection serves every query: its tables are private, so it blocks no writer.
        self._database: duckdb.DuckDBPyConnection | None = None

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Self:
        return cls(source, limits, on_progress)

    def _connect(self) -> duckdb.DuckDBPyConnection:
        assert self._database
        return self._database.cursor()


def without_stored(survey: Survey, stored: Iterable[rules.Path]) -> Survey:
    """Refuse the names behind the views, under which a table would escape its secrets."""
    return replace(
        survey,
        views=dict.fromkeys(stored, Uses(calls=frozenset({_BY_ITS_COPY}))),
        denied_functions=survey.denied_functions | {_BY_ITS_COPY},
    )
