"""Filling in a query's placeholders as literals of its dialect. A value never becomes SQL."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.core.origin import Origin, constant, either
from nlsql.core.references import Results
from nlsql.core.results import Cell, cell_text
from nlsql.errors import ArgumentError, RefusedError
from nlsql.language.numbers import numbers_in
from nlsql.language.periods import MovingDate, fill_dates, read_moving_date
from nlsql.privacy.kinds import Kind, find_marker
from nlsql.sql.nodes import holder_of
from nlsql.sql.parse import parse, without_fence
from nlsql.sql.utility import without_explain

FORMS = (
    "A date is '{{FORM UNIT OFFSET}}', as in '{{start of month -1}}'. The forms are start of, "
    "end of and same day of, and the units day, week, month, quarter and year. "
    "A month or a year also has the form name of. "
    "A cell is {{r1.total}} or {{r1[2].total}}."
)
_CELL = re.compile(r"r\d+(?:\[-?\d+\])?(?:\..+)?", re.DOTALL)
# An array such as '{{1}}', '{{a,b}}' or '{{a}}'::text[] is none. A citation's single braces are
# matched so that they can be refused.
_PLACEHOLDER = re.compile(
    r"\{\{\s*(?P<name>r\d+[.\[][^{}]*|(?!null\b|true\b|false\b)[^\W\d][^{},]*)\}\}"
    r"(?!\}*'\s*::[\w ]+\[)|\{(?:r\d+(?:\[\d+\])?\.|(?:start|end|name|same day) of )[^{},]*\}",
    re.IGNORECASE,
)
# These noncharacters stand in for a placeholder, as one word of the same length.
_HEAD, _TAIL = "\ufdd0", "\ufdd1"
_STAND_IN = re.compile(f"{_HEAD}{_TAIL}+")
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?")
_AMBIGUOUS = re.compile(r"[-+]?\d[\d.]*(?:,[\d.]+)+|\d{1,4}([-/.])\d{1,2}\1\d{1,4}")
_ISO_SEPARATOR = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T(?=\d\d:)")
_HAS_DATE_LITERALS = ("clickhouse", "duckdb", "postgres", "snowflake", "spark", "trino")
_BEFORE_A_STRING = {"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "ZONE", "INTERVAL", "UUID"}


@dataclass(frozen=True)
class Slot:
    """A token of the SQL as written that is a placeholder, or a string that holds some."""

    start: int
    end: int
    names: tuple[str, ...]
    texts: tuple[str, ...]
    """What stands before, between and after them."""
    is_quoted: bool
    follows_type: bool
    """As in DATE '…', where only a string will do."""


@dataclass(frozen=True)
class Filled:
    written: str
    sql: str
    masked: str | None = None
    """With a marker for each hidden cell, if there is one. No database will run it."""
    cells: Mapping[range, tuple[Cell, ...]] = field(default_factory=dict)
    """Those in each literal, by its place in `sql`."""
    origins: Mapping[range, Origin] = field(default_factory=dict)

    @property
    def operands(self) -> tuple[Cell, ...]:
        return tuple(cell for cells in self.cells.values() for cell in cells)


def fill(
    written: str,
    dialect: str,
    today: date,
    results: Results,
    parameters: Mapping[str, str] | None = None,
) -> Filled:
    """Fill in moving dates, cells of `results`, and `parameters`."""
    sql, masked, done, cells, origins = "", "", 0, {}, {}
    given = {}
    for slot in _slots(written, dialect):
        sql, masked = (text + written[done : slot.start] for text in (sql, masked))
        found = [_look_up(name, slot, results, parameters or {}) for name in slot.names]
        literal, shown = (
            _padded(_slot_literal(slot, values, dialect, today), slot, written)
            for values in (found, [_marker(value) or value for value in found])
        )
        place = range(len(sql), len(sql) + len(literal))
        given[place] = slot
        if own := tuple(value for value in found if isinstance(value, Cell)):
            typed = [constant(*numbers_in(" ".join(slot.texts)))] if any(slot.texts) else []
            cells[place], origins[place] = own, either([*map(_origin, own), *typed])
        sql, masked, done = sql + literal, masked + shown, slot.end
    sql, masked = (text + written[done:] for text in (sql, masked))
    if given:
        # First, so that a syntax error quotes no hidden value.
        parse(masked, dialect)
        _check_are_values(sql, dialect, given)
    return Filled(written, sql, None if masked == sql else masked, cells, origins)


def fill_only_dates(written: str, today: date) -> Filled:
    """Other text in double braces stays text, as in a saved question of version 1."""
    try:
        sql = without_fence(fill_dates(written, today))
    except (ValueError, OverflowError):
        raise ArgumentError("A moving date is outside the calendar.") from None
    return Filled(sql, sql)


def blanked(sql: str, dialect: str) -> str:
    """Return SQL of the same length that parses, with a meaningless string for each placeholder."""
    return _rewrite(sql, dialect, lambda slot: f"'{_TAIL * (slot.end - slot.start - 2)}'")


def restored(edited: str, sql: str, dialect: str) -> str:
    """Put the placeholders of `sql` back into a blanked copy of it, which has been edited."""
    written = (sql[slot.start : slot.end] for slot in _slots(sql, dialect))
    return re.sub(f"'{_TAIL}+'", lambda _: next(written), edited)


def standardised(sql: str, dialect: str) -> str:
    """Put each placeholder in quotes, and in its standard spelling. A year may stay a number."""

    def write(slot: Slot) -> str:
        dates = list(map(read_moving_date, slot.names))
        names = [str(own or f"{{{{{name}}}}}") for own, name in zip(dates, slot.names, strict=True)]
        is_number = not slot.is_quoted and dates[0] and dates[0].is_year
        return names[0] if is_number else _string(_joined(slot, names), dialect)

    return _rewrite(sql, dialect, write)


def parameters_in(sql: str) -> list[str]:
    """Name the placeholders that are single words. One in a comment is none."""
    code = re.sub(r"('[^']*')|--.*|/\*(?s:.*?)\*/", lambda match: match[1] or " ", sql)
    names = ((match["name"] or "").strip() for match in _PLACEHOLDER.finditer(code))
    words = (name for name in names if name.isidentifier())
    return [name for name in words if not (_CELL.fullmatch(name) or read_moving_date(name))]


def with_parameters(sql: str, dialect: str, parameters: Mapping[str, str]) -> str:
    """Fill in only the parameters, for a model. Its value may itself be a placeholder."""

    def write(slot: Slot) -> str:
        if parameters.keys().isdisjoint(slot.names):
            return sql[slot.start : slot.end]
        texts = [parameters.get(name, f"{{{{{name}}}}}") for name in slot.names]
        text = _joined(slot, texts)
        value = _typed(slot.names[0], text, slot)
        return _padded(
            _literal(text if isinstance(value, MovingDate) else value, dialect), slot, sql
        )

    return _rewrite(sql, dialect, write)


def cells_named(sql: str, dialect: str) -> list[str]:
    return [name for slot in _slots(sql, dialect) for name in slot.names if _CELL.fullmatch(name)]


def masked_text(cell: Cell) -> str | None:
    """What the model is shown in place of the cell, if it may not see all of it."""
    shown = cell.result.rows.redacted_row(cell.row)[cell.column]
    return None if shown is cell.value else str(shown)


def _slots(sql: str, dialect: str) -> Iterator[Slot]:
    """Find the placeholders. One in a comment is in no token, and so is left as it is."""
    if not (matches := list(_PLACEHOLDER.finditer(sql))):
        return
    plain = _PLACEHOLDER.sub(lambda match: _HEAD.ljust(len(match[0]), _TAIL), sql)
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(without_explain(plain))
    except SqlglotError:
        raise RefusedError("The SQL has a quote or a comment that is not closed.") from None
    for previous, token in pairwise([*tokens[:1], *tokens]):
        if own := [match for match in matches if token.start <= match.start() <= token.end]:
            yield _slot(token, previous, own)


def _slot(token: Token, previous: Token, matches: list[re.Match[str]]) -> Slot:
    if single := next((match[0] for match in matches if not match["name"]), None):
        raise ArgumentError(f"In SQL, {single} needs double braces. {FORMS}")
    texts = tuple(_STAND_IN.split(token.text))
    is_quoted = token.token_type is TokenType.STRING
    is_bare = token.token_type is TokenType.VAR and texts == ("", "")
    if not (is_quoted or is_bare) or len(texts) != len(matches) + 1:
        raise ArgumentError(
            f"{matches[0][0]} is a value. Write it by itself, or inside a plain '…' string."
        )
    names = tuple(match["name"].strip() for match in matches)
    follows_type = previous.text.upper() in _BEFORE_A_STRING
    return Slot(token.start, token.end + 1, names, texts, is_quoted, follows_type)


def _look_up(name: str, slot: Slot, results: Results, parameters: Mapping[str, str]) -> object:
    if name in parameters:
        return _typed(name, parameters[name], slot)
    if _CELL.fullmatch(name):
        return results.cell(name)
    if moving := read_moving_date(name):
        return moving
    raise ArgumentError(
        f"{{{{{name}}}}} is not a placeholder. {FORMS} "
        "If it is text, concatenate two strings that part between the opening braces."
    )


def typed_value(text: str) -> object:
    """Read a parameter as what it is written as. 007 is no number."""
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    with suppress(ValueError):
        if str(day := date.fromisoformat(text)) == text:
            return day
    return _moving_date(text) or {"true": True, "false": False}.get(text, text)


def _typed(name: str, text: str, slot: Slot) -> object:
    """In quotes, it is text."""
    if slot.is_quoted or slot.follows_type:
        return _moving_date(text) or text
    if isinstance(value := typed_value(text), str) and _AMBIGUOUS.fullmatch(text):
        raise ArgumentError(
            f"{name} = {text} would be compared as text. Write a number as 1000.5, and a date as "
            f"YYYY-MM-DD. If it is text, the SQL needs quotes around {{{{{name}}}}}."
        )
    return value


def _moving_date(text: str) -> MovingDate | None:
    is_placeholder = text.startswith("{{") and text.endswith("}}")
    return read_moving_date(text[2:-2].strip()) if is_placeholder else None


def _marker(value: object) -> str | None:
    text = masked_text(value) if isinstance(value, Cell) else None
    return text and (find_marker(text) or Kind.TEXT.marker)


def _origin(cell: Cell) -> Origin:
    if cell.is_evidence:
        return Origin(True, assumed=cell.origin.assumed, scale=cell.origin.scale)
    # An assumption is named in a warning, so a hidden cell gives only what the model wrote.
    return constant(*(cell.origin.typed if cell.is_hidden else numbers_in(cell_text(cell.value))))


def _slot_literal(slot: Slot, found: list[object], dialect: str, today: date) -> str:
    values = [_value(*pair, today) for pair in zip(slot.names, found, strict=True)]
    is_text = slot.texts != ("", "") or slot.follows_type
    # A cell keeps its type in quotes too: SQLite sorts '42' after every number.
    if not (is_text or (slot.is_quoted and isinstance(found[0], MovingDate))):
        return _literal(values[0], dialect)
    if None in values:
        raise ArgumentError(f"{slot.names[values.index(None)]} is NULL, so it has no text.")
    text = _joined(slot, list(map(cell_text, values)))
    # A cell holds a timestamp as ISO text, whose T Trino does not read.
    return _string(_ISO_SEPARATOR.sub(" ", text) if slot.follows_type else text, dialect)


def _value(name: str, found: object, today: date) -> object:
    if isinstance(found, MovingDate):
        if found.form == "name of" and found.unit not in ("month", "year"):
            raise ArgumentError(f"A {found.unit} has no name. {FORMS}")
        try:
            text = found.on(today)
        except (ValueError, OverflowError):
            raise ArgumentError(f"{found} is outside the calendar.") from None
        if found.form == "name of":
            return int(text) if found.is_year else text
        return date.fromisoformat(text)
    value = found.value if isinstance(found, Cell) else found
    is_number = isinstance(value, int | float | Decimal) and math.isfinite(value)
    if not (is_number or value is None or isinstance(value, str | bytes | date)):
        raise ArgumentError(f"{name} cannot be written as a literal. Use a subquery.")
    return value


def _literal(value: object, dialect: str) -> str:
    if value is None or isinstance(value, bool):
        return exp.convert(value).sql(dialect)
    if isinstance(value, bytes):
        return exp.HexString(this=value.hex()).sql(dialect)
    if isinstance(value, int | float | Decimal):
        text = f"{value:f}" if isinstance(value, Decimal) else repr(value)
        # After a minus, a second one would start a comment.
        return f"({text})" if text.startswith("-") else text
    text = _string(str(value), dialect)
    return f"DATE {text}" if type(value) is date and dialect in _HAS_DATE_LITERALS else text


def _string(text: str, dialect: str) -> str:
    return exp.Literal.string(text).sql(dialect)


def _joined(slot: Slot, fillings: list[str]) -> str:
    return "".join(map("".join, zip(slot.texts, [*fillings, ""], strict=True)))


def _padded(literal: str, slot: Slot, sql: str) -> str:
    """Keep a literal apart from what could change its reading, such as the E of E'…'."""
    before, after = sql[: slot.start][-1:], sql[slot.end :][:1]
    return " " * (before not in " \n(,=<>") + literal + " " * (after not in " \n),;:")


def _rewrite(sql: str, dialect: str, write: Callable[[Slot], str]) -> str:
    for slot in reversed(list(_slots(sql, dialect))):
        sql = sql[: slot.start] + write(slot) + sql[slot.end :]
    return sql


def _check_are_values(sql: str, dialect: str, slots: Mapping[range, Slot]) -> None:
    """Refuse a literal where engines take it for a name, or for a column's number."""
    try:
        _, statement = parse(sql, dialect)
    except RefusedError as error:
        error.withheld = "The SQL cannot be read once its cells are filled in. It may be too long."
        raise
    for node in statement.find_all(exp.Identifier, exp.Literal):
        holder = holder_of(node)
        is_ordinal = isinstance(node, exp.Literal) and isinstance(holder, exp.Ordered | exp.Group)
        is_name = isinstance(node, exp.Identifier) or isinstance(holder, exp.Column | exp.Table)
        for place, slot in slots.items():
            if (is_ordinal or is_name) and node.meta.get("start", -1) in place:
                raise ArgumentError(f"{slot.names[0]} is a value, and cannot name anything.")
