"""--protocol sql: the model drafts SQL alone, which runs as written or is asked for again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nlsql.agent.answer import answer_after_error, rows_of
from nlsql.agent.context import Briefing, brief
from nlsql.agent.sql_only.cues import Cues, read_question
from nlsql.agent.sql_only.doubts import doubts_about
from nlsql.agent.state import RunContext, Transcript, facts_of
from nlsql.checks.mistakes import CHECKS
from nlsql.core.compare import same_rows
from nlsql.core.results import Result, count_rows
from nlsql.errors import (
    ActionError,
    AmbiguityError,
    BudgetError,
    DatabaseError,
    DeclinedError,
    LimitError,
    ModelError,
    RefusedError,
)
from nlsql.events import Answer, Caveat, Rejected, Reporting, failure, resting_on
from nlsql.grounding.citations import fill_citations
from nlsql.language.periods import usual_periods
from nlsql.model.messages import Task
from nlsql.privacy.gate import redact_error
from nlsql.prompts import note, read_table
from nlsql.sql.parse import parse, without_fence

_MAX_DRAFTS = 3
_MAX_SCHEMA_CHARACTERS = 5000
_MAX_NAMED_CELLS = 6
_EARLIER_QUESTIONS = 2
_UNSURE = -4.0
"""The log-probability of a whole query, below which most were wrong."""
_QUERY = re.compile(r"```.*?```|\b(?:SELECT|WITH)\b.*", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class _Candidate:
    result: Result
    doubts: tuple[str, ...]
    log_probability: float

    @property
    def faults(self) -> int:
        kinds = [caveat.kind for caveat in self.result.rows.caveats if caveat.kind in CHECKS]
        return len(self.doubts) + sum(kind != "tie_at_limit" for kind in kinds)


def draft(run: RunContext) -> Reporting[Answer]:
    """Ask for up to three queries, and answer with the one that raises the fewest doubts."""
    try:
        candidates = yield from _candidates(run)
    except (AmbiguityError, DeclinedError, LimitError) as error:
        return failure(error)
    except (BudgetError, ModelError, DatabaseError) as error:
        return answer_after_error(error, run.workspace.results)
    best = min(
        candidates, key=lambda own: (own.faults, -_support(own, candidates), -own.log_probability)
    )
    doubts = best.doubts
    if not doubts and best.log_probability < _UNSURE and _support(best, candidates) < 2:
        doubts = ("the model was unsure of it",)
    answer = _worded(best.result, run)
    return answer.with_warnings(Caveat("doubtful", _sentence(doubts))) if doubts else answer


def join_answers(run: RunContext, _: Transcript, steps: Sequence[Answer]) -> Reporting[Answer]:
    """List the answers of a plan's steps, since this model cannot word one of its own."""
    yield from ()
    if not (cells := [cell for step in steps for cell in step.cited]):
        return steps[-1]
    lines = (f"Step {number}: {step.text}" for number, step in enumerate(steps, 1) if step.text)
    has_hidden = any(step.unfilled for step in steps)
    answer = resting_on(cells, "\n".join(lines))
    return replace(answer, unfilled=note("rows_alone") if has_hidden else None)


def _candidates(run: RunContext) -> Reporting[list[_Candidate]]:
    characters = min(_MAX_SCHEMA_CHARACTERS, run.model.room)
    briefing = brief(run.question, run.history, run.workspace, characters)
    run.note_shown(briefing.quotations)
    cues = read_question(run.question, run.workspace.catalog(None))
    candidates: list[_Candidate] = []
    cause = ""
    for number in range(tries := min(_MAX_DRAFTS, run.max_steps)):
        try:
            candidate = yield from _try(run, briefing, cues, run.variant * tries + number)
        except (AmbiguityError, DeclinedError, LimitError):
            raise
        except ActionError as error:
            cause = redact_error(error)
            continue
        candidates.append(candidate)
        is_sure = candidate.log_probability >= _UNSURE or number > 0
        if is_sure and any(not other.faults for other in candidates):
            break
        reason = _sentence(candidate.doubts) or "It may be wrong, so another is drafted."
        yield Rejected("doubtful", reason)
    if not candidates:
        raise ModelError(f"The model wrote no query that runs. {cause}")
    return candidates


