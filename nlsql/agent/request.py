"""What the model is sent at each step."""

from collections.abc import Sequence

from nlsql.agent.prompt import first_prompt, shows_every_table
from nlsql.agent.run import Run
from nlsql.model.conversation import Request
from nlsql.tools import TOOLS
from nlsql.tools.calculate import calculate
from nlsql.tools.format_number import format_number
from nlsql.tools.lookup_schema import lookup_schema
from nlsql.tools.tool import Tool


def next_request(run: Run, offered: Sequence[Tool]) -> Request:
    schemas = {name: database.schema for name, database in run.workspace.databases.items()}
    unneeded = ["database"] if len(schemas) == 1 else []
    has_data = bool(run.workspace.results.queries())
    idle = [] if has_data else [calculate.name, format_number.name]
    if shows_every_table(schemas):
        idle.append(lookup_schema.name)
    return Request(
        first_prompt(schemas, run.today),
        run.turns,
        tools=[tool.spec(without=unneeded) for tool in TOOLS],
        offered=[tool.spec(without=unneeded) for tool in offered],
        idle=idle,
        has_data=has_data,
    )
