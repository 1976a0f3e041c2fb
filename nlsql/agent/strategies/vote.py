"""--votes: several tries, of which the rows that most agree on are taken."""

from nlsql.agent.answer import stopped
from nlsql.agent.state import Run, Solver
from nlsql.agent.strategies.child import adopt, child_of
from nlsql.core.compare import same_rows
from nlsql.core.results import UNCHECKED
from nlsql.events import Answer, Caveat, Notice, Reporting, Status


def vote(solver: Solver, count: int, run: Run) -> Reporting[Answer]:
    tries: list[tuple[Answer, Run]] = []
    while len(tries) < count and not (tries and run.workspace.budget.is_spent):
        yield Notice(f"Vote {len(tries) + 1} of {count}.")
        # A draft is itself one of several tries.
        steps = int(run.drafts_sql)
        child = child_of(run, run.question, run.history, variant=len(tries), max_steps=steps)
        if (answer := (yield from solver(child))).status is Status.CANCELLED:
            return answer
        tries.append((answer, child))
    found = [answer for answer, _ in tries if answer.basis and not answer.error]

    def support(answer: Answer) -> list[Answer]:
        return [each for each in found if _agree(each, answer)] if answer.basis else []

    best, child = max(
        tries, key=lambda each: (sum(map(_weight, support(each[0]))), _weight(each[0]))
    )
    adopt(run, child, best)
    if found and (agreeing := len(support(best))) < count:
        said = f"Only {agreeing} of {count} tries gave these rows."
        best = best.with_warnings(Caveat("disagreement", said))
    is_cut_short = run.workspace.budget.is_spent and best.status is Status.ANSWERED
    return stopped(best, "A budget ran out before the last vote.") if is_cut_short else best


def _agree(one: Answer, other: Answer) -> bool:
    is_as_long = one.rows.count == other.rows.count
    return is_as_long and same_rows(one.rows.values, other.rows.values, is_ordered=False)


def _weight(answer: Answer) -> float:
    """Two wrong queries agree easily on no rows, and a warning is a reason to doubt."""
    is_sound = answer.status is Status.ANSWERED and answer.rows.values
    doubts = sum(warning.kind != UNCHECKED for warning in answer.warnings)
    return 1 / (1 + doubts) if is_sound else 0.1
