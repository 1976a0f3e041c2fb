"""A chart as SVG or PNG, drawn by Vega-Lite. The data's own names never become field names."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from babel import numbers as babel
from rich.cells import cell_len
from rich.console import Console

from nlsql.core.results import Caveat
from nlsql.errors import NoChartError
from nlsql.events import Finished
from nlsql.output.charts.choice import Chart, choose_chart
from nlsql.output.columns import Column
from nlsql.output.console import plain, printable
from nlsql.output.presentation import Presentation

MISSING = "Charts need the charts extra. Install nlsql again with [charts]."
COLOURS = ("#2563eb", "#ea8a0c", "#0d9488", "#9333ea", "#db2777", "#65a30d", "#64748b", "#92400e")
NEGATIVE = "#dc2626"
WIDE, NARROW = 720, 330
_FONTS = "Helvetica, Arial, Liberation Sans, sans-serif"
_MOMENT = re.compile(r"(\d{4})(-\d\d)?(-\d\d)?(?:[ T](\d\d:\d\d(?::\d\d)?).*)?")
_MARKED_POINTS = 40
_TRIED_CHARACTERS = 3
_BY_SERIES = {"field": "series", "type": "nominal", "legend": {"labelExpr": "names[datum.value]"}}
Spec = dict[str, Any]


def is_installed() -> bool:
    return bool(find_spec("vl_convert"))


def chart_svg(chart: Chart, locale: str, width: int = WIDE, title: str = "") -> str:
    import vl_convert

    spec = _spec(chart, locale, width, title)
    return vl_convert.vegalite_to_svg(spec, format_locale=_marks(locale), allowed_base_urls=[])


def write_svg(finished: Finished, path: Path, presentation: Presentation) -> None:
    path.write_text(_picture(finished, presentation), encoding="utf-8")


def write_png(finished: Finished, path: Path, presentation: Presentation) -> None:
    import vl_convert

    svg = _picture(finished, presentation)
    path.write_bytes(vl_convert.svg_to_png(svg, scale=2))
    unusual = sorted({own for own in svg if own.isalpha() and own > "\u052f"})
    if missing := [own for own in unusual[:: len(unusual) // _TRIED_CHARACTERS + 1] if _lacks(own)]:
        message = f"No font here has {missing[0]}. Install one, such as Noto Sans CJK, or use .svg."
        presentation.warnings.append(Caveat("chart", message))


def _picture(finished: Finished, presentation: Presentation) -> str:
    if not (chart := choose_chart(finished.answer.rows, presentation.chart, insist=True)):
        raise NoChartError(presentation.why_no_chart)
    return chart_svg(chart, presentation.locale, title=finished.question or chart.title)


def _lacks(character: str) -> bool:
    """Whether it is drawn just as a character that no font has."""
    import vl_convert

    svg = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 -16 20 20"><text {}</text></svg>'
    pictures = (svg.format(f'font-family="{_FONTS}">{own}') for own in (character, "\U0003fffd"))
    return len(set(map(vl_convert.svg_to_png, pictures))) == 1


def _spec(chart: Chart, locale: str, width: int, title: str) -> Spec:
    draw = {"bar": _bars, "line": _lines, "scatter": _points}[chart.kind]
    heading = {"text": _wrapped(title, width), "subtitle": _text(chart.note), "anchor": "start"}
    quiet = {"labelColor": "#475569", "titleColor": "#475569", "titleFontWeight": "normal"}
    sizes = {"labelFontSize": 12, "titleFontSize": 12}
    lines = {"gridColor": "#e8ecf1", "domainColor": "#cbd5e1", "tickColor": "#cbd5e1"}
    legend = {"orient": "top", "title": None, "columns": 3 if width == NARROW else 5}
    return draw(chart, locale, width) | {
        **({"title": heading} if title else {}),
        "width": width,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "padding": 16 if title else 4,
        "background": "white",
        "config": {
            "font": _FONTS,
            "view": {"stroke": None},
            "title": {"fontSize": 16, "subtitleColor": "#475569", "offset": 14},
            "axis": quiet | sizes | lines | {"titleLimit": 300},
            "legend": quiet | sizes | legend | {"labelLimit": width // 5},
            "range": {"category": COLOURS},
        },
    }


def _bars(chart: Chart, locale: str, width: int) -> Spec:
    points, is_grouped = _data(chart), len(chart.series) > 1
    texts = (text for _, own in chart.series for text in map(Column("", own, locale).text, own))
    for point, text in zip(points, texts, strict=True):
        missing = "" if is_grouped else "no value"
        point |= {"text": missing if point["y"] is None else text, "end": point["y"] or 0}
    chart = replace(
        chart, labels=[_without_middle(_text(own), width // 20) for own in chart.labels]
    )
    colour = {"condition": {"test": "datum.y < 0", "value": NEGATIVE}, "value": COLOURS[0]}
    labels = {"labelExpr": "labels[datum.value]", "labelLimit": width // 2, "labelPadding": 6}
    encoding: Spec = {
        "y": {"field": "at", "type": "ordinal", "title": None, "axis": labels | {"ticks": False}},
        **({"yOffset": {"field": "series", "type": "ordinal"}} if is_grouped else {}),
    }
    room = 8 + 7 * max(len(own["text"]) for own in points)
    scale = {"range": [0, {"expr": f"width - {min(room, width // 3)}"}], "nice": False}
    x = _amounts("end", chart.value_name, width * 2 // 3) | {"scale": scale}
    # Beside zero, a negative bar's figure cannot run into the labels.
    figure = {"calculate": "max(datum.end, 0)", "as": "place"}
    return _with_names(chart, points) | {
        "height": {"step": 15 if is_grouped else 24},
        "encoding": encoding,
        "layer": [
            {"mark": "bar", "encoding": {"x": x, "color": _BY_SERIES if is_grouped else colour}},
            {
                "transform": [figure],
                "mark": {"type": "text", "align": "left", "dx": 4, "color": "#334155"},
                "encoding": {"x": x | {"field": "place"}, "text": {"field": "text"}},
            },
        ],
    }


def _lines(chart: Chart, _: str, width: int) -> Spec:
    points, count = _data(chart), len(chart.labels)
    moments = list(map(_moment, chart.labels))
    # Times lie where they belong, so that a gap shows. Other labels are evenly spaced.
    places = list(range(count)) if None in moments else moments
    for point in points:
        point["x"] = places[point["at"]]
    longest = max(len(str(own)[:24]) for own in chart.labels)
    step = math.ceil(count / max(2, (width - 60) // (7 * longest + 24)))
    shown = {str(places[at]): _text(chart.labels[at]) for at in range(0, count, step)}
    axis = {"values": places[::step], "labelExpr": "ticks[toString(datum.value)]", "grid": False}
    scale = {"zero": False, "nice": False, "padding": 12}
    spec = _with_names(chart, points)
    spec["params"].append({"name": "ticks", "value": shown})
    x = {"field": "x", "type": "quantitative", "title": _text(chart.label_name), "scale": scale}
    return spec | {
        "height": 280 if width == WIDE else 220,
        "mark": {"type": "line", "point": count <= _MARKED_POINTS, "strokeWidth": 2},
        "encoding": {
            "x": x | {"axis": axis | {"labelOverlap": "greedy", "labelFlush": False}},
            "y": _amounts("y", chart.value_name, 400),
            "color": _BY_SERIES if chart.series[1:] else {"value": COLOURS[0]},
        },
    }


def _points(chart: Chart, _: str, width: int) -> Spec:
    points = [own | {"x": _float(chart.labels[own["at"]])} for own in _data(chart)]
    near = {"scale": {"zero": False, "nice": False, "padding": 10}}
    return {
        "data": {"values": points},
        "height": 320 if width == WIDE else 260,
        "mark": {"type": "circle", "color": COLOURS[0], "opacity": 0.6, "size": 36},
        "encoding": {
            "x": _amounts("x", chart.label_name, width) | near,
            "y": _amounts("y", chart.value_name, 400) | near,
        },
    }


def _data(chart: Chart) -> list[Spec]:
    return [
        {"at": at, "series": number, "y": _float(value)}
        for number, (_, values) in enumerate(chart.series)
        for at, value in enumerate(values)
    ]


def _with_names(chart: Chart, points: list[Spec]) -> Spec:
    """Labels are looked up by place, so that two rows of one name stay two."""
    names = {"labels": chart.labels, "names": [name for name, _ in chart.series]}
    params = [{"name": name, "value": list(map(_text, own))} for name, own in names.items()]
    return {"data": {"values": points}, "params": params}


def _amounts(field: str, title: str, length: int) -> Spec:
    axis = {"tickCount": length // 110 + 1, "labelOverlap": "greedy", "labelSeparation": 8}
    scale = {"nice": axis["tickCount"]}
    return {
        "field": field,
        "type": "quantitative",
        "title": _text(title),
        "axis": axis,
        "scale": scale,
    }


def _moment(label: object) -> int | None:
    """Return its seconds on the clock as it is written, whatever the zone."""
    if parts := _MOMENT.fullmatch(str(label)):
        text = f"{parts[1]}{parts[2] or '-01'}{parts[3] or '-01'}T{parts[4] or '00:00'}"
        with suppress(ValueError):
            return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())
    return int(str(label)) if re.fullmatch(r"\d{1,3}", str(label)) else None


def _float(value: object) -> float | None:
    return float(value) if isinstance(value, Decimal) and math.isfinite(value) else None


def _text(value: object) -> str:
    # XML has no place for the last two characters of a plane.
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(str(value)[:200]))
    return " ".join(re.sub(r"(?<=^\d{4}-\d\d-\d\d)T(?:00:00:00.*)?", " ", text).split())


def _without_middle(text: str, cells: int) -> str:
    """Long labels often differ only at their ends."""
    kept = len(text) * cells // max(1, cell_len(text)) // 2
    return text if cell_len(text) <= cells else f"{text[:kept]}…{text[len(text) - kept + 1 :]}"


def _wrapped(title: str, width: int) -> list[str]:
    return [line.plain for line in plain(_text(title)).wrap(Console(), width // 9)]


def _marks(locale: str) -> dict[str, Any]:
    marks = {
        "decimal": babel.get_decimal_symbol(locale),
        "thousands": babel.get_group_symbol(locale),
    }
    return marks | {"grouping": [3], "currency": ["", ""]}
