from dataclasses import replace
from typing import Annotated

from pydantic import Field

from nlsql.core.references import Results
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
    results = workspace.results
    return results.add(formatted(value, results, workspace.locale, style, decimals, currency))


def formatted(
    value: str | int | float,
    results: Results,
    locale: str,
    style: numbers.Style,
    decimals: int | None,
    currency: str | None,
) -> Result:
    number = evaluate(str(value), results)
    if style == "percent" and number.origin.scale == "percent":
        raise ActionError(f"{value} is already multiplied by 100. Cite it with % after it.")
    if currency and style == "number":
        style = "currency"
    display = numbers.format_number(number.amount, locale, style, decimals, currency)
    result = number.as_result(
        results.next_id, value=value, style=style, decimals=decimals, currency=currency
    )
    return replace(result, display=display)
