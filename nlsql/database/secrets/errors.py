"""Error messages and column names that quote no data, for queries with hidden values."""

import re
from collections.abc import Collection, Sequence

from sqlglot import exp

from nlsql.database.guard.rules import fold
from nlsql.errors import QueryError, UnknownNameError

_CAUSES = {
    r"ambiguous": "A column's name is ambiguous.",
    r"group by|aggregate": "An aggregate is misplaced, or a column is missing from GROUP BY.",
    r"no such function|function.* (?:does not exist|not registered)|no function matches|"
    r"number of arguments": "A function does not exist, or not for these arguments.",
    r"div\w* by zero": "It divides by zero.",
    r"convert|conversion|cast|invalid input|operator|mismatch|cannot apply|parse|malformed": (
        "A value or an operator does not fit its type."
    ),
    r"syntax": "It has a syntax error.",
    r"more than one row|multiple rows": "A subquery gave more than one row.",
}


# Found before any row is read, so that the message can quote none.
_ABOUT_THE_TEXT = (
    r"ambiguous|GROUP BY|aggregate|window function|syntax error|error in your SQL syntax|"
    r"mismatched input|no such function|number of arguments|not registered|No function matches|"
    r"^(?:function|operator) .*not exist|^(?:Binder|Parser|Catalog) Error"
)


def may_quote_rows(error: QueryError, sql: str) -> bool:
    if isinstance(error, UnknownNameError):
        return error.name.rpartition(".")[2].casefold() not in sql.casefold()
    # A quoted value could hold any of the cues.
    unquoted = re.sub(r"(?s)[\"'].*[\"']", "", str(error))
    return not re.search(_ABOUT_THE_TEXT, unquoted)


def withheld_message(error: QueryError, sql: str) -> str:
    if isinstance(error, UnknownNameError) and not may_quote_rows(error, sql):
        return f"There is no {error.kind} {error.name.rpartition('.')[2]}."
    cause = next((said for cue, said in _CAUSES.items() if re.search(cue, str(error), re.I)), "")
    return f"The query failed. {cause} The database's message is withheld: it may quote a value."


def aliases_for(
    columns: Sequence[str], statement: exp.Expr, stored_names: Collection[str]
) -> tuple[str, ...]:
    """Return neutral names for the columns of a pivot, whose own names are values."""
    if not statement.find(exp.Pivot):
        return ()
    return tuple(
        name if fold(name) in stored_names else f"column_{number}"
        for number, name in enumerate(columns, 1)
    )
