from typing import Annotated

from nlsql.core.results import Result
from nlsql.tools.arithmetic import evaluate
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace


@tool
def calculate(
    workspace: Workspace,
    expression: Annotated[str, "+ - * / ^, 15%, abs, round, min, max, sqrt, sum, avg, count"],
) -> Result:
    """Do arithmetic on cells, named without braces: r1.new / r1.old - 1."""
    value = evaluate(expression, workspace.results)
    return workspace.results.add(value.as_result(workspace.results.next_id, expression=expression))
