"""The DuckDB of a combined query. It loads the rows that were fetched, and is then cut off."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from nlsql.core.schema import Table
from nlsql.database.engines.private_duckdb import PrivateDuckdb, without_stored
from nlsql.database.files.values.sql_text import identifier, literal
from nlsql.database.guard.policy import Survey
from nlsql.database.sources.source import SpooledTable
from nlsql.errors import LimitError
from nlsql.privacy.gate import Policy
from nlsql.sql.parse import parse
from nlsql.sql.qualified import with_first_parts
from nlsql.sql.types import is_nested

_STORED = "nlsql_fetched"
# DuckDB keeps these for itself, and a database's file may be called main.db.
_RESERVED = ("main", "memory", "temp", "system", "information_schema", "pg_catalog")
_READ_AS_THEY_ARE = ("BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR")
_MIN_BATCH_BYTES = 2**18


class CombinedDuckdb(PrivateDuckdb):
    def fingerprint(self) -> object:
        if self._database is None:
            self._load()
        return None

    def survey(self) -> Survey:
        stored = [(_STORED, "main", f"{_STORED}_{at}") for at in range(len(self._tables))]
        tables = [table for _, table in self._described()]
        return without_stored(replace(super().survey(), tables=tables), stored)

    def known_policies(self) -> Mapping[tuple[str, str], Policy]:
        return {
            (table.sql_name, column.name): policy
            for spooled, table in self._described()
            for column, policy in zip(table.columns, spooled.policies, strict=False)
        }

    def _as_sent(self, sql: str) -> str:
        renamed = self._renamed
        return with_first_parts(sql, parse(sql, "duckdb")[1], renamed) if renamed else sql

    @property
    def _tables(self) -> tuple[SpooledTable, ...]:
        return self._source.spooled_tables or ()

    @property
    def _renamed(self) -> dict[str, str]:
        firsts = {path[0].casefold() for table in self._tables for path in table.paths if path[1:]}
        return {name: f"nlsql_{name}" for name in firsts.intersection(_RESERVED)}

    def _described(self) -> Iterator[tuple[SpooledTable, Table]]:
        for table in self._tables:
            columns = tuple(
                replace(column, is_secret=column.is_secret or at in table.hidden)
                for at, column in enumerate(table.fetched)
            )
            for path in table.paths:
                sql_name = ".".join(map(identifier, path))
                yield table, Table(table.full_path(path), ".".join(path), sql_name, columns)

    def _load(self) -> None:
        connection = duckdb.connect(":memory:", config=self._settings)
        self._set_zone(connection)
        connection.execute(f"ATTACH ':memory:' AS {_STORED}")
        for number, table in enumerate(self._tables):
            stored = f"{_STORED}.{_STORED}_{number}"
            try:
                types = [column.type for column in table.fetched]
                load_spool(connection, stored, types, table.folder, table.largest_batch)
            except duckdb.OutOfMemoryException:
                raise LimitError("The fetched rows need too much memory (max_memory_mb).") from None
            for path in table.paths:
                catalog, schema, name = table.full_path(path)
                if path[1:]:
                    catalog = self._renamed.get(catalog.casefold(), catalog)
                home = f"{identifier(catalog)}.{identifier(schema)}"
                connection.execute(
                    f"ATTACH IF NOT EXISTS ':memory:' AS {identifier(catalog)};"
                    f"CREATE SCHEMA IF NOT EXISTS {home};"
                    f"CREATE VIEW {home}.{identifier(name)} AS {_view(table, stored)}"
                )
        self._database = self._locked(connection)


def load_spool(
    connection: duckdb.DuckDBPyConnection,
    stored: str,
    column_types: Sequence[str],
    folder: Path,
    largest_batch: int,
) -> None:
    """Create the table `stored` from a spool's files. Its columns are c0, c1 and so on."""
    types = {f"c{at}": own for at, own in enumerate(column_types)}
    lists = ", ".join(
        f"{name}: '{own if own in _READ_AS_THEY_ARE else 'VARCHAR'}[]'"
        for name, own in types.items()
    )
    files = literal(Path(glob.escape(str(folder)), "*"))
    rows = f"""(SELECT unnest(COLUMNS(*)) FROM read_json({files}, columns = {{{lists}}},
        format = 'newline_delimited', records = true, hive_partitioning = false,
        maximum_object_size = {max(_MIN_BATCH_BYTES, largest_batch)}))"""
    values = {name: _converted(name, own) for name, own in types.items()}

    def create() -> None:
        listed = ", ".join(f"{value} AS {name}" for name, value in values.items())
        connection.execute(f"CREATE TABLE {stored} AS SELECT {listed} FROM {rows}")

    try:
        create()
    except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfRangeException):
        # A column with a value that its type cannot hold, such as MySQL's 0000-00-00, stays text.
        tests = ", ".join(f"count(try({value})) < count({name})" for name, value in values.items())
        (misfits,) = connection.execute(f"SELECT {tests} FROM {rows}").fetchall()
        values |= {name: name for name, is_misfit in zip(types, misfits, strict=True) if is_misfit}
        create()


def _converted(name: str, type_name: str) -> str:
    if type_name == "BLOB":
        return f"unhex({name})"
    return f"{name}{'::JSON' * is_nested(type_name)}::{type_name}"


def _view(table: SpooledTable, stored: str) -> str:
    """Give the table all its columns, so that names and stars mean what they do at its source.

    DuckDB drops those that a query does not use. To use one that was not fetched is an error.
    """
    values = {at: f"c{place}" for place, at in enumerate(table.needed)}
    missing = "error('A column was not fetched. Name each column that the query uses.')"
    listed = ", ".join(
        f"{values.get(at) or f'{missing}::' + (column.type or 'VARCHAR')} AS "
        + identifier(column.name)
        for at, column in enumerate(table.columns)
    )
    return f"SELECT {listed} FROM {stored}"
