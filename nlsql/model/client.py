"""Sending one attempt to an OpenAI-compatible endpoint, through the `openai` SDK."""

import re
from collections.abc import Mapping
from typing import Any

import httpx2
import openai
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from pydantic_core import from_json, to_json

from nlsql.errors import UsageError
from nlsql.model import chat_api, responses_api
from nlsql.model.address import Address, is_for_openai
from nlsql.model.faults import CutShortError, ReportedError, classify, shortened
from nlsql.model.http_client import HttpClient
from nlsql.model.transport import Attempt, Completion, FaultError, ReplyStream

_LISTING_SECONDS = 5
# As OpenRouter, vLLM and Groq name it.
_WINDOW_FIELDS = ("context_length", "max_model_len", "context_window")
_MASKED_KEY = re.compile(r"[\w-]*(?:\*{3,}|\w\.{3}\w)[\w-]*")
_CONNECTION_ERRORS = (openai.APIConnectionError, httpx2.HTTPError)
# The SDK does not validate replies, so a field of the wrong type fails where it is first used.
_SHAPE_ERRORS = (ValueError, TypeError, AttributeError, LookupError, OverflowError, RuntimeError)


class _ThirdPartyClient(openai.OpenAI):
    """Sends none of the headers that the SDK takes from the OPENAI_ variables."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        if "api-version" in self.default_query:
            # Azure's dated API reads the key from a header of its own.
            headers["api-key"] = self.api_key
        return {**headers, "User-Agent": "nlsql"}


class Endpoint:
    def __init__(self, address: Address) -> None:
        try:
            url = httpx2.URL(address.base_url)
        except httpx2.InvalidURL:
            raise UsageError("The model's base URL is not a valid URL.") from None
        self._address, self._host = address, url.netloc.decode()
        self._http = HttpClient(url)
        client_type = openai.OpenAI if is_for_openai(address.base_url) else _ThirdPartyClient
        self._client = client_type(
            # The SDK needs a key, and given none it would send OPENAI_API_KEY.
            api_key=address.key or "none",
            # The SDK would add each path after the query.
            base_url=url.copy_with(query=None),
            default_query=dict(url.params),
            http_client=self._http,
            max_retries=0,
        )

    def send(self, attempt: Attempt) -> ReplyStream:
        response = None
        resource = (
            self._client.chat.completions if attempt.api == "chat" else self._client.responses
        )
        # The rest is sent as it stands, with providers' own fields and the profile's parameters.
        named = {"model", "messages", "input", "stream"}
        arguments = {name: value for name, value in attempt.body.items() if name in named}
        rest = {name: value for name, value in attempt.body.items() if name not in named}
        try:
            with (
                self._http.within(attempt.seconds, attempt.meanwhile) as timeout,
                resource.with_streaming_response.create(
                    **arguments, extra_body=rest, timeout=timeout
                ) as response,
            ):
                completion = yield from _read(response, attempt)
                _check_usable(completion)
                return completion
        except openai.APIStatusError as error:
            report = ReportedError(error.body or error.response.reason_phrase, error.status_code)
            raise self._reported(report, error.response.headers) from None
        except (*_CONNECTION_ERRORS, *_SHAPE_ERRORS, CutShortError) as error:
            raise self._broken(error, response.http_response if response else None) from None
        except openai.APIError as error:
            raise self._reported(ReportedError(error.body), {}) from None
        except ReportedError as error:
            raise self._reported(error, {}) from None

    def context_window(self, model: str) -> int | None:
        try:
            with self._http.within(_LISTING_SECONDS) as timeout:
                listing = self._client.models.list(timeout=timeout).data
            listed = next((entry for entry in listing if entry.id == model), None)
        except (openai.APIError, FaultError, *_CONNECTION_ERRORS, *_SHAPE_ERRORS):
            return None
        windows = (getattr(listed, name, None) for name in _WINDOW_FIELDS)
        return next((window for window in windows if type(window) is int and window > 0), None)

    def close(self) -> None:
        self._client.close()

    def _reported(self, error: ReportedError, headers: Mapping[str, str]) -> FaultError:
        error.detail = self._without_key(error.detail)
        if error.status != 401 and "invalid_api_key" not in error.codes:
            return classify(error, self._host, headers)
        problem = "rejected the API key in" if self._address.key else "needs an API key. Set"
        # Providers quote the ends of a key that they reject.
        reason = _MASKED_KEY.sub("***", shortened(error.detail))
        message = f"{self._host} {problem} {self._address.key_from}. It says: {reason}"
        return FaultError("permanent", message)

    def _broken(self, error: Exception, response: httpx2.Response | None) -> FaultError:
        """Describe an attempt that gave neither a reply nor a report of an error."""
        host = self._host
        if self._http.seconds_left <= 0:
            message = f"The model at {host} did not reply in time (--model-timeout)."
            return FaultError("timeout", message)
        if isinstance(error, _CONNECTION_ERRORS):
            cause = shortened(self._without_key(str(error.__cause__ or error)))
            return FaultError("transient", f"Cannot reach the model at {host}: {cause}.")
        if response is None:
            cause = shortened(self._without_key(str(error)))
            return FaultError("permanent", f"Cannot write the request to {host}: {cause}.")
        try:
            start = shortened(self._without_key(response.text)) or "nothing"
        except httpx2.ResponseNotRead:
            if isinstance(error, CutShortError):
                return FaultError("transient", f"The reply from {host} ended early.")
            start = "a malformed event"
        return FaultError("transient", f"{host} sent no chat reply, but: {start}")

    def _without_key(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        return text.replace(self._address.key, "***") if self._address.key else text


def _read(response: openai.APIResponse[Any], attempt: Attempt) -> ReplyStream:
    is_stream = "text/event-stream" in response.headers.get("content-type", "")
    if is_stream and attempt.body.get("stream"):
        assemble = chat_api.assemble if attempt.api == "chat" else responses_api.assemble
        return (yield from assemble(response.parse()))
    # Taken for a stream, a whole reply, an error or a sign-in page would have no events at all.
    body: Any = response.json()
    if body.get("error"):
        raise ReportedError(body)
    if attempt.api == "chat":
        return (yield from chat_api.assemble([ChatCompletion.construct(**body)]))
    return responses_api.read_response(Response.construct(**body), body.get("status"))


def _check_usable(completion: Completion) -> None:
    """Raise ValueError for a reply that could not be logged, or sent back in the next request."""
    # This refuses half a character, NaN, and nesting without end.
    from_json(to_json(vars(completion)), allow_inf_nan=False)
    for call in completion.message.get("tool_calls", ()):
        labels = (call.get("id"), (call.get("function") or {}).get("name"))
        if not all(isinstance(label, str | None) for label in labels):
            raise ValueError("A call's id and name must be text.")
