"""Finding the figures in a text, however they are written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from nlsql.language.words import terms_of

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
_MEASURE_WORDS = "个位名家笔件单元块条次人款种张首份台项天倍"
_RUN = f"[一二两三四五六七八九十][{''.join(_CHINESE)}]*"
_CHINESE_NUMBER = re.compile(
    rf"(?<!第){_RUN}(?=多?(?:[{_MEASURE_WORDS}]|[美欧日]元))|(?:(?<=百分之)|(?<=[前是为约])){_RUN}"
)
CHECKED = "\ufffc"
"""Stands in a text for something that has been checked already."""
CURRENCY_SIGNS = "$€£¥￥₹₩"
_PERCENT = re.compile(
    r"\s?(?:[%％]|percentage[ -]points?|per ?cent(?!ile)|pp\b|prozent\w*|"
    r"por ?cien?to|por cento|pour ?cent|个百分点|ポイント|"
    r"puntos porcentuales|points? de pourcentage)",
    re.I,
)
_SCALES = {
    r"\s?万亿|\s?trillions?\b|t(?:n)?(?![a-z])": 10**12,
    r"\s?mrd\.|\s?(?:billions?|bn|mrd|milliarden?|milliards?)\b|b(?![a-z])": 10**9,
    r"\s?[亿億]": 10**8,
    r"\s?千万": 10**7,
    r"\s?百万|\s?mio\.|\s?(?:million(?:s|en)?|millones|millón|milhões|mio|mn)\b": 10**6,
    r"m(?![a-z])| (?-i:M)\b": 10**6,
    r"\s?[万萬]": 10**4,
    r"\s?千(?![克米瓦])|\s?tsd\.|\s?(?:thousands?|tausend|tsd|mil)\b|k(?![a-z])| k\b": 10**3,
}
_DIGITS = r"\d+(?:[.,'’\u00a0\u202f]\d+|{})*(?:[eE][-+]?\d{{1,3}}\b)?|(?<![\w.])\.\d+"
_GROUP = r"['’ \u00a0\u202f]"
_WITH_POINT = re.compile(
    rf"(?:\d{{1,3}}(?:,\d\d)*(?:(?:,|{_GROUP})\d{{3}})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?"
)
_WITH_COMMA = re.compile(rf"(?:\d{{1,3}}(?:(?:\.|{_GROUP})\d{{3}})+|\d+)(?:,\d+)?")
_SCALE = re.compile("|".join(f"({words})" for words in _SCALES), re.IGNORECASE)
_FORMATTED = re.compile(
    rf"\s*[-+]?[{CURRENCY_SIGNS}]?(?P<digits>\d{{1,3}}(?:,?\d{{3}}){{0,20}}(?:\.\d{{1,60}})?)\s?%?\s*"
)
NO_FIGURE = re.compile(
    r"```.*?```|`(?![-$\d.,% ]+`)[^`\n]+`|\b[A-Za-z]\w*\(\d+(?:, ?\d+)?\)|"
    r"\b(?![A-Z]{3}\d|[xQHTqh]\d|FY)(?:[A-Za-z_]+|[A-Z]{2,}-)\d+(?:\.\d)?\w*|"
    r"(?:\A(?=\W*1\D)|(?<=\n))[ \t>*#(-]*\d\d?(?:[.)]\**[ \t]+(?=\S)|[、．）])|(?<=[\s(（])\d[)）]",
    re.DOTALL | re.MULTILINE | re.ASCII,
)
"""Digits that are no figure: in code, in a type, in a name such as B2B, or numbering a list."""
_REST_OF_RANGE = re.compile(r"[-–~][\d.,]*\d")
_SIGN = re.compile(rf"(?<![\w%{CHECKED}-])([-−+])[{CURRENCY_SIGNS}]?\Z")


def _find_spelled(text: str) -> Iterator[tuple[int, int, Decimal]]:
    """Each number's start, end and value. "One" and 一 are left out: they mostly mean "a"."""
    for match in _ENGLISH_NUMBER.finditer(text):
        words = re.findall(rf"\b{_WORD}\b", match[0].lower())
        if words != ["one"]:
            value = _add_up((_ENGLISH[word] for word in words), 100, 1000)
            is_half = text.endswith("half a ", 0, match.start())
            yield *match.span(), (value / 2).normalize() if is_half else value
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
    start: int
    end: int
    """After any magnitude or percent sign."""
    text: str
    readings: tuple[Decimal, ...]
    """What the digits may mean, at their written precision: 1.234 has two meanings."""
    scale: int = 1
    is_percent: bool = False
    is_spelled: bool = False
    sign: int = 0

    @property
    def values(self) -> set[Decimal]:
        """The figure as a query or a question might state it."""
        scaled = {reading * self.scale for reading in self.readings}
        return scaled | {value / 100 for value in scaled if self.is_percent}

    @property
    def is_points(self) -> bool:
        """Whether it is a difference of percentages, and so no relative change."""
        return bool(re.search(r"(?i)point|pp|punkt|puntos|点|ポイント", self.text))

    @property
    def whole(self) -> int | None:
        """The figure, if it is a whole number with nothing attached, as counts and ranks are."""
        is_bare = self.scale == 1 and not self.is_percent and not self.sign
        return (
            int(self.readings[0])
            if is_bare
            and self.readings[0] == int(self.readings[0])
            and (self.is_spelled or not re.search(r"[.,]\d\d?$", self.text))
            else None
        )


