"""One attempt at a reply: what is sent, what comes back, and what carries it."""

import re
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, Protocol

from nlsql.errors import ModelError
from nlsql.model.messages import Json
from nlsql.model.traits import Api

Kind = Literal["passing", "timeout", "overflow", "rejected", "missing", "lasting"]
"""Wait; try once more; send less; send it another way; use the other API; give up."""

# By code, and not by wording: Gemini calls its limit for each minute a quota too.
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance|spend_limit_exceeded|billing_hard_limit|Arrearage"
)
_OVERFLOW = re.compile(
    r"context.(?:window|length|size)|(?:prompt|input) is too long|prompt too long|"
    r"input token count|maximum (?:prompt|model) length|range of input length|"
    r"reduce the length of the messages|request.too.large",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|context (?:size|window|length)"
    r"(?: of| is)?(?: only)?|tokens allowed)\D{1,3}(\d{3,8})\b|> (\d{3,8}) maximum"
)
_WRONG_REQUEST = re.compile(r"invalid_(?:request|prompt)|jinja")
_MAX_DETAIL_CHARACTERS = 300


class FaultError(ModelError):
    def __init__(
        self, kind: Kind, message: str, detail: str = "", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.detail = detail
        """The provider's own words."""
        self.retry_after = retry_after

    @property
    def stated_window(self) -> int | None:
        stated = _STATED_WINDOW.search(self.detail)
        return int(stated[1] or stated[2]) if stated else None


class ReportedError(Exception):
    """An error that the endpoint sent in place of a reply, or in the middle of one."""

    def __init__(self, body: object, status: int | None = None) -> None:
        body = body[0] if isinstance(body, list) and body else body
        body = body.get("error") or body if isinstance(body, dict) else body
        fields = body if isinstance(body, dict) else {}
        self.detail = str(fields.get("message") or body)
        self.codes = f"{fields.get('type')} {fields.get('code')}"
        code = fields.get("code")
        self.status = status or (code if isinstance(code, int) and 400 <= code < 600 else None)


class CutShortError(Exception):
    """The stream ended without saying that the reply was complete."""


def classify(error: ReportedError, host: str, headers: Mapping[str, str]) -> FaultError:
    status, detail = error.status, shortened(error.detail)
    said = f"{error.codes} {error.detail}"
    message = f"{host} replied with {f'HTTP {status}' if status else 'an error'}: {detail}"
    kind: Kind = "rejected"
    if status == 402 or _NO_CREDIT.search(said):
        kind, message = "lasting", f"The account at {host} is out of credit or quota: {detail}"
    elif status == 403:
        kind = "lasting"
    elif status == 413 or (status != 429 and _OVERFLOW.search(said)):
        kind = "overflow"
    elif status in (404, 405, 501):
        kind = "missing"
    elif status in (408, 409, 429) or ((status or 500) >= 500 and not _WRONG_REQUEST.search(said)):
        kind = "passing"
    return FaultError(kind, message, detail, _retry_after(headers))


def shortened(text: str) -> str:
    return " ".join(text[: 10 * _MAX_DETAIL_CHARACTERS].split())[:_MAX_DETAIL_CHARACTERS]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, in_a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(?:\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / in_a_second
    try:
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0, (moment - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class Attempt:
    run: str
    question: str
    api: Api
    body: Json
    seconds: float


@dataclass(frozen=True)
class Completion:
    message: Json
    """In the form of a Chat message, whichever API gave it, with the provider's own fields."""
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cost: float | None = None
    """As the provider reports it."""
    fingerprint: str | None = None
    log_probability: float | None = None
    """Of the whole reply, if that was asked for."""


@dataclass(frozen=True)
class Piece:
    """A part of a reply that is still arriving."""

    text: str
    is_for_people: bool = True
    """False for the arguments of a call."""


Arriving = Generator[Piece, None, Completion]


class Transport(Protocol):
    def send(self, attempt: Attempt) -> Arriving:
        """Raises FaultError."""
