"""The process that touches the database. Some calls ignore every interrupt, but not a kill."""

import gc
import logging
import os
import pickle
import sys
import time
import traceback
from collections.abc import Iterator
from queue import SimpleQueue
from threading import Thread

from sqlalchemy.exc import DBAPIError

from nlsql.database import guard
from nlsql.database.batches import batches
from nlsql.database.engines import open_engine
from nlsql.database.engines.engine import Engine
from nlsql.database.guard.policy import decide
from nlsql.database.guard.rules import Access
from nlsql.database.passwords import hide_passwords
from nlsql.database.requests import Head, ReadAccount, ReadSchema, Request, RunQuery, Tail
from nlsql.database.schema import Schema
from nlsql.database.secrets.discretion import aliases_for, discreet_message
from nlsql.database.secrets.exposure import EVERYTHING, Secrets, find_exposure
from nlsql.database.secrets.finding import find_secrets, marked
from nlsql.errors import DatabaseError, LimitError, NlsqlError, QueryError
from nlsql.results import Rows

# The server ends a query this long after our own limit, in case our cancel never reaches it.
_BACKSTOP_SECONDS = 0.5


class Worker:
    def __init__(self, opening: ReadSchema) -> None:
        self._source, self._limits = opening.source, opening.limits
        self._engine: Engine | None = None
        self._access, self._secrets = Access(), Secrets()
        self._requests: SimpleQueue[Request] = SimpleQueue()
        self._requests.put(opening)

    def serve(self) -> None:
        # Replies get a private copy of stdout, so that nothing a driver prints can corrupt them.
        replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        _limit_memory(self._limits.memory_bytes)
        Thread(target=self._listen, daemon=True).start()
        while True:
            for reply in self._replies_to(self._requests.get()):
                pickle.dump(reply, replies)
                replies.flush()

    def _listen(self) -> None:
        """Input ends on a timeout, on Ctrl-C and when the parent dies. Each ends the query."""
        try:
            while True:
                self._requests.put(pickle.load(sys.stdin.buffer))
        except EOFError:
            if self._engine:
                self._engine.cancel()
        finally:
            os._exit(0)

    def _replies_to(self, request: Request) -> Iterator[object]:
        try:
            yield from self._carry_out(request)
            return
        except NlsqlError as error:
            failure: Exception = error
        except DBAPIError as error:
            failure = DatabaseError(f"Cannot read {self._source.name}: {error.orig}")
        except MemoryError:
            failure = LimitError("The query needs too much memory (max_memory_mb).")
        except Exception:
            failure = RuntimeError(f"The database worker failed:\n{traceback.format_exc()}")
        known = [self._source.password, *map(os.environ.get, ("PGPASSWORD", "MYSQL_PWD"))]
        failure.args = tuple(hide_passwords(text, known) for text in failure.args)
        yield failure

    def _carry_out(self, request: Request) -> Iterator[object]:
        if isinstance(request, ReadSchema):
            engine = self._engine = open_engine(self._source, self._limits)
            survey = engine.survey()
            tables, self._access = decide(survey, self._source)
            self._secrets = find_secrets(survey, self._source, engine.rules.dialect)
            tables = marked(tables, self._secrets, is_private=self._source.is_private)
            yield Schema(survey.product, engine.rules.dialect, tables, engine.advice)
            return
        assert self._engine
        if isinstance(request, ReadAccount):
            yield self._engine.account()
            return
        yield from self._run(request, self._engine)

    def _run(self, request: RunQuery, engine: Engine) -> Iterator[object]:
        started = time.monotonic()
        tokens, statement = guard.check(request.sql, engine.rules, self._access)
        is_private = self._source.is_private
        exposure = EVERYTHING if is_private else find_exposure(tokens, statement, self._secrets)
        backstop = None if request.is_export else self._limits.seconds + _BACKSTOP_SECONDS
        try:
            with engine.execute(request.sql, backstop) as cursor:
                columns = tuple(cursor.columns)
                hidden = exposure.hidden(columns)
                aliases = (
                    aliases_for(columns, statement, self._access.stored_names) if hidden else ()
                )
                yield Head(
                    Rows(columns, hidden=hidden, aliases=aliases), time.monotonic() - started
                )
                yield from batches(cursor.rows, self._limits.result_bytes)
                losses = tuple(cursor.losses())
        except QueryError as error:
            error.discreet = discreet_message(error, request.sql) if exposure.is_touched else None
            raise
        yield Tail(losses)


def _limit_memory(limit: int) -> None:
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


if __name__ == "__main__":
    # Libraries would log SQL and connection details over the live view.
    logging.disable()
    try:
        worker = Worker(pickle.load(sys.stdin.buffer))
    except EOFError:
        sys.exit()
    # Collecting would only walk the libraries' objects over and over, for each batch of rows.
    gc.freeze()
    worker.serve()
