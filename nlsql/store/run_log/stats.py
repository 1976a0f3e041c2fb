"""Totals over logged runs, and the thresholds that they can cross."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from nlsql.events import Status
from nlsql.store.run_log.runs import LoggedRun


@dataclass(frozen=True)
class ToolTotals:
    calls: int
    failures: int
    failure_rate: float


@dataclass(frozen=True)
class Totals:
    runs: int
    statuses: dict[str, int]
    success_rate: float | None
    consecutive_failures: int
    """Since the last answered run."""
    mean_steps: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    """The sum over the runs that have a price."""
    runs_without_price: int
    median_seconds: float | None
    p95_seconds: float | None
    tools: dict[str, ToolTotals]


@dataclass(frozen=True)
class Thresholds:
    min_runs: int | None
    min_success: float | None
    max_consecutive_failures: int | None
    max_tool_failures: float | None
    max_cost: float | None
    max_latency: float | None


def counted(runs: Sequence[LoggedRun]) -> list[LoggedRun]:
    """Drop replays, and cancelled or running runs, which say nothing of how well it works."""
    left_out = (Status.CANCELLED, "running")
    return [run for run in runs if not run.started.is_replay and run.status not in left_out]


def by_model_and_prompt(runs: Sequence[LoggedRun]) -> dict[tuple[str, str], Totals]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.started.model, run.started.prompt_version].append(run)
    return {key: total(group) for key, group in groups.items()}


def total(runs: Sequence[LoggedRun]) -> Totals:
    statuses = Counter(run.status for run in runs)
    usages = [run.usage for run in runs if run.status != "unfinished"]
    seconds = sorted(usage.seconds for usage in usages)
    costs = [usage.cost for usage in usages if usage.cost is not None]
    calls, failures = Counter[str](), Counter[str]()
    for run in runs:
        calls.update(run.calls)
        failures.update(run.failures)
    failed_last = takewhile(lambda run: run.status != Status.ANSWERED, reversed(runs))
    return Totals(
        runs=len(runs),
        statuses=dict(statuses.most_common()),
        success_rate=statuses[Status.ANSWERED] / len(runs) if runs else None,
        consecutive_failures=len(list(failed_last)),
        mean_steps=sum(usage.model_calls for usage in usages) / len(usages) if usages else None,
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost=round(sum(costs), 10) if costs else None,
        runs_without_price=sum(usage.cost is None and usage.model_calls > 0 for usage in usages),
        median_seconds=_percentile(seconds, 0.5),
        p95_seconds=_percentile(seconds, 0.95),
        tools={
            tool: ToolTotals(count, failures[tool], failures[tool] / count)
            for tool, count in calls.most_common()
        },
    )


def alerts(totals: Totals, limits: Thresholds) -> Iterator[str]:
    calls = sum(tool.calls for tool in totals.tools.values())
    failure_rate = sum(tool.failures for tool in totals.tools.values()) / calls if calls else None
    measures = {
        "min_runs": ("There were {:,} runs", totals.runs),
        "min_success": ("{:.1%} of runs were answered", totals.success_rate),
        "max_consecutive_failures": ("The last {:,} runs failed", totals.consecutive_failures),
        "max_tool_failures": ("{:.1%} of tool calls failed", failure_rate),
        "max_cost": ("The runs cost ${:.4g}", totals.cost),
        "max_latency": ("The 95th percentile is {:.2f} s", totals.p95_seconds),
    }
    for name, (wording, value) in measures.items():
        limit = getattr(limits, name)
        if limit is None or value is None:
            continue
        is_crossed = value < limit if name.startswith("min_") else value > limit
        if is_crossed:
            yield f"{wording.format(value)} (--{name.replace('_', '-')} {limit:g})."
    if limits.max_cost is not None and totals.runs_without_price:
        yield f"{totals.runs_without_price:,} runs have no price, so --max-cost cannot be checked."


def _percentile(ordered: Sequence[float], share: float) -> float | None:
    return round(ordered[math.ceil(share * len(ordered)) - 1], 3) if ordered else None
