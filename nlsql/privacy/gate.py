"""The one gate for text and cells that are bound for the model or for disk."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from nlsql.errors import ActionError
from nlsql.privacy.kinds import Kind, Span, could_be
from nlsql.privacy.labels import find_labelled
from nlsql.privacy.names import (
    kind_of_key,
    kind_of_name,
    names_digests,
    names_keys,
    names_serials,
    names_values,
)
from nlsql.privacy.shapes import BARE_NUMBERS, CARD, Lookalike, find_fragments, find_shapes

MAX_CELL_CHARACTERS = 4000
"""No more of a cell is searched, and so no more of it passes."""
_VOTERS = 50
_MIN_BARE_NUMBERS = 5
_SQL_STRING = r"'((?:[^']|'')*)'"
_COMPARED = (
    r"""(?i)(\w+)["`\])]*\s*(?:=|<>|!=|(?:not )?i?like|(?:not )?in\s*\((?:\s*'[^']*'\s*,)*)\s*$"""
)


@dataclass(frozen=True)
class Policy:
    """What is known of a column, beyond what each of its values shows by itself."""

    kind: Kind | None = None
    """What it holds, by its name or by most of its values."""
    is_whole: bool = False
    """Whether every value is masked, as when they are made from such values and have any form."""
    is_cut: bool = False
    """Whether its values may begin or end in the middle of something that is masked."""
    key: int | None = None
    """In key-value rows, the column that holds the name of each value."""
    ordinary: frozenset[Lookalike] = frozenset()
    is_exempt: bool = False
    has_digits: bool = False
    """Whether even a small number in it may be a piece of a masked one, such as an area code."""


def redact(text: str) -> str:
    """Return the text with a marker in place of each secret and personal identifier."""
    return _redact(text, frozenset())[0]


def redact_named(name: str, value: object) -> str:
    """Mask a parameter's value, by its name too."""
    return str(mask(value, policy_for(name)))


def redact_error(error: ActionError) -> str:
    return error.withheld or redact(str(error)[:MAX_CELL_CHARACTERS])


def redact_sql(sql: str) -> str:
    """Mask a query's constants, by their form and by the columns that they are compared with."""
    parts = re.split(_SQL_STRING, sql)
    parts[::2] = [_replace(code, list(find_shapes(code, ["digest"]))) for code in parts[::2]]
    parts[1::2] = [f"'{masked}'" for _, masked in _constants(sql)]
    return "".join(parts)


def redact_question(question: str, queries: Sequence[str]) -> str:
    """Mask a question, including the words and numbers that its queries show to be private."""
    for constant, masked in (pair for sql in queries for pair in _constants(sql)):
        if masked != constant and len(value := constant.strip("%")) > 3:
            question = re.sub(re.escape(value), masked.replace("\\", ""), question, flags=re.I)
    return redact(question)


def _constants(sql: str) -> list[tuple[str, str]]:
    """Return each string in a query, with what may be shown of it."""
    strings = list(re.finditer(_SQL_STRING, sql))
    # As in `key = 'mail.password' AND value = '…'`.
    keys = [string[1] for string in strings if kind_of_key(string[1])]
    found = []
    for string in strings:
        text, compared = string[1], re.search(_COMPARED, sql[: string.start()][-2000:])
        # LIKE '%@example.com' picks no one out.
        name = compared[1] if compared and not text.startswith("%@") else ""
        masked = mask(text, policy_for(name))
        for key in keys if names_values(name) else ():
            masked = mask(masked, Policy(key=0), [key])
        found.append((text, str(masked)))
    return found


def policy_for(name: str) -> Policy:
    """Return the policy that a column's name alone calls for."""
    ordinary: set[Lookalike] = {"digest"} if names_digests(name) else set()
    if names_serials(name):
        ordinary = {"serial", "digest"}
    return Policy(kind_of_name(name), ordinary=frozenset(ordinary))


def policies_for(
    columns: Sequence[str], rows: Sequence[Sequence[object]], known: Sequence[Policy] = ()
) -> list[Policy]:
    """Return a policy for each column of a result, starting from those `known` by its lineage."""
    key = next((at for at, name in enumerate(columns) if names_keys(name)), None)
    policies = []
    for at, name in enumerate(columns):
        policy = known[at] if known else policy_for(name)
        if policy.key is None and key != at and names_values(name):
            policy = replace(policy, key=key)
        policies.append(with_evidence(policy, [row[at] for row in rows[:_VOTERS]]))
    return policies


