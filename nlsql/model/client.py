"""An OpenAI-compatible endpoint: one attempt over HTTP, which ends on time whatever is sent."""

import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from threading import Timer, local
from urllib.parse import urlsplit

import httpx2
from pydantic_core import from_json

from nlsql.model import chat_api, responses_api
from nlsql.model.address import Address, is_for_openai
from nlsql.model.transport import (
    Arriving,
    Attempt,
    CutShortError,
    FaultError,
    ReportedError,
    classify,
    shortened,
)

_CONNECT_SECONDS = 5
_MAX_REPLY_BYTES = 32 * 2**20
_OPENAI_VARIABLES = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
_APIS = {
    "chat": ("/chat/completions", chat_api.assemble),
    "responses": ("/responses", responses_api.assemble),
}


class _InFlight(local):
    """Of the attempt that this thread is making."""

    deadline: float
    resources: ExitStack
    last_text: str
    is_stream: bool


class Endpoint:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._host = urlsplit(address.base_url).netloc.rpartition("@")[2]
        self._flight = _InFlight()
        is_plain = address.base_url.startswith("http:") and urlsplit(address.base_url).port
        self._client = httpx2.Client(
            base_url=address.base_url,
            headers=_headers(address),
            follow_redirects=True,
            # Loading the certificates takes a while, and a server on a port of its own has none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
            event_hooks={"request": [self._stay_on_host], "response": [self._watch]},
        )

    def send(self, attempt: Attempt) -> Arriving:
        path, assemble = _APIS[attempt.api]
        timeout = httpx2.Timeout(attempt.seconds, connect=min(attempt.seconds, _CONNECT_SECONDS))
        request = self._client.build_request("POST", path, json=attempt.body, timeout=timeout)
        flight, headers = self._flight, httpx2.Headers()
        flight.deadline, flight.last_text = time.monotonic() + attempt.seconds, ""
        try:
            with ExitStack() as flight.resources:
                response = self._client.send(request, stream=True)
                if response.is_error:
                    headers = response.headers
                    raise ReportedError(self._complaint(response), response.status_code)
                return (yield from assemble(self._payloads(response)))
        except ReportedError as error:
            raise self._reported(error, headers) from None
        except (httpx2.HTTPError, CutShortError, ValueError) as error:
            raise self._broken(error) from None

    def close(self) -> None:
        self._client.close()

    def _stay_on_host(self, request: httpx2.Request) -> None:
        """A redirect would take the organisation's headers, and the data, somewhere else."""
        own, url = self._client.base_url, request.url
        if (url.host, url.port) != (own.host, own.port) or url.scheme not in (own.scheme, "https"):
            elsewhere = f"{url.scheme}://{url.netloc.decode()}"
            message = f"{self._host} redirects to {elsewhere}. If you trust it, use --base-url."
            raise FaultError("lasting", message)

    def _watch(self, response: httpx2.Response) -> None:
        """The client's timeout restarts with each byte, and some providers trickle blanks."""
        self._flight.resources.enter_context(closing(response))
        if stream := response.extensions.get("network_stream"):
            seconds = self._flight.deadline - time.monotonic()
            watchdog = Timer(seconds, _hang_up, [stream.get_extra_info("socket")])
            watchdog.daemon = True
            watchdog.start()
            self._flight.resources.callback(watchdog.cancel)

    def _payloads(self, response: httpx2.Response) -> Iterator[object]:
        self._flight.is_stream = "text/event-stream" in response.headers.get("content-type", "")
        if self._flight.is_stream:
            for event in httpx2.EventSource(response, _MAX_REPLY_BYTES):
                self._check_size(response)
                if event.data.startswith("[DONE]"):
                    return
                if event.data.strip():
                    yield self._parse(event.data)
            return
        yield self._parse(self._text(response))

    def _complaint(self, response: httpx2.Response) -> object:
        text = self._text(response)
        try:
            return self._parse(text)
        except ValueError:
            return text or response.reason_phrase

    def _text(self, response: httpx2.Response) -> str:
        body = bytearray()
        for chunk in response.iter_bytes():
            self._check_size(response)
            body += chunk
        return body.decode("utf-8-sig", errors="replace")

    def _parse(self, text: str) -> object:
        self._flight.last_text = text
        # Unlike the json module, it refuses what could not be sent back or logged: half a
        # character, NaN, and nesting without end.
        return from_json(text, allow_inf_nan=False)

    def _check_size(self, response: httpx2.Response) -> None:
        if response.num_bytes_downloaded > _MAX_REPLY_BYTES:
            limit = _MAX_REPLY_BYTES // 2**20
            raise FaultError("lasting", f"{self._host} sent a reply of more than {limit} MB.")

    def _reported(self, error: ReportedError, headers: httpx2.Headers) -> FaultError:
        address = self._address
        if error.status == 401 or "invalid_api_key" in error.codes:
            problem = "rejected the API key in" if address.key else "needs an API key. Set"
            return FaultError("lasting", f"{self._host} {problem} {address.key_from}.")
        error.detail = self._without_key(error.detail)
        return classify(error, self._host, headers)

    def _broken(self, error: Exception) -> FaultError:
        if time.monotonic() >= self._flight.deadline:
            message = f"The model at {self._host} did not reply in time (--model-timeout)."
            return FaultError("timeout", message)
        start = shortened(self._without_key(self._flight.last_text))
        if isinstance(error, CutShortError) and self._flight.is_stream:
            return FaultError("passing", f"The reply from {self._host} ended early.")
        if isinstance(error, ValueError | CutShortError):
            return FaultError(
                "passing", f"{self._host} sent no chat reply, but: {start or 'nothing'}"
            )
        cause = shortened(self._without_key(str(error.__cause__ or error)))
        return FaultError("passing", f"Cannot reach the model at {self._host}: {cause}.")

    def _without_key(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        return text.replace(self._address.key, "***") if self._address.key else text


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _headers(address: Address) -> dict[str, str]:
    # Some servers that want no key still want the header.
    own = {"Authorization": f"Bearer {address.key or 'none'}", "User-Agent": "nlsql"}
    if not (is_for_openai(address.base_url) and any(map(os.environ.get, _OPENAI_VARIABLES))):
        return own
    # OpenAI's client knows what its variables mean. It takes longer to import than all the rest
    # of a question, and would send them to any endpoint, so it is asked for nothing else.
    import openai

    with openai.OpenAI(api_key=address.key or "none", base_url=address.base_url) as client:
        return own | {
            name: value for name, value in client.default_headers.items() if isinstance(value, str)
        }
