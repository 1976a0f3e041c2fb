"""An evaluation's figures, as a table."""

from rich.console import Console

from nlsql.evaluate.summary import Comparison, Summary
from nlsql.render.terminal import draw, rows_table
from nlsql.render.usage import money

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
