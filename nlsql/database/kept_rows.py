"""Keeps the rows that do not fit in memory, so that an export need not run its query again."""

import math
import pickle
import shutil
import time
import weakref
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from threading import Lock
from typing import IO, Literal

from nlsql.core.paths import scratch_folder, unnamed_file
from nlsql.core.results import Row, Rows
from nlsql.database.sources.source import Limits
from nlsql.database.worker.client import RowStream
from nlsql.database.worker.messages import Batch
from nlsql.errors import NlsqlError

Keep = Literal["none", "quick", "all"]
"""Which long results go to disk: none, those that end while they are being counted, or all."""

_QUICK_BYTES = 256 * 2**20


class KeptRows:
    """A query's batches: the first in memory, and the rest in a file that ends with this object."""

    def __init__(self, first: Sequence[Sequence[Row]], max_bytes: int) -> None:
        self.is_lost = False
        """Whether a batch found no room, after which none is kept."""
        self.failure: NlsqlError | None = None
        """What ended the query early. It is raised after the last batch."""
        self._first, self._room = first, max_bytes
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []
        self._lock = Lock()

    @property
    def disk_bytes(self) -> int:
        return sum(self._sizes)

    def add(self, batch: Batch) -> None:
        if self.is_lost:
            return
        try:
            self.is_lost = not self._write(batch.pickled_rows)
        except OSError:
            self.is_lost = True
        if self.is_lost and self._file:
            self._file.close()

    def _write(self, data: bytes) -> bool:
        if self._file is None and len(data) <= self._room:
            self._file = unnamed_file()
            weakref.finalize(self, self._file.close)
            # The export itself may need the other half.
            self._room = min(self._room, shutil.disk_usage(scratch_folder()).free // 2)
        self._room -= len(data)
        self._sizes.append(len(data))
        return self._file is not None and self._room >= 0 and self._file.write(data) == len(data)

    def __iter__(self) -> Iterator[Sequence[Row]]:
        yield from self._first
        start = 0
        for size in self._sizes:
            assert self._file
            with self._lock:
                self._file.seek(start)
                data = self._file.read(size)
            start += size
            yield pickle.loads(data)
        if self.failure:
            raise copy(self.failure)


def read_rows(stream: RowStream, limits: Limits, keep: Keep) -> Rows:
    """Return a query's first rows, with as much of the count and of the rest as `keep` asks for."""
    first: list[list[Row]] = []
    count = size = 0
    while count <= limits.rows and size <= limits.result_bytes and (batch := stream.next_batch()):
        first.append(pickle.loads(batch.pickled_rows))
        count, size = count + batch.count, size + len(batch.pickled_rows)
    values = tuple(row for rows in first for row in rows)[: limits.rows]
    room = {"none": 0, "quick": min(_QUICK_BYTES, limits.disk_bytes), "all": limits.disk_bytes}
    kept = KeptRows(first, room[keep])
    total, is_enough = _read_rest(stream, kept, count, limits, is_patient=keep == "all")
    if total == len(values):
        return replace(stream.summary, values=values, size=size)
    rows = replace(stream.summary, values=values, size=size, truncated=True, total=total)
    is_kept = is_enough and not kept.is_lost
    return replace(rows, on_disk=kept, size=size + kept.disk_bytes) if is_kept else rows


def _read_rest(
    stream: RowStream, kept: KeptRows, count: int, limits: Limits, *, is_patient: bool
) -> tuple[int | None, bool]:
    """Return the total if the end came, and whether all that an export could give was read."""
    deadline, wanted = time.monotonic() + limits.counting_seconds, limits.max_rows or math.inf
    while not stream.is_over:
        # One row past --max-rows shows the export that there were more.
        is_needed = count <= wanted and not kept.is_lost
        must_wait = is_patient and is_needed
        try:
            batch = stream.next_batch(math.inf if must_wait else deadline - time.monotonic())
        except NlsqlError as error:
            # The first rows are still good. A copy has no traceback to hold the file open.
            kept.failure = copy(error) if must_wait else None
            return None, must_wait or count > wanted
        if batch:
            count += batch.count
            if is_needed:
                kept.add(batch)
    return count, True
