"""Rewrites the connection strings that hosts hand out as URLs in SQLAlchemy's form."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from urllib.parse import parse_qsl, quote, unquote, urlencode

from nlsql.core.paths import has_fields
from nlsql.errors import UsageError

FIELD = re.compile(r"""([^;=]+)=(\s*(?:\{(?:[^}]|\}\})*\}|"[^"]*"|'[^']*')(?=\s*(?:;|$))|[^;]*)""")
# As a host's Copy button or a .env file gives it.
_WRAPPED = re.compile(r"""(?:psql +|(?:export +)?[A-Z_]+=)?(["']?)(?P<url>[a-z][\w+:]+://.*)\1""")
_STARTS_AS_ODBC = re.compile(r"(?!password=)[\w ]+=[^;=]*;")

_SCHEMES = {
    **{name: name for name in ("postgresql", "mysql", "mariadb", "trino", "clickhouse")},
    **{name: name for name in ("snowflake", "databricks", "bigquery")},
    "ch": "clickhouse",
    "redshift": "postgresql",
    "sqlserver": "mssql+mssqlpython",
}
# Names are without case, blanks and underscores.
_PARTS = {
    **dict.fromkeys(("user", "username", "userid", "uid"), "user"),
    **dict.fromkeys(("password", "pwd"), "password"),
    **dict.fromkeys(("database", "databasename", "db", "dbname", "initialcatalog"), "database"),
    **dict.fromkeys(("host", "server", "servername", "datasource", "projectid"), "host"),
    **dict.fromkeys(("port", "portnumber"), "port"),
    "defaultdataset": "database",
}
_RENAMED = {
    **dict.fromkeys(("currentschema", "searchpath", "connschema"), "schema"),
    "accesstoken": "access_token",
    "applicationname": "application_name",
    "conncatalog": "catalog",
    "httppath": "http_path",
    "oauthpvtkeypath": "credentials_path",
    "sslmode": "sslmode",
    "targetservertype": "target_session_attrs",
}
_VALUES = {
    "master": "primary",
    **dict.fromkeys(("slave", "secondary"), "standby"),
    **dict.fromkeys(("preferslave", "prefersecondary"), "prefer-standby"),
}
# These tune another client's pool, buffers or Java types.
_OTHER_CLIENTS = frozenset(
    """pgbouncer supa uselibpqcompat connectionlimit pooltimeout statementcachesize sockettimeout
    maxidleconnectionlifetime maxconnectionlifetime""".split()
)
_OTHER_DRIVERS = _OTHER_CLIENTS | frozenset(
    """connecttimeout connectiontimeout logintimeout timeout commandtimeout tcpkeepalive pooling
    preparethreshold defaultrowfetchsize rewritebatchedinserts rewritebatchedstatements stringtype
    useunicode characterencoding servertimezone autoreconnect allowpublickeyretrieval
    zerodatetimebehavior uselegacydatetimecode allowmultiqueries usecursorfetch driver oauthtype
    persistsecurityinfo multipleactiveresultsets transportmode authmech loadbalancehosts""".split()
)
_MSSQL_WORDS = {"true": "yes", "false": "no"}


def as_url(location: str) -> str:
    """Return a URL that may hold its secrets. Anything else, such as a path, is left as it is."""
    text = location.strip()
    if wrapped := _WRAPPED.fullmatch(text):
        location = text = wrapped["url"]
    if re.match(r"(?:mysql|mariadb|psql) -", text) and not os.path.lexists(text):
        raise UsageError("--db takes a URL, such as mysql://user@host/database, and no command.")
    if has_fields(location):
        return _from_fields(text) if _STARTS_AS_ODBC.match(text) else _from_libpq(text)
    if text.lower().startswith(("jdbc:", "sqlserver://")):
        return _from_jdbc(re.sub("(?i)^jdbc:", "", text))
    if spark := re.fullmatch(r"(sc://[^;?]*);(.*)", text):
        pairs = (own.partition("=") for own in spark[2].split(";") if own)
        return f"{spark[1]}?{urlencode({name: unquote(value) for name, _, value in pairs})}"
    return location


def for_driver(scheme: str, address: str, pairs: list[str]) -> tuple[str, list[str]]:
    """Drop the parameters of other clients, and move a list of hosts into the parameters."""
    if not scheme.lower().startswith(("postgres", "mysql", "mariadb", "cockroach")):
        return address, pairs
    pairs = [own for own in pairs if _plain(own.partition("=")[0]) not in _OTHER_CLIENTS]
    hosts, _, database = address.partition("/")
    if "," not in hosts:
        return address, pairs
    if scheme.lower().startswith("m"):
        raise UsageError("MySQL's driver takes one host. Leave the others out of the URL.")
    parts = [re.fullmatch(r"\[?(.*?)\]?(?::(\d+))?", own) for own in hosts.split(",")]
    names, ports = zip(*(own.groups("5432") for own in parts if own), strict=True)
    return f"/{database}", [f"host={','.join(names)}", f"port={','.join(ports)}", *pairs]


def fields_of(text: str) -> dict[str, str]:
    """Read the NAME=VALUE; fields of ODBC, ADO.NET and some JDBC drivers."""

    def unquoted(value: str) -> str:
        is_quoted = value[:1] + value[-1:] in ("{}", '""', "''") and len(value) > 1
        return value[1:-1].replace("}}", "}") if is_quoted else value

    return {name.strip().lower(): unquoted(value.strip()) for name, value in FIELD.findall(text)}


