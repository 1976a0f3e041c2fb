"""The conversation before a run, as the model is told it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from nlsql.agent.prompt import note
from nlsql.agent.state import Run
from nlsql.core.results import count_rows
from nlsql.errors import BudgetError, ModelError
from nlsql.events import Notice, Reporting
from nlsql.history import Exchange, History
from nlsql.model.messages import Call, CallOutput, Reply, Task, Turn, UserMessage
from nlsql.model.model import Model
from nlsql.privacy.gate import redact_sql
from nlsql.sql.literals import names_a_secret, without_values

_SUMMARY_CHARACTERS = 800
_QUESTION_CHARACTERS = 400


def earlier_turns(run: Run, unneeded: Collection[str]) -> list[list[Turn]]:
    """One list for each exchange, oldest first."""
    summary = run.history.summary
    opening: list[Turn] = [UserMessage(note("summary", summary=summary)), Reply(note("noted"))]
    exchanges = [list(_turns_of(each, run, unneeded)) for each in run.history.exchanges]
    return [opening, *exchanges] if summary else exchanges


def without_seen_values(history: History) -> History:
    """For a private run. What a model wrote after seeing values may repeat them."""
    exchanges = (
        each if each.is_private else Exchange(each.question, None, ())
        for each in history.exchanges
        if each.is_private or each.question
    )
    return replace(history, exchanges=tuple(exchanges))


def summarise(run: Run, model: Model) -> Reporting[str | None]:
    """What still matters of the questions that no longer fit. They hold nothing from the data."""
    questions = [
        run.history.summary,
        *(each[:_QUESTION_CHARACTERS] for each in run.history.dropped),
    ]
    task = note("summarise", questions="\n".join(f"- {each}" for each in questions if each))
    try:
        reply = yield from model.carry_out(Task([task]), run.caller)
    except (BudgetError, ModelError) as error:
        yield Notice(f"The oldest questions were not summed up. {error}")
        return None
    yield Notice(f"{model.name} summed up the oldest questions.")
    return reply.text[:_SUMMARY_CHARACTERS] or None


def _turns_of(exchange: Exchange, run: Run, unneeded: Collection[str]) -> Iterator[Turn]:
    """As the calls that they were, so that the model goes on calling, but without their rows."""
    yield UserMessage(exchange.question or note("own_sql"))
    for result in exchange.results:
        tool, arguments = result.action
        kept = {name: value for name, value in arguments.items() if name not in unneeded}
        if result.query and not exchange.question:
            sql, schema = result.query.sql, run.workspace.database(result.query.database).schema
            kept["sql"] = redact_sql(sql)
            if result.rows.hidden or names_a_secret(sql, schema):
                kept["sql"] = without_values(sql, schema, asked=run.question)
        call = Call(f"call_{result.id}", tool, kept)
        yield Reply("", (call,))
        columns, count = ", ".join(result.rows.redacted_columns), count_rows(result.rows)
        is_kept = result.rows.values or not result.rows.truncated
        name = "earlier" if is_kept else "earlier_without_rows"
        yield CallOutput(call, note(name, id=result.id, count=count, columns=columns))
    yield Reply(exchange.answer or note("rows_alone"))
