"""Puts a MySQL or MariaDB session in a time zone. Many servers have no tables of zones."""

import re
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import pymysql
from pymysql.constants import ER
from sqlglot import exp

from nlsql.core.schema import Table
from nlsql.core.zones import wall_times
from nlsql.database.engines.engine import unknown_zone

# 2000-01-01. Earlier changes, such as China's in 1991, would put a warning on sound answers.
_SINCE = 946_684_800
# Where TIMESTAMP ends.
_LATEST = 2**31 - 1
_YEAR = 365 * 86_400
_ZONED_CALL = re.compile(r"\b(?:FROM_UNIXTIME|UNIX_TIMESTAMP)\((?!\))", re.IGNORECASE)


class SessionZone:
    """Uses the zone's name, or else the server's own zone if it is the same, or else an offset."""

    def __init__(self, name: str, database: str) -> None:
        self._name, self._database = name, database
        self._is_system: bool | None = None
        self._inexact_offset: str | None = None

    def apply(self, cursor: Any) -> None:
        self._inexact_offset = None
        if _try_zone(cursor, self._name):
            return
        times = wall_times(self._name, _SINCE, min(_LATEST, int(time.time()) + _YEAR))
        zone = ZoneInfo(self._name)
        is_fixed = len({datetime.fromtimestamp(at, zone).utcoffset() for at in times}) == 1
        if not is_fixed and self._is_system is not False:
            _try_zone(cursor, "SYSTEM")
            if self._is_system is None:
                cursor.execute(f"SELECT {', '.join(f'FROM_UNIXTIME({at})' for at in times)}")
                self._is_system = cursor.fetchone() == tuple(times.values())
            if self._is_system:
                return
        digits = f"{datetime.now(zone):%z}"
        offset = f"{digits[:3]}:{digits[3:]}"
        if not _try_zone(cursor, offset):
            raise unknown_zone(self._database, self._name)
        self._inexact_offset = None if is_fixed else offset

    def doubt(self, statement: exp.Expr, tables: Sequence[Table]) -> str | None:
        if not (self._inexact_offset and _may_depend_on_zone(statement, tables)):
            return None
        return (
            f"{self._database} does not know the time zone {self._name}, so every TIMESTAMP is "
            f"read at today's offset, {self._inexact_offset}. Those from across a change of the "
            "clocks are off by that change, and may fall on the wrong day. Load the server's zone "
            "tables with mysql_tzinfo_to_sql, or give --timezone UTC."
        )


def _try_zone(cursor: Any, zone: str) -> bool:
    try:
        cursor.execute("SET time_zone = %s", [zone])
    except pymysql.MySQLError as error:
        if error.args[0] != ER.UNKNOWN_TIME_ZONE:
            raise
        return False
    return True


def _may_depend_on_zone(statement: exp.Expr, tables: Sequence[Table]) -> bool:
    """Whether it may convert a stored moment. NOW() is right at today's offset."""
    named = {table.name.lower() for table in statement.find_all(exp.Table)}
    read = [table for table in tables if table.path[-1].lower() in named]
    zoned = {
        column.name.lower()
        for table in read
        for column in table.columns
        if column.type.lower().startswith("timestamp")
    }
    stars = (star for star in statement.find_all(exp.Star) if type(star.parent) is not exp.Count)
    return bool(
        # A view may make a date of a TIMESTAMP that it does not show.
        any(table.kind == "view" for table in read)
        or any(column.name.lower() in zoned for column in statement.find_all(exp.Column))
        or (zoned and next(stars, None))
        or _ZONED_CALL.search(statement.sql("mysql"))
    )
