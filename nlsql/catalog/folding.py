"""Letting one table stand for its partitions, or for its look-alikes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from nlsql.database.schema import Table

_MIN_LOOK_ALIKES = 3
_SERIAL = re.compile(
    r"\d+|(?<=_)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?![a-z])", re.IGNORECASE
)


def folded(tables: Sequence[Table]) -> list[Table]:
    names = {table.sql_name for table in tables}
    families: dict[object, list[Table]] = defaultdict(list)
    for table in tables:
        if table.parent not in names:
            shape = frozenset((each.name, each.type, each.is_secret) for each in table.columns)
            about = _SERIAL.sub("#", f"{table.name} {table.comment}")
            families[about, shape].append(table)
    entries = []
    for family in families.values():
        if len(family) < _MIN_LOOK_ALIKES:
            entries += family
        else:
            family.sort(key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), each.name))
            entries.append(replace(family[-1], look_alikes=tuple(each.sql_name for each in family)))
    return entries
