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
from nlsql.database.requests import Head, ReadAccount, ReadSchema, Request, Tail
from nlsql.database.schema import Schema
from nlsql.errors import DatabaseError, LimitError, NlsqlError

# The server ends a query this long after our own limit, in case our cancel never reaches it.
_BACKSTOP_SECONDS = 0.5


class Worker:
    def __init__(self, opening: ReadSchema) -> None:
        self._source, self._limits = opening.source, opening.limits
        self._engine: Engine | None = None
        self._access = Access()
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
        yield type(failure)(*(hide_passwords(text, known) for text in failure.args))

    def _carry_out(self, request: Request) -> Iterator[object]:
        if isinstance(request, ReadSchema):
            engine = self._engine = open_engine(self._source, self._limits)
            survey = engine.survey()
            tables, self._access = decide(survey, self._source)
            yield Schema(survey.product, engine.rules.dialect, tables, engine.advice)
            return
        assert self._engine
        if isinstance(request, ReadAccount):
            yield self._engine.account()
            return
        started = time.monotonic()
        guard.check(request.sql, self._engine.rules, self._access)
        backstop = None if request.is_export else self._limits.seconds + _BACKSTOP_SECONDS
        with self._engine.execute(request.sql, backstop) as cursor:
            yield Head(tuple(cursor.columns), time.monotonic() - started)
            yield from batches(cursor.rows, self._limits.result_bytes)
            losses = tuple(cursor.losses())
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
