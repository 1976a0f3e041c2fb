"""Numbers as people write them. The patterns serve both Python and DuckDB."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from nlsql.database.files.values.sql_text import (
    CELL,
    CellFormat,
    FormatCandidates,
    literal,
    matches,
    replaced,
)
from nlsql.database.files.values.study import NINES, TextColumn

_UNITS = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪฿₫%％元円\\]|zł|Kč|kr|RMB|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|"
    r"NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|SGD|HKD|KRW"
)
_MEASURES = r"kg|mg|g|km|cm|mm|m|ml|lbs?|oz|kWh|pcs|min|ms|°C|°F"
_SPACE = "[ \u00a0\u202f]*"
_GROUPING = " \u00a0\u202f'’"
_MINUS = "-−–"
_FOOTNOTE = r" ?(?:\([0-9a-z]{1,2}\)|\[[0-9a-z ]{1,7}\]|[*†‡¹²³⁴⁵]{1,3})$"
# Eurostat's. Elsewhere, 12 b is a house.
_FLAG = r" [bdefpru]{1,3}$"
_AFTER_A_NUMBER = re.compile(f"(?<=[0-9%])(?:{_FOOTNOTE}|{_FLAG})")
_EXPONENT = r"[eE][-+][0-9]{1,3}"
_WIDE, _NARROW = "０１２３４５６７８９．，－", "0123456789.,-"
_NARROWED = str.maketrans(_WIDE, _NARROW)
_NARROWED_CELL = f"translate({CELL}, '{_WIDE}', '{_NARROW}')"
_DIGITS = re.compile(r"[.,]?[0-9](?:.*[0-9])?")
_UNIT = re.compile(f"{_UNITS}|{_MEASURES}")
_MAX_DIGITS = 15
"""More would not survive a spreadsheet or a float, so they are an identifier."""
_MAX_EXACT_DECIMALS = 4
_MAX_AMOUNT = 1e30
# 000879.17 is an amount of fixed width, where 01.11 is a code.
_PADDED_AMOUNT = "[-+]?(?:00[0-9]+|0[0-9]{4,})[.,][0-9]+$"
_PHONE = re.compile(r"\+9[9 ]{8,}")
_PERCENT = ("%", "％")


class _Shape(NamedTuple):
    text: str
    """With 9 for each digit."""
    digits: str
    unit: str
    marks: str
    """The decimal marks with which it is a number."""
    is_padded: bool
    is_zero: bool
    ends_in_zero: bool
    has_footnote: bool
    is_plain: bool

    @property
    def is_whole(self) -> bool:
        """Whether it is an integer. 12.0 counts: programs write that in a column with gaps."""
        return self.digits.isdigit() or (
            self.ends_in_zero and bool(re.fullmatch(r"9+\.9", self.text))
        )

    def decimals(self, mark: str) -> int:
        return len(self.digits.partition(mark)[2]) if mark else 0


_Counts = Mapping[_Shape, int]


@lru_cache(2**14)
def _shape(written: str) -> _Shape:
    zeros_and_nines = _AFTER_A_NUMBER.sub("", narrow := written.translate(_NARROWED))
    text = zeros_and_nines.replace("0", "9")
    found = _DIGITS.search(text)
    digits = re.sub("[eE].*", "", found[0]) if found else ""
    is_below_one = re.match("[^09]*0[.,]", zeros_and_nines)
    marks = "".join(
        mark
        for mark, separator in (".,", ",.")
        if _compiled(mark).fullmatch(text) and not (is_below_one and separator in digits)
    )
    return _Shape(
        text,
        digits,
        unit[0] if (unit := _UNIT.search(text)) else "",
        marks,
        is_padded=bool(re.match(f"(?!{_PADDED_AMOUNT})[^09.,]*0[09]", zeros_and_nines)),
        is_zero="9" not in zeros_and_nines,
        ends_in_zero=bool(re.search("0[^09]*$", zeros_and_nines)),
        has_footnote=narrow != zeros_and_nines,
        is_plain=bool(re.fullmatch(r"-?[09]*\.?[09]+", written)),
    )


def looks_like_number(text: str) -> bool:
    return any(_compiled(mark).fullmatch(_AFTER_A_NUMBER.sub("", text)) for mark in ".,")


def evident_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first number that can be read with only one."""
    shapes = dict.fromkeys("\0".join(cells).translate(NINES).split("\0"))
    return next((marks for text in shapes if len(marks := _shape(text).marks) == 1), None)


def amount(number: str, mark: str) -> float | None:
    """Return the value of a cell that looks like a number, closely enough to check a sum."""
    if mark == "," or not re.fullmatch(rf"-?[0-9]*\.?[0-9]+(?:{_EXPONENT})?", number):
        text = _AFTER_A_NUMBER.sub("", number.translate(_NARROWED))
        if re.search(f"[0-9]{_EXPONENT}", text):
            number = text.replace(",", ".")
        else:
            sign = "-" if re.search(f"[{_MINUS}(]", text) else ""
            number = sign + re.sub(f"[^0-9{mark}]", "", text).replace(",", ".")
    with suppress(ValueError):
        return value if abs(value := float(number)) < _MAX_AMOUNT else None
    return None


def bare_number(mark: str) -> str:
    """Return a template of SQL for a number's text, without its unit and its separators."""
    digits = f"replace({replaced(_NARROWED_CELL, f'[^0-9{mark}]', '')}, ',', '.')"
    sign = f"if(regexp_matches({_NARROWED_CELL}, {literal(f'[{_MINUS}(]')}), '-', '')"
    return f"{sign} || {digits}"


