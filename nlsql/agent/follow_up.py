"""The conversation before a question, as the model is told it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from nlsql.agent.state import RunContext
from nlsql.core.results import count_rows
from nlsql.errors import BudgetError, ModelError
from nlsql.events import Notice, Reporting
from nlsql.history import Exchange, History
from nlsql.model.messages import Call, CallOutput, Reply, Task, Turn, UserMessage
from nlsql.model.model import Model
from nlsql.privacy.gate import redact_sql
from nlsql.prompts import note
from nlsql.sql.literals import names_a_secret, without_values

_SUMMARY_CHARACTERS = 800
_QUESTION_CHARACTERS = 400


def earlier_turns(run: RunContext, unneeded: Collection[str]) -> list[list[Turn]]:
    """Return the turns of each earlier exchange, oldest first, without `unneeded` arguments."""
    exchanges = [list(_turns_of(exchange, run, unneeded)) for exchange in run.history.exchanges]
    if summary := run.history.summary:
        exchanges.insert(0, [UserMessage(note("summary", summary=summary)), Reply(note("noted"))])
    return exchanges


def without_seen_values(history: History) -> History:
    """Keep only the questions of exchanges that were not private: the rest may repeat values."""
    exchanges = (
        exchange if exchange.is_private else Exchange(exchange.question, None, ())
        for exchange in history.exchanges
        if exchange.is_private or exchange.question
    )
    return replace(history, exchanges=tuple(exchanges))


def summarise(run: RunContext, model: Model) -> Reporting[str | None]:
    """Sum up the questions that no longer fit. They hold nothing from the data."""
    dropped = (question[:_QUESTION_CHARACTERS] for question in run.history.dropped)
    listed = "\n".join(f"- {text}" for text in (run.history.summary, *dropped) if text)
    try:
        reply = yield from model.carry_out(Task([note("summarise", questions=listed)]), run.caller)
    except (BudgetError, ModelError) as error:
        yield Notice(f"The oldest questions were not summed up. {error}")
        return None
    yield Notice(f"{model.name} summed up the oldest questions.")
    return reply.text[:_SUMMARY_CHARACTERS] or None


def _turns_of(exchange: Exchange, run: RunContext, unneeded: Collection[str]) -> Iterator[Turn]:
    """Retell an exchange as tool calls, so that the model goes on calling, but without rows."""
    yield UserMessage(exchange.question or note("own_sql"))
    for result in exchange.results:
        tool, arguments = result.action
        kept = {name: value for name, value in arguments.items() if name not in unneeded}
        if result.query and not exchange.question:
            sql, schema = result.query.sql, run.workspace.schema(result.query.database)
            is_secret = result.rows.hidden or result.query.masked or names_a_secret(sql, schema)
            kept["sql"] = (
                without_values(sql, schema, run.question) if is_secret else redact_sql(sql)
            )
        call = Call(f"call_{result.id}", tool, kept)
        yield Reply("", (call,))
        columns, count = ", ".join(result.rows.redacted_columns), count_rows(result.rows)
        has_rows = result.rows.values or not result.rows.truncated
        name = "earlier" if has_rows else "earlier_without_rows"
        yield CallOutput(call, note(name, id=result.id, count=count, columns=columns))
    yield Reply(exchange.answer or note("rows_alone"))
