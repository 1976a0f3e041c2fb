"""Everything that a run has shown the model, arranged for checking an answer against it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from nlsql.core.queries import Filters
from nlsql.core.results import PREVIEW_CELL_CHARACTERS, Cell, Result, cell_text
from nlsql.core.schema import Schema, Table
from nlsql.grounding.facts import Facts
from nlsql.language.figures import CHECKED, CURRENCY_SIGNS, Figure, find_figures
from nlsql.language.numbers import numbers_in
from nlsql.language.periods import usual_periods
from nlsql.language.words import terms_of

_MONEY = f"[{CURRENCY_SIGNS}]?"
_FORMATTED_NUMBER = re.compile(rf"\s*[-+]?{_MONEY}\d{{1,3}}(?:,?\d{{3}})*(?:\.\d+)?\s?%?\s*")
_ROUGHLY = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|close to|some|just under|etwa|rund|"
    rf"environ|cerca de|unos|aproximadamente)|[~≈约近]|大概)[为是有]?\s*{_MONEY}\Z",
    re.IGNORECASE,
)
_ROUGHLY_AFTER = re.compile(r"\s?[万亿]?\w?左右")
_MORE_THAN = re.compile(rf"(?:\b(?:over|more than|above|at least)|超过|逾)\s*{_MONEY}\Z", re.I)
_RISE = re.compile(
    rf"(?:\b(?:grew|grown|rose|risen|increased|up)(?: by)?|涨|增长|增加|上升)了?\s*{_MONEY}\Z", re.I
)
_SCHEMA_NOUN = re.compile(
    r"\s*(?:\w+ )?(?:tables|views|columns)\b|\s*[张个](?:数据)?[表视列字]", re.I
)


@dataclass(frozen=True)
class Evidence:
    cells: Sequence[tuple[Decimal, Cell]]
    """The numbers read from the data that the model has seen, likeliest first."""
    row_counts: frozenset[int]
    rows_listed: int
    """The most rows that any result has, so the highest place in an order."""
    schema_counts: frozenset[int]
    names: Sequence[str]
    """Texts that hold digits, from the data, the schema and the queries' filters."""
    question: Sequence[Figure]
    filters: Filters
    assumed: frozenset[Decimal]
    dated: str
    """All the text in which a date may have been given."""
    written: Sequence[Figure]
    """The figures in the user's definitions and documents."""

    def is_quoted(self, figure: Figure) -> bool:
        """Whether the user's knowledge has the figure, with the same word beside it.

        A target of 9,000 is no evidence of sales of 9,000.
        """
        return any(
            figure.values == quoted.values and _beside(figure) & _beside(quoted)
            for quoted in self.written
        )

    def cell_for(self, figure: Figure) -> Cell | None:
        return next((cell for number, cell in self.cells if _matches(figure, number, cell)), None)

    def is_count(self, figure: Figure) -> bool:
        if figure.is_percent or figure.before.endswith(tuple(CURRENCY_SIGNS)):
            return False
        counts = self.schema_counts if _SCHEMA_NOUN.match(figure.after) else frozenset()
        return bool(figure.values & (self.row_counts | counts))

    def mask_names(self, text: str) -> str:
        folded = text.casefold()
        present = (name for name in self.names if name.casefold() in folded)
        for name in sorted(present, key=len, reverse=True):
            text = re.sub(rf"(?<!\d){re.escape(name)}(?![.,]?\d)", CHECKED, text, flags=re.I)
        return text


def gather(facts: Facts, cited: Sequence[Cell]) -> Evidence:
    results = facts.results
    cited_ids = {cell.result.id for cell in cited}
    shown = sorted(results.shown(), key=lambda result: result.id in cited_ids)[::-1]
    cells = [cell for result in shown for cell in result.visible_cells() if cell.is_evidence]
    texts = [_text(cell) for cell in cells if _number(cell) is None or cell.result.display]
    schemas = [_counts_and_names(schema) for schema in facts.schemas]
    periods = usual_periods(facts.today)
    filters = _merge_filters(list(results), [period.name for period in periods])
    read = [result for result in results if result.query and result.query.reads_data]
    counted = read if results.queries() else []
    asked = "\n".join([*facts.history.questions, facts.question])
    seen = [cell for cell in cited if not cell.is_hidden]
    written = ".\n".join(facts.knowledge)
    bounds = [str(day) for period in periods for day in (period.start, period.end)]
    return Evidence(
        cells=[(number, cell) for cell in cells if (number := _number(cell)) is not None],
        row_counts=frozenset(
            result.rows.count for result in counted if result.rows.count is not None
        ),
        rows_listed=max((len(result.rows.values) for result in read), default=0),
        schema_counts=frozenset().union(*(counts for counts, _ in schemas)),
        names=[text for text in {*texts, *filters.texts} if _is_name(text)]
        + [name for _, names in schemas for name in names]
        + [cell.result.display for cell in cells if cell.result.display and _has_unit(cell)],
        question=find_figures(asked, facts.locale),
        filters=filters,
        assumed=frozenset(
            value for result in results for origin in result.origins for value in origin.assumed
        ),
        dated="\n".join(
            [
                asked,
                str(facts.today),
                *bounds,
                *filters.texts,
                *map(_text, [*cells, *seen]),
                written,
            ]
        ),
        written=find_figures(written, facts.locale),
    )