def _try(run: RunContext, briefing: Briefing, cues: Cues, variant: int) -> Reporting[_Candidate]:
    """Draft and run one query. The second try has no hints, and later ones are sampled."""
    task = _task(run, briefing, "" if variant == 1 else cues.hint)
    if run.model.count(task) > run.model.room:
        raise ModelError("The question does not fit the model's context (--context-tokens).")
    caller = replace(run.caller, variant=variant if variant > 1 else 0)
    reply = yield from run.model.carry_out(task, caller)
    if not (written := _QUERY.search(reply.text)):
        yield Rejected("doubtful", "The model's reply has no SELECT.")
        raise RefusedError("Its reply has no SELECT.")
    sql = without_fence(written[0])
    observation = yield from run.workspace.traced_call("run_sql", {"sql": sql})
    yield observation
    if observation.error:
        raise observation.error
    result = observation.result
    assert result
    assert result.query
    _, statement = parse(result.query.redacted().sql, run.workspace.database(None).schema.dialect)
    given = "\n".join([run.question, briefing.knowledge, *_earlier_queries(run)])
    doubts = list(doubts_about(statement, given, cues))
    if not any(value is not None for row in result.rows.values for value in row):
        doubts.append("it finds nothing")
    return _Candidate(result, tuple(doubts), reply.log_probability or 0)


def _task(run: RunContext, briefing: Briefing, hint: str) -> Task:
    prompts = read_table("sql_only.toml")
    texts = [text for asked, own, sql in prompts["examples"] for text in (_hinted(asked, own), sql)]
    texts[0] = f"{prompts['schema']}\n\n{texts[0]}"
    bounds = [
        f"{period.name} is >= '{period.start}' and < '{period.end}'"
        for period in usual_periods(run.today)
        if period.name in run.question.lower()
    ]
    asked = _hinted(run.question, ", ".join(filter(None, [hint, *bounds])))
    own = [*_earlier_queries(run), "\n\n".join(filter(None, [briefing.knowledge, asked]))]
    own[0] = f"{prompts['switch']}\n{briefing.tables}\n\n{own[0]}"
    product = run.workspace.database(None).schema.product.split()[0]
    return Task([*texts, *own], prompts["instructions"].format(product=product), is_for_sql=True)


def _earlier_queries(run: RunContext) -> list[str]:
    """Return each of the last questions, followed by its SQL."""
    pairs = [
        (exchange.question, queries[-1].written)
        for exchange in run.history.exchanges
        if exchange.question
        and (queries := [result.query for result in exchange.results if result.query])
    ]
    return [text for pair in pairs[-_EARLIER_QUESTIONS:] for text in pair]


def _hinted(question: str, hint: str) -> str:
    return f"{question}\nHint: {hint}" if hint else question


def _worded(result: Result, run: RunContext) -> Answer:
    rows, answer = result.rows, rows_of(result)
    if rows.count != 1 or len(rows.columns) > _MAX_NAMED_CELLS:
        return replace(answer, text=f"The query gives {count_rows(rows)}.")
    named = ", ".join(f"{name}: {{{result.id}.{name}}}" for name in rows.redacted_columns)
    wording = f"{{{result.id}}}" if len(rows.columns) == 1 else named
    filled = fill_citations(wording, facts_of(run, Transcript()))
    cells = [cell for cell in filled.cells.values() if cell.is_evidence]
    if filled.problems or len(cells) != len(rows.columns):
        return answer
    unfilled = wording if any(cell.is_hidden for cell in cells) else None
    return replace(resting_on(cells, filled.text), unfilled=unfilled)


def _support(candidate: _Candidate, candidates: Sequence[_Candidate]) -> int:
    """Count the candidates that gave the same rows, if there are any rows."""
    if not (rows := candidate.result.rows.values):
        return 0
    return sum(same_rows(rows, other.result.rows.values, is_ordered=False) for other in candidates)


def _sentence(doubts: Sequence[str]) -> str:
    return f"The query may be wrong: {'; '.join(dict.fromkeys(doubts))}." if doubts else ""
