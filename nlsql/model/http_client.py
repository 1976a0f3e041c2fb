"""The HTTP client under the SDK. It keeps to one host, a deadline and a size of reply."""

import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Timer, local
from typing import Any

import httpx2

from nlsql.errors import UsageError
from nlsql.model.transport import FaultError

_CONNECT_SECONDS = 5
_MAX_REPLY_BYTES = 32 * 2**20
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _InFlight(local):
    """The state of the request that this thread is making."""

    deadline: float
    resources: ExitStack
    meanwhile: Callable[[], None]


class HttpClient(httpx2.Client):
    def __init__(self, url: httpx2.URL) -> None:
        self._url, self._flight = url, _InFlight()
        is_plain = url.scheme == "http"
        try:
            super().__init__(
                follow_redirects=True,
                # Loading certificates is slow, and a plain server on its own port has none.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain and url.port else True,
                # What is meant for this machine must not leave it through a proxy.
                trust_env=not (is_plain and url.host in _LOOPBACK),
                event_hooks={
                    "request": [self._stay_on_host, self._use_the_wait],
                    "response": [self._limit],
                },
            )
        except OSError as error:
            raise UsageError(
                f"Cannot load the certificates in SSL_CERT_FILE or SSL_CERT_DIR: {error.strerror}."
            ) from None
        except (ImportError, ValueError, httpx2.InvalidURL):
            # The error is not quoted, since a proxy's URL may hold a password.
            raise UsageError(
                "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. It must look like "
                "http://HOST:PORT or socks5://HOST:PORT, and NO_PROXY must list hosts."
            ) from None

    @contextmanager
    def within(
        self, seconds: float, meanwhile: Callable[[], None] = lambda: None
    ) -> Iterator[httpx2.Timeout]:
        """Cut this thread's responses off after `seconds`. Yields the timeout to send them with."""
        self._flight.deadline, self._flight.meanwhile = time.monotonic() + seconds, meanwhile
        with ExitStack() as self._flight.resources:
            yield httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))

    @property
    def seconds_left(self) -> float:
        return self._flight.deadline - time.monotonic()

    def _stay_on_host(self, request: httpx2.Request) -> None:
        """Refuse a redirect that would take the headers, and the data, somewhere else."""
        own, url = self._url, request.url
        if (url.host, url.port) != (own.host, own.port) or url.scheme not in (own.scheme, "https"):
            redirect = f"{own.netloc.decode()} redirects to {url.scheme}://{url.netloc.decode()}"
            raise FaultError("permanent", f"{redirect}. If you trust it, use --base-url.")

    def _use_the_wait(self, request: httpx2.Request) -> None:
        def trace(event: str, details: dict[str, Any]) -> None:
            # A proxy's CONNECT is traced too, and comes before the request itself.
            if (
                event.endswith("receive_response_headers.started")
                and details["request"].method == b"POST"
            ):
                self._flight.meanwhile()

        request.extensions["trace"] = trace

    def _limit(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _CappedBody(response.stream, self._url.netloc.decode())
        self._flight.resources.enter_context(closing(response))
        # The client's timeout restarts with each byte, and some providers trickle blanks.
        if stream := response.extensions.get("network_stream"):
            watchdog = Timer(self.seconds_left, _hang_up, [stream.get_extra_info("socket")])
            watchdog.daemon = True
            watchdog.start()
            self._flight.resources.callback(watchdog.cancel)


class _CappedBody(httpx2.SyncByteStream):
    """The SDK buffers a line or a body of any length, so the limit has to lie beneath it."""

    def __init__(self, body: httpx2.SyncByteStream, host: str) -> None:
        self._body, self._host = body, host

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._body:
            size += len(chunk)
            if size > _MAX_REPLY_BYTES:
                limit = _MAX_REPLY_BYTES // 2**20
                raise FaultError("permanent", f"{self._host} sent a reply of more than {limit} MB.")
            yield chunk

    def close(self) -> None:
        self._body.close()


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
