"""The process that touches the database. Some calls ignore every interrupt, but not a kill."""

import logging
import os
import pickle
import sys
import traceback
from queue import SimpleQueue
from threading import Thread

from sqlalchemy.exc import DBAPIError

from nlsql.database import guard
from nlsql.database.engines import open_engine
from nlsql.database.engines.engine import Engine
from nlsql.database.first_rows import first_rows
from nlsql.database.guard.policy import decide
from nlsql.database.guard.rules import Access
from nlsql.database.passwords import hide_passwords
from nlsql.database.requests import ReadAccount, ReadSchema, Request
from nlsql.database.schema import Schema
from nlsql.errors import DatabaseError, LimitError, NlsqlError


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
            pickle.dump(self._reply_to(self._requests.get()), replies)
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

    def _reply_to(self, request: Request) -> object:
        try:
            return self._carry_out(request)
        except NlsqlError as error:
            failure: Exception = error
        except DBAPIError as error:
            failure = DatabaseError(f"Cannot read {self._source.name}: {error.orig}")
        except MemoryError:
            failure = LimitError("The query needs too much memory (max_memory_mb).")
        except Exception:
            failure = RuntimeError(f"The database worker failed:\n{traceback.format_exc()}")
        known = [self._source.password, *map(os.environ.get, ("PGPASSWORD", "MYSQL_PWD"))]
        return type(failure)(*(hide_passwords(text, known) for text in failure.args))

    def _carry_out(self, request: Request) -> object:
        if isinstance(request, ReadSchema):
            engine = self._engine = open_engine(self._source, self._limits)
            survey = engine.survey()
            tables, self._access = decide(survey, self._source)
            return Schema(survey.product, engine.rules.dialect, tables, engine.advice)
        assert self._engine
        if isinstance(request, ReadAccount):
            return self._engine.account()
        guard.check(request.sql, self._engine.rules, self._access)
        with self._engine.execute(request.sql) as cursor:
            return first_rows(cursor, self._limits)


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
    worker.serve()
