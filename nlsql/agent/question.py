"""One question, from Started to Finished."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from nlsql.agent.answer import rows_alone
from nlsql.agent.loop import solve
from nlsql.agent.prompt import prompt_version
from nlsql.agent.state import Run, Solver
from nlsql.agent.transcript import summarise, without_seen_values
from nlsql.core.results import Results
from nlsql.events import Caveat, Event, Finished, Started, Status
from nlsql.history import History
from nlsql.model.connect import Models
from nlsql.tools.tool import Workspace


@dataclass(frozen=True)
class Effort:
    max_steps: int
    plan: bool = False
    check: bool = False
    votes: int = 1

    def solver(self) -> Solver:
        """Each step of a plan is voted on, and the whole is judged."""
        if not (self.plan or self.check or self.votes > 1):
            return solve
        from nlsql.agent.strategies.plan import follow_plan
        from nlsql.agent.strategies.review import judge
        from nlsql.agent.strategies.vote import vote

        solver: Solver = partial(vote, solve, self.votes) if self.votes > 1 else solve
        solver = partial(follow_plan, solver) if self.plan else solver
        return partial(judge, solver) if self.check else solver


def answer_question(
    question: str,
    history: History,
    workspace: Workspace,
    models: Models,
    today: date,
    effort: Effort,
    started: float,
    db: tuple[str, ...],
) -> Iterator[Event]:
    told = without_seen_values(history) if workspace.is_private else history
    workspace = replace(workspace, results=Results(told.results))
    workspace.results.count_from(Results(history.results).next_id)
    run, budget = (
        Run(question, today, models.main, workspace, effort.max_steps, told),
        workspace.budget,
    )
    names, is_replay = tuple(workspace.databases), models.replay is not None
    yield Started(
        run.id,
        question,
        names,
        run.model.name,
        prompt_version(),
        is_replay,
        budget.seconds,
        db,
        today,
    )
    summary = None
    try:
        if models.side and history.dropped:
            summary = yield from summarise(run, models.side)
            run.history = replace(told, summary=summary or told.summary)
        answer = yield from effort.solver()(run)
    except KeyboardInterrupt:
        answer = rows_alone(run, Status.CANCELLED)
    answer = replace(answer, knowledge=tuple(workspace.given))
    if models.replay:
        departures = (Caveat("replay", each) for each in models.replay.departures(run.id))
        answer = answer.with_warnings(*departures)
    results, usage = tuple(workspace.results.new()), budget.usage(time.monotonic() - started)
    yield Finished(run.id, question, answer, results, usage, workspace.is_private, summary)