def find_figures(text: str, *, may_use_commas: bool) -> list[Figure]:
    """Find the figures. With `may_use_commas`, 1,5 and 1.500 may be as German writes them."""
    figures: list[Figure] = []
    for start, end, readings in _find_digits(text, may_use_commas):
        figure = figure_at(text, start, end, readings)
        if figures and figures[-1].end == start and figures[-1].scale > max(figure.scale, 1000):
            # 2万4100 is one number.
            first = figures.pop()
            whole = first.readings[0] * first.scale / figure.scale + readings[0]
            figure = replace(figure, start=first.start, readings=(whole,), sign=first.sign)
        figures.append(replace(figure, text=text[figure.start : figure.end]))
    return figures + [
        replace(figure_at(text, start, end, (value,)), is_spelled=True)
        for start, end, value in _find_spelled(text)
        if not text[:start].rstrip().endswith((CHECKED, *"0123456789"))
    ]


def number_in(text: str) -> Decimal | None:
    """Read a text that is one number, also where SQL has formatted it, as in $1,203.50."""
    if not (match := _FORMATTED.fullmatch(text)):
        return None
    return Decimal(match["digits"].replace(",", "")) * (-1 if "-" in text else 1)


def words_beside(figure: Figure, text: str) -> set[str]:
    """Return the stems of the words before a figure and after it, within its clause."""
    before = re.split(r"[.;,]\s|\n", text[max(0, figure.start - 30) : figure.start])[-1]
    after = re.split(r"[.;,]\s|\n", text[figure.end : figure.end + 30])[0]
    measure_word = re.findall(r"^ ?([\u3040-\u9fff])", after)
    return {*terms_of(before)[-1:], *terms_of(after)[:1], *measure_word}


def scale_in(heading: str) -> int:
    """Return the magnitude that a column's heading gives its figures, as "Sales (万元)" does."""
    places = (match.end() for match in re.finditer(r"[(（$€£¥]|\b[ie]n\b", heading))
    return max((figure_at(heading, at, at, ()).scale for at in places), default=1)


def figure_at(text: str, start: int, end: int, readings: tuple[Decimal, ...]) -> Figure:
    """Read the sign before a number, and the magnitude or percent sign after it."""
    # In 8.5–9.5K, the K belongs to both numbers.
    rest = _REST_OF_RANGE.match(text, end)
    place, scale = rest.end() if rest else end, 1
    if suffix := _SCALE.match(text, place):
        scale = list(_SCALES.values())[(suffix.lastindex or 1) - 1]
    percent = _PERCENT.match(text, place)
    if (suffix := suffix or percent) and not rest:
        end = suffix.end()
    before = text[max(0, start - 3) : start]
    sign = _SIGN.search(before)
    is_percent = bool(percent) or before == "百分之"
    direction = 0 if not sign else 1 if sign[1] == "+" else -1
    return Figure(start, end, text[start:end], readings, scale, is_percent, sign=direction)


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