def with_evidence(policy: Policy, values: Sequence[object]) -> Policy:
    """Refine a policy by a column's values: one card number may be chance, and ten are not."""
    if policy.is_exempt or policy.kind:
        return policy
    texts = list(dict.fromkeys(islice(filter(None, map(_text, values)), _VOTERS)))
    long_numbers = [text for text in texts if CARD.regex.fullmatch(text)]
    cards = sum(bool(CARD.is_valid(text)) for text in long_numbers)
    if cards >= _MIN_BARE_NUMBERS and cards >= 0.9 * len(long_numbers):
        return replace(policy, kind=Kind.CARD)
    # One long number in ten has a card's check digit.
    if 3 * cards < len(long_numbers):
        policy = replace(policy, ordinary=policy.ordinary | {"serial"})
    whole = Counter(
        kind for text in texts for masked, kind in [_redact(text, policy.ordinary)]
        if kind and masked == kind.marker
    )  # fmt: skip
    for kind, count in whole.most_common(1):
        if 2 * count > len(texts):
            return replace(policy, kind=kind)
    bare = None if policy.ordinary else _kind_of_bare_numbers(texts)
    # A phone number has no check digit, so amounts of the right size would pass for some.
    is_an_amount = bare is Kind.PHONE and not any(isinstance(value, str) for value in values)
    return policy if is_an_amount else replace(policy, kind=bare)


def mask(value: object, policy: Policy, row: Sequence[object] = ()) -> object:
    """Return the value itself if all of it may pass, and otherwise the text that may."""
    return _screen(value, policy, row)[0]


def kind_in(value: object, policy: Policy, row: Sequence[object] = ()) -> Kind | None:
    """Return the kind of what `mask` would hide in the value, if anything."""
    return _screen(value, policy, row)[1]


def _screen(value: object, policy: Policy, row: Sequence[object]) -> tuple[object, Kind | None]:
    if value is None or policy.is_exempt:
        return value, None
    text, is_number = _text(value), isinstance(value, int | float | Decimal)
    if policy.kind and policy.is_whole:
        # A small number, such as a count or a truth value, tells nothing of the kind.
        is_small = value in (0, 1) if policy.has_digits else not could_be(Kind.PHONE, text)
        is_harmless = is_number and is_small
        return (value, None) if is_harmless else (policy.kind.marker, policy.kind)
    key = row[policy.key] if policy.key is not None else None
    keyed = kind_of_key(key, text) if isinstance(key, str) else None
    # Beside "Mobile", a number is more likely the sales of that channel.
    for kind in (None if is_number and keyed is Kind.PHONE else keyed, policy.kind):
        if kind and could_be(kind, text):
            return kind.marker, kind
    masked, kind = (text, None) if is_number else _redact(text, policy.ordinary)
    if policy.is_cut and not is_number and (fragments := list(find_fragments(masked))):
        masked, kind = _replace(masked, fragments), kind or Kind.TEXT
    if kind:
        return (kind.marker if isinstance(value, bytes) else masked), kind
    return (text if len(text) == MAX_CELL_CHARACTERS else value), None


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value[:MAX_CELL_CHARACTERS].decode(errors="replace")
    elif isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=_text)
    elif isinstance(value, float | Decimal):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)[:MAX_CELL_CHARACTERS]


def _kind_of_bare_numbers(texts: Sequence[str]) -> Kind | None:
    # Numbers that count up share their first digits.
    if len({text[:6] for text in texts}) < _MIN_BARE_NUMBERS:
        return None
    for shape in BARE_NUMBERS:
        if all(map(shape.regex.fullmatch, texts)) and (
            sum(bool(shape.is_valid(text)) for text in texts) >= 0.9 * len(texts)
        ):
            return shape.kind
    return None


@lru_cache(maxsize=2048)
def _redact(text: str, ordinary: frozenset[Lookalike]) -> tuple[str, Kind | None]:
    # JSON may spell any character so, such as the + of a phone number.
    plain = re.sub(r"\\+u(?![dD][89a-fA-F])([0-9a-fA-F]{4})", _unescape, text)
    spans = [*find_labelled(plain), *find_shapes(plain, ordinary)]
    return (_replace(plain, spans), _worst(spans)) if spans else (text, None)


def _worst(spans: list[Span]) -> Kind:
    return min(spans, key=lambda span: (not span.kind.is_secret, span.start)).kind


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16))


def _replace(text: str, spans: list[Span]) -> str:
    """Put markers in place of the spans. Those that overlap get the marker of the first."""
    pieces, done = [], 0
    for start, end, kind in sorted(spans, key=lambda span: span.start):
        if start >= done:
            pieces += [text[done:start], kind.marker]
        done = max(done, end)
    return "".join(pieces) + text[done:]
