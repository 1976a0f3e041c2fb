"""What a question says about time.

On the day it is asked, "last month" and "November 2026" give the same SQL. Only the question
tells them apart.
"""

import re
from dataclasses import dataclass

_CHINESE_COUNT = r"(?:\d+|[一二两三四五六七八九十]+)"
_UNITS = {
    "day": (r"today|yesterday|tomorrow|[今昨前明][天日]", "[天日]"),
    "week": (r"\bwtd\b", "(?:周|星期)"),
    "month": (r"\b(?:mtd|mom)\b|(?:近|过去)半年", "月"),
    "quarter": (r"\b(?:qtd|qoq)\b", "季度?"),
    "year": (r"\b(?:ytd|yoy)\b|[今去前明]年|同比", "年"),
}
_SHIFT = r"last|this|previous|past|next|current|prior|preceding|trailing|same|latest|in(?= \d)"
_RELATIVE = {
    unit: re.compile(
        rf"\b(?:{_SHIFT}) (?:(?!last|this|day|week|month|quarter)[\w-]+ ){{0,2}}?{unit}s?\b|{own}|"
        rf"\b{unit}s?[ -](?:ago|before|earlier|to[ -]date)\b|"
        rf"(?:[上本这前下近当]|过去)(?:{_CHINESE_COUNT})?个?{chinese}",
        re.IGNORECASE,
    )
    for unit, (own, chinese) in _UNITS.items()
}
_ROLLING = re.compile(
    r"\b(?:past|trailing|ago)\b|\b(?:day|week|month|quarter|year)s\b|近|过去|"
    rf"前{_CHINESE_COUNT}个?[天日周月年]",
    re.IGNORECASE,
)
_SAME = re.compile(r"\bsame (day|week|month|quarter)\b", re.IGNORECASE)
_MONTH = (
    r"(?i:\b(?:january|february|march|april|june|july|august|(?:septem|octo|novem|decem)ber)\b)|"
    r"(?<=\w )(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b"
)
_PART_OF_YEAR = re.compile(
    rf"{_MONTH}|\b[QH][1-4]\b|\bhalf of\b|[\d一二三四五六七八九十]月|[上下]半年"
)
_YEAR = re.compile(
    r"(?<![\d,.$])(?<![oO]ver )(?<!than )(?<!above )(?<!under )(?<!超过)"
    r"(?:19|20)\d\d(?!,?\d| ?dollars|元)"
)
_LATEST_OF = re.compile(rf"(?i:\b(?:last|this|next) )(?:{_MONTH})")
_SO_FAR = re.compile(r"so far|to[ -]date|\b[wmqy]td\b|\bsince\b|\bnow\b|至今|以来", re.IGNORECASE)


@dataclass(frozen=True)
class Timing:
    units: tuple[str, ...]
    """Those in which the question counts from today."""
    is_rolling: bool
    """As "the past month" is, and "last month" is not."""
    names_a_year: bool
    names_part_of_a_year: bool
    names_the_latest_of: bool
    """As "last December" does, which moves by a year at a time, but not on 1 January."""
    runs_to_today: bool

    @property
    def names_a_date(self) -> bool:
        return self.names_a_year or self.names_part_of_a_year


def timing_of(question: str) -> Timing:
    units = tuple(unit for unit, words in _RELATIVE.items() if words.search(question))
    if (same := _SAME.search(question)) and same[1].lower() in ("month", "quarter"):
        # "The same month last year" is twelve months back, whichever month it is.
        units = tuple(unit for unit in units if unit != "year")
    patterns = (_ROLLING, _YEAR, _PART_OF_YEAR, _LATEST_OF, _SO_FAR)
    return Timing(units, *(bool(pattern.search(question)) for pattern in patterns))
