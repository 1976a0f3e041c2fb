"""How a command ends: data on stdout, everything else on stderr, and an honest exit code."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NoReturn

import typer
from rich.text import Text

from nlsql.cli.options import FormatName
from nlsql.config import Settings
from nlsql.database.passwords import hide_passwords, holds_url_password
from nlsql.errors import NlsqlError, UsageError
from nlsql.events import Answer, Caveat, Event, Finished, Status, new_run_id
from nlsql.render.json_format import json_line
from nlsql.render.terminal import highlighted_sql, open_console, plain
from nlsql.render.text_format import write_text
from nlsql.render.trace import Trace
from nlsql.session import Session

_USAGE_EXIT = 2
_EXITS = {
    Status.ANSWERED: 0,
    Status.FAILED: 1,
    Status.REFUSED: 3,
    Status.PARTIAL: 4,
    Status.UNVERIFIED: 5,
    Status.NEEDS_INPUT: 6,
    Status.CANCELLED: 130,
}


class Report:
    def __init__(self, format: FormatName, *, quiet: bool) -> None:
        self._format = format
        self._quiet = quiet
        self._stderr = open_console(stderr=True)
        self._trace = Trace(self._stderr)
        self._has_shown_sql = False

    def open_session(self, settings: Settings) -> Session:
        if settings.confirm and not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise UsageError("--confirm needs both stdin and stderr to be a terminal.")
        return Session(settings, self.notify, self._confirm if settings.confirm else None)

    def notify(self, message: str) -> None:
        self._say("Note", "yellow", message)

    def follow(self, events: Iterable[Event]) -> Finished:
        if self._quiet:
            return next(event for event in events if isinstance(event, Finished))
        self._has_shown_sql = True
        return self._trace.follow(events)

    @contextmanager
    def failures(self, question: str | None) -> Iterator[None]:
        """Report what goes wrong outside a run in the same form as what goes wrong inside one."""
        # A `kill` or a `timeout` then cleans up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if question and holds_url_password(question):
            question = hide_passwords(question)
        try:
            yield
        except NlsqlError as error:
            answer = Answer(Status.FAILED, error=hide_passwords(str(error)))
            code = _USAGE_EXIT if isinstance(error, UsageError) else None
            self.finish(Finished(new_run_id(), question, answer), code)
        except KeyboardInterrupt:
            self.finish(Finished(new_run_id(), question, Answer(Status.CANCELLED)))

    def finish(self, finished: Finished, exit_code: int | None = None) -> NoReturn:
        answer = finished.answer
        if self._format == "json":
            answer = _owning_up_to_cut_rows(answer)
            sys.stdout.write(json_line(replace(finished, answer=answer)) + "\n")
            sys.stdout.flush()
        else:
            # The user's own SQL is not read back to them.
            write_text(answer, open_console(), with_sql=finished.question is not None)
        for warning in answer.warnings:
            self._say("Warning", "yellow", warning.message)
        if answer.error:
            self._say("Error", "red", answer.error)
        if answer.status is Status.CANCELLED:
            self._stderr.print("Cancelled.")
        raise typer.Exit(exit_code or _EXITS[answer.status])

    def _confirm(self, database: str, sql: str) -> bool:
        with self._trace.paused():
            if not self._has_shown_sql:
                self._stderr.print(highlighted_sql(sql), soft_wrap=True)
            self._stderr.print(plain(f"Run this on {database}? [y/N] ", "bold"), end="")
            return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _say(self, label: str, colour: str, message: str) -> None:
        line = Text.assemble((f"{label}: ", f"bold {colour}"), plain(message))
        self._stderr.print(line, soft_wrap=True)


def _owning_up_to_cut_rows(answer: Answer) -> Answer:
    """A script takes the rows for the whole result, unless the exit code says otherwise."""
    if not answer.rows.truncated:
        return answer
    count = len(answer.rows.values)
    caveat = Caveat("truncated", f"Only the first {count:,} rows are given (--max-rows).")
    status = Status.PARTIAL if answer.status is Status.ANSWERED else answer.status
    return replace(answer, status=status, warnings=(*answer.warnings, caveat))
