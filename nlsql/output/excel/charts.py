"""Excel's own chart, beside the rows."""

from typing import Any

from nlsql.output.charts.choice import Chart
from nlsql.output.charts.vega import COLOURS, NEGATIVE
from nlsql.output.console import printable
from nlsql.output.excel.sheets import DAY_FORMAT, Book, Sheet

_WIDTH, _HEIGHT, _BAR_PIXELS = 680, 360, 18
_TICKS = 12
_GRID = {"visible": True, "line": {"color": "#E8ECF1"}}


def add_chart(book: Book, sheet: Sheet, chart: Chart) -> None:
    source, label, measures = sheet, chart.label_columns[:1], sorted(chart.measures)
    if not chart.is_as_stored:
        names = [chart.label_name, *(name for name, _ in chart.series)]
        rows = zip(chart.labels, *(values for _, values in chart.series), strict=True)
        source = Sheet(book, f"Chart of {sheet.name}", names, (), rows)
        label, measures = (0,), list(range(1, len(names)))
    spacing, count = source.number_formats[label[0]], len(chart.labels)
    # Excel's lines can space whole days by their distance, and nothing else.
    is_spaced = chart.kind == "line" and spacing not in ("General", DAY_FORMAT)
    kind = {"type": "scatter", "subtype": "straight"} if is_spaced else {"type": chart.kind}
    drawn = book.workbook.add_chart(kind)
    for column, colour in zip(measures, COLOURS, strict=False):
        drawn.add_series(
            {
                "name": [source.name, 0, column],
                "categories": [source.name, 1, label[0], count, label[0]],
                "values": [source.name, 1, column, count, column],
                **_style(chart, colour),
            }
        )
    labels: dict[str, Any] = {"label_position": "low", "num_format": spacing}
    labels["date_axis"] = chart.kind == "line" and spacing == DAY_FORMAT
    if is_spaced and isinstance(first := chart.labels[0], int):
        labels |= {"min": first, "max": chart.labels[-1], "num_format": "0"}
        labels["major_unit"] = (labels["max"] - first) // _TICKS + 1
    values: dict[str, Any] = {
        "major_gridlines": _GRID,
        "num_format": source.number_formats[measures[0]],
    }
    if chart.kind == "scatter":
        labels["name"], values["name"] = _literal(chart.label_name), _literal(chart.value_name)
    if is_bar := chart.kind == "bar":
        # Left to itself, Excel starts the bars near the shortest, which exaggerates differences.
        signs = {value > 0 for _, own in chart.series for value in own if value}
        values |= {"max": 0} if signs == {False} else {} if False in signs else {"min": 0}
    # In a chart of horizontal bars, XlsxWriter's x is the axis of the values.
    drawn.set_x_axis(values | {"label_position": "high"} if is_bar else labels)
    drawn.set_y_axis(labels | {"reverse": True} if is_bar else values)
    title = _literal("\n".join(filter(None, [chart.title[:150], chart.note])))
    drawn.set_title({"name": title, "name_font": {"size": 12}})
    drawn.set_legend({"position": "bottom"} if chart.series[1:] else {"none": True})
    height = 130 + _BAR_PIXELS * count * len(chart.series) if is_bar else 0
    drawn.set_size({"width": _WIDTH, "height": max(_HEIGHT, height)})
    sheet.worksheet.insert_chart(1, len(sheet.first_rows.columns) + 1, drawn)
    sheet.worksheet.fit_to_pages(1, 0)


def _literal(text: str) -> str:
    """XlsxWriter reads text of the shape of Sheet!A1 as a reference."""
    return printable(text[:250]).replace("!", "\N{FULLWIDTH EXCLAMATION MARK}")


def _style(chart: Chart, colour: str) -> dict[str, object]:
    if chart.kind == "line":
        return {"line": {"color": colour, "width": 2}}
    if chart.kind == "scatter":
        marker = {"type": "circle", "size": 5, "fill": {"color": colour}, "border": {"none": True}}
        return {"marker": marker}
    negative = {"invert_if_negative": True, "invert_if_negative_color": NEGATIVE}
    return {"fill": {"color": colour}, "gap": 40} | ({} if chart.series[1:] else negative)
