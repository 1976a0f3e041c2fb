"""A small model's query step. It does not learn from an error, so it is sampled again."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nlsql.agent.answer import rows_of
from nlsql.agent.request import think
from nlsql.agent.small.answer import worded
from nlsql.agent.small.samples import Sample, best_of, doubt_about, warning_about
from nlsql.agent.state import RunContext, Transcript, facts_of
from nlsql.checks.repair import repair
from nlsql.core.results import Caveat, Result
from nlsql.errors import (
    AmbiguityError,
    ArgumentError,
    BudgetError,
    DeclinedError,
    LimitError,
    ModelError,
    RefusedError,
)
from nlsql.events import Answer, Notice, Rejected, Reporting, failure
from nlsql.model.messages import Reply
from nlsql.sql.parse import without_fence
from nlsql.tools.observation import failed
from nlsql.tools.run_sql import run_sql
from nlsql.tools.tool import Tool
from nlsql.tools.workspace import action_of

_MAX_SAMPLES = 4
_CHANGE = re.compile(r"(?:DELETE|UPDATE|INSERT|DROP|ALTER|CREATE)\b", re.IGNORECASE)


def is_query(reply: Reply, allowed: Sequence[Tool]) -> bool:
    return run_sql in allowed and [call.tool for call in reply.calls] == [run_sql.name]


def settle(first: Reply, run: RunContext, transcript: Transcript) -> Reporting[Answer]:
    """Answer with the best of as few samples as will do."""
    transcript.turns.pop()
    samples = yield from _sample(first, run, transcript)
    best, last = best_of(samples), samples[-1]
    # A sample that was too slow, or strayed into a change, leaves the earlier ones standing.
    is_declined = isinstance(last.observation.error, AmbiguityError | DeclinedError)
    if (error := last.observation.error) and _is_last(last) and (is_declined or not best.result):
        return failure(error)
    if not best.result:
        cause = best.observation.text.removeprefix("Error: ")
        advice = "It may help to use the names that nlsql schema lists."
        raise ModelError(f"The model wrote no query that runs. {advice} {cause}")
    if not best.supporters([last]):
        yield Notice(f"Taking sample {samples.index(best) + 1} of {len(samples)}.")
    result = _adopt(best.result, warning_about(best, samples), run)
    if not result.rows.have_been_read:
        return rows_of(result)
    title = str(best.call.arguments.get("title", ""))
    return worded(title, result, facts_of(run, transcript))


def _sample(first: Reply, run: RunContext, transcript: Transcript) -> Reporting[list[Sample]]:
    samples = [(yield from _try(first, [], run))]
    for number in range(1, min(_MAX_SAMPLES, run.max_steps)):
        if _is_last(samples[-1]) or not (doubt := doubt_about(best_of(samples), samples)):
            break
        yield Rejected("doubtful", f"{doubt} Sampling again.")
        unchanged = replace(transcript, turns=list(transcript.turns))
        try:
            reply = yield from think(run, unchanged, [run_sql], number)
            if is_query(reply, [run_sql]):
                samples.append((yield from _try(reply, samples, run)))
        except (BudgetError, ModelError) as error:
            if not best_of(samples).result:
                raise
            yield Notice(str(error))
            break
    return samples


def _try(reply: Reply, earlier: Sequence[Sample], run: RunContext) -> Reporting[Sample]:
    """Run a sample's query apart from the run's results, unless an earlier sample had it."""
    call, workspace = reply.calls[0], run.workspace
    workspace.budget.check()
    action = action_of(call.tool, call.arguments)
    if call.problem:
        yield action
        yield (observation := failed(ArgumentError(call.problem)))
        return Sample(reply, observation)
    name = action.arguments.get("database") or next(iter(workspace.catalogs))
    catalog = workspace.catalogs.get(str(name))
    # Before it runs, since a wrong join can cost the database dear.
    if catalog and (fix := repair(str(action.arguments["sql"]), catalog, trusts_joins=False)):
        yield Notice(f"Repaired: {'; '.join(fix.changes)}.")
        call = replace(call, arguments={**call.arguments, "sql": fix.sql})
        reply, action = replace(reply, calls=(call,)), action_of(call.tool, call.arguments)
    for sample in earlier:
        if action_of(call.tool, sample.call.arguments) == action:
            yield Notice("The same query again.")
            return replace(sample, reply=reply)
    apart = replace(workspace, results=workspace.results.branch(workspace.results))
    yield (observation := (yield from apart.traced_call(call.tool, call.arguments)))
    return Sample(reply, observation, run.question)


def _is_last(sample: Sample) -> bool:
    """Whether the user or a limit has said no, or the model was asked to change the data."""
    error, sql = sample.observation.error, str(sample.call.arguments.get("sql"))
    is_a_change = isinstance(error, RefusedError) and bool(_CHANGE.match(without_fence(sql)))
    return is_a_change or isinstance(error, AmbiguityError | DeclinedError | LimitError)


def _adopt(result: Result, warning: str, run: RunContext) -> Result:
    """The warning goes on the rows, so that it follows them into any answer that cites them."""
    warnings = [warning]
    if result.query and len(run.workspace.databases) > 1:
        warnings.append(
            f"This reads only {result.query.database}, since a small model cannot join sources. "
            "If the question needs several, use a larger model or nlsql sql."
        )
    caveats = (*result.rows.caveats, *(Caveat("doubtful", own) for own in warnings if own))
    result = replace(result, rows=replace(result.rows, caveats=caveats))
    run.workspace.results.mark_shown(run.workspace.results.add(result))
    return result
