"""What the model is sent at each step."""

from collections.abc import Iterator, Sequence

from nlsql.agent.prompt import first_prompt, note, shows_every_table
from nlsql.agent.run import Run
from nlsql.history import History
from nlsql.model.conversation import Call, CallOutput, Reply, Request, Turn, UserMessage
from nlsql.results import count_rows
from nlsql.tools import TOOLS
from nlsql.tools.calculate import calculate
from nlsql.tools.format_number import format_number
from nlsql.tools.lookup_schema import lookup_schema
from nlsql.tools.tool import Tool


def next_request(run: Run, offered: Sequence[Tool]) -> Request:
    schemas = {name: database.schema for name, database in run.workspace.databases.items()}
    unneeded = ["database"] if len(schemas) == 1 else []
    has_data = any(run.workspace.results)
    idle = [] if has_data else [calculate.name, format_number.name]
    if shows_every_table(schemas):
        idle.append(lookup_schema.name)
    return Request(
        first_prompt(schemas, run.today),
        [*_earlier_turns(run.history, unneeded), *run.turns],
        tools=[tool.spec(without=unneeded) for tool in TOOLS],
        offered=[tool.spec(without=unneeded) for tool in offered],
        idle=idle,
        has_data=has_data,
    )


def _earlier_turns(history: History, unneeded: Sequence[str]) -> Iterator[Turn]:
    """As the calls that they were, so that the model goes on calling, but without their rows."""
    for exchange in history.exchanges:
        yield UserMessage(exchange.question or note("own_sql"))
        for result in exchange.results:
            tool, arguments = result.action
            kept = {name: value for name, value in arguments.items() if name not in unneeded}
            call = Call(f"call_{result.id}", tool, kept)
            yield Reply("", (call,))
            columns, count = ", ".join(result.rows.columns), count_rows(result.rows)
            yield CallOutput(call, note("earlier", id=result.id, count=count, columns=columns))
        yield Reply(exchange.answer or note("rows_alone"))
