"""Which chart suits a result's shape, and the points that it shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

from nlsql.core.results import Rows, cell_text, count_rows, is_label_name
from nlsql.language.dates import as_span
from nlsql.language.numbers import as_decimal
from nlsql.output.formats import ChartName

_TIME = re.compile(r"(?:19|20)\d\d(?:$|[-/ ][QWH]?\d|[QWH]\d|[01]\d$|年)")
_PERIOD_NAME = re.compile(r"(?i)(?:^|[\W_])(?:year|quarter|month|week|day|hour)$|^(?:月份?|季度)$")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = re.compile(rf"(?i:{'|'.join(_WEEKDAYS)})(?:\w*day)?$")
_ORDERED = re.compile(rf"[<>≤≥]? ?[-$€£¥]?\d|{_WEEKDAY.pattern}")
_MAX_COLUMNS, _MAX_SERIES, _MAX_BARS, _MAX_GROUPED_BARS, _MAX_POINTS = 8, 8, 25, 40, 2000
# Beside a series this many times larger, another would lie flat.
_MAX_RATIO = 8
_MAX_LABELS = 3
_NULL = cell_text(None)

Values = Sequence[Decimal | None]


@dataclass(frozen=True)
class Chart:
    kind: Literal["line", "bar", "scatter"]
    label_name: str
    labels: Sequence[object]
    """What each point is of. In a scatter, its x."""
    series: Sequence[tuple[str, Values]]
    """Each with a value for each label."""
    value_name: str
    label_columns: tuple[int, ...]
    measures: tuple[int, ...]
    """The columns that the values come from, the main one first."""
    is_as_stored: bool = True
    """Whether the labels and the series are simply the first rows of their columns."""
    is_highest_first: bool = False
    """Whether it was sorted by value, where the rows were not."""
    note: str = ""
    """Says what is left out."""

    @property
    def title(self) -> str:
        names = [own.replace("_", " ") for own in (self.value_name, self.label_name) if own]
        title = (" by " if "".join(names).isascii() else " · ").join(names)
        return title[:1].upper() + title[1:]


def choose_chart(rows: Rows, wanted: ChartName = "auto", *, insist: bool = False) -> Chart | None:
    """Return None if no chart would help. With `insist` or a kind, only if none can be drawn."""
    shape, insist = _Shape(rows), insist or wanted != "auto"
    if wanted == "none" or not shape.measures:
        return None
    if not insist and (len(rows.values) < 2 or rows.truncated or len(rows.columns) > _MAX_COLUMNS):
        return None
    if wanted == "scatter" or (wanted == "auto" and shape.is_a_cloud):
        chart = _scatter(shape)
    elif len(rows.values) == 1 and not shape.labels:
        chart = _of_one_row(shape)
    else:
        # A line through labels that were sorted by value would show a fall that is not there.
        may_rank = wanted != "line"
        chart = _pivoted(shape, may_rank) or _by_row(shape, may_rank, insist=insist)
    if chart and wanted in ("line", "bar"):
        chart = replace(chart, kind=wanted)
    return chart and _limited(chart, shape)


class _Shape:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.names = rows, rows.columns
        self.columns = list(zip(*rows.values, strict=True))
        filled = [at for at, own in enumerate(self.columns) if any(one is not None for one in own)]
        self.times = [at for at in filled if self._is_time(at)]
        self.measures = [at for at in filled if at not in self.times and self._is_amount(at)]
        if self.measures[1:] and self.measures == filled and self._is_a_scale(filled[0]):
            del self.measures[0]
        elif self.measures[1:] and self._divides_a_period(self.measures[0]):
            self.times.append(self.measures.pop(0))
        self.labels = [at for at in filled if at not in self.measures]
        self.numbers = {at: list(map(as_decimal, self.columns[at])) for at in self.measures}
        self.ranked = [at for at in self.measures if _is_sorted(self.numbers[at])]

    @property
    def is_a_cloud(self) -> bool:
        count, is_named = len(self.rows.values), not all(map(self.is_key, self.labels))
        is_long = count > (_MAX_BARS if self.labels else 2)
        return len(self.measures) == 2 and is_long and not (is_named or self.times)

    def is_key(self, at: int) -> bool:
        return is_label_name(self.names[at]) and at not in self.times

    def texts(self, at: int) -> list[str]:
        return list(map(cell_text, self.columns[at]))

    def is_unique(self, *places: int) -> bool:
        return len(set(zip(*map(self.texts, places), strict=True))) == len(self.rows.values)

    def comparable(self, among: Sequence[int]) -> list[int]:
        """Return the largest of these measures, and then the others of about its size."""
        sizes = {at: max(abs(one or Decimal(0)) for one in own) for at, own in self.numbers.items()}
        main = max(among, key=sizes.__getitem__)
        low, high = sizes[main] / _MAX_RATIO, sizes[main] * _MAX_RATIO
        alike = (at for at in sizes if low <= sizes[at] <= high)
        return list(dict.fromkeys([main, *alike]))[:_MAX_SERIES]

    def _is_time(self, at: int) -> bool:
        present = [own for own in self.columns[at] if own is not None]
        if all(isinstance(own, str) for own in present) and all(
            map(_TIME.match, map(str, present))
        ):
            return not self.names[at].lower().endswith(("id", "code"))
        is_whole = all(
            isinstance(own, int | str | Decimal) and str(own).isdigit() for own in present
        )
        is_years = at == 0 and all(re.fullmatch(r"(?:19|20)\d\d", str(own)) for own in present)
        is_period = _PERIOD_NAME.search(self.names[at]) and not re.search(
            "(?i)per.", self.names[at]
        )
        return is_whole and at < len(self.columns) - 1 and bool(is_years or is_period)

    def _is_amount(self, at: int) -> bool:
        kinds = set(map(type, self.columns[at])) - {type(None)}
        return kinds <= {int, float, Decimal} and not is_label_name(self.names[at])

    def _divides_a_period(self, at: int) -> bool:
        """Whether it is whole numbers that tell apart the rows of one period, as months do."""
        is_whole = at - 1 in self.times and all(type(own) is int for own in self.columns[at])
        return is_whole and at == 1 and not self.is_unique(0) and self.is_unique(0, at)

    def _is_a_scale(self, at: int) -> bool:
        """Whether it is whole numbers in order, such as ratings, which the others are counts of."""
        column = self.columns[at]
        is_whole = len(column) > 1 and all(type(own) is int for own in column)
        return is_whole and self.is_unique(at) and _is_sorted(list(map(as_decimal, column)))


def _by_row(shape: _Shape, may_rank: bool, *, insist: bool) -> Chart | None:
    """A point for each row: over time, or as a ranking."""
    named = [at for at in shape.labels if not shape.is_key(at) and at not in shape.times]
    time = next((at for at in shape.times if shape.is_unique(at)), None)
    is_a_trend = time is not None and not any(map(shape.is_key, shape.labels))
    if time is not None and (named or shape.ranked):
        is_a_trend = is_a_trend and _is_sorted(_time_keys(shape.columns[time]))
    if is_a_trend and time is not None:
        places, measures = [time], shape.comparable(shape.measures)
    else:
        places = [at for at in (*named, *shape.labels) if shape.is_unique(at)][:1]
        is_a_summary = len(shape.labels) == 1 and places and not shape.is_key(places[0])
        if not (insist or is_a_summary or (shape.ranked and shape.labels)):
            return None
        if named and not set(places) & set(named):
            places = [*named, *places][:2]
        if not (places and shape.is_unique(*places)):
            places = shape.labels[:_MAX_LABELS]
        measures = shape.comparable(shape.ranked or shape.measures)
    labels: list[object] = [", ".join(own) for own in zip(*map(shape.texts, places), strict=True)]
    chart = Chart(
        "line" if is_a_trend and len(labels) > 2 else "bar",
        ", ".join(shape.names[at] for at in places),
        labels or list(range(1, len(shape.rows.values) + 1)),
        [(shape.names[at], shape.numbers[at]) for at in sorted(measures)],
        ", ".join(shape.names[at] for at in sorted(measures)),
        tuple(places),
        tuple(measures),
        is_as_stored=len(places) == 1,
    )
    if is_a_trend:
        return _ordered(chart, _time_keys(chart.labels))
    if not shape.ranked and labels and all(_WEEKDAY.fullmatch(str(own)) for own in labels):
        return _ordered(chart, [_WEEKDAYS.index(str(own)[:3].lower()) for own in labels])
    if shape.ranked or not may_rank or _have_an_order(labels):
        return chart
    keys = [(own is None, -(own or 0)) for own in shape.numbers[measures[0]]]
    return _ordered(replace(chart, is_highest_first=True), keys)


def _pivoted(shape: _Shape, may_rank: bool) -> Chart | None:
    """A series for each value of one label, along the other."""
    if len(shape.labels) != 2 or any(map(shape.is_unique, shape.labels)):
        return None
    values = {at: list(dict.fromkeys(shape.texts(at))) for at in shape.labels}
    split, along = sorted(values, key=lambda at: (at in shape.times, len(values[at]), -at))
    if len(values[split]) > _MAX_SERIES or not shape.is_unique(split, along):
        return None
    main = shape.comparable(shape.measures)[0]
    pairs = zip(shape.texts(split), shape.texts(along), strict=True)
    cells = dict(zip(pairs, shape.numbers[main], strict=True))
    series = [(name, [cells.get((name, own)) for own in values[along]]) for name in values[split]]
    is_a_trend = along in shape.times
    chart = Chart(
        "line" if is_a_trend and len(values[along]) > 2 else "bar",
        shape.names[along],
        values[along],
        series,
        shape.names[main],
        (along, split),
        (main,),
        is_as_stored=False,
    )
    if is_a_trend:
        return _ordered(chart, _time_keys(chart.labels))
    totals = [-sum(one or 0 for one in own) for own in zip(*dict(series).values(), strict=True)]
    if not may_rank or _have_an_order(values[along]):
        return chart
    return _ordered(replace(chart, is_highest_first=True), totals)


def _scatter(shape: _Shape) -> Chart | None:
    scales = [at for at in shape.labels if all(type(own) is int for own in shape.columns[at])]
    if len(places := [*scales[: len(shape.measures) < 2], *shape.measures][:2]) < 2:
        return None
    x, y = places
    xs, name = list(map(as_decimal, shape.columns[x])), shape.names[y]
    return Chart("scatter", shape.names[x], xs, [(name, shape.numbers[y])], name, (x,), (y,))


def _of_one_row(shape: _Shape) -> Chart:
    names = [shape.names[at] for at in shape.measures]
    values = [shape.numbers[at][0] for at in shape.measures]
    return Chart("bar", "", names, [("", values)], "", (), tuple(shape.measures), False)


def _have_an_order(labels: Sequence[object]) -> bool:
    """Whether they are numbers, bands, weekdays or periods such as Jan and Q1."""
    return all(_ORDERED.match(own) or as_span(own) for own in map(str, labels))


def _ordered(chart: Chart, keys: Sequence[Any]) -> Chart:
    return _picked(chart, sorted(range(len(keys)), key=keys.__getitem__))


def _picked(chart: Chart, order: list[int]) -> Chart:
    return replace(
        chart,
        labels=[chart.labels[at] for at in order],
        series=[(name, [values[at] for at in order]) for name, values in chart.series],
        is_as_stored=chart.is_as_stored and order == list(range(len(order))),
    )


def _limited(chart: Chart, shape: _Shape) -> Chart:
    bars = min(_MAX_BARS, _MAX_GROUPED_BARS // len(chart.series))
    most = {"bar": bars, "scatter": _MAX_POINTS}.get(chart.kind, len(chart.labels))
    notes, kept = [], list(range(len(chart.labels)))
    if chart.kind == "line" and _NULL in chart.labels and set(chart.label_columns) & {*shape.times}:
        # It has no place in time, and at the end it would look like the latest figure.
        kept = [at for at in kept if chart.labels[at] != _NULL]
        notes.append(f"Without the rows that have no {chart.label_name}.")
    if len(kept) > most:
        which = f"{most:,} highest" if chart.is_highest_first else f"first {most:,}"
        totals = [sum(float(own[at] or 0) for _, own in chart.series) for at in kept]
        if chart.is_highest_first and min(totals) < 0:
            # A great loss matters as much as a great gain.
            kept, which = sorted(kept, key=lambda at: -abs(totals[at])), f"{most} furthest from 0,"
        notes.append(f"The {which} of {len(kept):,}.")
    if shape.rows.truncated:
        notes.append(f"From the first {len(shape.rows.values):,} of {count_rows(shape.rows)}.")
    return _picked(replace(chart, note=" ".join(notes)), sorted(kept[:most]))


def _time_keys(values: Sequence[object]) -> list[str]:
    """Pad each number, so that month 9 comes before month 10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(8), cell_text(own)) for own in values]


def _is_sorted(values: Values | Sequence[str]) -> bool:
    known = [own for own in values if own is not None]
    return len(set(known)) > 1 and known in (sorted(known), sorted(known, reverse=True))
