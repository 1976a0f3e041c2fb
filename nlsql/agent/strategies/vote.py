"""--votes: several tries, of which the rows that most agree on are taken."""

from collections.abc import Sequence
from dataclasses import replace

from nlsql.agent.answer import stopped
from nlsql.agent.state import RunContext, Solver
from nlsql.agent.strategies.child import adopt, child_of
from nlsql.core.compare import same_rows
from nlsql.core.results import UNCHECKED
from nlsql.events import Answer, Caveat, Notice, Reporting, Status

_WEIGHT_WITHOUT_ROWS = 0.1


def vote(solver: Solver, count: int, run: RunContext) -> Reporting[Answer]:
    budget = run.workspace.budget
    tries: list[tuple[Answer, RunContext]] = []
    while len(tries) < count and not (tries and budget.is_spent):
        yield Notice(f"Vote {len(tries) + 1} of {count}.")
        child = replace(child_of(run, run.question, run.history), variant=len(tries) or run.variant)
        if (answer := (yield from solver(child))).status is Status.CANCELLED:
            return answer
        tries.append((answer, child))
    voters = [answer for answer, _ in tries if answer.basis and not answer.error]

    def score(attempt: tuple[Answer, RunContext]) -> tuple[float, float]:
        answer, _ = attempt
        return sum(map(_weight, _agreeing(answer, voters))), _weight(answer)

    best, child = max(tries, key=score)
    adopt(run, child, best)
    if voters and (agreeing := len(_agreeing(best, voters))) < count:
        warning = f"Only {agreeing} of {count} tries gave these rows."
        best = best.with_warnings(Caveat("disagreement", warning))
    is_cut_short = budget.is_spent and best.status is Status.ANSWERED
    return stopped(best, "A budget ran out before the last vote.") if is_cut_short else best


def _agreeing(answer: Answer, voters: Sequence[Answer]) -> list[Answer]:
    return [
        voter
        for voter in voters
        if answer.basis
        and voter.rows.count == answer.rows.count
        and same_rows(voter.rows.values, answer.rows.values, is_ordered=False)
    ]


def _weight(answer: Answer) -> float:
    """Two wrong queries agree easily on no rows, and a warning is a reason to doubt."""
    if answer.status is not Status.ANSWERED or not answer.rows.values:
        return _WEIGHT_WITHOUT_ROWS
    return 1 / (1 + sum(warning.kind != UNCHECKED for warning in answer.warnings))
