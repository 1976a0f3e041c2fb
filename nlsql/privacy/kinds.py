"""The kinds of value that are masked, and the marker that stands for each."""

import re
from enum import StrEnum
from typing import NamedTuple

HIDDEN = "[hidden]"
"""The marker for a value whose kind is unknown, or is itself private."""


class Kind(StrEnum):
    PASSWORD = "password"
    PASSWORD_HASH = "password hash"
    PRIVATE_KEY = "private key"
    TOKEN = "key or token"
    SECRET = "secret"
    CARD = "card number"
    NATIONAL_ID = "national ID"
    BANK_ACCOUNT = "bank account"
    EMAIL = "e-mail address"
    PHONE = "phone number"
    ADDRESS = "street address"
    TEXT = "text"
    """Which may be of any of those kinds, or of none."""

    @property
    def marker(self) -> str:
        return f"[hidden {self}]"

    @property
    def is_secret(self) -> bool:
        """Whether a column named for it is kept out of expressions and filters as well."""
        return self not in (Kind.BANK_ACCOUNT, Kind.EMAIL, Kind.PHONE, Kind.ADDRESS)


NUMBERED = (Kind.PHONE, Kind.BANK_ACCOUNT, Kind.CARD, Kind.NATIONAL_ID)
"""The kinds whose values are mostly digits."""


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


def find_marker(text: str) -> str | None:
    """Return a marker that the text holds, if it holds one."""
    return next((kind.marker for kind in Kind if kind.marker in text), None)


def could_be(kind: Kind, text: str) -> bool:
    """Whether a value fits the kind that its name suggests. "yes" under `email` does not."""
    if kind is Kind.EMAIL:
        return bool(re.search(r"[@＠]|\w\.[^\W\d]{2}|\Wat\W", text))
    if kind in NUMBERED:
        is_amount_or_date = re.fullmatch(r"-?\d+\.\d?[1-9]0*|\d{4}-\d\d-\d\d(?:[ T].*)?", text)
        least = {Kind.CARD: 12, Kind.BANK_ACCOUNT: 7}.get(kind, 6)
        return sum(map(str.isdigit, text)) >= least and not is_amount_or_date
    if kind is Kind.ADDRESS:
        return len(text) >= 5 and any(map(str.isalpha, text))
    return text.lower() not in ("", "null", "none", "true", "false", "{}", "[]")
