"""Numbers as people write them. The patterns serve both Python and DuckDB."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from duckdb import DuckDBPyConnection

from nlsql.database.files.sql_text import (
    CELL,
    CellFormat,
    FormatCandidates,
    literal,
    matches,
    replaced,
)

_UNITS = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪฿₫%％元円]|zł|Kč|kr|RMB|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|"
    r"NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|SGD|HKD|KRW"
)
_MEASURES = r"kg|mg|g|km|cm|mm|m|ml|lbs?|oz|kWh|pcs|min|ms|°C|°F"
_SPACE = "[ \u00a0\u202f]*"
_GROUPING = " \u00a0\u202f'’"
_MINUS = "-−–"
_EXPONENT = r"[eE][-+][0-9]{1,3}"
_WIDE, _NARROW = "０１２３４５６７８９．，－", "0123456789.,-"
_DIGITS = re.compile(r"[.,]?[0-9](?:.*[0-9])?")
_UNIT = re.compile(f"{_UNITS}|{_MEASURES}")
_MAX_DIGITS = 15
"""More would not survive a spreadsheet or a float, so they are an identifier."""
_MAX_EXACT_DECIMALS = 4
_MAX_SHAPES = 5000
_PHONE = re.compile(r"\+9[9 ]{8,}")


@dataclass(frozen=True)
class _NumberShape:
    text: str
    """With 9 for each digit."""
    count: int
    is_padded: bool
    is_below_one: bool
    ends_in_zero: bool

    @property
    def digits(self) -> str:
        found = _DIGITS.search(self.text)
        return re.sub("[eE].*", "", found[0]) if found else ""

    @property
    def is_whole(self) -> bool:
        """Whether it is an integer. 12.0 counts: programs write that in a column with gaps."""
        return self.digits.isdigit() or (
            self.ends_in_zero and bool(re.fullmatch(r"9+\.9", self.text))
        )

    def decimals(self, mark: str) -> int:
        return len(self.digits.partition(mark)[2]) if mark else 0

    def fits(self, mark: str) -> bool:
        is_grouped = any(separator in self.digits for separator in ".," if separator != mark)
        return bool(_compiled(mark).fullmatch(self.text)) and not (is_grouped and self.is_below_one)


def looks_like_number(text: str) -> bool:
    return any(_compiled(mark).fullmatch(text) for mark in ".,")


def number_formats(
    connection: DuckDBPyConnection, cells: str, *, is_label: bool
) -> FormatCandidates | None:
    """Find the number formats that best fit `cells`, a query with the column x.

    A column whose name `is_label` counts as numeric only if it is mostly plain digits.
    """
    nines = f"translate(x, '{_WIDE}123456789', '0999999999.,-999999999')"
    found = connection.execute(
        f"""SELECT replace(s, '0', '9'), sum(n), {matches("[^09.,]*0[09].*", "s")},
                   {matches("[^09]*0[.,].*", "s")}, {matches(".*0[^09]*", "s")}
            FROM (SELECT left({nines}, 60) AS s, count(*) AS n FROM ({cells}) GROUP BY 1)
            GROUP BY ALL ORDER BY 2 DESC LIMIT {_MAX_SHAPES}"""
    ).fetchall()
    shapes = [_NumberShape(*row) for row in found]
    fitting = {mark: [shape for shape in shapes if shape.fits(mark)] for mark in ".,"}
    counts = {mark: sum(shape.count for shape in own) for mark, own in fitting.items()}
    marks = [mark for mark in ".," if counts[mark] == max(counts.values())]
    numbers = fitting[marks[0]]
    if not numbers or _are_identifiers(numbers, is_label=is_label):
        return None
    if not any(mark in shape.digits for shape in numbers for mark in ".,"):
        return FormatCandidates({"": _format("", numbers)})
    formats = {mark: _format(mark, fitting[mark]) for mark in marks}
    return FormatCandidates(formats, _likely_mark(numbers))


def _are_identifiers(shapes: Sequence[_NumberShape], *, is_label: bool) -> bool:
    plain = [shape for shape in shapes if shape.is_whole and shape.text.lstrip("-") == shape.digits]
    is_mostly_plain = 2 * sum(shape.count for shape in plain) > sum(shape.count for shape in shapes)
    return (is_label and not is_mostly_plain) or any(
        shape.is_padded
        or _PHONE.fullmatch(shape.text)
        or (shape.is_whole and len(shape.digits.partition(".")[0]) > _MAX_DIGITS)
        for shape in shapes
    )


def _likely_mark(shapes: Sequence[_NumberShape]) -> str | None:
    """Guess the decimal mark of a column in which three digits follow every separator."""
    marked = [shape for shape in shapes if set(shape.digits) & set(".,")]
    plain = [shape for shape in shapes if shape not in marked]
    seen, other = (",", ".") if "," in marked[0].digits else (".", ",")
    if any(len(shape.digits) > 3 for shape in plain):
        return seen
    if seen == "," and all(re.search("[$£¥￥]", shape.text) for shape in marked):
        return other
    # Decimals are either all padded with zeros, so that none is whole, or none of them is.
    is_often_both = min(sum(shape.count for shape in some) for some in (plain, marked)) >= 3
    is_padded = any(shape.ends_in_zero for shape in marked)
    return other if seen == "," and plain and (is_padded or is_often_both) else None


def _format(mark: str, shapes: Sequence[_NumberShape]) -> CellFormat:
    units = [found[0] if (found := _UNIT.search(shape.text)) else "" for shape in shapes]
    # A cell in a second currency does not fit, since it is not on the same scale.
    unit = next(filter(None, units), "")
    decimals = max(shape.decimals(mark) for shape in shapes)
    width = max(shape.digits.partition(mark or "?")[0].count("9") for shape in shapes)
    has_exponent = any(re.search(_EXPONENT, shape.text) for shape in shapes)
    narrow = f"translate({CELL}, '{_WIDE}', '{_NARROW}')"
    digits = f"replace({replaced(narrow, f'[^0-9{mark}]', '')}, ',', '.')"
    sign = f"if(regexp_matches({narrow}, {literal(f'[{_MINUS}(]')}), '-', '')"
    text = f"{sign} || {digits}"
    if has_exponent or decimals > _MAX_EXACT_DECIMALS or (decimals and width >= _MAX_DIGITS):
        kind, most = "DOUBLE", None
        text = f"if(regexp_matches({CELL}, '[0-9][eE][-+]'), replace({CELL}, ',', '.'), {text})"
        plain = (
            f"({CELL} BETWEEN '1' AND ':' OR prefix({CELL}, '0.') OR {CELL} BETWEEN '-0' AND '-:') "
            f"AND contains({CELL}, '.') AND TRY_CAST({CELL} AS DOUBLE) IS NOT NULL"
        )
    else:
        is_whole = not decimals or all(shape.is_whole for shape in shapes)
        kind, most = "BIGINT" if is_whole else f"DECIMAL(18, {decimals})", decimals
        plain = f"TRY_CAST({CELL} AS {kind})::VARCHAR = {CELL}"
    fits = matches(_pattern(mark, re.escape(unit), most), narrow)
    fits += f" AND NOT {matches('[^0-9.,]*0[0-9].*')}"
    if kind == "BIGINT" and decimals:
        fits += f" AND NOT {matches('.*[.][1-9].*')}"
    if is_percent := unit in ("%", "％"):
        fits += f" AND (contains({CELL}, {literal(unit)}) OR NOT regexp_matches({CELL}, '[1-9]'))"
    is_plain = not is_percent and (mark != "," or kind == "BIGINT")
    return CellFormat(kind, fits, f"({text})::{kind}", plain if is_plain else "false", unit, text)


@cache
def _compiled(mark: str) -> re.Pattern[str]:
    return re.compile(_pattern(mark, _UNIT.pattern, None))


def _pattern(mark: str, unit: str, max_decimals: int | None) -> str:
    separators = _GROUPING + {".": ",", ",": "."}.get(mark, "")
    grouped = "|".join(
        rf"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+" for separator in separators
    )
    if mark == ".":
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    number = f"(?:{grouped}|[0-9]+)"
    if mark and max_decimals != 0:
        fraction = rf"[{mark}][0-9]{{1,{max_decimals or ''}}}"
        number = f"(?:{number}(?:{fraction})?|{fraction})"
    units = f"(?:{unit})"
    before = f"(?:{_UNITS})" if unit == _UNIT.pattern else units
    amount = f"(?:{before}{_SPACE}{number}|{number}(?:{_SPACE}{units})?)"
    forms = [
        f"(?:[{_MINUS}+]{_SPACE})?{amount}",
        f"{before}{_SPACE}(?:[{_MINUS}+]{_SPACE}{number}|\\({number}\\))",
        f"\\({amount}\\)|{amount}-",
    ]
    if max_decimals is None:
        forms.append(rf"[-+]?[0-9](?:[{mark or '.'}][0-9]+)?{_EXPONENT}")
    return "|".join(forms)
