"""Finding the figures in a text, however they are written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from babel.numbers import get_decimal_symbol

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
}
_CHINESE = {
    **{character: value for value, character in enumerate("零一二三四五六七八九十")},
    "两": 2,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "亿": 10**8,
}
_WORD = f"(?:{'|'.join(_ENGLISH)})"
_ENGLISH_NUMBER = re.compile(
    rf"\b{_WORD}(?:(?:[- ]|(?<=hundred) and |(?<=thousand) and ){_WORD})*\b", re.IGNORECASE
)
# The same characters begin ordinary words and names, so a number needs a word that counts.
MEASURE_WORDS = "个位名家笔件单元块条次人款种张首份台项天倍"
_RUN = f"[一二两三四五六七八九十][{''.join(_CHINESE)}]*"
_CHINESE_NUMBER = re.compile(
    rf"(?<!第){_RUN}(?=多?(?:[{MEASURE_WORDS}]|[美欧日]元))|(?:(?<=百分之)|(?<=[前是为约])){_RUN}"
)
CHECKED = "\ufffc"
"""Stands in a text for something that has been checked already."""
CURRENCY_SIGNS = "$€£¥￥₹₩"
PERCENT = re.compile(
    r"\s?(?:[%％]|per ?cent(?!ile)|pp\b|prozent|por ?cien?to|por cento|pour ?cent|个百分点)", re.I
)
_CONTEXT_CHARACTERS = 60
_SCALES = {
    r"\s?万亿|\s?trillions?\b|t(?:n)?(?![a-z])": 10**12,
    r"\s?(?:billions?|bn|mrd|milliarden?|milliards?)\b|b(?![a-z])": 10**9,
    r"\s?[亿億]": 10**8,
    r"\s?千万": 10**7,
    r"\s?百万|\s?(?:million(?:s|en)?|millones|millón|milhões|mio|mn)\b|m(?![a-z])": 10**6,
    r"\s?[万萬]": 10**4,
    r"\s?千(?![克米瓦])|\s?(?:thousands?|tausend|tsd|mil)\b|k(?![a-z])": 10**3,
}
_DIGITS = r"\d+(?:[.,'’\u00a0\u202f]\d+|{})*(?:[eE][-+]?\d{{1,3}}\b)?|(?<![\w.])\.\d+"
_GROUP = r"['’ \u00a0\u202f]"
_WITH_POINT = re.compile(
    rf"(?:\d{{1,3}}(?:,\d\d)*(?:(?:,|{_GROUP})\d{{3}})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?"
)
_WITH_COMMA = re.compile(rf"(?:\d{{1,3}}(?:(?:\.|{_GROUP})\d{{3}})+|\d+)(?:,\d+)?")
_WRITES_POINTS = re.compile(
    r"\b(?:the|is|are|were|has|have|had|with|and|by|of|yes|sales|total:)\b|[\u3040-\u9fff]", re.I
)
_REST_OF_RANGE = re.compile(r"\A[-–~][\d.,]*\d")
_SIGN = re.compile(rf"(?<![\w%{CHECKED}-])([-−+])[{CURRENCY_SIGNS}]?\Z")


def find_spelled(text: str) -> Iterator[tuple[int, int, Decimal]]:
    """Each number's start, end and value. "One" and 一 are left out: they mostly mean "a"."""
    for match in _ENGLISH_NUMBER.finditer(text):
        words = re.findall(rf"\b{_WORD}\b", match[0].lower())
        if words != ["one"]:
            yield *match.span(), _add_up((_ENGLISH[word] for word in words), 100, 1000)
    for match in _CHINESE_NUMBER.finditer(text):
        if match[0] != "一" and not text.startswith(("月", "季", "分"), match.end()):
            yield (
                *match.span(),
                _add_up((_CHINESE[character] for character in match[0]), 10, 10_000),
            )