def number_formats(
    column: TextColumn, markers: Collection[str], *, is_label: bool
) -> FormatCandidates | None:
    """Find the number formats that best fit a column.

    One whose name `is_label` counts as numeric only if it is mostly plain digits.
    """
    seen = {text: n for text, n in column.shapes(has_zeros=True).items() if text not in markers}
    shapes: Counter[_Shape] = Counter()
    for text, count in seen.items():
        shapes[_shape(text)] += count
    fitting = {mark: {s: n for s, n in shapes.items() if mark in s.marks} for mark in ".,"}
    counts = {mark: sum(own.values()) for mark, own in fitting.items()}
    marks = [mark for mark in ".," if counts[mark] == max(counts.values())]
    numbers = fitting[marks[0]]
    if not numbers or _are_identifiers(numbers, is_label=is_label):
        return None
    # What most cells have is no footnote: 4* is a hotel's class, and 12(3) a mean and its spread.
    is_mostly_marked = 2 * sum(n for s, n in numbers.items() if s.has_footnote) > counts[marks[0]]
    if ":" not in markers and (is_mostly_marked or any(re.search(f"[09]{_FLAG}", t) for t in seen)):
        return None

    def format_for(mark: str, own: _Counts) -> CellFormat:
        # A cell in a second currency does not fit, since it is not on the same scale.
        unit = max(own, key=lambda shape: (bool(shape.unit), own[shape])).unit
        fit = {shape for shape in own if _has_unit(shape, unit)}
        odd = {text: count for text, count in seen.items() if _shape(text) not in fit}
        return _format(mark, fit, unit, sum(odd.values()), column.first_line(odd) if odd else 0)

    if not any(mark in shape.digits for shape in numbers for mark in ".,"):
        return FormatCandidates({"": format_for("", numbers)})
    formats = {mark: format_for(mark, fitting[mark]) for mark in marks}
    return FormatCandidates(formats, _likely_mark(numbers))


def _has_unit(shape: _Shape, unit: str) -> bool:
    return shape.unit == unit or (not shape.unit and (unit not in _PERCENT or shape.is_zero))


def _are_identifiers(shapes: _Counts, *, is_label: bool) -> bool:
    plain = (n for s, n in shapes.items() if s.is_whole and s.text.lstrip("-") == s.digits)
    return (is_label and 2 * sum(plain) <= sum(shapes.values())) or any(
        shape.is_padded
        or _PHONE.fullmatch(shape.text)
        or (len(shape.digits.partition(".")[0]) > _MAX_DIGITS and shape.is_whole)
        for shape in shapes
    )


def _likely_mark(shapes: _Counts) -> str | None:
    """Guess the decimal mark of a column in which three digits follow every separator."""
    marked = [shape for shape in shapes if set(shape.digits) & set(".,")]
    plain = [shape for shape in shapes if shape not in marked]
    seen, other = (",", ".") if "," in marked[0].digits else (".", ",")
    if any(len(shape.digits) > 3 for shape in plain):
        return seen
    if seen == "," and all(re.search(r"[$£¥￥\\]", shape.text) for shape in marked):
        return other
    # Decimals are either all padded with zeros, so that none is whole, or none of them is.
    whole, others = (sum(map(shapes.__getitem__, some)) for some in (plain, marked))
    is_often_both = min(whole, others) >= 3 or whole >= 8
    is_padded = any(shape.ends_in_zero for shape in marked)
    return other if plain and ((is_padded and seen == ",") or is_often_both) else None


def _format(mark: str, shapes: set[_Shape], unit: str, misfits: int, first: int) -> CellFormat:
    decimals = max(shape.decimals(mark) for shape in shapes)
    width = max(shape.digits.partition(mark or "?")[0].count("9") for shape in shapes)
    has_exponent = any(re.search(_EXPONENT, shape.text) for shape in shapes)
    text = bare_number(mark)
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
    fits = matches(_pattern(mark, re.escape(unit), most), _NARROWED_CELL)
    fits += f" AND ({matches(_PADDED_AMOUNT)} OR NOT {matches('[^0-9.,]*0[0-9].*')})"
    if kind == "BIGINT" and decimals:
        fits += f" AND NOT {matches('.*[.][1-9].*')}"
    if unit in _PERCENT:
        fits += f" AND (contains({CELL}, {literal(unit)}) OR NOT regexp_matches({CELL}, '[1-9]'))"
    if unit in _PERCENT or (mark == "," and kind != "BIGINT"):
        plain = "false"
    is_all_plain = mark != "," and all(shape.is_plain for shape in shapes)
    # Japanese encodings have the yen sign in the place of the backslash.
    unit = unit.replace("\\", "¥")
    found = CellFormat(kind, fits, f"({text})::{kind}", plain, is_all_plain, misfits, first, unit)
    return _without_footnotes(found) if any(shape.has_footnote for shape in shapes) else found


def _without_footnotes(found: CellFormat) -> CellFormat:
    bare = replaced(CELL, f"([0-9%])(?:{_FOOTNOTE}|{_FLAG})", r"\1")
    fits, value = (template.replace(CELL, bare) for template in (found.fits, found.value))
    note = "the marks of footnotes are dropped"
    return replace(found, fits=fits, value=value, note=note)


@cache
def _compiled(mark: str) -> re.Pattern[str]:
    return re.compile(_pattern(mark, _UNIT.pattern, None))


@cache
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
    if mark != ",":
        number = f"(?:{number}|[0-9]+[.])"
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
