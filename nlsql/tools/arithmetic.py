"""Exact arithmetic over cells, which remembers what each value rests on."""

import ast
import decimal
import operator
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from simpleeval import InvalidExpression, SimpleEval

from nlsql.core.origin import HUNDRED, NEUTRAL, Operation, Origin, arithmetic, constant, either
from nlsql.core.references import Results
from nlsql.core.results import Cell, Result, Rows, cell_text
from nlsql.errors import ActionError
from nlsql.language.numbers import as_decimal, decimals_of, rounded

_MAX_CHARACTERS = 1000
# A quotient that never ends is kept to this many decimals, or digits if it is small.
_DECIMALS = 18
# A fixed precision and a largest exponent make every operation cheap, even 9^9^9.
_CONTEXT = decimal.Context(prec=50, Emax=100, Emin=-100, rounding=decimal.ROUND_HALF_UP)
_SYMBOLS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "{": "", "}": ""})
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Commas also part a function's arguments, so `max(1,234)` is not read as one number.
_GROUPED = re.compile(r"(?<![\w.,])\d{1,3}(?:,\d{3})+(?![\d,])")
_TAKES_SEVERAL = re.compile(r"\b(?:min|max|round)\b")
# A function's name used as a value fails on an attribute, and deep nesting on memory.
_UNREADABLE = (
    *(InvalidExpression, SyntaxError, TypeError, ValueError),
    *(AttributeError, RecursionError, MemoryError),
)
_HELP = (
    "Use cells, numbers, + - * / ^, percentages such as 15%, abs, round, min, max and sqrt, "
    "and sum, avg, min, max or count of a whole column."
)


@dataclass(frozen=True)
class Value:
    amount: Decimal
    origin: Origin
    cells: tuple[Cell, ...] = ()
    is_retyped: bool = False

    def as_result(self, result_id: str, **arguments: object) -> Result:
        amount = rounded(self.amount, max(_DECIMALS, _DECIMALS - self.amount.adjusted() - 1))
        amount = amount.normalize(_CONTEXT) if amount else Decimal(0)
        hidden = frozenset([0] if any(cell.is_hidden for cell in self.cells) else [])
        rows = Rows(("value",), ((Decimal(f"{amount:f}"),),), hidden=hidden)
        given = {name: value for name, value in arguments.items() if value is not None}
        return Result(
            result_id,
            rows,
            (self.origin,),
            arguments=given,
            operands=self.cells,
            is_retyped=self.is_retyped,
        )


def evaluate(expression: str, results: Results) -> Value:
    if len(expression) > _MAX_CHARACTERS:
        raise ActionError(f"The expression is longer than {_MAX_CHARACTERS} characters.")
    try:
        with decimal.localcontext(_CONTEXT):
            text, operands = _name_operands(expression, results)
            evaluator = SimpleEval(operators=_OPERATORS, functions=_FUNCTIONS, names=operands)
            evaluator.nodes = {kind: evaluator.nodes[kind] for kind in _SYNTAX}
            value = evaluator.eval(text, ast.parse(text.strip(), mode="eval").body)
    except ZeroDivisionError:
        raise ActionError("Division by zero. Say that the ratio is undefined.") from None
    except decimal.Overflow:
        raise ActionError("The result is too large: the limit is 1e100.") from None
    except decimal.InvalidOperation:
        raise ActionError("The result is undefined.") from None
    except _UNREADABLE:
        value = None
    if not isinstance(value, Value):
        raise ActionError(f"That is not an expression I can read. {_HELP}")
    return replace(value, is_retyped=any(operand.is_retyped for operand in operands.values()))


def _name_operands(expression: str, results: Results) -> tuple[str, dict[str, Value]]:
    """Put names in place of cells and numbers, so that Python reads no number as a float."""
    operands: dict[str, Value] = {}
    columns = sorted({name for result in results for name in result.rows.redacted_columns}, key=len)
    column = "|".join([*(rf"{re.escape(name)}(?!\w)" for name in reversed(columns)), r"\w+"])
    of_column = rf"""(?:\.(?:"[^"]+"|{column}))?"""
    cell, whole = rf"\br\d+(?:\[-?\d+\])?{of_column}", rf"r\d+{of_column}"

    def keep(value: Value) -> str:
        operands[key := f"_{len(operands)}"] = value
        return f" {key} "

    def name_column(match: re.Match[str]) -> str:
        return keep(_aggregate(match["function"].lower(), results.column(match["column"])))

    def name(match: re.Match[str]) -> str:
        value = _read_cell(results.cell(match["cell"])) if match["cell"] else None
        value = value or _read_number(+Decimal(match["number"]), results)
        if match["percent"]:
            amount = value.amount / HUNDRED
            origin = replace(value.origin, scale="fraction") if value.cells else constant(amount)
            value = replace(value, amount=amount, origin=origin)
        return keep(value)

    call = rf"\b(?P<function>(?i:sum|avg|min|max|count))\(\s*(?P<column>{whole})\s*\)"
    expression = re.sub(call, name_column, expression)
    if not _TAKES_SEVERAL.search(expression):
        expression = _GROUPED.sub(lambda match: match[0].replace(",", ""), expression)
    pattern = rf"(?:(?P<cell>{cell})|(?<![\w.])(?P<number>{_NUMBER}))\}}?(?P<percent>\s*[%％])?"
    named = re.sub(pattern, name, expression)
    return unicodedata.normalize("NFKC", named).translate(_SYMBOLS), operands


