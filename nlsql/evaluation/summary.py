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
    """Over the cases that both have."""

    cases: int
    accuracy_before: float
    accuracy: float
    gained: list[str]
    lost: list[str]
    p_value: float
    """Of so uneven a split by chance, by the sign test."""


def summarise(trials: Sequence[Trial]) -> Summary:
    shares, right = _shares(trials), sum(each.is_right for each in trials)
    calls, valid, used = (
        sum((Counter(getattr(each, name)) for each in trials), Counter[str]())
        for name in ("calls", "valid_calls", "used_calls")
    )
    usages = [each.usage for each in trials]
    costs = [each.cost for each in usages if each.cost is not None]
    is_steady = [share in (0, 1) for share in shares.values()]
    return Summary(
        cases=len(shares),
        attempts=len(trials),
        right=right,
        accuracy=right / len(trials),
        interval=_wilson(right / len(trials), len(shares)),
        first_try_rate=sum(each.is_first_try for each in trials) / len(trials),
        wrong_without_warning=sum(
            not (each.is_right or each.warnings) and each.status is Status.ANSWERED
            for each in trials
        ),
        right_with_warning=sum(each.is_right and bool(each.warnings) for each in trials),
        stability=sum(is_steady) / len(shares) if len(trials) > len(shares) else None,
        statuses=dict(Counter(each.status.value for each in trials)),
        tools={
            tool: ToolRates(n, valid[tool] / n, used[tool] / n) for tool, n in calls.most_common()
        },
        model_calls=sum(each.model_calls for each in usages),
        input_tokens=sum(each.input_tokens for each in usages),
        output_tokens=sum(each.output_tokens for each in usages),
        cost=round(sum(costs), 10) if costs else None,
        seconds=round(sum(each.seconds for each in usages), 3),
    )


def compare(earlier: Sequence[Trial], later: Sequence[Trial]) -> Comparison | None:
    before, now = _shares(earlier), _shares(later)
    if not (shared := [key for key in now if key in before]):
        return None
    gained = [key[0] for key in shared if now[key] > before[key]]
    lost = [key[0] for key in shared if now[key] < before[key]]
    changed = len(gained) + len(lost)
    tail = sum(math.comb(changed, each) for each in range(min(len(gained), len(lost)) + 1))
    accuracies = (sum(shares[key] for key in shared) / len(shared) for shares in (before, now))
    return Comparison(
        len(shared), next(accuracies), next(accuracies), gained, lost, min(1, 2 * tail / 2**changed)
    )


def _shares(trials: Sequence[Trial]) -> dict[tuple[str, str], float]:
    """How often each case was right."""
    verdicts = defaultdict(list)
    for each in trials:
        verdicts[each.case, each.question].append(each.is_right)
    return {key: sum(own) / len(own) for key, own in verdicts.items()}


def _wilson(share: float, count: int) -> tuple[float, float]:
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max(0, (centre - margin) / scale), min(1, (centre + margin) / scale)
