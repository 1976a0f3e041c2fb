"""Carrying out the tool calls of one step, and telling the model what each gave."""

import json
from collections.abc import Sequence
from dataclasses import replace

from nlsql.agent.answer import rows_alone, rows_of, with_wording
from nlsql.agent.state import RunContext, StopRules, Transcript, facts_of, ground_in
from nlsql.checks.mistakes import CHECKS
from nlsql.core.results import PREVIEW_ROWS, Result
from nlsql.errors import ActionError, AmbiguityError, ArgumentError
from nlsql.events import Answer, Observation, Rejected, Reporting, Status, failure
from nlsql.model.messages import Call, CallOutput
from nlsql.prompts import note
from nlsql.tools.observation import failed, message_for
from nlsql.tools.workspace import action_of, find_tool

_MAX_CALLS_A_STEP = 8


def act(
    calls: Sequence[Call], run: RunContext, transcript: Transcript, rules: StopRules
) -> Reporting[Answer | None]:
    """Run the calls in order. Return an answer if one of them ends the run."""
    results, findings = run.workspace.results, set[str]()
    for call in calls[:_MAX_CALLS_A_STEP]:
        run.workspace.budget.check()
        observation = yield from _observe(call, run, transcript, rules)
        if isinstance(observation.error, AmbiguityError):
            return failure(observation.error)
        if observation.question:
            grounded = ground_in(run, transcript, observation.question, is_question=True)
            if not grounded.problems:
                return with_wording(rows_alone(results, Status.NEEDS_INPUT), grounded)
            observation = Observation(" ".join(grounded.problems), failed=True)
        yield observation
        findings.add(_finding(call, observation))
        message = message_for(observation)
        if result := observation.result:
            has_new_mistake = _report_mistakes(result, rules)
            results.mark_shown(result)
            if not result.rows.have_been_read:
                if not has_new_mistake:
                    return rows_of(result)
            elif title := _title(call, calls):
                from nlsql.agent.title import titled_answer

                fired = [note("check_fired")] if has_new_mistake else None
                ending = fired or titled_answer(title, result, facts_of(run, transcript))
                if isinstance(ending, Answer):
                    return ending
                message += "\n" + note("title_unused", problems=" ".join(ending))
                yield Rejected("premature", " ".join(ending))
        transcript.turns.append(CallOutput(call, message))
    skipped = calls[_MAX_CALLS_A_STEP:]
    transcript.turns += [CallOutput(call, note("too_many_calls")) for call in skipped]
    rules.record_findings(findings)
    return None


def _observe(
    call: Call, run: RunContext, transcript: Transcript, rules: StopRules
) -> Reporting[Observation]:
    """Run the call, unless it is malformed, is no longer allowed, or has been run before."""
    action, key = action_of(call.tool, call.arguments), _key(call)
    try:
        if call.problem:
            raise ArgumentError(call.problem)
        find_tool(call.tool, rules.allowed_tools(run.workspace))
    except ActionError as error:
        yield action
        return failed(error)
    if earlier := transcript.observed.get(key):
        yield action
        return replace(earlier, is_repeat=True)
    observation = yield from run.workspace.traced_call(call.tool, call.arguments)
    run.note_shown(observation.knowledge)
    if isinstance(observation.error, ArgumentError) or observation.question:
        return observation
    transcript.last_failure = observation.error or transcript.last_failure
    # Only a query is sure to fail again: a cell that is missing now may exist later.
    if not observation.failed or "sql" in call.arguments:
        transcript.observed[key] = observation
    return observation


def _key(call: Call) -> str:
    return json.dumps([call.tool, action_of(call.tool, call.arguments).arguments], sort_keys=True)


def _finding(call: Call, observation: Observation) -> str:
    """Return a text that is the same for two observations that tell the model the same."""
    if result := observation.result:
        first_rows = result.rows.values[:PREVIEW_ROWS]
        return str(hash(repr((result.rows.columns, result.display, first_rows))))
    return _key(call) if isinstance(observation.error, ArgumentError) else observation.text


def _report_mistakes(result: Result, rules: StopRules) -> bool:
    """Return whether a kind of mistake is new. Each kind holds an answer back only once."""
    kinds = {caveat.kind for caveat in result.rows.caveats if caveat.kind in CHECKS}
    kinds |= {verdict.breach for verdict in result.verdicts if verdict.breach}
    is_new = not kinds <= rules.reported_mistakes
    rules.reported_mistakes |= kinds
    return is_new


def _title(call: Call, calls: Sequence[Call]) -> str:
    """Return the title that was sent with a step's last call, if there is one."""
    draft = call.arguments.get("title")
    return draft.strip() if isinstance(draft, str) and call is calls[-1] else ""
