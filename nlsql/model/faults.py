"""Classifying the errors that an endpoint reports."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from nlsql.model.transport import FaultError, FaultKind

# By code, and not by wording: Gemini calls its limit for each minute a quota too.
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance|spend_limit_exceeded|billing_hard_limit|Arrearage"
)
_POLICY = re.compile(
    r"_policy\b|policy_violation|content_filter|data_inspection_failed|data_residency|"
    r"(?:usage|content(?: management)?) polic(?:y|ies)"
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
    report = f"{error.codes} {error.detail}"
    if status == 402 or _NO_CREDIT.search(report):
        return FaultError("permanent", f"The account at {host} is out of credit or quota: {detail}")
    if status != 429 and _POLICY.search(report):
        return FaultError("permanent", f"{host} refused the request under its policy: {detail}")
    kind = _kind(status, report)
    should_retry = headers.get("x-should-retry")
    if should_retry == "false" and kind == "transient":
        kind = "permanent"
    elif should_retry == "true" and kind != "overflow":
        kind = "transient"
    message = f"{host} replied with {f'HTTP {status}' if status else 'an error'}: {detail}"
    return FaultError(kind, message, detail, _retry_after(headers))


def stated_window(fault: FaultError) -> int | None:
    """Return the context window that an overflow's message names."""
    stated = _STATED_WINDOW.search(fault.detail)
    return int(stated[1] or stated[2]) if stated else None


def shortened(text: str) -> str:
    return " ".join(text[: 10 * _MAX_DETAIL_CHARACTERS].split())[:_MAX_DETAIL_CHARACTERS]


def _kind(status: int | None, report: str) -> FaultKind:
    if status == 403:
        return "permanent"
    if status == 413 or (status != 429 and _OVERFLOW.search(report)):
        return "overflow"
    if status in (404, 405, 501):
        return "missing"
    if status in (408, 409, 429) or ((status or 500) >= 500 and not _WRONG_REQUEST.search(report)):
        return "transient"
    return "rejected"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, units_per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(?:\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / units_per_second
    try:
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0, (moment - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError, OverflowError):
        return None
