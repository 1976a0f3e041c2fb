"""The figures of an evaluation, and how two differ."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from nlsql.evaluation.scores import Trial
from nlsql.events import Status

_Z = 1.96


@dataclass(frozen=True)
class ToolRates:
    calls: int
    valid_rate: float
    used_rate: float


@dataclass(frozen=True)
class Summary:
    cases: int
    attempts: int
    right: int
    accuracy: float
    interval: tuple[float, float]
    """Wilson's, at 95%. Repeats of a case do not narrow it."""
    first_try_rate: float
    wrong_without_warning: int
    right_with_warning: int
    stability: float | None
    """The share of cases whose repeats were all right or all wrong."""
    statuses: dict[str, int]
    tools: dict[str, ToolRates]
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


@dataclass(frozen=True)
class Comparison:
    """How two evaluations differ, over the cases that both have."""

    cases: int
    accuracy_before: float
    accuracy: float
    gained: list[str]
    lost: list[str]
    p_value: float
    """The chance of so uneven a split of gains and losses, by the sign test."""


def summarise(trials: Sequence[Trial]) -> Summary:
    shares, right = _shares(trials), sum(trial.is_right for trial in trials)
    calls, valid, used = Counter[str](), Counter[str](), Counter[str]()
    for trial in trials:
        calls.update(trial.calls)
        valid.update(trial.valid_calls)
        used.update(trial.used_calls)
    usages = [trial.usage for trial in trials]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    is_steady = [share in (0, 1) for share in shares.values()]
    return Summary(
        cases=len(shares),
        attempts=len(trials),
        right=right,
        accuracy=right / len(trials),
        interval=_wilson(right / len(trials), len(shares)),
        first_try_rate=sum(trial.is_first_try for trial in trials) / len(trials),
        wrong_without_warning=sum(
            not (trial.is_right or trial.warnings) and trial.status is Status.ANSWERED
            for trial in trials
        ),
        right_with_warning=sum(trial.is_right and bool(trial.warnings) for trial in trials),
        stability=sum(is_steady) / len(shares) if len(trials) > len(shares) else None,
        statuses=dict(Counter(trial.status.value for trial in trials)),
        tools={
            tool: ToolRates(n, valid[tool] / n, used[tool] / n) for tool, n in calls.most_common()
        },
        model_calls=sum(usage.model_calls for usage in usages),
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost=round(sum(costs), 10) if costs else None,
        seconds=round(sum(usage.seconds for usage in usages), 3),
    )


def compare(earlier: Sequence[Trial], later: Sequence[Trial]) -> Comparison | None:
    before, now = _shares(earlier), _shares(later)
    if not (shared := [key for key in now if key in before]):
        return None
    gained = [key[0] for key in shared if now[key] > before[key]]
    lost = [key[0] for key in shared if now[key] < before[key]]
    changed = len(gained) + len(lost)
    tail = sum(math.comb(changed, wins) for wins in range(min(len(gained), len(lost)) + 1))
    return Comparison(
        cases=len(shared),
        accuracy_before=sum(before[key] for key in shared) / len(shared),
        accuracy=sum(now[key] for key in shared) / len(shared),
        gained=gained,
        lost=lost,
        p_value=min(1, 2 * tail / 2**changed),
    )


def _shares(trials: Sequence[Trial]) -> dict[tuple[str, str], float]:
    """How often each case was right."""
    verdicts = defaultdict(list)
    for trial in trials:
        verdicts[trial.case, trial.question].append(trial.is_right)
    return {key: sum(outcomes) / len(outcomes) for key, outcomes in verdicts.items()}


def _wilson(share: float, count: int) -> tuple[float, float]:
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max(0, (centre - margin) / scale), min(1, (centre + margin) / scale)
