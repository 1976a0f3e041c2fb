"""TLS for Trino, whose SQLAlchemy dialect ignores every option that it does not know."""

import warnings
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from sqlalchemy import URL
from urllib3.exceptions import InsecureRequestWarning

from nlsql.database.engines.tls import Mode, Tls, TlsSupport, check_files, split_tls, tls_error
from nlsql.errors import DatabaseError

_HTTPS_PORT = 443
_TRINO = TlsSupport(settings={"ca", "cert", "key"}, when_on=Mode.VERIFY_IDENTITY)


def split_trino_tls(database: str, url: URL) -> tuple[URL, Tls]:
    url, tls = split_tls(database, url, _TRINO)
    if tls.mode is None:
        return url, Tls(Mode.VERIFY_IDENTITY if url.port == _HTTPS_PORT else Mode.DISABLED)
    if tls.mode in (Mode.ALLOWED, Mode.PREFERRED):
        raise tls_error(database, "a port of Trino has TLS or has not. Use ssl=true or ssl=false")
    check_files(database, tls)
    return url, tls


def http_arguments(tls: Tls) -> dict[str, object]:
    if tls.mode is Mode.DISABLED:
        return {"http_scheme": "http"}
    return {"http_scheme": "https", "http_session": _HttpsSession(tls)}


class _HttpsSession(requests.Session):
    def __init__(self, tls: Tls) -> None:
        super().__init__()
        self.verify = tls.settings.get("ca", True)
        if tls.mode is Mode.REQUIRED:
            self.verify = False
            # The user asked for this, and the warning would land on the live view.
            warnings.simplefilter("ignore", InsecureRequestWarning)
        elif tls.mode is Mode.VERIFY_CA:
            self.mount("https://", _AnyHostAdapter())
        if cert := tls.settings.get("cert"):
            self.cert = (cert, tls.settings.get("key", cert))

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # The server names the address of each next page, and behind a proxy may name a plain one.
        if not str(request.url).lower().startswith("https://"):
            raise DatabaseError(
                "Trino sent nlsql on to an address without TLS. If it is behind a proxy, set "
                "http-server.process-forwarded=true on the coordinator."
            )
        # Otherwise REQUESTS_CA_BUNDLE takes the place of what the URL asks for.
        if self.verify is not True:
            options["verify"] = self.verify
        return super().send(request, **options)


class _AnyHostAdapter(HTTPAdapter):
    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, assert_hostname=False)
