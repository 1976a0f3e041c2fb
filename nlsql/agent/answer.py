"""Accepting or rejecting the model's answer, and putting it together with its rows and warnings."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from nlsql.agent.state import RunContext, StopRules, Transcript, ground_in
from nlsql.core.references import Results
from nlsql.core.results import Reference, Result
from nlsql.errors import BudgetError, DeclinedError, LimitError, ModelError, NlsqlError
from nlsql.events import Answer, Caveat, Notice, Rejected, Reporting, Status, caveats_of
from nlsql.model.messages import Reply

if TYPE_CHECKING:
    from nlsql.grounding import Grounded

_EARLIER = "No new query was run: these figures are from an earlier question."
_WITHHELD = "The model's wording is withheld, because the data does not bear it out."


def conclude(
    reply: Reply, run: RunContext, transcript: Transcript, rules: StopRules
) -> Reporting[Answer | None]:
    """Take a reply with no tool call as the answer, or send it back and return None."""
    if not reply.text:
        yield _reject_empty(reply, transcript, rules)
        return None
    grounded = ground_in(run, transcript, reply.text)
    may_have_missed_tools = run.model.negotiation.offer_tools_another_way()
    if grounded.problems and not rules.has_rejected_answer:
        rules.has_rejected_answer = True
        problems = " ".join(grounded.problems)
        transcript.tell("ungrounded", problems=problems)
        yield Rejected("ungrounded", problems)
        return None
    if grounded.problems:
        yield Notice(" ".join(grounded.problems))
    answer = final_answer(grounded, run, transcript, rules)
    if may_have_missed_tools:
        transcript.fallback = answer
        transcript.turns.pop()
        yield Rejected("no_action", "No tool was used. Asking again, with JSON actions.")
        return None
    return answer


def final_answer(
    grounded: "Grounded", run: RunContext, transcript: Transcript, rules: StopRules
) -> Answer:
    results = run.workspace.results
    if grounded.problems:
        answer = rows_alone(results, Status.UNVERIFIED)
        return replace(answer, warnings=(Caveat("unverified", _WITHHELD), *answer.warnings))
    for result in grounded.computed:
        results.add(result)
    if grounded.cells:
        answer = replace(grounded.answer, is_markdown=True)
        is_new = len(results.new()) > len(grounded.computed)
        return answer if is_new else answer.with_warnings(Caveat("earlier", _EARLIER))
    answer = rows_alone(results) if results.queries() else _without_data(transcript, rules)
    return with_wording(answer, grounded)


def with_wording(answer: Answer, grounded: "Grounded") -> Answer:
    """Give rows a text that does not rest on their cells."""
    unlinked = tuple(replace(own, cells=()) for own in grounded.citations)
    return replace(
        answer, text=grounded.text, unfilled=grounded.unfilled, citations=unlinked, is_markdown=True
    )


def rows_alone(results: Results, status: Status = Status.ANSWERED) -> Answer:
    """Return the rows of the last query, if there was one, with no wording."""
    queries = results.queries()
    return rows_of(queries[-1], status) if queries else Answer(status)


def rows_of(result: Result, status: Status = Status.ANSWERED) -> Answer:
    warnings = caveats_of([result])
    if result.query and not result.query.reads_data:
        warnings += (Caveat("no_data", "The query reads no table: the model wrote these rows."),)
    elif typed := result.typed_columns():
        message = f"The model wrote the numbers under {', '.join(typed)}. They are not data."
        warnings += (Caveat("no_data", message),)
    return Answer(status, rows=result.rows, basis=(result,), warnings=warnings)


def with_knowledge(answer: Answer, shown: Iterable[Reference]) -> Answer:
    """Name what the answer's queries follow. All must obey a rule, and one may compute a term."""
    verdicts = [verdict for result in answer.basis for verdict in result.verdicts]
    broken = {own.reference for own in verdicts if own.breach and own.reference.kind == "rule"}
    followed = [own.reference for own in verdicts if not (own.breach or own.reference in broken)]
    excused = {own.breach for own in verdicts if own.reference in followed}
    given = (own for own in shown if own.kind in ("document", "example"))
    return replace(
        answer,
        warnings=tuple(own for own in answer.warnings if own.message not in excused),
        knowledge=tuple(dict.fromkeys([*followed, *given])),
    )


def stopped(answer: Answer, reason: str) -> Answer:
    """Mark an answer as cut short by a limit."""
    warnings = (Caveat("limit", reason), *answer.warnings)
    return replace(answer, status=Status.PARTIAL, warnings=warnings)


def answer_after_error(error: NlsqlError, results: Results) -> Answer:
    """Return what had been found when the budget, the model or the database gave out."""
    if isinstance(error, BudgetError):
        return stopped(rows_alone(results), str(error))
    return replace(rows_alone(results, Status.FAILED), error=str(error))


def _reject_empty(reply: Reply, transcript: Transcript, rules: StopRules) -> Rejected:
    rules.record_findings(set())
    if reply.is_cut_off:
        transcript.tell("cut_off")
        return Rejected("cut_off", "The reply was cut off, so none of it was used.")
    if rules.has_had_empty_reply:
        raise ModelError("The model sent an empty reply, twice.")
    rules.has_had_empty_reply = True
    transcript.tell("empty")
    return Rejected("empty", "The model sent an empty reply.")


def _without_data(transcript: Transcript, rules: StopRules) -> Answer:
    last_failure = transcript.last_failure
    if isinstance(last_failure, LimitError):
        return Answer(Status.PARTIAL, warnings=(Caveat("limit", str(last_failure)),))
    if isinstance(last_failure, DeclinedError):
        return Answer(Status.CANCELLED)
    what = "succeeded" if last_failure else "was run"
    caveat = Caveat("no_data", f"No query {what}, so this answer does not rest on the data.")
    status = Status.PARTIAL if rules.has_withdrawn_queries else Status.ANSWERED
    return Answer(status, warnings=(caveat,))
