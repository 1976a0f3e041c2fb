"""Telling a figure that reports a result from one that numbers, names or restates a condition."""

import re
from decimal import Decimal
from itertools import takewhile

from babel.numbers import is_currency

from nlsql.grounding.evidence import Evidence
from nlsql.language.figures import CHECKED, CURRENCY_SIGNS, Figure, find_figures

_UP_TO_THE_FIGURE = rf"[\s*_-]*(?:(?:the|an?|your|our)\s+)?(?:[A-Z]{{3}} ?|[{CURRENCY_SIGNS}])?\Z"
_COMPARISON = (
    r"\b(?:over|under|above|below|than|least|most|up to|within|between|beyond|exceed\w*|short of|"
    r"not|instead of|top|bottom|first|last|past|latest|next|previous|prior|limit\w*(?: to)?|every|"
    r"per|(?:threshold|target|goal|minimum|maximum) of|out of|über|unter|als|letzten|más de|"
    r"menos de|mais de|últim\w+|plus de|moins de)|[<>≤≥]=?|"
    r"[超高大低小少多][过于]|不到|不足|未达到?|至少|最多|不是|而非|过去|[前后近满每]"
)
_REPORTING = (
    r"\b(?:yes|no|is|are|was|were|be|been|ha(?:ve|s|d)|(?:total|averag|sum)\w*(?: of)?|reached|hit|"
    r"(?:came|comes|amount\w*) to|equals?|(?:grew|rose|fell|dropped|\w+creased)(?: by| to)?|"
    r"made|sold|spent|earned|indeed|correct|sí|ja|oui|son|hay|"
    r"sind|sont)\b[,.!]?|"
    r"[:：=是为有共达了]|是的，|达到"
)
_HEDGE = r"(?:\s*(?:exactly|precisely|indeed|just|only|about|around|roughly|正好|约))?"
_COMPARISON_BEFORE = re.compile(rf"(?i:{_COMPARISON}){_UP_TO_THE_FIGURE}")
_COMPARISON_AFTER = re.compile(
    r"(?:%|[kKmM]| ?[万亿])?(?:\+|\s*\w{0,8}\s*(?:以[上下内]|或更)|"
    r"\s(?:\w+ )?(?:or|and) (?:more|less|fewer|higher|lower|above|below|up|over|under)\b|"
    r"[ -](?:target|goal|threshold|mark|limit)\b)",
    re.IGNORECASE,
)
_RANGE_BEFORE = re.compile(rf"\d(?: ?[-–~到至] ?| to | and )[{CURRENCY_SIGNS}]?\Z")
_RANGE_AFTER = re.compile(rf"(?: ?[-–~到至] ?| to )[{CURRENCY_SIGNS}]?\d")
_ASSERTED = re.compile(
    rf"(?i:(?:{_REPORTING}){_HEDGE})[\s*_]*(?:[A-Z]{{3}} ?|[{CURRENCY_SIGNS}])?\Z"
)
_ASSERTED_COMPARISON = re.compile(
    rf"(?i:(?:{_REPORTING}){_HEDGE}\s*(?:\w+ )?(?:{_COMPARISON})|exceeded|超过了)"
    + _UP_TO_THE_FIGURE
)
_RANKED_BEFORE = re.compile(r"(?:\b(?:top|bottom|first|rank|no\.)[ -]|[#前第]\s?)\Z", re.IGNORECASE)
_RANKED_AFTER = re.compile(r" (?:\w+est|most|least|top|worst|leading|main)\b", re.IGNORECASE)
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_MARKER = re.compile(
    r"^[ \t>*#(-]*(?P<line>\d{1,3})(?:[.):]\**[ \t]+(?=\S)|[、．）])|^\|\s*(?P<row>\d{1,3})\s*\||"
    r"(?<=[\s:：;；，(（])(?P<inline>\d{1,2})(?:[.)] (?=\S)|[、）])",
    re.MULTILINE,
)
_WORD = r"[A-Za-zÀ-ɏЀ-ӿ]+|[^\W\d_]"


def mask_numbering(text: str) -> str:
    """Hide list markers. They count up from 1, and inside a line there are at least two."""
    lists: list[list[re.Match[str]]] = []
    for marker in _MARKER.finditer(text):
        number = int(marker[marker.lastgroup or 0])
        if number == 1:
            lists.append([marker])
        elif lists and number == len(lists[-1]) + 1:
            lists[-1].append(marker)
    characters = list(text)
    for markers in lists:
        for marker in markers if len(markers) > 1 or not markers[0]["inline"] else ():
            start, end = marker.span(marker.lastgroup or 0)
            characters[start:end] = CHECKED * (end - start)
    return "".join(characters)


def is_asserted(figure: Figure) -> bool:
    """Whether the figure stands where a result would: "sales were 9,000"."""
    stands_alone = not re.search(r"\w", figure.before + figure.after)
    return stands_alone or bool(_ASSERTED.search(figure.before))