def _read_cell(cell: Cell) -> Value:
    amount = cell.number
    if amount is None:
        shown = "a value" if cell.is_hidden else cell_text(cell.value)[:40]
        raise ActionError(f"{cell.result.id}.{cell.name} is {shown}, which is not a number.")
    if cell.is_hidden and not cell.is_evidence:
        # As a constant, its value would be named in the warning about assumptions.
        raise ActionError(f"{cell.result.id}.{cell.name} may be a number that you wrote.")
    origin = replace(cell.origin, typed=frozenset()) if cell.is_evidence else constant(amount)
    return Value(amount, origin, (cell,))


def _aggregate(function: str, column: Sequence[Cell]) -> Value:
    """Reduce a whole column, skipping NULLs as SQL does."""
    cells = tuple(cell for cell in column if cell.value is not None)
    if function == "count":
        from_data = column[0].origin.from_data
        return Value(Decimal(len(cells)), Origin(from_data, scale="count"), tuple(column))
    if not cells:
        raise ActionError(f"{column[0].result.id}.{column[0].name} is NULL in every row.")
    values = list(map(_read_cell, cells))
    amounts = [value.amount for value in values]
    total = sum(amounts, Decimal(0))
    by_function = {"sum": total, "avg": total / len(cells), "min": min(amounts)}
    origin = either({value.origin for value in values})
    if function in ("sum", "avg"):
        origin = replace(origin, assumed=origin.assumed | origin.typed - NEUTRAL)
    return Value(by_function.get(function, max(amounts)), origin, cells)


def _read_number(amount: Decimal, results: Results) -> Value:
    """Read a typed number as the cell that it was copied from, or else as a constant."""
    if amount not in NEUTRAL | {HUNDRED}:
        for result in reversed(results.shown()):
            for cell in result.visible_cells():
                shown = as_decimal(cell.value)
                if shown is None or not cell.is_evidence:
                    continue
                if rounded(abs(shown), max(2, decimals_of(amount))) == amount:
                    return replace(_read_cell(cell), amount=amount, is_retyped=True)
    return Value(amount, constant(amount))


def _binary(
    operation: Operation, apply: Callable[[Decimal, Decimal], Decimal]
) -> Callable[[Value, Value], Value]:
    def combine(left: Value, right: Value) -> Value:
        if operation == "/" and not right.amount:
            raise ZeroDivisionError
        amount = apply(left.amount, right.amount)
        if not amount.is_finite():
            raise ZeroDivisionError
        origin = arithmetic(operation, left.origin, right.origin)
        return Value(amount, origin, left.cells + right.cells)

    return combine


def _unary(apply: Callable[[Decimal], Decimal]) -> Callable[[Value], Value]:
    return lambda value: replace(value, amount=apply(value.amount))


def _choice(choose: Callable[[list[Decimal]], Decimal]) -> Callable[..., Value]:
    return lambda *values: Value(
        choose([value.amount for value in values]),
        either(value.origin for value in values),
        tuple(cell for value in values for cell in value.cells),
    )


def _round(value: Value, decimals: Value | None = None) -> Value:
    step = Decimal(1).scaleb(-int(decimals.amount if decimals else 0))
    cells = value.cells + (decimals.cells if decimals else ())
    return replace(value, amount=value.amount.quantize(step), cells=cells)


_SYNTAX = (ast.Name, ast.UnaryOp, ast.BinOp, ast.Call)
_OPERATORS = {
    ast.Add: _binary("+", operator.add),
    ast.Sub: _binary("-", operator.sub),
    ast.Mult: _binary("*", operator.mul),
    ast.Div: _binary("/", operator.truediv),
    ast.Pow: _binary("other", operator.pow),
    ast.USub: _unary(operator.neg),
    ast.UAdd: _unary(operator.pos),
}
_FUNCTIONS = {
    "abs": _unary(operator.abs),
    "sqrt": _unary(Decimal.sqrt),
    "round": _round,
    "min": _choice(min),
    "max": _choice(max),
}
