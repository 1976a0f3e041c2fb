"""Cutting a cursor's rows into batches of bounded size, in types that need no driver to read."""

import pickle
import time as clock
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice

from nlsql.database.requests import Batch
from nlsql.errors import LimitError

_BATCH_BYTES = 2**18
_MAX_BATCH_ROWS = 4096
_PLAIN_TYPES = {type(None), str, int, float, bool, Decimal, bytes}


def batches(rows: Iterable[Sequence[object]], max_row_bytes: int) -> Iterator[Batch]:
    source, wanted = iter(rows), 1
    while True:
        started = clock.monotonic()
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
        yield Batch(data, clock.monotonic() - started)


def _plain(value: object) -> object:
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"-{-value}" if value.days < 0 else str(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    return bytes(value) if isinstance(value, memoryview | bytearray) else str(value)
