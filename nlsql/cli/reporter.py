"""How a command ends: data on stdout, everything else on stderr, and an honest exit code."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer
from rich.text import Text

from nlsql.cli.signals import on_termination
from nlsql.config import Settings
from nlsql.database.export import Export
from nlsql.database.kept_rows import Keep
from nlsql.database.sources.choice import list_folders
from nlsql.database.sources.locations import file_of
from nlsql.errors import NlsqlError, NoChartError, UsageError
from nlsql.events import FETCHING, Answer, Caveat, Event, Finished, Progress, Status, new_run_id
from nlsql.history import History
from nlsql.output.console import draw, open_console, plain, write_sql
from nlsql.output.destination import Destination, choose_destination, open_text
from nlsql.output.formats import EXTENSIONS, FORMATS, ChartName
from nlsql.output.presentation import Presentation
from nlsql.output.prose import write_prose
from nlsql.output.trace import Trace
from nlsql.session import Session, not_started

if TYPE_CHECKING:
    from nlsql.output.progress import ProgressView
    from nlsql.store.examples.files import Approved

USAGE_EXIT = 2
_EXITS = {
    Status.ANSWERED: 0,
    Status.FAILED: 1,
    Status.REFUSED: 3,
    Status.PARTIAL: 4,
    Status.UNVERIFIED: 5,
    Status.NEEDS_INPUT: 6,
    Status.CANCELLED: 130,
}


class Reporter:
    """Shows a command's runs, and turns how they ended into an exit code."""

    def __init__(self, format: str | None = None, *, quiet: bool = False) -> None:
        self.destination = Destination(format or "text")
        self.quiet = quiet
        self.title = ""
        self.stderr = open_console(stderr=True)
        self._trace: Trace | None = None
        self._progress: ProgressView | None = None
        self._is_writing = False

    def send_to(
        self,
        format: str | None,
        output: Path | None,
        *,
        raw: bool,
        chart: ChartName | None = None,
        sql_only: bool = False,
    ) -> None:
        if sql_only:
            format = format or EXTENSIONS.get(output.suffix.lower() if output else "", "text")
            if format not in ("text", "json"):
                raise UsageError(
                    f"--sql-only reads no rows to write as {format}. Use text or json."
                )
            format = "sql" if format == "text" else format
        self.destination = choose_destination(format, output, raw=raw, chart=chart or "auto")

    def open_session(
        self, settings: Settings, *, runs_queries: bool = True, keep: Keep | None = None
    ) -> Session:
        """By default, long results are kept for an export, or for a join across databases."""
        if settings.confirm and runs_queries and not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise UsageError("--confirm needs both stdin and stderr to be a terminal.")
        if self.destination.path:
            self.destination.check(source_files(settings))
        confirm = self._confirm if settings.confirm else None
        session = Session(settings, self.notify, confirm, self._show_progress)
        for_text: Keep = "quick" if len(session.databases) > 1 else "none"
        session.keep_rows(keep or ("all" if self.destination.streams else for_text))
        return session

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Gather several runs into the one file that `-o` names."""
        destination = self.destination
        if destination.path is None:
            yield
            return
        with destination.draft() as draft, open_text(draft or destination.path) as file:
            self.destination = replace(destination, path=None)
            try:
                with redirect_stdout(file):
                    yield
            finally:
                self.destination = destination

    def notify(self, message: str) -> None:
        self.say("Note", "yellow", message)

    def say(self, label: str, colour: str, message: str) -> None:
        line = Text.assemble((f"{label}: ", f"bold {colour}"), plain(message))
        draw(self.stderr, line)

    def remember(self, history: History, session: Session) -> None:
        try:
            session.remember(history)
        except OSError as error:
            self.say("Warning", "yellow", f"This cannot be followed up with --continue: {error}")

    def saved(self, path: Path) -> None:
        if not self.quiet:
            self.say("Saved", "green", str(path))

    def approved(self, example_id: str, example: "Approved") -> None:
        self.say("Approved", "green", f"{example_id}  {example.question}")
        if not example.sources:
            self.notify(
                "A pipe may carry other data next time, so only this SQL's shape is reused."
            )
        for sql in example.sql:
            write_sql(sql, self.stderr)

    def follow(self, events: Iterable[Event]) -> Finished:
        if self.quiet:
            return last_of(events)
        self._trace = Trace(self.stderr)
        try:
            return self._trace.follow(events)
        finally:
            self._trace = None

    @contextmanager
    def failures(self, question: str | None) -> Iterator[None]:
        """Report what goes wrong outside a run in the same form as what goes wrong inside one."""
        # A `kill`, a `timeout` or a closed terminal then cleans up as Ctrl-C does.
        on_termination(KeyboardInterrupt)
        try:
            try:
                yield
            except NlsqlError as error:
                code = self.deliver(not_started(question, error))
                raise typer.Exit(USAGE_EXIT if isinstance(error, UsageError) else code) from None
            except KeyboardInterrupt:
                self.finish(Finished(new_run_id(), question, Answer(Status.CANCELLED)))
        except BrokenPipeError:
            # The reader has what it wanted, as with `| head`. Python's last flush must not fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if self.destination.is_file:
                # Then it was the trace that lost its reader, and the file may not be written.
                os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
                raise typer.Exit(_EXITS[Status.FAILED]) from None
            raise typer.Exit from None

    def finish(self, finished: Finished, session: Session | None = None) -> NoReturn:
        raise typer.Exit(self.deliver(finished, session))

    def presentation(self, question: str | None, session: Session | None) -> Presentation:
        if session is None:
            return Presentation(self.destination.chart)
        locale = session.locale_for(question or "")
        return Presentation(
            self.destination.chart, locale, session.timezone, session.databases, self.title
        )

    def deliver(
        self, finished: Finished, session: Session | None = None, to: Destination | None = None
    ) -> int:
        """Write a run's data and its messages, and return its exit code."""
        to = to or self.destination
        is_rows_only = FORMATS[to.format].is_rows_only
        has_failed = finished.answer.error or finished.answer.status is Status.CANCELLED
        has_nothing = not (finished.answer.rows.columns or finished.answer.basis)
        keeps_old_file = to.path and (has_failed or (has_nothing and is_rows_only))
        # Output that broke off is not followed by a second, whole-looking record.
        if not (self._is_writing or keeps_old_file):
            self._is_writing = True
            try:
                finished = self._write(finished, session, to)
            except NoChartError as cause:
                answer = replace(finished.answer, status=Status.FAILED, error=str(cause))
                finished, keeps_old_file = replace(finished, answer=answer), True
        answer = finished.answer
        is_needed = keeps_old_file or answer.status is Status.NEEDS_INPUT
        is_left_out = keeps_old_file or is_rows_only
        if answer.text and is_left_out and (is_needed or not self.quiet):
            write_prose(answer, self.stderr)
        if keeps_old_file and answer.status is Status.ANSWERED and not answer.error:
            error = f"The answer has no rows, so {to.path} was not written."
            answer = replace(answer, status=Status.FAILED, error=error)
        elif keeps_old_file and session:
            answer = answer.with_warnings(Caveat("truncated", f"{to.path} was not written."))
        return self.conclude(answer)

    def conclude(self, answer: Answer) -> int:
        """Write an answer's warnings and error, and return its exit code."""
        self._is_writing = False
        for warning in answer.warnings:
            self.say("Warning", "yellow", warning.message)
        if answer.error:
            self.say("Error", "red", answer.error)
        if answer.status is Status.CANCELLED:
            self.stderr.print("Cancelled.")
        return _EXITS[answer.status]

    def _write(self, finished: Finished, session: Session | None, to: Destination) -> Finished:
        presentation = self.presentation(finished.question, session)
        presentation = replace(presentation, chart=to.chart, raw=to.raw)
        if to.streams:
            with session.export(finished) if session else Export(finished, {}, None) as export:
                to.write(export, presentation)
                if export.is_broken and to.path:
                    export.warn(Caveat("truncated", f"{to.path} was not written."))
                finished = export.finished
        else:
            max_rows = session.settings.max_rows if session else None
            to.write(finished := _with_max_rows_warning(finished, max_rows), presentation)
        warnings = dict.fromkeys(presentation.warnings)
        return replace(finished, answer=finished.answer.with_warnings(*warnings))

    def _show_progress(self, progress: Progress) -> None:
        if self.quiet or (self._progress is None and progress.share == 1 and not progress.outcome):
            return
        if self._trace and progress.task == FETCHING:
            # The trace shows it with the observation.
            return
        from nlsql.output.progress import ProgressView

        self._progress = self._progress or ProgressView(self.stderr)
        self._progress.show(progress)

    def _confirm(self, database: str, sql: str) -> bool:
        with (self._trace or Trace(self.stderr)).paused():
            if self._trace is None or self._trace.last_sql != sql:
                write_sql(sql, self.stderr)
            self.stderr.print(plain(f"Run this on {database}? [y/N] ", "bold"), end="")
            return sys.stdin.readline().strip().lower() in ("y", "yes")


def last_of(events: Iterable[Event]) -> Finished:
    return next(event for event in events if isinstance(event, Finished))


def source_files(settings: Settings) -> list[Path]:
    locations = [*settings.db, *(database.url for database in settings.databases.values())]
    files = (file_of(location) for location in locations if location not in settings.databases)
    listings = list_folders(settings).values() if settings.db else ()
    listed = (path for listing in listings for path in (*listing.files, *listing.databases))
    return [file for file in (*files, *listed, settings.record, settings.replay) if file]


def _with_max_rows_warning(finished: Finished, max_rows: int | None) -> Finished:
    rows = finished.answer.rows
    if not (rows.truncated and len(rows.values) == max_rows):
        return finished
    with Export(finished, {}, max_rows) as export:
        return replace(finished, answer=replace(export.finished.answer, rows=rows))
