"""How logged runs, evaluations and approved examples look on a terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from nlsql.cli.reporter import Reporter
from nlsql.output.console import draw, open_console, plain, write_sql
from nlsql.output.table import rows_table
from nlsql.output.trace import money
from nlsql.store.run_log.runs import LoggedRun
from nlsql.store.run_log.stats import Totals

if TYPE_CHECKING:
    from nlsql.evaluation.scores import Trial
    from nlsql.evaluation.summary import Comparison, Summary
    from nlsql.store.examples.files import Approved

_POOR_RATE = 0.8


def write_runs(runs: Sequence[LoggedRun], console: Console) -> None:
    for run in runs:
        question = " ".join(run.started.question.split())
        line = plain(f"{run.started.run}  {run.time:%Y-%m-%d %H:%M}  ", "dim")
        line.append(f"{run.status:<12}", "green" if run.status == "answered" else "yellow")
        line.append(plain(f"{question} (replay)" if run.started.is_replay else question, "not dim"))
        console.print(line, no_wrap=True, overflow="ellipsis")


def run_fields(run: LoggedRun) -> dict[str, object]:
    timing = {"time": run.time.isoformat(timespec="seconds"), "status": run.status}
    today = run.started.today and run.started.today.isoformat()
    return vars(run.started) | timing | {"today": today, "usage": vars(run.usage)}


def write_totals(
    overall: Totals, groups: Mapping[tuple[str, str], Totals], console: Console
) -> None:
    """One column for each model and prompt, since there are many measures and few of those."""
    columns = {f"{model}\nprompt {prompt}": totals for (model, prompt), totals in groups.items()}
    if len(groups) > 1:
        columns["all"] = overall
    measures = [_measures(totals, overall) for totals in columns.values()]
    rows = [(name, *(column[name] for column in measures)) for name in measures[0]]
    draw(console, rows_table(("", *columns), rows, console.width))


def _measures(totals: Totals, overall: Totals) -> dict[str, str]:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else form.format(value)

    unpriced = f" + {totals.runs_without_price:,} unpriced" if totals.runs_without_price else ""
    tools = {
        name: f"{tool.failure_rate:.0%} of {tool.calls:,}" for name, tool in totals.tools.items()
    }
    return {
        "Runs": f"{totals.runs:,}",
        "Success rate": shown(totals.success_rate, "{:.1%}"),
        **{f"  {status}": f"{totals.statuses.get(status, 0):,}" for status in overall.statuses},
        "Failures in a row": f"{totals.consecutive_failures:,}",
        "Steps a run": shown(totals.mean_steps, "{:.1f}"),
        "Tokens in": f"{totals.input_tokens:,}",
        "Tokens out": f"{totals.output_tokens:,}",
        "Cost": "no price" if totals.cost is None else money(totals.cost) + unpriced,
        "Median latency": shown(totals.median_seconds, "{:.1f} s"),
        "95th percentile": shown(totals.p95_seconds, "{:.1f} s"),
        **{f"{name} failures": tools.get(name, "") for name in overall.tools},
    }


def write_summary(summary: "Summary", comparison: "Comparison | None", console: Console) -> None:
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
        mark = " (low)" if min(rates.valid_rate, rates.used_rate) < _POOR_RATE else ""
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


def write_trial(trial: "Trial", count: str, console: Console) -> None:
    verdict, colour = ("right", "green") if trial.is_right else ("wrong", "red")
    line = plain(f"{count} ", "dim").append(verdict, f"not dim {colour}")
    line.append(plain(f" {trial.case} {' '.join(trial.question.split())}"))
    console.print(line, no_wrap=True, overflow="ellipsis")


def write_examples(memory: Mapping[str, "Approved"], reporter: Reporter) -> None:
    console = open_console()
    if not memory:
        reporter.stderr.print("Nothing is approved yet. Try: nlsql approve last")
    for example_id, example in memory.items():
        heading = f"{example_id}  {example.database}  {example.question}"
        place = ", ".join(example.sources) or "an unknown source, so only its shape is used"
        console.print(plain(heading, "bold"), soft_wrap=True)
        console.print(plain(f"For {place}", "dim"), soft_wrap=True)
        for sql in example.sql:
            write_sql(sql, console)
