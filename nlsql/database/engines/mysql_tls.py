"""TLS for PyMySQL, whose own options take the text "false" for true and drop one another."""

import configparser
import ssl
from pathlib import Path

from pymysql.optionfile import Parser
from sqlalchemy import URL

from nlsql.database.engines.tls import (
    Mode,
    Option,
    Tls,
    TlsSupport,
    check_files,
    is_about_tls,
    split_tls,
    tls_error,
)
from nlsql.errors import UsageError

_PYMYSQL = TlsSupport(settings={"ca", "capath", "cert", "key", "key_password", "cipher"})
_CLIENT_GROUPS = ("client-server", "client", "client-mariadb", "mysql", "mariadb-client")


def pymysql_tls(database: str, url: URL) -> tuple[URL, dict[str, object]]:
    """The URL without its TLS options, and the arguments that PyMySQL needs in their place."""
    url, tls = split_tls(database, url, _PYMYSQL, _from_option_file(url))
    if tls.mode is None:
        return url, {}
    if tls.mode is Mode.DISABLED:
        return url, {"ssl_disabled": True}
    if tls.mode < Mode.REQUIRED:
        if tls.settings:
            raise tls_error(database, "certificates and ciphers need sslmode=require or stricter")
        return url, {}
    check_files(database, tls)
    try:
        # Given a context, PyMySQL gives up on a server without TLS before it logs in.
        return url, {"ssl": _context(tls)}
    except OSError as error:
        cause = f"a certificate, key, key password or cipher is not valid ({error})"
        raise tls_error(database, cause) from None


def _context(tls: Tls) -> ssl.SSLContext:
    settings = tls.settings
    context = ssl.create_default_context(cafile=settings.get("ca"), capath=settings.get("capath"))
    # The certificates that MySQL generates for itself fail Python 3.13's strict checks.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = tls.mode is Mode.VERIFY_IDENTITY
    if tls.mode is Mode.REQUIRED:
        context.verify_mode = ssl.CERT_NONE
    if "cert" in settings:
        # With no password at all, OpenSSL would ask for one at the terminal.
        password = settings.get("key_password", "")
        context.load_cert_chain(settings["cert"], settings.get("key"), password)
    if "cipher" in settings:
        context.set_ciphers(settings["cipher"])
    return context


def _from_option_file(url: URL) -> list[Option]:
    """PyMySQL reads the same file, but skips ssl-mode and the other groups of the usual client."""
    query = {key: values[-1] for key, values in url.normalized_query.items()}
    if not (query.get("read_default_file") or query.get("read_default_group")):
        return []
    path = Path(query.get("read_default_file", "/etc/my.cnf")).expanduser()
    group = query.get("read_default_group", "client")
    parser = Parser()
    try:
        parser.read(path)
    except (configparser.Error, UnicodeError):
        # The error would quote a line, which may hold the password.
        raise UsageError(f"{path} is not an option file that PyMySQL can read.") from None
    groups = filter(parser.has_section, dict.fromkeys([*_CLIENT_GROUPS, group]))
    options = {key: value for name in groups for key, value in parser.items(name)}
    return [
        (key.removeprefix("loose-"), "true" if value is None else value.strip("'\""))
        for key, value in options.items()
        if is_about_tls(key)
    ]
