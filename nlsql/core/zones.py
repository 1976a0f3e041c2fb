"""Time zones, by their IANA names. Engines disagree about the sign of an offset such as UTC+2."""

import logging
import os
import re
import time
from datetime import datetime
from difflib import get_close_matches
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from nlsql.errors import UsageError

# The capital leaves out files beside the zones, such as localtime. A match is safe in SQL's quotes.
NAME = re.compile(r"[A-Z][A-Za-z0-9_+-]*(?:/[A-Za-z0-9_+-]+)*")
_YEAR = 365 * 86_400
_STEP = 28 * 86_400
"""Seconds in which no zone changes its clocks and changes them back."""


def known_zone(typed: str) -> str:
    """Return the zone's name as the engines spell it, or raise ValueError."""
    if _exists(typed):
        return "UTC" if typed == "Etc/UTC" else typed
    names = {name.lower(): name for name in _all_names()}
    if name := names.get(typed.lower()):
        return name
    # Not Etc/GMT+2 for GMT+2, which would be four hours off.
    places = {key: name for key, name in names.items() if not re.search(r"\d", key)}
    places |= {key.rpartition("/")[2]: name for key, name in places.items() if "/" in key}
    near = [] if re.search(r"\d", typed) else get_close_matches(typed.lower(), places, 1, 0.8)
    advice = places[near[0]] if near else "a name such as Europe/Berlin, America/New_York or UTC"
    raise ValueError(f"{typed!r} is not a time zone. Try {advice}")


def user_zone() -> str:
    """Return the name of the zone that TZ or else the system gives."""
    variable = os.environ.get("TZ", "").removeprefix(":")
    # Otherwise it is a file, or a rule such as JST-9, which only the C library can read.
    if _exists(variable) or re.fullmatch(r"[A-Za-z][A-Za-z_/-]*", variable):
        try:
            return known_zone(variable)
        except ValueError as error:
            raise UsageError(f"TZ: {error}, or give --timezone.") from None
    # A container may have one zone's name and another's clock.
    if (named := _system_name()) and _exists(named) and is_process_zone(named):
        return known_zone(named)
    plainest_first = sorted(_all_names(), key=lambda name: (name != "UTC", "Etc" not in name, name))
    if alike := next(filter(is_process_zone, plainest_first), None):
        return alike
    raise UsageError("This system's time zone has no name. Give --timezone, such as Europe/Berlin.")


def is_process_zone(name: str) -> bool:
    """Whether this process's local time has been that of the zone for the past year."""
    times = wall_times(name, since=int(time.time()) - _YEAR, until=int(time.time()))
    return all(datetime.fromtimestamp(moment) == wall for moment, wall in times.items())


def wall_times(name: str, since: int, until: int) -> dict[int, datetime]:
    """Return the zone's clock at enough moments to tell it from any other, by Unix time.

    They are every four weeks, and the second before and after each change of the clocks.
    """
    zone = ZoneInfo(name)

    def offset(moment: int) -> object:
        return datetime.fromtimestamp(moment, zone).utcoffset()

    moments = [*range(since, until, _STEP), until]
    for before, after in list(pairwise(moments)):
        if offset(before) != offset(after):
            while after - before > 1:
                middle = (before + after) // 2
                is_early = offset(middle) == offset(before)
                before, after = (middle, after) if is_early else (before, middle)
            moments += (before, after)
    return {at: datetime.fromtimestamp(at, zone).replace(tzinfo=None) for at in moments}


def _system_name() -> str | None:
    from tzlocal import get_localzone_name

    # It would complain on stderr of a stale /etc/timezone, which it then ignores.
    logging.getLogger("tzlocal").setLevel(logging.ERROR)
    try:
        return get_localzone_name()
    except (LookupError, ValueError, OSError):
        return None


def _exists(name: str) -> bool:
    try:
        return bool(NAME.fullmatch(name) and ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False


def _all_names() -> list[str]:
    return sorted(filter(NAME.fullmatch, available_timezones() - {"Factory"}))
