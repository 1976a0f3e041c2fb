"""Numbers written in English or Chinese words. "Nine thousand" is as much a claim as 9,000."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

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


def find_spelled(text: str) -> Iterator[tuple[int, int, Decimal]]:
    """Each number's start, end and value. "One" and 一 are left out: they mostly mean "a"."""
    for match in _ENGLISH_NUMBER.finditer(text):
        words = re.findall(rf"\b{_WORD}\b", match[0].lower())
        if words != ["one"]:
            yield *match.span(), _add_up((_ENGLISH[word] for word in words), 100, 1000)
    for match in _CHINESE_NUMBER.finditer(text):
        if match[0] != "一" and not text.startswith(("月", "季", "分"), match.end()):
            yield *match.span(), _add_up((_CHINESE[each] for each in match[0]), 10, 10_000)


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
