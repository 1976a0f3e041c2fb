"""What a REPL knows, and how it shows a run."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rich.console import Console

from nlsql.cli.reporter import Reporter
from nlsql.core.results import Row
from nlsql.core.schema import Schema
from nlsql.database.export import query_of
from nlsql.errors import UsageError
from nlsql.events import Finished, Status
from nlsql.history import History
from nlsql.output.console import draw, open_console
from nlsql.output.formats import ChartName
from nlsql.output.table import rows_table
from nlsql.output.text import write_text
from nlsql.session import Session

PAGED_ROWS = 1000


@dataclass
class State:
    session: Session
    reporter: Reporter
    history: History
    config: Path | None
    last: tuple[Finished, History] | None = None
    """The last run if it gave rows, and the conversation before it."""
    last_sql: str | None = None
    """Also of a query that failed, which is the one most worth editing."""
    last_question: str | None = None
    typed_sql: str | None = None
    """The last line, if it was SQL. The next may add a clause to it."""
    chart: ChartName | None = None
    """The kind that was chosen for the last result."""
    runs: list[Finished] = field(default_factory=list)
    """Those of the conversation that gave an answer or rows."""
    is_awaiting_reply: bool = False
    tokens: int = 0
    cost: float | None = None

    @property
    def schemas(self) -> list[Schema]:
        return [database.schema for database in self.session.databases.values()]

    def last_with_rows(self) -> tuple[Finished, History]:
        if self.last is None:
            raise UsageError("The last line gave no result.")
        return self.last

    def reset(self) -> None:
        self.history, self.last, self.last_sql = History(), None, None
        self.last_question, self.is_awaiting_reply, self.runs = None, False, []

    def run_sql(self, sql: str) -> None:
        self.last_sql = sql
        self.show(self.session.sql(sql, history=self.history))

    def show(self, finished: Finished) -> None:
        answer = finished.answer
        self.tokens += finished.usage.input_tokens + finished.usage.output_tokens
        if finished.usage.cost is not None:
            self.cost = (self.cost or 0) + finished.usage.cost
        if finished.question:
            if self.is_awaiting_reply and self.last_question:
                self.last_question += f" {finished.question}"
            else:
                self.last_question = finished.question
        self.is_awaiting_reply = answer.status is Status.NEEDS_INPUT and not answer.error
        self.last = self.chart = None
        if query := query_of(answer):
            self.last = finished, self.history
            self.last_sql = query.sql if finished.question else self.last_sql
        if (answer.text or query) and answer.status is not Status.CANCELLED:
            self.runs.append(finished)
        self.history = self.history.after(finished)
        if self.reporter.destination.format == "text":
            shown = self.reporter.presentation(finished.question, self.session)
            write = partial(write_text, max_rows=PAGED_ROWS, names_result=True, presentation=shown)
            self.page(partial(write, finished))
            self.reporter.conclude(answer.with_warnings(*shown.warnings))
        else:
            self.reporter.deliver(finished, self.session)

    def show_table(self, columns: Sequence[str], rows: Sequence[Row]) -> None:
        self.page(lambda console: draw(console, rows_table(columns, rows, console.width)))

    def page(self, show: Callable[[Console], None]) -> None:
        """Print what `show` draws, through the pager if it is taller than the terminal."""
        console = open_console()
        with console.capture() as drawn:
            show(console)
        # The only pager that comes with Windows, `more`, garbles text beyond its code page.
        pager = os.environ.get("PAGER") or (shutil.which("less") and "less")
        if not pager or drawn.get().count("\n") < console.height - 1:
            console.file.write(drawn.get())
            console.file.flush()
            return
        import click

        os.environ["PAGER"] = pager
        os.environ.setdefault("LESS", "-RX")
        click.echo_via_pager(drawn.get().removesuffix("\n"), color=True)
