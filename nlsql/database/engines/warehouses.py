"""Warehouses that are reached through their SQLAlchemy dialects, and how each differs."""

import math
import uuid
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError, NoSuchTableError, SQLAlchemyError

from nlsql.core.schema import Account, Table
from nlsql.database.engines.engine import catalog_queries
from nlsql.database.engines.generic import (
    UNCHECKED_ACCOUNT,
    GenericEngine,
    MissingDriverError,
    schemas_of,
    session_statements,
)

_MAX_BYTES_BILLED = 100 * 2**30


class _Warehouse(GenericEngine):
    fingerprints_columns = False

    def __init__(self, name: str, url: URL) -> None:
        try:
            super().__init__(name, url)
        except MissingDriverError:
            # The caller names the extra.
            raise ImportError from None

    def fingerprint(self) -> object:
        names = []
        with self._inspecting() as inspector:
            for schema in schemas_of(inspector):
                with suppress(SQLAlchemyError):
                    names += sorted(inspector.get_table_names(schema))
                    names += sorted(inspector.get_view_names(schema))
        return names

    def column_names(self, table: Table) -> list[str]:
        schema, name = table.path
        with self._inspecting() as inspector, suppress(NoSuchTableError):
            return [column["name"] for column in inspector.get_columns(name, schema)]
        return []

    def account(self) -> Account:
        return Account(UNCHECKED_ACCOUNT, f"{catalog_queries('readers')[self._backend]};")


class Bigquery(_Warehouse):
    advice = (
        "Every column that a query reads is billed, whatever its LIMIT. Filter on a table's "
        "partition column. Quote names with backticks. Use SAFE_DIVIDE and DATE_TRUNC(x, MONTH)."
    )

    def __init__(self, name: str, url: URL) -> None:
        cap = {"maximum_bytes_billed": str(_MAX_BYTES_BILLED)}
        super().__init__(name, url.set(query={**cap, **url.query}))
        self._client: Any = None
        self._label = ""

    def cancel(self) -> None:
        """The driver gives a job's id only once it has ended, so it is found by its label."""
        if self._cursor is not None:
            for job in self._client.list_jobs(state_filter="running"):
                if job.labels.get("nlsql") == self._label:
                    job.cancel()

    def _prepare(self, connection: Connection, backstop: float) -> None:
        self._client = connection.connection.driver_connection._client  # type: ignore[union-attr]
        config, self._label = self._client.default_query_job_config, uuid.uuid4().hex
        config.job_timeout_ms, config.labels = round(backstop * 1000), {"nlsql": self._label}
        self._client.default_query_job_config = config


class Databricks(_Warehouse):
    advice = "Quote names with backticks. Use date_trunc('MONTH', x) and datediff(end, start)."

    def _prepare(self, connection: Connection, backstop: float) -> None:
        connection.exec_driver_sql(f"SET TIME ZONE '{self.timezone}'")
        # A SQL warehouse has this, and a cluster has not.
        with suppress(DBAPIError):
            connection.exec_driver_sql(f"SET STATEMENT_TIMEOUT = {math.ceil(backstop)}")


class Mssql(_Warehouse):
    advice = "Use TOP, not LIMIT. Integer / integer and AVG of integers drop the fraction."

    def __init__(self, name: str, url: URL) -> None:
        # SQLAlchemy's own default needs an ODBC driver, which pip cannot install.
        if url.drivername == "mssql" and not find_spec("pyodbc"):
            url = url.set(drivername="mssql+mssqlpython")
        super().__init__(name, url)

    def _prepare(self, connection: Connection, backstop: float) -> None:
        # pymssql's has no such attribute.
        with suppress(AttributeError):
            connection.connection.driver_connection.timeout = math.ceil(backstop)  # type: ignore[union-attr]


class Redshift(_Warehouse):
    advice = "Integer / integer and AVG of integers drop the fraction. Use LISTAGG and DATEADD."

    def __init__(self, name: str, url: URL) -> None:
        if url.drivername == "redshift" and not find_spec("psycopg2"):
            url = url.set(drivername="redshift+redshift_connector")
        super().__init__(name, url)
        self._process: int | None = None

    def cancel(self) -> None:
        if self._cursor is not None:
            with self._server.connect() as connection:
                connection.exec_driver_sql(f"SELECT pg_cancel_backend({self._process})")

    def _prepare(self, connection: Connection, backstop: float) -> None:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        self._process = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        for sql in session_statements(self.timezone, backstop):
            connection.exec_driver_sql(sql)