def _beside(figure: Figure) -> set[str]:
    before, after = re.split(r"[.;\n]\s", figure.before)[-1], re.split(r"[.;\n]\s", figure.after)[0]
    return {*terms_of(before)[-2:], *terms_of(after)[:1]}


def _matches(figure: Figure, number: Decimal, cell: Cell) -> bool:
    """Whether the figure is the cell's number, at the precision to which it is written."""
    sign = figure.sign or ("+" if _RISE.search(figure.before) else None)
    if (sign == "-" and number > 0) or (sign == "+" and number < 0):
        return False
    scale, size = cell.origin.scale, abs(number)
    sizes = [size / figure.scale]
    if figure.scale in cell.origin.assumed:
        sizes.append(size)
    if figure.is_percent:
        sizes = [size] if scale in ("percent", "unknown") else []
        if scale in ("fraction", "unknown") and not _is_whole(number):
            sizes.append(size * 100)
    is_rough = _ROUGHLY.search(figure.before) or _ROUGHLY_AFTER.match(figure.after)
    is_floor = _MORE_THAN.search(figure.before)
    for reading in figure.readings:
        # Trailing zeros are exact digits, unless the wording says that they are not.
        step = _last_place(reading.normalize() if is_rough and reading else reading)
        if any(abs(size - reading) <= step / 2 for size in sizes):
            return True
        if is_floor and any(
            0 <= size - reading < _last_place(reading.normalize()) for size in sizes
        ):
            return True
    return False


def _last_place(number: Decimal) -> Decimal:
    return Decimal(1).scaleb(int(number.as_tuple().exponent))


def _is_whole(number: Decimal) -> bool:
    """Whether it is a count and no ratio: 12 is not 1,200%, though 1 may well be 100%."""
    return abs(number) > 1 and number == number.to_integral_value()


def _number(cell: Cell) -> Decimal | None:
    if isinstance(cell.value, str) and _FORMATTED_NUMBER.fullmatch(cell.value[:100]):
        return numbers_in(cell.value)[0] * (-1 if "-" in cell.value else 1)
    return cell.number


def _text(cell: Cell) -> str:
    return cell_text(cell.value)[:PREVIEW_CELL_CHARACTERS]


def _has_unit(cell: Cell) -> bool:
    """Whether a formatting ends in a locale's own word for a magnitude, as in 1,2 mln."""
    return (cell.result.display or "").rstrip(".")[-1:].isalpha()


def _is_name(text: str) -> bool:
    return bool(re.search(r"\d", text)) and not _FORMATTED_NUMBER.fullmatch(text.strip("%"))


@lru_cache(maxsize=8)
def _counts_and_names(schema: Schema) -> tuple[frozenset[int], list[str]]:
    """Return the schema's counts of tables and columns, and its names with digits in them."""
    return _count_schema(schema.tables), list(filter(_is_name, set(_schema_texts(schema.tables))))


def _schema_texts(tables: Sequence[Table]) -> Iterable[str]:
    for table in tables:
        yield from (table.name, table.comment or "")
        for column in table.columns:
            yield from (column.name, column.comment or "")


def _count_schema(tables: Sequence[Table]) -> frozenset[int]:
    stored = sum(table.kind == "table" for table in tables)
    widths = (len(table.columns) for table in tables)
    return frozenset({len(tables), stored, len(tables) - stored, *widths})


def _merge_filters(queries: Sequence[Result], periods: Sequence[str]) -> Filters:
    used = [result.query.filters for result in queries if result.query]
    offered = numbers_in(" ".join(periods))
    return Filters(
        frozenset(offered).union(*(filters.numbers for filters in used)),
        frozenset(text for filters in used for text in filters.texts),
        frozenset(pair for filters in used for pair in filters.equalities),
    )
