"""Running an evaluation with progress, and keeping it as it goes."""

from collections.abc import Sequence
from pathlib import Path

from nlsql.cli.report import Report
from nlsql.config import Settings
from nlsql.evaluate.cases import Case, database_of
from nlsql.evaluate.results_file import resume, write_evaluation
from nlsql.evaluate.running import attempt_all, setup_of
from nlsql.evaluate.scoring import Attempt
from nlsql.evaluate.summary import summarise
from nlsql.render.terminal import plain


def evaluate(
    cases: Sequence[Case],
    limit: int | None,
    repeats: int,
    databases: str | None,
    settings: Settings,
    output: Path | None,
    report: Report,
) -> list[Attempt]:
    evaluation = resume(output, setup_of(cases, settings))
    places = {case.id: database_of(case, databases, settings) for case in cases[:limit]}
    done = {(each.case, each.repeat) for each in evaluation.attempts}
    # By database, so that each is opened once, and a provider can cache its schema.
    wanted = sorted(
        ((case, repeat) for case in cases[:limit] for repeat in range(1, repeats + 1)),
        key=lambda each: places[each[0].id],
    )
    if pending := [(case, repeat) for case, repeat in wanted if (case.id, repeat) not in done]:
        if output:
            write_evaluation(output, evaluation)
        first = settings.model_copy(update={"db": places[pending[0][0].id]})
        with report.open_session(first) as session:
            made = attempt_all(pending, places, session)
            for number, attempt in enumerate(made, len(wanted) - len(pending) + 1):
                evaluation.attempts.append(attempt)
                if output:
                    evaluation.summary = summarise(evaluation.attempts)
                    write_evaluation(output, evaluation)
                if not report.quiet:
                    _show(attempt, f"{number}/{len(wanted)}", report)
    return [each for each in evaluation.attempts if each.case in places and each.repeat <= repeats]


def _show(attempt: Attempt, count: str, report: Report) -> None:
    verdict, colour = ("right", "green") if attempt.is_right else ("wrong", "red")
    line = plain(f"{count} ", "dim").append(verdict, f"not dim {colour}")
    line.append(plain(f" {attempt.case} {' '.join(attempt.question.split())}"))
    report.stderr.print(line, no_wrap=True, overflow="ellipsis")
