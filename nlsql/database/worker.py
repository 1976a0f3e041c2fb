"""The process that touches the database. Some calls ignore every interrupt, but not a kill."""

import logging
import os
import pickle
import sys
import traceback
from collections.abc import Iterable
from queue import SimpleQueue
from threading import Thread

from nlsql.database import guard
from nlsql.database.engines import Engine, open_engine
from nlsql.database.requests import Limits, ReadSchema, Request
from nlsql.errors import LimitError, NlsqlError
from nlsql.results import Row, Rows

MEMORY_BYTES = 2 * 2**30


class Worker:
    def __init__(self) -> None:
        self._engine: Engine | None = None
        self._requests: SimpleQueue[Request] = SimpleQueue()

    def serve(self) -> None:
        # Replies get a private copy of stdout, so that nothing a driver prints can corrupt them.
        replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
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
            if isinstance(request, ReadSchema):
                self._engine = open_engine(request.source)
                return self._engine.read_schema()
            assert self._engine
            guard.check(request.sql, self._engine.rules)
            with self._engine.execute(request.sql, request.limits.seconds) as (columns, rows):
                return _first_part(columns, rows, request.limits)
        except NlsqlError as error:
            return error
        except MemoryError:
            return LimitError("The query was stopped because it needs too much memory.")
        except Exception:
            return RuntimeError(f"The database worker failed:\n{traceback.format_exc()}")


def _first_part(columns: tuple[str, ...], rows: Iterable[Row], limits: Limits) -> Rows:
    kept: list[Row] = []
    size = 0
    for row in rows:
        size += sum(map(sys.getsizeof, row))
        if size > limits.result_bytes and not kept:
            raise LimitError(f"One row is larger than {limits.result_bytes // 2**20} MB.")
        if size > limits.result_bytes or len(kept) == limits.rows:
            return Rows(columns, tuple(kept), truncated=True)
        kept.append(row)
    return Rows(columns, tuple(kept))


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(MEMORY_BYTES, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


if __name__ == "__main__":
    _limit_memory()
    # Libraries would log SQL and connection details over the live view.
    logging.disable()
    Worker().serve()
