"""The log and its totals, as tables."""

from collections.abc import Mapping, Sequence

from rich.console import Console

from nlsql.output.console import draw, plain, rows_table
from nlsql.output.trace import money
from nlsql.store.run_log.runs import LoggedRun
from nlsql.store.run_log.stats import Totals


def write_runs(runs: Sequence[LoggedRun], console: Console) -> None:
    for run in runs:
        question = " ".join(run.started.question.split())
        line = plain(f"{run.started.run}  {run.time:%Y-%m-%d %H:%M}  ", "dim")
        line.append(f"{run.status:<12}", "green" if run.status == "answered" else "yellow")
        line.append(plain(question + " (replay)" * run.started.is_replay, "not dim"))
        console.print(line, no_wrap=True, overflow="ellipsis")


def run_fields(run: LoggedRun) -> dict[str, object]:
    timing = {"time": run.time.isoformat(timespec="seconds"), "status": run.status}
    today = run.started.today and run.started.today.isoformat()
    return vars(run.started) | timing | {"today": today, "usage": vars(run.usage)}


def write_totals(whole: Totals, groups: Mapping[tuple[str, str], Totals], console: Console) -> None:
    """One column for each model and prompt, since there are many measures and few of those."""
    columns = {f"{model}\nprompt {prompt}": each for (model, prompt), each in groups.items()}
    columns |= {"all": whole} if len(groups) > 1 else {}
    measures = [_measures(each, whole) for each in columns.values()]
    rows = [(name, *(each[name] for each in measures)) for name in measures[0]]
    draw(console, rows_table(("", *columns), rows, console.width))


def _measures(totals: Totals, whole: Totals) -> dict[str, str]:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else form.format(value)

    unpriced = f" + {totals.runs_without_price:,} unpriced" * bool(totals.runs_without_price)
    tools = {
        name: f"{tool.failure_rate:.0%} of {tool.calls:,}" for name, tool in totals.tools.items()
    }
    return {
        "Runs": f"{totals.runs:,}",
        "Success rate": shown(totals.success_rate, "{:.1%}"),
        **{f"  {status}": f"{totals.statuses.get(status, 0):,}" for status in whole.statuses},
        "Failures in a row": f"{totals.consecutive_failures:,}",
        "Steps a run": shown(totals.mean_steps, "{:.1f}"),
        "Tokens in": f"{totals.input_tokens:,}",
        "Tokens out": f"{totals.output_tokens:,}",
        "Cost": "no price" if totals.cost is None else money(totals.cost) + unpriced,
        "Median latency": shown(totals.median_seconds, "{:.1f} s"),
        "95th percentile": shown(totals.p95_seconds, "{:.1f} s"),
        **{f"{name} failures": tools.get(name, "") for name in whole.tools},
    }
