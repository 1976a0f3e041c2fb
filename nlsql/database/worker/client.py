"""The parent's end of the worker process: sending requests, reading replies and ending it."""

import contextlib
import math
import pickle
import subprocess
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import replace
from queue import Empty, Queue
from threading import Event, Thread

from nlsql.core.results import Row, Rows
from nlsql.database.sources.source import Limits, Source
from nlsql.database.worker.messages import Batch, Head, ReadSchema, Request, RunQuery, Sample, Tail
from nlsql.database.worker.spawn import launch
from nlsql.errors import LimitError, NlsqlError, timed_out
from nlsql.events import Progress

_CANCEL_SECONDS = 0.8
# The worker waits once this many replies are unread, so a slow reader costs no memory.
_UNREAD_REPLIES = 2
_POLL_SECONDS = 0.05

CANCELLED: ContextVar[Event | None] = ContextVar("cancelled", default=None)
"""Ctrl-C for a thread: once this event is set, its wait for a worker raises KeyboardInterrupt."""


class WorkerProcess:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.has_replied = False
        self.is_busy = False
        """Whether the last request's last reply is still to be received."""
        self.has_output = Event()
        self._replies: Queue[object] = Queue(_UNREAD_REPLIES)
        self._process = launch()
        Thread(target=self._collect_replies, daemon=True).start()
        self.send(ReadSchema(source, limits))

    @property
    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    def send(self, request: Request) -> None:
        assert self._process.stdin
        self.is_busy = True
        # A worker that has died is reported by `receive`. On Windows, its pipe gives EINVAL.
        with contextlib.suppress(OSError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def receive(self, seconds: float) -> object:
        try:
            reply = self._next_reply(time.monotonic() + seconds)
        except (TimeoutError, KeyboardInterrupt):
            self.stop()
            raise
        self.is_busy = isinstance(reply, Progress | Sample | Head | Batch)
        self.has_replied |= not self.is_busy
        if isinstance(reply, EOFError):
            self.stop()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self) -> None:
        """Close the worker's input, which tells it to cancel and exit. Kill it if it does not."""
        assert self._process.stdin
        try:
            with contextlib.suppress(OSError):
                self._process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_CANCEL_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
            with contextlib.suppress(Empty):
                while True:
                    self._replies.get_nowait()

    def _next_reply(self, deadline: float) -> object:
        cancelled = CANCELLED.get()
        while not (cancelled and cancelled.is_set()):
            left = deadline - time.monotonic()
            try:
                return self._replies.get(timeout=max(0, min(left, _POLL_SECONDS)))
            except Empty:
                if left <= _POLL_SECONDS:
                    raise TimeoutError from None
        raise KeyboardInterrupt

    def _collect_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            try:
                with contextlib.suppress(EOFError, pickle.UnpicklingError):
                    while True:
                        self._replies.put(pickle.load(replies))
                        self.has_output.set()
            finally:
                self._replies.put(EOFError())
                self.has_output.set()


class RowStream:
    """A query's rows as they arrive. Only the database's time counts against the limit."""

    def __init__(self, worker: WorkerProcess, seconds: float) -> None:
        self.header = Rows()
        self._tail = Tail()
        self.is_over = False
        self._worker = worker
        self._limit = self._seconds_left = seconds

    @property
    def summary(self) -> Rows:
        """All that is known of the result so far, without its rows."""
        return replace(self.header, losses=self._tail.losses, seconds=self._tail.seconds)

    def start(self, request: RunQuery) -> None:
        self._worker.send(request)
        head = self._receive()
        assert isinstance(head, Head)
        self.header = head.header

    def __iter__(self) -> Iterator[list[Row]]:
        return (pickle.loads(batch.pickled_rows) for batch in iter(self.next_batch, None))

    def next_batch(self, seconds: float = math.inf) -> Batch | None:
        """Return None after the last. `seconds` lowers what is left of the time limit."""
        self._seconds_left = min(self._seconds_left, seconds)
        reply = self._receive()
        return reply if isinstance(reply, Batch) else None

    def _receive(self) -> object:
        try:
            if self._seconds_left <= 0:
                raise TimeoutError
            reply = self._worker.receive(self._seconds_left)
        except TimeoutError:
            raise timed_out(self._limit) from None
        except EOFError:
            raise LimitError(
                "The query's process died, most likely for lack of memory (max_memory_mb)."
            ) from None
        except NlsqlError:
            self.is_over = True
            raise
        if isinstance(reply, Head | Batch):
            self._seconds_left -= reply.seconds
        elif isinstance(reply, Tail):
            self.is_over, self._tail = True, reply
        return reply
