"""One question, from Started to Finished, with the strategy that was asked for."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from nlsql.agent.answer import rows_alone, with_knowledge
from nlsql.agent.follow_up import summarise, without_seen_values
from nlsql.agent.loop import solve
from nlsql.agent.state import RunContext, Solver
from nlsql.core.references import Results
from nlsql.events import Caveat, Event, Finished, Started, Status
from nlsql.history import History
from nlsql.model.connect import Models
from nlsql.prompts import all_texts
from nlsql.tools import TOOLS
from nlsql.tools.workspace import Workspace


@dataclass(frozen=True)
class Effort:
    max_steps: int
    plan: bool = False
    check: bool = False
    votes: int = 1

    def solver(self, *, is_small: bool) -> Solver:
        """Stack the strategies: each step of a plan is voted on, and the whole is reviewed."""
        solver: Solver = solve
        if self.votes > 1:
            from nlsql.agent.strategies.vote import vote

            solver = partial(vote, solver, self.votes)
        if self.plan:
            from nlsql.agent.strategies.plan import compose, follow_plan, list_answers

            solver = partial(follow_plan, solver, list_answers if is_small else compose)
        if self.check:
            from nlsql.agent.strategies.review import review

            solver = partial(review, solver, takes_feedback=not is_small)
        return solver


def answer_question(
    question: str,
    history: History,
    workspace: Workspace,
    models: Models,
    effort: Effort,
    started: float,
    db: tuple[str, ...],
) -> Iterator[Event]:
    told = without_seen_values(history) if workspace.is_private else history
    workspace = replace(workspace, results=Results(told.results))
    workspace.results.count_from(Results(history.results).next_id)
    run = RunContext(question, models.main, workspace, effort.max_steps, told)
    yield Started(
        run.id,
        question,
        tuple(workspace.databases),
        run.model.name,
        prompt_version(),
        models.replay is not None,
        workspace.budget.seconds,
        db,
        workspace.today,
    )
    summary = None
    try:
        if models.side and history.dropped:
            summary = yield from summarise(run, models.side)
            run = replace(run, history=replace(told, summary=summary or told.summary))
        answer = yield from effort.solver(is_small=run.is_small)(run)
    except KeyboardInterrupt:
        answer = rows_alone(workspace.results, Status.CANCELLED)
    answer = with_knowledge(answer, run.knowledge)
    if models.replay:
        departures = models.replay.departures(run.id)
        answer = answer.with_warnings(*(Caveat("replay", text) for text in departures))
    usage = workspace.budget.usage(time.monotonic() - started)
    results = tuple(workspace.results.new())
    yield Finished(run.id, question, answer, results, usage, workspace.is_private, summary)


@cache
def prompt_version() -> str:
    """Return a hash of the prompts and the tools' definitions, by which runs can be compared."""
    texts = [*all_texts(), *(repr(tool.spec()) for tool in TOOLS)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]
