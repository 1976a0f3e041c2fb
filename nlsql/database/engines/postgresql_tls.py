"""TLS for libpq, which knows one spelling of each option, and skips them all on a Unix socket."""

import os

from sqlalchemy import URL

from nlsql.database.engines.tls import Mode, TlsSupport, split_tls, tls_error

_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_NAMES = {"ca": "sslrootcert", "cert": "sslcert", "key": "sslkey", "key_password": "sslpassword"}
_LIBPQ = TlsSupport(
    settings=_NAMES,
    own_options="sslcertmode sslcompression sslcrl sslcrldir sslkeylogfile sslnegotiation sslsni "
    "ssl_min_protocol_version ssl_max_protocol_version".split(),
    with_ca=Mode.VERIFY_CA,
)


def with_libpq_tls(database: str, url: URL) -> URL:
    """The URL, with its TLS options as libpq spells them."""
    is_explicit = "sslmode" in url.query
    url, tls = split_tls(database, url, _LIBPQ)
    options = {_NAMES[setting]: value for setting, value in tls.settings.items()}
    if (mode := tls.mode) is None:
        return url.update_query_dict(options)
    if mode >= Mode.REQUIRED:
        if _is_unix_socket(url):
            raise tls_error(database, "PostgreSQL has no TLS on a Unix socket. Name a host")
        # With a Kerberos ticket at hand, libpq would use that in place of TLS.
        options["gssencmode"] = "disable"
    if mode >= Mode.REQUIRED and not is_explicit:
        # A mode that is only implied must not weaken what libpq would have chosen.
        is_system = options.get("sslrootcert") == "system"
        usual = "verify-full" if is_system else os.environ.get("PGSSLMODE")
        mode = max(mode, Mode(_MODES.index(usual))) if usual in _MODES else mode
    return url.set(query={**options, **url.query, "sslmode": _MODES[mode]})


def _is_unix_socket(url: URL) -> bool:
    query, variables = url.normalized_query, os.environ
    if {"hostaddr", "service"} & set(query) or {"PGHOSTADDR", "PGSERVICE"} & set(variables):
        return False
    hosts = ",".join(query.get("host", ())) or url.host or variables.get("PGHOST", "")
    # Windows has no default socket.
    return any(
        host.startswith(("/", "@")) or (not host and os.name != "nt") for host in hosts.split(",")
    )
