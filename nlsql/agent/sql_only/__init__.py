"""For a model too small for tools. It drafts SQL, which code mends, doubts, and asks for again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nlsql.agent.actions import carry_out
from nlsql.agent.context import brief
from nlsql.agent.sql_only.answer import change_between, worded
from nlsql.agent.sql_only.cues import Reading, read_question
from nlsql.agent.sql_only.doubts import doubts_about
from nlsql.agent.sql_only.periods import find_periods, measure_question, within_periods
from nlsql.agent.sql_only.repair import mend
from nlsql.agent.sql_only.request import earlier_queries, task_for
from nlsql.agent.sql_only.shaping import shaped
from nlsql.agent.sql_only.trimming import trim
from nlsql.agent.state import Run
from nlsql.checks.mistakes import CHECKS
from nlsql.core.compare import same_rows
from nlsql.core.results import Result
from nlsql.errors import DeclinedError, LimitError, ModelError, RefusedError
from nlsql.events import Answer, Caveat, Notice, Rejected, Reporting, failure
from nlsql.language.periods import Period
from nlsql.model.messages import Call
from nlsql.privacy.gate import redact_error
from nlsql.sql.parse import parse

_MAX_DRAFTS = 3
_MAX_SCHEMA_CHARACTERS = 5000
_UNSURE = -4.0
"""The log-probability of a whole query, below which most were wrong."""
_QUERY = re.compile(r"```(?:sql)?\s*(.*?)```|\b((?:SELECT|WITH)\b.*)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class _Draft:
    result: Result
    doubts: tuple[str, ...]
    log_probability: float
    periods: Sequence[Period]

    @property
    def faults(self) -> int:
        found = [each for each in self.result.rows.caveats if each.kind in CHECKS]
        return len(self.doubts) + sum(each.kind != "tie_at_limit" for each in found)


def draft(run: Run) -> Reporting[Answer]:
    drafts: list[_Draft] = []
    for number in range(tries := min(_MAX_DRAFTS, run.max_steps)):
        outcome = yield from _try(run, run.variant * tries + number)
        if isinstance(outcome, Answer):
            return outcome
        if outcome:
            drafts.append(outcome)
            is_sure = outcome.log_probability >= _UNSURE or number
            if is_sure and any(not each.faults for each in drafts):
                break
            yield Rejected(
                "doubtful", _sentence(outcome.doubts) or "It may be wrong, so another is drafted."
            )
    if not drafts:
        cause = redact_error(run.last_failure) if run.last_failure else ""
        raise ModelError(f"The model wrote no query that runs. {cause}".strip())
    best = min(
        drafts, key=lambda each: (each.faults, -_support(each, drafts), -each.log_probability)
    )
    if len(best.periods) == 2:
        answer = yield from change_between(run, best.result, *best.periods)
    else:
        answer = worded(run, best.result)
    is_unsure = best.log_probability < _UNSURE and _support(best, drafts) < 2
    doubts = best.doubts or ("the model was unsure of it",) * is_unsure
    return answer.with_warnings(Caveat("doubtful", _sentence(doubts))) if doubts else answer


def _try(run: Run, variant: int) -> Reporting[_Draft | Answer | None]:
    """The first try is the model's likeliest, the second is without hints, and the rest sampled."""
    catalog = run.workspace.catalog(None)
    periods, rest = find_periods(run.question, run.today)
    question = measure_question(rest) if len(periods) == 2 else rest
    reading = read_question(question, catalog)
    briefing = brief(
        run.question, run.history, run.workspace, min(_MAX_SCHEMA_CHARACTERS, run.model.room)
    )
    task = task_for(run, question, "" if variant == 1 else reading.hint, briefing)
    if run.model.count(task) > run.model.room:
        raise ModelError("The question does not fit the model's context (--context-tokens).")
    reply = yield from run.model.carry_out(
        task, replace(run.caller, variant=variant * (variant > 1))
    )
    run.steps += 1
    written = (
        next(filter(None, found.groups()), "").strip()
        if (found := _QUERY.search(reply.text))
        else ""
    )
    asked = "\n".join([question, briefing.knowledge, *earlier_queries(run)])
    try:
        sql, doubts, covered = _improved(written, run, asked, reading, periods)
    except RefusedError as error:
        run.last_failure = error
        yield Rejected("doubtful", f"The model wrote no query that can be read. {error}")
        return None
    if sql != written:
        yield Notice(f"Repaired from the model's draft: {written}")
    outcome, _ = yield from carry_out(run, Call("", "run_sql", {"sql": sql}))
    if isinstance(outcome, Answer):
        return outcome
    if not (result := outcome.result):
        is_final = isinstance(run.last_failure, DeclinedError | LimitError)
        return failure(run.last_failure) if is_final and run.last_failure else None
    if not any(value is not None for row in result.rows.values for value in row):
        doubts.append("it finds nothing")
    return _Draft(result, tuple(doubts), reply.log_probability or 0, covered)


def _improved(
    sql: str, run: Run, asked: str, reading: Reading, periods: Sequence[Period]
) -> tuple[str, list[str], Sequence[Period]]:
    """With its doubts, and the periods that it covers."""
    if not sql:
        raise RefusedError("Its reply has no SELECT.")
    catalog = run.workspace.catalog(None)
    dialect = catalog.database.schema.dialect
    sql = mend(sql, asked, catalog)
    dropped = trim(trimmed := parse(sql, dialect)[1], asked, reading, catalog)
    trimmed = shaped(trimmed, asked.partition("\n")[0], reading, catalog)
    if trimmed != parse(sql, dialect)[1]:
        sql = mend(trimmed.sql(dialect), asked, catalog)
    doubts = list(doubts_about(parse(sql, dialect)[1], asked, reading))
    # It may have been right, as 'DE' is for German.
    doubts += (
        f"the draft's {each} is left out, as the question does not give it" for each in dropped
    )
    if periods and (dated := within_periods(parse(sql, dialect)[1], periods, catalog)):
        return dated, doubts, periods
    return sql, doubts + ["it leaves out the question's period"] * bool(periods), ()


def _support(draft: _Draft, drafts: Sequence[_Draft]) -> int:
    own = draft.result.rows.values
    return sum(
        bool(own) and same_rows(own, each.result.rows.values, is_ordered=False) for each in drafts
    )


def _sentence(doubts: Sequence[str]) -> str:
    return f"The query may be wrong: {'; '.join(dict.fromkeys(doubts))}." if doubts else ""
