"""Sends the worker's replies: rows go in bounded batches, and are spooled for a slow reader.

The batches hold only types that need no driver to read. Spooling keeps a slow reader from holding a
query open.
"""

import datetime
import pickle
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from threading import Condition, Thread
from typing import IO

from nlsql.core.paths import unnamed_file
from nlsql.database.worker.messages import Batch
from nlsql.errors import LimitError

_IN_MEMORY = 8
_BATCH_BYTES = 2**18
_MAX_BATCH_ROWS = 4096
_PLAIN_TYPES = {type(None), str, int, float, bool, Decimal, bytes}


class Outbox:
    """Queues unread replies in memory, and then in an unnamed temporary file."""

    def __init__(self, pipe: IO[bytes], max_spool_bytes: int) -> None:
        self._pipe, self._max_spool_bytes = pipe, max_spool_bytes
        self._waiting: deque[bytes | slice] = deque()
        self._changed = Condition()
        self._spool: IO[bytes] | None = None
        self._spooled_bytes = 0
        Thread(target=self._deliver, daemon=True).start()

    def put(self, reply: object, deadline: float | None = None) -> None:
        """Queue a reply. With a `deadline`, raise TimeoutError if there is no room by then."""
        data = pickle.dumps(reply)
        with self._changed:
            if deadline is None or len(self._waiting) < _IN_MEMORY:
                self._waiting.append(data)
            else:
                self._waiting.append(self._to_spool(data) or self._after_waiting(data, deadline))
            self._changed.notify_all()

    def _after_waiting(self, data: bytes, deadline: float) -> bytes:
        if not self._changed.wait_for(lambda: not self._waiting, deadline - time.monotonic()):
            raise TimeoutError
        return data

    def _to_spool(self, data: bytes) -> slice | None:
        start, end = self._spooled_bytes, self._spooled_bytes + len(data)
        if end > self._max_spool_bytes:
            return None
        try:
            self._spool = self._spool or unnamed_file()
            self._spool.seek(start)
            if self._spool.write(data) < len(data):
                return None
        except OSError:
            return None
        self._spooled_bytes = end
        return slice(start, end)

    def _deliver(self) -> None:
        while True:
            data = self._next()
            try:
                self._pipe.write(data)
                self._pipe.flush()
            except OSError:
                # Once the reader is gone, so is the worker's input, and that ends it.
                return

    def _next(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            data = self._waiting.popleft()
            if self._spool and isinstance(data, slice):
                self._spool.seek(data.start)
                data = self._spool.read(data.stop - data.start)
            if self._spool and self._spooled_bytes and not self._waiting:
                self._spooled_bytes = self._spool.truncate(0)
            self._changed.notify_all()
        assert isinstance(data, bytes)
        return data


def batches(rows: Iterable[Sequence[object]], max_row_bytes: int) -> Iterator[Batch]:
    source, wanted = iter(rows), 1
    while True:
        started = time.monotonic()
        fetched = list(map(tuple, islice(source, wanted)))
        if not fetched:
            return
        if not _PLAIN_TYPES.issuperset(map(type, chain.from_iterable(fetched))):
            fetched = [tuple(map(_plain, row)) for row in fetched]
        data = pickle.dumps(fetched)
        if len(data) > max_row_bytes * len(fetched):
            raise LimitError(f"One row is larger than {max_row_bytes // 2**20} MB.")
        # The width of a row is not known until some have been read.
        wanted = max(1, min(4 * wanted, _MAX_BATCH_ROWS, _BATCH_BYTES * len(fetched) // len(data)))
        yield Batch(data, len(fetched), time.monotonic() - started)


def _plain(value: object) -> object:
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return f"-{-value}" if value.days < 0 else str(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    return bytes(value) if isinstance(value, memoryview | bytearray) else str(value)
