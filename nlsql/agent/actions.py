"""Carrying out a step's actions. Whatever the model got wrong becomes an observation."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from nlsql.agent.answer import answer_from, rows_alone
from nlsql.agent.prompt import note
from nlsql.agent.state import Run
from nlsql.checks.mistakes import CHECKS
from nlsql.checks.repair import Repair, repair
from nlsql.core.results import PREVIEW_ROWS, UNCHECKED, Result, as_data, count_rows
from nlsql.errors import ActionError, AmbiguityError, QueryError
from nlsql.events import (
    Action,
    Answer,
    Notice,
    Observation,
    Rejected,
    Reporting,
    Status,
    failure,
)
from nlsql.grounding import ground
from nlsql.model.messages import Call, CallOutput
from nlsql.privacy.gate import redact_error
from nlsql.tools.run_sql import without_fence
from nlsql.tools.tool import Question, Tool

_MAX_CALLS_A_STEP = 8
_MAX_ERROR_CHARACTERS = 1000


def act(run: Run, calls: Sequence[Call]) -> Reporting[Answer | None]:
    """Returns the answer, if an action ends the run."""
    known = len(run.findings)
    for position, call in enumerate(calls):
        if position >= _MAX_CALLS_A_STEP:
            run.turns.append(CallOutput(call, "Not run: too many calls in one step."))
            continue
        run.workspace.budget.check()
        outcome, mended = yield from carry_out(run, call)
        if isinstance(outcome, Answer):
            return outcome
        text, draft = mended + _told(outcome), call.arguments.get("answer")
        mistakes = _new_mistakes(run, outcome)
        if outcome.result and isinstance(draft, str) and draft.strip() and call is calls[-1]:
            grounded = ground(draft, run.facts, sent_with=outcome.result)
            if not (grounded.problems or mistakes):
                return answer_from(run, grounded)
            problems = " ".join([*grounded.problems, *[note("check_fired")] * bool(mistakes)])
            text += "\n" + note("answer_unused", problems=problems)
            yield Rejected("premature", problems)
        if outcome.result:
            run.workspace.results.mark_shown(outcome.result)
        run.turns.append(CallOutput(call, text))
    run.idle_steps = 0 if len(run.findings) > known else run.idle_steps + 1
    return None


def carry_out(run: Run, call: Call) -> Reporting[tuple[Observation | Answer, str]]:
    """Also returns what the model must be told, if its query was repaired."""
    yield (action := _action(call))
    outcome, mended = _observe(run, call, action), ""
    if isinstance(outcome, Observation) and (fix := _repair(run, action, outcome)):
        yield outcome
        yield Notice(f"Repaired: {'; '.join(fix.changes)}.")
        call = replace(call, arguments={**call.arguments, "sql": fix.sql})
        yield (action := _action(call))
        outcome, mended = _observe(run, call, action), note("repaired", sql=fix.sql) + "\n"
    if isinstance(outcome, Observation):
        yield outcome
    return outcome, mended


def _repair(run: Run, action: Action, outcome: Observation) -> Repair | None:
    sql, database = action.arguments.get("sql"), action.arguments.get("database")
    if not (outcome.is_a_query_error and isinstance(sql, str)):
        return None
    return repair(sql, run.workspace.catalog(database if isinstance(database, str) else None))


def _new_mistakes(run: Run, observation: Observation) -> set[str]:
    """Each kind holds an answer back once. After that it stands, and the user is warned."""
    found = observation.result.rows.caveats if observation.result else ()
    new = {each.kind for each in found if each.kind in CHECKS} - run.said
    run.said |= new
    return new


def _action(call: Call) -> Action:
    """The action without its draft answer, which nobody may see before it is checked."""
    arguments = {
        name: without_fence(value) if name == "sql" and isinstance(value, str) else value
        for name, value in call.arguments.items()
        if name not in ("answer", "question") and value is not None
    }
    return Action(call.tool, arguments)


def _observe(run: Run, call: Call, action: Action) -> Observation | Answer:
    key = json.dumps([action.tool, action.arguments], sort_keys=True)
    try:
        tool = _find_tool(run, call)
        arguments = tool.validate(call.arguments)
    except ActionError as error:
        run.findings.add(f"invalid {key}")
        return _failure(error)
    if earlier := run.observed.get(key):
        return replace(earlier, is_repeat=True)
    try:
        output = tool.function(run.workspace, **arguments)
    except AmbiguityError as error:
        return failure(error)
    except ActionError as error:
        run.last_failure = error
        # Only a query is sure to fail again: a cell that is missing now may exist later.
        return _record(run, key if "sql" in arguments else None, _failure(error))
    if isinstance(output, Question):
        return _ask(run, output)
    if isinstance(output, str):
        return _record(run, key, Observation(output))
    return _record(run, key, Observation(describe_result(output, run), output))


def _find_tool(run: Run, call: Call) -> Tool:
    if call.problem:
        raise ActionError(call.problem)
    tools = {tool.name: tool for tool in run.tools}
    if call.tool not in tools:
        raise ActionError(f"There is no tool {call.tool} here. Tools: {', '.join(tools)}.")
    return tools[call.tool]


def _ask(run: Run, question: Question) -> Observation | Answer:
    grounded = ground(question.text, run.facts, is_question=True)
    if grounded.problems:
        return _record(run, None, Observation(" ".join(grounded.problems), failed=True))
    return replace(rows_alone(run, Status.NEEDS_INPUT), text=grounded.text)


def _failure(error: ActionError) -> Observation:
    full, told = (f"Error: {text}"[:_MAX_ERROR_CHARACTERS] for text in (error, redact_error(error)))
    return Observation(
        told,
        failed=True,
        full_error=None if full == told else full,
        is_a_query_error=isinstance(error, QueryError),
    )


def _told(observation: Observation) -> str:
    # An engine's error can quote a cell.
    is_quoting = observation.failed and re.search("[\"']", observation.text)
    text = as_data(observation.text) if is_quoting else observation.text
    return f"{text}\n{note('repeated')}" if observation.is_repeat else text


def _record(run: Run, key: str | None, observation: Observation) -> Observation:
    if key:
        run.observed[key] = observation
    result = observation.result
    first_rows = result and (result.rows.columns, result.display, result.rows.values[:PREVIEW_ROWS])
    run.findings.add(str(hash(repr(first_rows))) if result else observation.text)
    return observation


def describe_result(result: Result, run: Run) -> str:
    preview = result.preview()
    if result.query is None:
        lines = [f"{result.id} = {preview.values[0][0]}"]
    else:
        lines = _describe_rows(result, run)
    lines += [note("incomplete", loss=loss) for loss in result.rows.losses]
    if caveats := [caveat for caveat in result.rows.caveats if caveat.kind != UNCHECKED]:
        lines += [note("mistakes"), as_data("\n".join(each.message for each in caveats))]
    if not preview.values:
        return "\n".join([*lines, note("no_rows")])
    if typed := result.typed_columns():
        lines.append(note("not_evidence", columns=", ".join(typed)))
    return "\n".join(lines)


def _describe_rows(result: Result, run: Run) -> list[str]:
    preview, hidden = result.preview(), result.rows.hidden
    heading = f"{result.id}: {count_rows(result.rows)}"
    if len(hidden) == len(preview.columns):
        reason = [] if run.workspace.is_private else [note("hidden_by_secret")]
        return [f"{heading} of {', '.join(preview.columns)}, all [hidden]", note("hidden"), *reason]
    cut = f", of which the first {len(preview.values)} follow" if preview.truncated else ""
    table = (
        " | ".join(_one_line(str(cell)) for cell in row)
        for row in (preview.columns, *preview.values)
    )
    lines = [heading + cut, as_data("\n".join(table))]
    if any(cell.is_hidden for cell in result.previewed_cells()):
        lines.append(note("hidden"))
    return lines


def _one_line(cell: str) -> str:
    """A cell must not pass for several cells, or for more rows."""
    return (
        json.dumps(cell, ensure_ascii=False) if set(cell) & set("|\r\n\x85\u2028\u2029") else cell
    )
