"""Reading PostgreSQL's rows, with loaders for what psycopg would round, reject or leave as text."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import cache
from itertools import chain, islice
from typing import Any

import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

_NOT_DIGITS = re.compile(rb"\D+")
_NEGATIVE = re.compile("-|\\(|\N{MINUS SIGN}".encode())


@contextmanager
def streamed(cursor: Any, sql: str) -> Iterator[tuple[PGresult, Iterator[Any]]]:
    """Yield a description and the rows. Unlike execute, it takes one statement and buffers none."""
    with closing(cursor.stream(sql)) as rows:
        if first := list(islice(rows, 1)):
            result = cursor.pgresult
        else:
            # An empty stream has no description.
            prepare(cursor.connection, sql)
            result = _checked(cursor.connection.pgconn.describe_prepared(b""))
        yield result, chain(first, rows)


def column_names(result: PGresult) -> list[str]:
    return [(result.fname(at) or b"").decode() for at in range(result.nfields)]


def prepare(driver: psycopg.Connection, sql: str) -> None:
    _checked(driver.pgconn.prepare(b"", sql.encode()))


def _checked(result: PGresult) -> PGresult:
    if result.status != ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(result)
    return result


def set_loaders(driver: psycopg.Connection, zero_money: bytes) -> None:
    """`zero_money` is how the server writes no money, which shows how many decimals it has."""
    set_json_loads(_load_json, driver)
    # A timedelta would turn months into 30 days.
    driver.adapters.register_loader("interval", TextLoader)
    for name in ("date", "timestamp", "timestamptz", "time", "timetz"):
        driver.adapters.register_loader(name, _LenientLoader)
    driver.adapters.register_loader("money", _money_loader(zero_money.count(b"0") - 1))


@cache
def _money_loader(decimals: int) -> type[Loader]:
    """Money is stored in its smallest unit, so setting lc_monetary to C would make ¥100 $1.00."""

    class MoneyLoader(Loader):
        def load(self, data: Buffer) -> Decimal:
            # Every locale writes all the decimals, whatever its symbol and separators are.
            sign = "-" if _NEGATIVE.search(data) else ""
            return Decimal(f"{sign}{_NOT_DIGITS.sub(b'', data).decode()}e-{decimals}")

    return MoneyLoader


class _LenientLoader(Loader):
    """Loads a date as text if Python cannot represent it, as with infinity."""

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> object:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()


def _load_json(data: str | bytes) -> object:
    """Parse JSON, or return its text if it has more digits or depth than Python accepts."""
    try:
        return json.loads(data, parse_float=Decimal)
    except (ValueError, RecursionError):
        return data.decode() if isinstance(data, bytes) else data
