"""Reading one query's replies from the worker, within the time limit."""

import pickle
import time
from collections.abc import Iterator
from dataclasses import replace

from nlsql.database.process import WorkerProcess
from nlsql.database.requests import Batch, Head, RunQuery, Tail
from nlsql.errors import LimitError, NlsqlError, timed_out
from nlsql.results import Row, Rows


class Reading:
    """Only the time that the database takes counts, and none that the reader does."""

    def __init__(self, worker: WorkerProcess, seconds: float) -> None:
        self.empty = Rows()
        self._tail = Tail()
        self.is_over = False
        self._worker = worker
        self._limit = self._seconds_left = seconds

    @property
    def ended(self) -> Rows:
        """No rows, but all else that is known of the result so far."""
        return replace(self.empty, losses=self._tail.losses, seconds=self._tail.seconds)

    def start(self, request: RunQuery) -> None:
        self._worker.send(request)
        head = self._receive()
        assert isinstance(head, Head)
        self.empty = head.empty

    def __iter__(self) -> Iterator[list[Row]]:
        return map(pickle.loads, iter(self.next_batch, None))

    def next_batch(self) -> bytes | None:
        reply = self._receive()
        return reply.pickled_rows if isinstance(reply, Batch) else None

    def count_rest(self, seconds: float) -> int | None:
        """How many rows are unread, if they all come within `seconds`."""
        count, deadline = 0, time.monotonic() + seconds
        try:
            while (left := deadline - time.monotonic()) > 0:
                self._seconds_left = min(self._seconds_left, left)
                if (batch := self.next_batch()) is None:
                    return count
                count += len(pickle.loads(batch))
        except NlsqlError:
            # The rows that were kept are still good.
            pass
        return None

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