def _add_up(parts: Iterable[int], first_multiplier: int, first_group: int) -> Decimal:
    total = group = units = 0
    for part in parts:
        if part >= first_group:
            total, group, units = total + (group + units or 1) * part, 0, 0
        elif part >= first_multiplier:
            group, units = group + (units or 1) * part, 0
        else:
            units += part
    return Decimal(total + group + units)


@dataclass(frozen=True)
class Figure:
    text: str
    readings: tuple[Decimal, ...]
    """What the digits may mean, at their written precision: 1.234 has two meanings."""
    before: str
    after: str
    """What follows the digits, with any magnitude or percent sign."""
    scale: int = 1
    is_percent: bool = False
    is_spelled: bool = False

    @property
    def values(self) -> set[Decimal]:
        """The figure as a query or a question might state it."""
        scaled = {reading * self.scale for reading in self.readings}
        return scaled | {value / 100 for value in scaled if self.is_percent}

    @property
    def as_written(self) -> str:
        """With the magnitude or percent sign, which may be the very thing that is wrong."""
        has_unit = self.is_percent or self.scale != 1
        unit = re.match(r"\s?(?:[%％万亿千]|[A-Za-z]+)", self.after) if has_unit else None
        return self.text + (unit[0] if unit else "")

    @property
    def sign(self) -> str | None:
        sign = _SIGN.search(self.before)
        return sign[1].replace("−", "-") if sign else None

    @property
    def whole(self) -> int | None:
        """The figure, if it is a whole number with nothing attached, as days and years are."""
        is_bare = self.scale == 1 and not self.is_percent
        if not is_bare or self.before.endswith(tuple(CURRENCY_SIGNS)):
            return None
        return int(self.readings[0]) if self.text.isdigit() or self.is_spelled else None


def find_figures(text: str, locale: str) -> list[Figure]:
    # The answer's language decides how numbers are written, and it need not be the locale's.
    may_use_commas = get_decimal_symbol(locale) == "," or not _WRITES_POINTS.search(text)
    figures = [
        _figure(text, start, end, readings, scale_after(_past_range(text, end)))
        for start, end, readings in _find_digits(text, may_use_commas)
    ]
    return figures + [
        _figure(text, start, end, (value,), is_spelled=True)
        for start, end, value in find_spelled(text)
        if not text[:start].rstrip().endswith((CHECKED, *"0123456789"))
    ]


def scale_after(text: str) -> int:
    """The magnitude that the start of `text` gives the number before it, as in 1.2 million."""
    return next((scale for words, scale in _SCALES.items() if re.match(words, text, re.I)), 1)


def _past_range(text: str, end: int) -> str:
    """What follows the digits at `end`. In 8.5–9.5K, the K belongs to both numbers."""
    return _REST_OF_RANGE.sub("", text[end : end + _CONTEXT_CHARACTERS])


def _find_digits(text: str, may_use_commas: bool) -> Iterator[tuple[int, int, tuple[Decimal, ...]]]:
    spaced_group = r" \d{3}(?!\d)" if may_use_commas else "(?!)"
    for match in re.finditer(_DIGITS.format(spaced_group), text):
        digits, readings = re.sub(_GROUP, "", match[0]), []
        if _WITH_POINT.fullmatch(match[0]):
            readings.append(Decimal(digits.replace(",", "")))
        if _WITH_COMMA.fullmatch(match[0]) and (may_use_commas or not readings):
            readings.append(Decimal(digits.replace(".", "").replace(",", ".")))
        if readings:
            yield *match.span(), tuple(readings)
            continue
        for part in re.compile(r"\d+").finditer(text, *match.span()):
            yield *part.span(), (Decimal(part[0]),)


def _figure(
    text: str,
    start: int,
    end: int,
    readings: tuple[Decimal, ...],
    scale: int = 1,
    *,
    is_spelled: bool = False,
) -> Figure:
    before = text[max(0, start - _CONTEXT_CHARACTERS) : start]
    after = text[end : end + _CONTEXT_CHARACTERS]
    is_percent = bool(PERCENT.match(after)) or before.endswith("百分之")
    return Figure(text[start:end], readings, before, after, scale, is_percent, is_spelled)