def _from_libpq(text: str) -> str:
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise UsageError(
            "The postgresql driver is missing. Install nlsql's postgres extra, "
            'or run: pip install "psycopg[binary]"'
        ) from None
    try:
        options = {name: str(value) for name, value in conninfo_to_dict(text).items()}
    except ProgrammingError:
        # Its message could quote a part of the password.
        raise UsageError(
            "libpq cannot read the connection string. Check each name, and write a value that "
            "has a space as 'a b'."
        ) from None
    parts = {
        _PARTS[own]: options.pop(own) for own in ("user", "password", "dbname") if own in options
    }
    if re.fullmatch(r"[\w.-]+", options.get("host", "")) and "," not in options.get("port", ""):
        parts |= {own: options.pop(own) for own in ("host", "port") if own in options}
    if "port" in options and "," not in options["port"]:
        options["port"] = ",".join([options["port"]] * len(options.get("host", "").split(",")))
    return _url("postgresql", parts, options)


def _from_fields(text: str) -> str:
    fields = fields_of(text)
    # Npgsql's strings name a host, or else a port by itself, and SQL Server's do neither.
    is_postgresql = "host" in fields or "postgres" in fields.get("driver", "").lower()
    if "port" in fields and not is_postgresql:
        if fields["port"] == "3306" or (fields["port"] != "5432" and "user id" not in fields):
            raise UsageError("It is unclear which engine the connection string is for. Give a URL.")
        is_postgresql = True
    if is_postgresql:
        # Its SSL Mode says how much to verify.
        fields.pop("trust server certificate", None)
    return _translated("postgresql" if is_postgresql else "sqlserver", {}, fields)


def _from_jdbc(text: str) -> str:
    engine, _, rest = text.partition(":")
    engine = engine.lower()
    if engine in ("sqlite", "duckdb"):
        return rest.partition("?")[0].removeprefix("file:")
    if engine not in _SCHEMES:
        raise UsageError("nlsql does not know this JDBC driver. Give a SQLAlchemy URL.")
    options = {}
    if transport := re.match(r"(https?):", rest):
        options["http_scheme"], rest = transport[1], rest[transport.end() :]
    if ";" in rest.partition("?")[0] or engine in ("sqlserver", "databricks", "bigquery"):
        rest, _, fields = rest.partition(";")
        options |= fields_of(fields)
    else:
        rest, _, query = rest.partition("?")
        options |= parse_qsl(query)
    found = re.fullmatch(r"(?://(?:([^:@]*)(?::(.*))?@)?([^/]*)/?)?(.*)", rest, re.DOTALL)
    assert found
    names = ("user", "password", "host", "database")
    parts = {name: unquote(own) for name, own in zip(names, found.groups(), strict=True) if own}
    if engine == "bigquery":
        parts = {}
    elif engine == "databricks":
        options.setdefault("schema", parts.pop("database", "default"))
    return _translated(engine, parts, options)


def _translated(engine: str, parts: dict[str, str], given: Mapping[str, str]) -> str:
    """Build the URL for another driver's names. Those that are not known go on as they are."""
    _check_end_of_password(given)
    options = {}
    for name, value in given.items():
        if (plain := _plain(name)) in _PARTS:
            parts[_PARTS[plain]] = value
        elif plain not in _OTHER_DRIVERS:
            options[_RENAMED.get(plain, name)] = value
    if wanted := options.get("target_session_attrs"):
        options["target_session_attrs"] = _VALUES.get(wanted.lower(), wanted)
    if engine == "sqlserver":
        parts["host"] = parts.get("host", "").removeprefix("tcp:").replace(",", ":")
        options = {name: _MSSQL_WORDS.get(own.lower(), own) for name, own in options.items()}
        options.pop("application_name", None)
    elif engine in ("postgresql", "redshift") and options.get("ssl") == "true":
        # That is what it means to Java's driver, unless its factory verifies nothing.
        is_lax = options.pop("sslfactory", "").endswith("NonValidatingFactory")
        options.setdefault("sslmode", "require" if is_lax else "verify-full")
    elif engine == "snowflake" and "schema" in options:
        parts["database"] = f"{parts.get('database', '')}/{options.pop('schema')}"
    if engine == "redshift" and ":" not in parts.get("host", ""):
        parts.setdefault("port", "5439")
    return _url(_SCHEMES[engine], parts, options)


def _check_end_of_password(names: Iterable[str]) -> None:
    """What follows a password and is no word may be its tail, which a driver would quote."""
    for last, name in pairwise(names):
        is_a_word = _plain(name) in _PARTS or re.fullmatch(r"[A-Za-z_ .-]{3,}", name)
        if _PARTS.get(_plain(last)) == "password" and not is_a_word:
            raise UsageError(
                "It is unclear where the password in the connection string ends. Put one that "
                "has a ; in braces, and write & as %26."
            )


def _url(scheme: str, parts: Mapping[str, str], options: Mapping[str, str]) -> str:
    user, password = (quote(parts.get(own, ""), safe="") for own in ("user", "password"))
    account = f"{user}{':' * bool(password)}{password}{'@' * bool(user or password)}"
    address = ":".join(filter(None, map(parts.get, ("host", "port"))))
    query = "?" * bool(options) + urlencode(options, safe=",/")
    return f"{scheme}://{account}{address}/{quote(parts.get('database', ''))}{query}"


def _plain(name: str) -> str:
    return re.sub("[ _]", "", name.lower())
