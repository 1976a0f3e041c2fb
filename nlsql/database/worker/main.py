"""The process that touches the database. Some calls ignore every interrupt, but not a kill."""

import gc
import logging
import os
import pickle
import sys
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import closing
from importlib import import_module
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

from nlsql.database.engines import open_engine
from nlsql.database.engines.engine import Engine
from nlsql.database.sources.passwords import hide_passwords
from nlsql.database.worker.messages import (
    Batch,
    ReadAccount,
    ReadIndexes,
    ReadSchema,
    ReadStatistics,
    Request,
    RereadSchema,
    RunQuery,
    SampleTables,
)
from nlsql.database.worker.outbox import Outbox
from nlsql.database.worker.service import Service
from nlsql.errors import LimitError, NlsqlError, timed_out

_WATCH_SECONDS = 0.05
# A server's connection waits this long for the next step of the same question.
_IDLE_SECONDS = 2


def limit_memory(limit: int, *, spills: bool) -> None:
    """Cap memory. Only Linux enforces a cap, so elsewhere its use is polled.

    So is that of an engine that `spills`, which reserves far more than it uses.
    """
    if sys.platform == "linux" and not spills:
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    else:
        Thread(target=_watch, args=(limit,), daemon=True).start()


def _watch(limit: int) -> None:
    import psutil

    process = psutil.Process()
    while True:
        memory = process.memory_info()
        if memory.rss - getattr(memory, "shared", 0) > limit:
            os._exit(1)
        time.sleep(_WATCH_SECONDS)


class Worker:
    def __init__(self, incoming: IO[bytes]) -> None:
        self._incoming = incoming
        first_request: ReadSchema = pickle.load(incoming)
        self._source, self._limits = first_request.source, first_request.limits
        self._engine: Engine | None = None
        self._service: Service
        self._requests: SimpleQueue[Request] = SimpleQueue()
        self._requests.put(first_request)
        # Replies get a private copy of stdout, so that nothing a driver prints can corrupt them.
        self._outbox = Outbox(os.fdopen(os.dup(sys.stdout.fileno()), "wb"), self._limits.disk_bytes)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def serve(self) -> None:
        # For SQLite's 'localtime'. Windows cannot change a process's zone.
        if hasattr(time, "tzset"):
            os.environ["TZ"] = self._source.timezone
            time.tzset()
        limit_memory(self._limits.memory_bytes, spills=self._source.is_loaded)
        Thread(target=self._listen, daemon=True).start()
        while True:
            self._answer(self._next_request())
            # A parsed query is full of cycles, and nobody is waiting now.
            gc.collect(0)

    def _next_request(self) -> Request:
        try:
            return self._requests.get(timeout=_IDLE_SECONDS)
        except Empty:
            if self._engine:
                self._engine.disconnect()
            return self._requests.get()

    def _answer(self, request: Request) -> None:
        """Send the replies, enforcing the time limit here too in case the parent is suspended."""
        deadline = time.monotonic() + self._limits.seconds
        try:
            with closing(self._replies_to(request)) as replies:
                for reply in replies:
                    is_rows = isinstance(reply, Batch)
                    if is_rows and time.monotonic() > deadline:
                        raise TimeoutError
                    self._outbox.put(reply, deadline if is_rows else None)
        except TimeoutError:
            self._outbox.put(timed_out(self._limits.seconds))

    def _listen(self) -> None:
        """Queue requests until input ends (timeout, Ctrl-C, dead parent), then cancel and exit."""
        try:
            while True:
                self._requests.put(pickle.load(self._incoming))
        except EOFError:
            if self._engine:
                self._engine.cancel()
        finally:
            os._exit(0)

    def _replies_to(self, request: Request) -> Generator[object]:
        try:
            yield from self._dispatch(request)
            return
        except NlsqlError as error:
            failure: Exception = error
        except MemoryError:
            failure = LimitError("The query needs too much memory (max_memory_mb).")
        except Exception:
            failure = RuntimeError(f"The database worker failed:\n{traceback.format_exc()}")
        known = [self._source.password, *map(os.environ.get, ("PGPASSWORD", "MYSQL_PWD"))]
        failure.args = tuple(hide_passwords(text, known) for text in failure.args)
        yield failure

    def _dispatch(self, request: Request) -> Iterator[object]:
        if isinstance(request, ReadSchema):
            self._engine = open_engine(self._source, self._limits, self._outbox.put)
            self._service = Service(self._engine, self._source, self._limits)
            yield self._service.schema
            return
        assert self._engine
        match request:
            case RereadSchema():
                yield self._service.resurvey()
            case ReadAccount():
                yield self._engine.account()
            case ReadStatistics():
                yield self._service.statistics(request.table)
            case ReadIndexes():
                yield self._engine.indexes(request.table)
            case SampleTables():
                yield from self._service.sample(request)
            case RunQuery():
                yield from self._service.run(request)


def main() -> None:
    # Libraries would log SQL and connection details over the live view.
    logging.disable()
    for module in sys.argv[1:]:
        import_module(module)
    # On Windows, a library that inspects stdin as it loads would hang while a thread reads that.
    incoming = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    try:
        worker = Worker(incoming)
    except EOFError:
        sys.exit()
    gc.freeze()
    worker.serve()
