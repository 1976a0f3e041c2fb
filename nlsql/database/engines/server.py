"""Base classes for engines on a server, which connect through SQLAlchemy."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection
from sqlalchemy.exc import ArgumentError, DBAPIError

from nlsql.database.engines.engine import Engine
from nlsql.database.engines.tls import check_url_syntax
from nlsql.database.registry import ENGINES
from nlsql.database.sources.passwords import hide_from_now_on
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError, NlsqlError, UsageError
from nlsql.events import OnProgress

CONNECT_SECONDS = 10
_CAUSE_CHARACTERS = 400
_CANCEL_ATTEMPTS = 4
_CANCEL_PAUSE_SECONDS = 0.05


def server_url(source: Source) -> URL:
    """Return the source's URL with its password and secret parameters put back."""
    hide_from_now_on(source.secret_parameters.values())
    try:
        url = sqlalchemy.make_url(source.location).set(password=source.password)
        url = url.update_query_dict(source.secret_parameters)
    except (ArgumentError, ValueError):
        raise UsageError(
            f"The URL of {source.name} must look like postgresql://user:password@host/database."
        ) from None
    check_url_syntax(source.name, source.location)
    if url.database and url.get_backend_name().lower() in ENGINES:
        return url.set(database=url.database.rstrip("/"))
    return url


class OtherProductError(DatabaseError):
    """The server speaks an engine's protocol, and SQLAlchemy cannot read its version."""


class Server:
    """Opens connections, and keeps one until it is told to disconnect."""

    def __init__(self, name: str, url: URL, **options: Any) -> None:
        self._name = name
        self._kept: Connection | None = None
        try:
            self._engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, **options)
        except ValueError as error:
            raise bad_parameter(name, error) from None
        except (ImportError, ArgumentError):
            raise
        except Exception as error:
            # BigQuery's dialect signs in here.
            raise DatabaseError(f"Cannot connect to {name}: {root_cause(error)}") from None

    def connect(self) -> Connection:
        try:
            # Otherwise a driver takes % and : in the SQL for placeholders.
            return self._engine.connect().execution_options(no_parameters=True)
        except DBAPIError as error:
            raise DatabaseError(f"Cannot connect to {self._name}: {_cause(error)}") from None
        except (TypeError, ValueError, OSError) as error:
            raise bad_parameter(self._name, error) from None
        except AssertionError:
            raise OtherProductError(f"{self._name} is not the engine that its URL names.") from None

    def kept(self) -> Connection:
        if self._kept is None:
            self._kept = self.connect()
        return self._kept

    def disconnect(self) -> None:
        if self._kept is not None:
            # Closing would send a rollback, which a lost connection answers with an error.
            self._kept.invalidate()
        self._kept = None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection for nlsql's own queries, whose errors the model cannot repair."""
        try:
            yield self.kept()
            self.kept().rollback()
        except DBAPIError as error:
            self.disconnect()
            raise DatabaseError(f"Cannot read {self._name}: {_cause(error)}") from None


class ServerEngine(Engine):
    """An engine that is reached by a URL."""

    def __init__(self, name: str, url: URL) -> None:
        self._name, self._url = name, url
        self._running: Any = None
        """What a cancel needs to know of the query that is running, if one is."""

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Engine:
        return cls(source.name, server_url(source))

    def _cancel_repeatedly(self, stop: Callable[[Any], object]) -> None:
        """A server ignores a cancel that arrives before its query, or between that one's steps."""
        for _ in range(_CANCEL_ATTEMPTS):
            if running := self._running:
                stop(running)
                time.sleep(_CANCEL_PAUSE_SECONDS)


class SessionEngine(ServerEngine):
    """An engine whose sample, query and probes share a connection, in read-only transactions."""

    driver_error: type[Exception]

    def __init__(self, name: str, url: URL, **options: Any) -> None:
        super().__init__(name, url)
        self._server = Server(name, url, **options)
        self._has_run_query = self._is_grouped = False
        self._backstop: float | None = None
        """The open transaction's time limit, or None if none is open."""
        self._round_trip = 0.0

    def reset_session(self) -> None:
        if self._has_run_query:
            self.disconnect()
        self._has_run_query = True

    def disconnect(self) -> None:
        self._server.disconnect()
        self._has_run_query, self._backstop = False, None

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        self._is_grouped = True
        try:
            yield
        finally:
            self._is_grouped = False
            self._end_transaction()

    @abstractmethod
    def _begin(self, driver: Any) -> None:
        """Open a read-only transaction."""

    @abstractmethod
    def _limit_time(self, driver: Any, seconds: float) -> None: ...

    @abstractmethod
    def _translate_error(self, error: Any, driver: Any) -> NlsqlError: ...

    @property
    def _driver(self) -> Any:
        return self._server.kept().connection.driver_connection

    @contextmanager
    def _transaction(self, backstop: float) -> Iterator[Any]:
        driver = self._driver
        try:
            if self._backstop is None:
                self._backstop = 0
                self._begin(driver)
            if self._backstop != backstop:
                sent = time.monotonic()
                self._limit_time(driver, backstop)
                self._backstop, self._round_trip = backstop, time.monotonic() - sent
            yield driver
        except self.driver_error as error:
            explained = self._translate_error(error, driver)
            self._end_transaction()
            raise explained from None
        except BaseException:
            # There may be rows on their way.
            self.cancel()
            self.disconnect()
            raise
        if not self._is_grouped:
            self._end_transaction()

    def _end_transaction(self) -> None:
        if self._backstop is not None:
            self._backstop = None
            try:
                self._driver.rollback()
            except self.driver_error:
                self.disconnect()


def bad_parameter(database: str, error: Exception) -> UsageError:
    return UsageError(f"The driver cannot use a parameter in the URL of {database}: {error}")


def root_cause(error: BaseException) -> str:
    """Return the system's own words from under a driver's layers of exceptions, on one line."""
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, OSError) and inner.strerror:
            return inner.strerror
        inner = inner.__cause__ or inner.__context__
    return " ".join(str(error).split())[:_CAUSE_CHARACTERS]


def _cause(error: DBAPIError) -> str:
    """Return the driver's message on one line, without PyMySQL's error code."""
    details = error.orig.args if error.orig else ()
    return " ".join(str(details[-1]).split()) if details and details[-1] else "no reason was given"


def fetch(connection: Connection, sql: str) -> list[Any]:
    return list(connection.exec_driver_sql(sql))
