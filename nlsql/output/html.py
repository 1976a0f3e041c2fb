"""A report as one HTML file with no script, in which each cited figure links to its cell."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TextIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nlsql.core.results import Caveat, Cell, Result, cell_text, clipped, count_rows
from nlsql.database.export import result_of
from nlsql.events import Citation, Finished
from nlsql.language.vocabulary import language_of
from nlsql.output.charts import vega
from nlsql.output.charts.choice import Chart
from nlsql.output.columns import Column
from nlsql.output.console import printable
from nlsql.output.presentation import Presentation, knowledge_line, readable_sql, steps_of
from nlsql.output.prose import prose_html

_UNTITLED = "Query result"
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 100, 10, 4000
_CELL_CHARACTERS = 1000
_LISTED_OPERANDS = 6
_LONG_TEXT = 40
_PHONE_COLUMNS, _PORTRAIT_COLUMNS = 4, 8
_UNSCROLLED_ROWS = 25
_MAX_POINTS_TWICE = 500


@dataclass(frozen=True)
class _Link:
    text: str
    anchor: str
    hint: str = ""


def write_html(finished: Finished, out: TextIO, presentation: Presentation) -> None:
    write_conversation([finished], out, presentation)


def write_conversation(runs: Sequence[Finished], out: TextIO, presentation: Presentation) -> None:
    first = next((own.question for own in runs if own.question), None)
    widths = [len(own.rows.columns) for run in runs for own in run.answer.basis]
    page = _templates().get_template("page.html")
    out.write(
        page.render(
            title=first or presentation.title or _UNTITLED,
            language=language_of(first or "") or "en",
            is_wide=max(widths, default=0) > _PORTRAIT_COLUMNS,
            articles=[_Article(own, presentation, f"a{at}") for at, own in enumerate(runs, 1)],
        )
    )


def fragment(finished: Finished, presentation: Presentation) -> str:
    """Return a report for a notebook, where other reports may be on the same page."""
    article = _Article(finished, presentation, f"a{finished.run}")
    return _templates().get_template("fragment.html").render(articles=[article])


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda own: printable(own) if type(own) is str else own,
    )


class _Article:
    """One question and its answer, as the template reads them."""

    def __init__(self, finished: Finished, presentation: Presentation, prefix: str) -> None:
        answer, self._prefix = finished.answer, prefix
        self._cited: set[str] = set()
        self._rows: dict[str, set[int]] = {}
        self.question = finished.question or presentation.title or _UNTITLED
        self.error = answer.error
        self.sources, self.time = presentation.sources_of(answer), presentation.time_of(finished)
        self.knowledge = knowledge_line(answer.knowledge)
        self.warnings = [own.message for own in answer.warnings]
        self.calculations: dict[str, tuple[str, str, list[_Link]]] = {}
        """By anchor: the figure, how it came about, and what it is from."""
        self._locale = presentation.locale
        self.wording = Markup(prose_html(answer, self._cite) if answer.text else "")
        main, steps = result_of(answer), steps_of(answer)
        self.sections = [
            _Section(
                result,
                f"{prefix}-{result.id}",
                None if result.id in steps else _chart(result, result is main, presentation),
                self._rows.get(result.id, set()),
                self._cited,
                presentation.locale,
            )
            for result in answer.basis
        ]

    def _cite(self, citation: Citation) -> str:
        cells, text = citation.cells, printable(citation.text)
        if not cells:
            return Markup.escape(text)
        if len(cells) == 1:
            link = self._link(cells[0], text)
        else:
            link = _Link(
                text, f"{self._prefix}-at{citation.start}", "Worked out from several cells"
            )
            self.calculations[link.anchor] = (text, "", list(self._operands(cells)))
        markup = Markup('<a class="cite" href="#{}" title="{}">{}</a>')
        return markup.format(link.anchor, printable(link.hint), text)

    def _link(self, cell: Cell, text: str) -> _Link:
        result = cell.result
        if result.query:
            anchor = f"{self._prefix}-{result.id}-{cell.row + 1}-{cell.column + 1}"
            self._cited.add(anchor)
            self._rows.setdefault(result.id, set()).add(cell.row)
            return _Link(text, anchor, f"{cell.reference} = {clipped(cell_text(cell.value))}")
        operands = list(dict.fromkeys(result.operands))
        if len(operands) == 1 and operands[0].number == cell.number:
            return self._link(operands[0], text)
        anchor = f"{self._prefix}-{result.id}"
        if anchor not in self.calculations:
            self.calculations[anchor] = (text, cell.expression, [])
            self.calculations[anchor][2].extend(self._operands(operands))
        return _Link(text, anchor, cell.expression)

    def _operands(self, cells: Sequence[Cell]) -> Iterator[_Link]:
        if len(cells) <= _LISTED_OPERANDS:
            for cell in cells:
                value = Column(cell.name, [cell.value], self._locale).text(cell.value)
                name = cell.reference if cell.result.query else cell.result.id
                yield self._link(cell, f"{name} = {clipped(value)}")
            return
        for own in {(cell.result.id, cell.column): cell for cell in cells}.values():
            anchor = f"{self._prefix}-{own.result.id}-0-{own.column + 1}"
            column = _Link(f"the column {own.result.id}.{own.name}", anchor)
            yield column if own.result.query else self._link(own, own.result.id)


class _Section:
    """One result: its chart, its first rows and those that are cited, and its SQL."""

    def __init__(
        self,
        result: Result,
        anchor: str,
        chart: Chart | None,
        cited_rows: set[int],
        cited: set[str],
        locale: str,
    ) -> None:
        rows, self.id, self.anchor, self.cited = result.rows, result.id, anchor, cited
        count = min(_MAX_ROWS, max(_MIN_ROWS, _MAX_CELLS // (len(rows.columns) or 1)))
        count = min(count, len(rows.values))
        self._places, self._values = sorted({*range(count), *cited_rows}), rows.values
        shown = [rows.values[at] for at in self._places]
        self.columns = [
            (name, Column(name, [row[at] for row in shown], locale))
            for at, name in enumerate(rows.columns)
        ]
        self.heading = chart.title if chart else clipped(", ".join(rows.columns), 80)
        self.count = "No rows" if rows.count == 0 else count_rows(rows)
        if rows.count != count:
            more = ", and those that are cited" * (len(shown) > count)
            self.count = f"The first {count:,} of {self.count}{more}"
        if len(rows.columns) > _PHONE_COLUMNS:
            self.count += f" · {len(rows.columns):,} columns"
        self.is_tall = len(shown) > _UNSCROLLED_ROWS
        self.sql, self.database = readable_sql(result), result.query and result.query.database
        self.chart, self.pictures = chart, _pictures(chart, locale) if chart else []

    @property
    def rows(self) -> Iterator[tuple[bool, list[tuple[str, str, str, str]]]]:
        """Yield whether rows are left out before each, and its cells' anchors, styles and texts."""
        for last, at in pairwise([-1, *self._places]):
            cells = []
            for number, value in enumerate(self._values[at]):
                column = self.columns[number][1]
                text = clipped(column.text(value), _CELL_CHARACTERS)
                styles = {
                    "n": column.is_numeric,
                    "null": value is None,
                    "long": len(text) > _LONG_TEXT,
                }
                anchor = f"{self.anchor}-{at + 1}-{number + 1}"
                is_rounded = column.is_numeric and column.rounds(value)
                cells.append(
                    (
                        anchor if anchor in self.cited else "",
                        " ".join(name for name, holds in styles.items() if holds),
                        text,
                        cell_text(value) if is_rounded else "",
                    )
                )
            yield at > last + 1, cells


def _chart(result: Result, is_main: bool, presentation: Presentation) -> Chart | None:
    chart = presentation.chart_of(result.rows, is_main=is_main)
    if chart and not vega.is_installed():
        presentation.warnings.append(Caveat("chart", vega.MISSING))
        return None
    return chart


def _pictures(chart: Chart, locale: str) -> list[str]:
    """Draw it for a desk and for a phone. As an image, SVG can neither run nor fetch anything."""
    is_light = len(chart.labels) * len(chart.series) <= _MAX_POINTS_TWICE
    drawn = (vega.chart_svg(chart, locale, own) for own in (vega.WIDE, vega.NARROW)[: 1 + is_light])
    return [f"data:image/svg+xml;base64,{b64encode(own.encode()).decode()}" for own in drawn]
