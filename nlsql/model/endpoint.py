"""An OpenAI-compatible endpoint: one attempt over HTTP, which ends on time whatever is sent."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from threading import Timer, local
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic_core import from_json

from nlsql.model import chat_api, responses_api
from nlsql.model.address import Address, is_for_openai
from nlsql.model.faults import CutShortError, FaultError, ReportedError, classify, shortened
from nlsql.model.transport import Arriving, Attempt

_CONNECT_SECONDS = 5
_MAX_REPLY_BYTES = 32 * 2**20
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
        self._client = openai.OpenAI(
            base_url=address.base_url,
            # The client insists on a key, even for a server that wants none.
            api_key=address.key or "none",
            # Its own retries are silent, and include those that cannot help.
            max_retries=0,
            default_headers=_withheld_headers(address),  # type: ignore[arg-type]
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [self._stay_on_host], "response": [self._watch]}
            ),
        )

    def send(self, attempt: Attempt) -> Arriving:
        path, assemble = _APIS[attempt.api]
        timeout = openai.Timeout(attempt.seconds, connect=min(attempt.seconds, _CONNECT_SECONDS))
        flight = self._flight
        flight.deadline, flight.last_text = time.monotonic() + attempt.seconds, ""
        try:
            with ExitStack() as flight.resources:
                response = self._client.post(
                    path,
                    cast_to=httpx2.Response,
                    body=attempt.body,
                    options={"timeout": timeout},
                    stream=True,
                )
                return (yield from assemble(self._payloads(response)))
        except openai.APIStatusError as error:
            reported = ReportedError(error.body, error.status_code)
            raise self._reported(reported, error.response.headers) from None
        except ReportedError as error:
            raise self._reported(error, httpx2.Headers()) from None
        except (openai.APIError, httpx2.HTTPError, CutShortError, ValueError) as error:
            raise self._broken(error) from None

    def close(self) -> None:
        self._client.close()

    def _stay_on_host(self, request: httpx2.Request) -> None:
        """A redirect would take the organisation's headers, and the data, somewhere else."""
        own, url = self._client.base_url, request.url
        if (url.host, url.port) != (own.host, own.port) or url.scheme not in (own.scheme, "https"):
            elsewhere = f"{url.scheme}://{url.netloc.decode()}"
            message = f"{self._host} redirects to {elsewhere}. If you trust it, use --base-url."
            raise _ElsewhereError("lasting", message)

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
        body = bytearray()
        for chunk in response.iter_bytes():
            self._check_size(response)
            body += chunk
        yield self._parse(body.decode("utf-8-sig", errors="replace"))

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


class _ElsewhereError(FaultError, openai.OpenAIError):
    """The client lets only its own kind of error through unchanged."""


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _withheld_headers(address: Address) -> dict[str, openai.Omit | str]:
    """The client reads headers meant for OpenAI from the environment, and sends them anywhere."""
    if is_for_openai(address.base_url):
        return {}
    custom = re.findall(r"^\s*([^:\n]+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
    withheld = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
    return {**withheld, "Authorization": f"Bearer {address.key or 'none'}"}
