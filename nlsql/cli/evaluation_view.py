"""Running an evaluation with progress, and keeping it as it goes."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from nlsql.cli.reporter import Reporter
from nlsql.config import Settings
from nlsql.evaluation.cases import Case, database_of
from nlsql.evaluation.results_file import resume, write_evaluation
from nlsql.evaluation.runner import attempt_all, setup_of
from nlsql.evaluation.scores import Attempt
from nlsql.evaluation.summary import Comparison, Summary, summarise
from nlsql.output.console import draw, plain, rows_table
from nlsql.output.trace import money

_POOR_RATE = 0.8


def write_summary(summary: Summary, comparison: Comparison | None, console: Console) -> None:
    low, high = summary.interval
    measures = {
        "Accuracy": f"{summary.right} of {summary.attempts}, {summary.accuracy:.1%}",
        "  95% interval": f"{low:.1%} to {high:.1%}",
        "Right at the first try": f"{summary.first_try_rate:.1%}",
        "Wrong, with no warning": str(summary.wrong_without_warning),
        "Right, with a warning": str(summary.right_with_warning),
        "Same verdict each time": "" if summary.stability is None else f"{summary.stability:.1%}",
        "Statuses": ", ".join(f"{count} {status}" for status, count in summary.statuses.items()),
    }
    for tool, rates in summary.tools.items():
        mark = " (low)" * (min(rates.valid_rate, rates.used_rate) < _POOR_RATE)
        measures[tool] = (
            f"{rates.calls} calls, {rates.valid_rate:.0%} valid, {rates.used_rate:.0%} used{mark}"
        )
    measures |= {
        "Model calls": f"{summary.model_calls:,}",
        "Tokens": f"{summary.input_tokens:,} in, {summary.output_tokens:,} out",
        "Cost": money(summary.cost),
        "Time": f"{summary.seconds:,.0f} s, {summary.seconds / summary.attempts:.1f} s a question",
    }
    if comparison:
        measures |= {
            f"On {comparison.cases} shared cases": f"{comparison.accuracy_before:.1%} before, "
            f"{comparison.accuracy:.1%} now (p = {comparison.p_value:.2f})",
            "  gained": ", ".join(comparison.gained),
            "  lost": ", ".join(comparison.lost),
        }
    rows = [(name, value) for name, value in measures.items() if value]
    draw(console, rows_table(("Measure", "Value"), rows, console.width))


def evaluate(
    cases: Sequence[Case],
    limit: int | None,
    repeats: int,
    databases: str | None,
    settings: Settings,
    output: Path | None,
    report: Reporter,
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


def _show(attempt: Attempt, count: str, report: Reporter) -> None:
    verdict, colour = ("right", "green") if attempt.is_right else ("wrong", "red")
    line = plain(f"{count} ", "dim").append(verdict, f"not dim {colour}")
    line.append(plain(f" {attempt.case} {' '.join(attempt.question.split())}"))
    report.stderr.print(line, no_wrap=True, overflow="ellipsis")
