"""One question for each line of stdin, answered in one process and written in order."""

from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool

import typer
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

from nlsql.cli.report import USAGE_EXIT, Report, failed, last_of
from nlsql.errors import DatabaseError, ModelError, NlsqlError, UsageError
from nlsql.events import Finished, Status
from nlsql.render.terminal import open_console, plain
from nlsql.session import Session

_Outcome = tuple[Finished, int | None]
"""A run, and an exit code that overrides its status's."""


def answer_all(questions: Sequence[str], session: Session, report: Report, jobs: int) -> int:
    """Returns the first exit code that is not 0."""
    try:
        # A missing model or database is one error, and not one for each question.
        session.open_models()
    except (DatabaseError, ModelError) as error:
        return report.deliver(last_of(session.failed_run(questions[0], error)))
    with report.collecting():
        return _deliver_all(questions, session, report, jobs)


def _deliver_all(questions: Sequence[str], session: Session, report: Report, jobs: int) -> int:
    stdout = open_console()
    codes: list[int] = []
    for finished, code in _outcomes(questions, session, report, jobs):
        if report.destination.format == "text":
            stdout.print(
                plain("\n" * bool(codes) + f"> {finished.question}", "cyan"), soft_wrap=True
            )
        delivered = report.deliver(finished, session)
        codes.append(code or delivered)
        if finished.answer.status is Status.CANCELLED:
            # Raised, so that half a batch does not replace the file that -o names.
            raise typer.Exit(delivered)
    return next(filter(None, codes), 0)


def _outcomes(
    questions: Sequence[str], session: Session, report: Report, jobs: int
) -> Iterator[_Outcome]:
    def answer(question: str) -> _Outcome:
        # Traces that overlap cannot be read.
        follow = report.follow if jobs == 1 else last_of
        try:
            return follow(session.ask(question)), None
        except NlsqlError as error:
            return failed(question, error), USAGE_EXIT if isinstance(error, UsageError) else None

    shows_progress = report.stderr.is_interactive and not report.quiet
    if jobs == 1:
        for number, question in enumerate(questions, 1):
            if shows_progress:
                report.stderr.print(plain(f"Question {number} of {len(questions)}", "dim"))
            yield answer(question)
        return
    columns = (SpinnerColumn(), MofNCompleteColumn(), "questions", TimeElapsedColumn())
    progress = Progress(*columns, console=report.stderr, transient=True, redirect_stdout=False)
    task = progress.add_task("", total=len(questions))
    # Its threads are daemons, so Ctrl-C does not wait for the model calls in flight.
    with ThreadPool(jobs) as pool:
        pending = pool.imap(answer, questions)
        for _ in questions:
            if shows_progress:
                progress.start()
            try:
                outcome = next(pending)
            finally:
                progress.live.stop()
            progress.advance(task)
            yield outcome
