"""The three ways to ask: once, in a batch, and in the REPL."""

import sys
from pathlib import Path

from nlsql.cli.keeping import remember, save
from nlsql.cli.report import USAGE_EXIT, Report
from nlsql.cli.stdin import read_stdin
from nlsql.config import Settings
from nlsql.errors import UsageError
from nlsql.history import History
from nlsql.saved.file import check_replaceable
from nlsql.session import checked_question


def ask_once(
    question: str, history: History, settings: Settings, report: Report, save_to: Path | None
) -> int:
    question = checked_question(question)
    if save_to:
        check_replaceable(save_to, question)
    with report.open_session(settings) as session:
        finished = report.follow(session.ask(question, history))
        if (longer := history.after(finished)) is not history:
            remember(longer, session, report)
        # First, since a reader that leaves early ends the program.
        problem = None
        try:
            if save_to:
                save(save_to, finished, history, session, report)
        except UsageError as error:
            problem = str(error)
        code = report.deliver(finished, session)
        if problem:
            # The answer has been written, so this is no record of its own.
            report.say("Error", "red", problem)
            return code or USAGE_EXIT
    return code


def wants_repl() -> bool:
    return sys.stdin.isatty()


def open_repl(history: History, settings: Settings, report: Report, config: Path | None) -> int:
    from nlsql.cli.repl import run_repl
    from nlsql.cli.repl.state import State

    if report.destination.path or not sys.stdout.isatty():
        raise UsageError(
            "The REPL needs a terminal for its output. Give a question, or pipe some in."
        )
    with report.open_session(settings) as session:
        run_repl(State(session, report, history, config))
    return 0


def ask_each_line(settings: Settings, report: Report, jobs: int) -> int:
    from nlsql.cli.batch import answer_all

    if report.destination.format not in ("text", "json"):
        raise UsageError(
            "Questions on stdin are written as text or json, since their columns differ."
        )
    lines = read_stdin().replace("\r", "\n").split("\n")
    if not (questions := [line.strip() for line in lines if line.strip()]):
        raise UsageError("There is no question. Give one, or pipe in one for each line.")
    with report.open_session(settings) as session:
        return answer_all(questions, session, report, jobs)
