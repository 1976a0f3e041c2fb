from dataclasses import replace
from typing import Annotated

from pydantic import Field

from nlsql.core.results import Result
from nlsql.errors import ActionError
from nlsql.language import numbers
from nlsql.tools.arithmetic import evaluate
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace


@tool
def format_number(
    workspace: Workspace,
    value: Annotated[str | int | float, "A cell, such as r2"],
    style: numbers.Style = "number",
    decimals: Annotated[int | None, Field(ge=0, le=12)] = None,
    currency: Annotated[str | None, "ISO code"] = None,
) -> Result:
    """Format a cell, to cite as a new result. percent takes a fraction."""
    number = evaluate(str(value), workspace.results)
    if style == "percent" and number.origin.scale == "percent":
        raise ActionError(f"{value} is already multiplied by 100. Cite it with % after it.")
    if currency and style == "number":
        style = "currency"
    display = numbers.format_number(number.amount, workspace.locale, style, decimals, currency)
    result = number.as_result(
        workspace.results.next_id, value=value, style=style, decimals=decimals, currency=currency
    )
    return workspace.results.add(replace(result, display=display))
