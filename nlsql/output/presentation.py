"""What the formats share: their settings, and the parts of an answer that they show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from nlsql.core.results import BREACHES, Caveat, Reference, Result, Rows
from nlsql.database.database import Database
from nlsql.events import Answer, Finished
from nlsql.output.charts.choice import Chart, choose_chart
from nlsql.output.formats import ChartName
from nlsql.sql.layout import LINE_CHARACTERS, laid_out

_LISTED_FILES = 5


@dataclass
class Presentation:
    chart: ChartName = "auto"
    locale: str = "en_US"
    timezone: str = "UTC"
    databases: Mapping[str, Database] = field(default_factory=dict)
    title: str = ""
    """For a result that has no question."""
    raw: bool = False
    """Whether CSV and TSV leave text as it is, even if a spreadsheet would run it."""
    warnings: list[Caveat] = field(default_factory=list)
    """What a writer has to tell the user."""

    @property
    def why_no_chart(self) -> str:
        if self.chart == "none":
            return "--chart none leaves nothing to draw."
        needs = "two columns" if self.chart == "scatter" else "a column"
        return f"The chart needs at least one row, and {needs} of amounts."

    def chart_of(self, rows: Rows, *, is_main: bool) -> Chart | None:
        """The user's kind is for the main result."""
        wanted = self.chart if is_main or self.chart == "none" else "auto"
        chart = choose_chart(rows, wanted)
        if not chart and wanted not in ("auto", "none"):
            self.warnings.append(Caveat("chart", self.why_no_chart))
        return chart

    def time_of(self, finished: Finished) -> str:
        moment = datetime.fromtimestamp(finished.time, ZoneInfo(self.timezone))
        return f"{moment:%Y-%m-%d %H:%M} {self.timezone}"

    def sources_of(self, answer: Answer) -> str:
        """Name the databases and the files, without the paths and hosts that a reader lacks."""
        queries = [own for own in answer.basis if own.query]
        names = [own.query.database for own in queries if own.query]
        names += (fetch.database for own in queries for fetch in own.rows.fetches)
        is_known = any(name in self.databases for name in names)
        used = [own for name, own in self.databases.items() if name in names or not is_known]
        return "; ".join(map(_described, used))


def _described(database: Database) -> str:
    source = database.source
    paths = [source.file] if source.file else source.files
    files = [own.name for own in paths if not source.origins]
    more = f" and {len(files) - _LISTED_FILES:,} more" if files[_LISTED_FILES:] else ""
    return ", ".join(files[:_LISTED_FILES]) + more or database.name


def steps_of(answer: Answer) -> set[str]:
    """Return the ids of results that were only read as tables, which may be long."""
    steps = {table.id for result in answer.basis for table in result.tables}
    return steps - {cell.result.id for cell in answer.cited}


def readable_sql(result: Result, basis: Sequence[Result] = ()) -> str:
    """Return a query's SQL, under its id and database if some query reads a result by its id."""
    assert result.query
    sql, dialect = result.query.sql, result.query.dialect
    if dialect and max(map(len, sql.splitlines()), default=0) > LINE_CHARACTERS:
        sql = laid_out(sql, dialect)
    is_needed = any(own.tables for own in basis)
    return f"-- {result.id}, in {result.query.database}\n" * is_needed + sql


def knowledge_line(references: Sequence[Reference]) -> str:
    followed = [_named(own) for own in references if own.kind in BREACHES]
    used = [_named(own) for own in references if own.kind not in BREACHES]
    parts = {"The SQL follows": followed, "Using": used}
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in parts.items() if names)


def _named(reference: Reference) -> str:
    if reference.kind == "document":
        return reference.name
    values = " and ".join(f"{name} = {value}" for name, value in reference.parameters)
    return f"the {reference.kind} “{reference.name}”" + f" with {values}" * bool(values)
