"""Values that are given away by the name before them: in JSON, XML, settings or prose."""

import re
from collections.abc import Iterator

from nlsql.privacy.kinds import NUMBERED, Kind, Span, could_be
from nlsql.privacy.names import kind_of_key

_QUOTE = r"""\\*["']"""
_MAY_HOLD_A_LABEL = r"[:=：>\[]|(?i:pass|pwd|kennwort|pin )|密码"
_LABEL = (
    rf"(?<![\w.-])(?:(?P<first>\w{{1,30}}) )?(?P<name>[\w.-]{{1,80}})(?P<quote>{_QUOTE})?\]?"
    # The last is how PHP serialises a string.
    r"(?P<sign>\s*(?:=>|:=|[:=：])\s*|;s:\d+:)"
)
_TAG = r"<(?P<name>[\w.:-]{1,80})(?: [^<>]*)?>(?P<value><!\[CDATA\[.*?\]\]>|[^<]+)"
_IN_PROSE = (
    r"(?i:\b(?:pass(?:word|wd|phrase|code)|passwort|kennwort|pwd|pin)"
    r"(?: (?:is|was|ist|now|set|reset|changed|to))* +|密码[是为]?)"
    r"(?P<value>(?=[!-~]*[\d!@#$%^&*])[!-~]{4,})"
)
_KEY = rf"\b(?:name|key){_QUOTE}?\s*[:=]\s*{_QUOTE}(?P<name>[\w.:/ -]{{1,80}}){_QUOTE}"
_VALUE = rf"\bvalue{_QUOTE}?\s*[:=]\s*"
_PAIRS = (
    rf"(?i){_KEY}[^{{}}<>]{{0,200}}?{_VALUE}(?P<value>)",
    rf"(?i){_VALUE}(?P<value>)[^{{}}<>]{{0,400}}?{_KEY}",
    rf"\[\s*{_QUOTE}(?P<name>[\w.-]{{1,80}}){_QUOTE},\s*(?P<value>)(?=[^,]*\])",
)
# As in "Password: reset requested".
_PLAIN_WORDS = (
    r"(?i)(?:[a-z']+(?: [a-z']+)+|missing|reset|expired|changed|required|unknown|invalid)[.!?]?"
    r"(?:[\r\n;]|$)"
)
_STRING_OR_BRACKET = r'"(?:[^"\\]|\\.)*"|[\[\]{}]'


def find_labelled(text: str) -> Iterator[Span]:
    if not re.search(_MAY_HOLD_A_LABEL, text):
        return
    for match in re.finditer(_LABEL, text):
        name = match["name"]
        if match["first"] and not kind_of_key(name):
            name = f"{match['first']} {name}"
        is_prose = not match["quote"] and "=" not in match["sign"]
        yield from _value_at(text, match.end(), name, is_prose=is_prose)
    for pattern in _PAIRS:
        for match in re.finditer(pattern, text):
            yield from _value_at(text, match.start("value"), match["name"])
    for match in re.finditer(_TAG, text):
        yield from _if_sensitive(text, *match.span("value"), match["name"])
    for match in re.finditer(_IN_PROSE, text):
        yield Span(*match.span("value"), Kind.PASSWORD)


def _value_at(text: str, start: int, name: str, *, is_prose: bool = False) -> Iterator[Span]:
    if not (kind := kind_of_key(name)):
        return
    rest = text[start:]
    if quote := re.match(_QUOTE, rest):
        start += quote.end()
        length = _string_length(text[start:], quote[0])
    elif rest.startswith(("{", "[")):
        length = _bracketed_length(rest)
    else:
        length = _bare_length(rest, kind, is_prose=is_prose, is_listed=";" in text)
    yield from _if_sensitive(text, start, start + length, name)


def _if_sensitive(text: str, start: int, end: int, name: str) -> Iterator[Span]:
    value = text[start:end].strip()
    if (kind := kind_of_key(name, value)) and could_be(kind, value):
        yield Span(start, end, kind)


def _string_length(rest: str, quote: str) -> int:
    """Measure a string up to its closing quote, or to the end of a cell that was cut."""
    closing = re.search(rf"(?<!\\){re.escape(quote)}(?![\w'])", rest)
    return closing.start() if closing else len(rest)


def _bracketed_length(rest: str) -> int:
    depth = 0
    for token in re.finditer(_STRING_OR_BRACKET, rest):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return len(rest)


def _bare_length(rest: str, kind: Kind, *, is_prose: bool, is_listed: bool) -> int:
    if kind is Kind.EMAIL:
        pattern = r"[^\s,;&]*@[^\s,;&]*"
    elif kind in NUMBERED:
        pattern = r"[A-Z]{0,4}[+(]*\d[\d ()./-]*\d[A-Z]?"
    elif is_prose and re.match(_PLAIN_WORDS, rest):
        return 0
    elif is_prose and kind not in (Kind.PASSWORD, Kind.ADDRESS):
        # Not the subtitle in "Top Secret: The Movie".
        pattern = r"(?![A-Z]?[a-z]*(?:[\s.,]|$))\S+"
    else:
        until = r"[^\r\n;]*" if is_prose or is_listed else r"(?:(?!&\w+=)\S)*"
        pattern = rf"(?:true|false|null|[\d.]+)(?=\s*(?:,\s*\W|[}}\]]))|{until}"
    value = re.match(pattern, rest)
    return value.end() if value else 0
