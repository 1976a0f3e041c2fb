"""The three ways to ask: once, in a batch, and in the REPL."""

import sys
from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

import typer

from nlsql.cli.options import read_stdin
from nlsql.cli.reporter import USAGE_EXIT, Reporter, last_of
from nlsql.config import Settings
from nlsql.core.waiting import interruptibly
from nlsql.errors import DatabaseError, ModelError, NlsqlError, UsageError
from nlsql.events import Finished, Status
from nlsql.history import History
from nlsql.output.console import open_console, plain
from nlsql.session import Session, checked_question, not_started

_Outcome = tuple[Finished, int | None]
"""A run, and an exit code that overrides its status's."""


def _answer_all(questions: Sequence[str], session: Session, reporter: Reporter, jobs: int) -> int:
    """Answer a batch, and return the first exit code that is not 0."""
    try:
        # A missing model or database is one error, and not one for each question.
        session.open_models()
    except (DatabaseError, ModelError) as error:
        return reporter.deliver(last_of(session.failed_run(questions[0], error)))
    with reporter.collecting():
        return _deliver_all(questions, session, reporter, jobs)


def _deliver_all(questions: Sequence[str], session: Session, reporter: Reporter, jobs: int) -> int:
    stdout = open_console()
    codes: list[int] = []
    for finished, code in _outcomes(questions, session, reporter, jobs):
        if reporter.destination.format == "text":
            gap = "\n" if codes else ""
            stdout.print(plain(f"{gap}> {finished.question}", "cyan"), soft_wrap=True)
        delivered = reporter.deliver(finished, session)
        codes.append(code or delivered)
        if finished.answer.status is Status.CANCELLED:
            # Raised, so that half a batch does not replace the file that -o names.
            raise typer.Exit(delivered)
    return next(filter(None, codes), 0)


def _outcomes(
    questions: Sequence[str], session: Session, reporter: Reporter, jobs: int
) -> Iterator[_Outcome]:
    def answer(question: str) -> _Outcome:
        # Traces that overlap cannot be read.
        follow = reporter.follow if jobs == 1 else last_of
        try:
            return follow(session.ask(question)), None
        except NlsqlError as error:
            code = USAGE_EXIT if isinstance(error, UsageError) else None
            return not_started(question, error), code

    shows_progress = reporter.stderr.is_interactive and not reporter.quiet
    if jobs == 1:
        for number, question in enumerate(questions, 1):
            if shows_progress:
                reporter.stderr.print(plain(f"Question {number} of {len(questions)}", "dim"))
            yield answer(question)
        return
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), MofNCompleteColumn(), "questions", TimeElapsedColumn())
    progress = Progress(*columns, console=reporter.stderr, transient=True, redirect_stdout=False)
    task = progress.add_task("", total=len(questions))
    # Its threads are daemons, so Ctrl-C does not wait for the model calls in flight.
    with ThreadPool(jobs) as pool:
        pending = pool.imap(answer, questions)
        for _ in questions:
            if shows_progress:
                progress.start()
            try:
                outcome = interruptibly(pending.next)
            finally:
                progress.live.stop()
            progress.advance(task)
            yield outcome


def ask_once(
    question: str, history: History, settings: Settings, reporter: Reporter, save_to: Path | None
) -> int:
    question = checked_question(question)
    if save_to:
        from nlsql.knowledge.saved import check_replaceable

        check_replaceable(save_to, question)
    with reporter.open_session(settings) as session:
        finished = reporter.follow(session.ask(question, history))
        if (longer := history.after(finished)) is not history:
            reporter.remember(longer, session)
        # First, since a reader that leaves early ends the program.
        problem = None
        try:
            if save_to:
                session.save(save_to, finished, history)
                reporter.saved(save_to)
        except UsageError as error:
            problem = str(error)
        code = reporter.deliver(finished, session)
        if problem:
            # The answer has been written, so this is no record of its own.
            reporter.say("Error", "red", problem)
            return code or USAGE_EXIT
    return code


def wants_repl() -> bool:
    return sys.stdin.isatty()


def open_repl(history: History, settings: Settings, reporter: Reporter, config: Path | None) -> int:
    from nlsql.cli.repl import run_repl
    from nlsql.cli.repl.state import State

    if settings.sql_only:
        raise UsageError("--sql-only needs a question, or some on stdin.")
    if reporter.destination.path or not sys.stdout.isatty():
        raise UsageError(
            "The REPL needs a terminal for its output. Give a question, or pipe some in."
        )
    with reporter.open_session(settings) as session:
        run_repl(State(session, reporter, history, config))
    return 0


def ask_each_line(settings: Settings, reporter: Reporter, jobs: int) -> int:
    if reporter.destination.format not in ("text", "json", "sql"):
        raise UsageError(
            "Questions on stdin are written as text or json, since their columns differ."
        )
    lines = read_stdin().replace("\r", "\n").split("\n")
    if not (questions := [line.strip() for line in lines if line.strip()]):
        raise UsageError("There is no question. Give one, or pipe in one for each line.")
    with reporter.open_session(settings) as session:
        return _answer_all(questions, session, reporter, jobs)
