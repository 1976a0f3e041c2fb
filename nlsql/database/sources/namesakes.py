"""Tells apart tables that would have the same name, by what differs in their files' paths."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from nlsql.language.words import unique


def distinct_names(names: Sequence[str], paths: Sequence[Path], *, by_number: bool) -> list[str]:
    """2025/orders.csv and 2026/orders.csv give orders_2025 and orders_2026.

    `by_number`, they give orders and orders_2.
    """
    if by_number:
        return unique(names, str.lower)
    namesakes = defaultdict(list)
    for at, name in enumerate(names):
        namesakes[name.lower()].append(at)
    renamed = list(names)
    for places in (places for places in namesakes.values() if places[1:]):
        for at, marks in zip(places, _differences([paths[at] for at in places]), strict=True):
            own = (mark for mark in marks if mark.lower() not in ("", names[at].lower()))
            renamed[at] = "_".join([names[at], *own])
    return unique(renamed, str.lower)


def _differences(paths: Sequence[Path]) -> list[list[str]]:
    """Return the fewest parts that tell the paths apart: name, nearest folders, and extension."""
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    folders = [path.parent.parts[shared:][::-1] for path in paths]
    parts = [
        [path.name.partition(".")[0] for path in paths],
        *(["".join(own[at : at + 1]) for own in folders] for at in range(max(map(len, folders)))),
        [path.name.partition(".")[2] for path in paths],
    ]
    marks: list[list[str]] = [[] for _ in paths]
    for part in parts:
        texts = (re.sub(r"\W+", "_", text).strip("_") for text in part)
        longer = [[*own, text] for own, text in zip(marks, texts, strict=True)]
        if len(set(map(tuple, longer))) > len(set(map(tuple, marks))):
            marks = longer
    return marks