def is_in_a_name(figure: Figure, evidence: Evidence) -> bool:
    """Whether the digits are part of a name: U2, Q3, COVID-19, or one that the model was given."""
    if prefix := re.search(r"([A-Za-z_]+|[A-Z]{2,}-)\Z", figure.before):
        return not (is_currency(prefix[1].rstrip("-")) or prefix[1] in ("x", "_", "__"))
    named = [
        other
        for name in evidence.names
        if figure.text.casefold() in name.casefold()
        for other in find_figures(name, "en_US")
    ]
    named += [other for other in evidence.question if _is_in_a_proper_name(other)]
    return any(_has_same_neighbour(figure, other) for other in named)


def is_a_place_in_order(figure: Figure, evidence: Evidence) -> bool:
    """Whether it only ranks or counts rows that exist: "the top 3", "2nd", "the two months"."""
    if figure.whole is None:
        return False
    if figure.is_spelled and figure.whole == 2 and not is_asserted(figure):
        return True
    if _ORDINAL.match(figure.after) or figure.before.rstrip().endswith("第"):
        return figure.whole <= max(4, evidence.rows_listed) or _is_given(figure, evidence)
    is_ranked = _RANKED_BEFORE.search(figure.before) or _RANKED_AFTER.match(figure.after)
    return bool(is_ranked) and figure.whole <= evidence.rows_listed


def is_a_condition(figure: Figure, evidence: Evidence, has_evidence: bool) -> bool:
    """Whether it repeats a figure of the question or a filter, and not as the answer."""
    in_filter = bool(figure.values & evidence.filters.numbers)
    asked = [other for other in evidence.question if figure.values & other.values]
    if _is_compared(figure):
        # `> 2` is "3 or more".
        near_filter = any(
            {value - 1, value + 1} & evidence.filters.numbers for value in figure.values
        )
        is_unproven_claim = _ASSERTED_COMPARISON.search(figure.before) and not has_evidence
        if in_filter or near_filter or (asked and not is_unproven_claim):
            return True
    if _is_assumed(figure, evidence.assumed):
        return not is_asserted(figure) or (has_evidence and bool(asked))
    if not in_filter or (is_asserted(figure) and not has_evidence):
        return False
    columns = [name for name, value in evidence.filters.equalities if value in figure.values]
    if any(_word_before(figure) == _word_before(other) != "" for other in asked):
        return bool(columns) or not is_asserted(figure)
    return any(_is_beside_its_column(figure, name) for name in columns) or (
        bool(columns) and any(_has_same_neighbour(figure, other) for other in asked)
    )


def _is_compared(figure: Figure) -> bool:
    return bool(
        _COMPARISON_BEFORE.search(figure.before)
        or _COMPARISON_AFTER.match(figure.after)
        or _RANGE_BEFORE.search(figure.before)
        or _RANGE_AFTER.match(figure.after)
        or _RANKED_AFTER.match(figure.after)
        or re.match(r"-[a-z]", figure.after)
    )


def _is_given(figure: Figure, evidence: Evidence) -> bool:
    return any(figure.values & other.values for other in evidence.question)


def _is_assumed(figure: Figure, assumed: frozenset[Decimal]) -> bool:
    """Whether it is a constant that is shown as an assumption. A factor of 1.1 is also "10%"."""
    changes = {abs(value - 1) for value in assumed} if figure.is_percent else set()
    return bool(figure.values & (assumed | changes))


def _is_in_a_proper_name(figure: Figure) -> bool:
    """Whether a question has it in a name, as in "does Blink 182 have" or "any 4K films"."""
    return bool(
        re.search(r"\w\W+[A-Z][a-z]+[ -]\Z", figure.before) or re.match("[A-Z]", figure.after)
    )


def _has_same_neighbour(figure: Figure, other: Figure) -> bool:
    return figure.text.casefold() == other.text.casefold() and (
        _word_before(figure) == _word_before(other) != ""
        or _word_after(figure) == _word_after(other) != ""
    )


def _is_beside_its_column(figure: Figure, column: str) -> bool:
    """Whether the words before it name its column, as "customer 42" does customer_id = 42."""
    if figure.before.endswith("#"):
        return True
    clause = "".join(takewhile(lambda character: character not in ",.;:", reversed(figure.before)))
    last_words = re.findall(_WORD, clause[::-1].casefold())[-2:]
    stems = [stem.casefold()[:5] for stem in re.findall(r"[A-Z]?[a-z]+|[^\W\d_]+", column)]
    is_identifier = stems == ["id"] and not is_asserted(figure)
    return is_identifier or any(word[:5] in stems for word in last_words)


def _word_before(figure: Figure) -> str:
    word = re.search(rf"({_WORD})[ #{CURRENCY_SIGNS}-]*\Z", figure.before)
    return word[1].casefold() if word else ""


def _word_after(figure: Figure) -> str:
    word = re.match(rf"[ %-]*({_WORD})", figure.after)
    return word[1].casefold().removesuffix("s") if word else ""
