"""Splits the password and other secrets off a URL at once, and masks them in any text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote_plus, unquote, unquote_plus

from nlsql.database.sources.connection_strings import FIELD, as_url, fields_of, for_driver
from nlsql.errors import UsageError

MASK = "***"

_SECRET_NAME = re.compile(
    r"(?<!by)pass(?:w|ph|code|[_-]|$)|pwd|token|secret|cred(?:ential|s?$)|header|cookie|jwt|"
    r"keys?(?:[_-]?(?:id|pem|data|content|json|base64|b64|bytes|string|value))?$|private.?key|"
    r"bearer|assertion|signature|authorization|auth.?(?:code|string|data)|"
    r"^o?auth$|(?:^|[_.-])(?:pw|pin|pat|sas|sig|t?otp)$",
    re.IGNORECASE,
)
# These say where a secret is or what kind it is, and a saved question needs them.
_ABOUT_A_SECRET = re.compile(r"(?:file|path|dir|type|method|mode|public_key)$|^ssl_?key$", re.I)
_TLS_FLAG = re.compile(r"(?:use|require)?[_-]?(?:ssl|tls)", re.IGNORECASE)
_INNER_NAME = re.compile(r"""([\w.-]+)(?:\s*=|["']\s*:)""")
_HOST_THEN_PARAMETERS = re.compile(r"(?:^|@)[\w.,%\[\]:-]*(?:/[^?@]*)?\?[\w%.-]+=")
_USER_PASSWORD = re.compile(r"(?<=:/)(/?[^\s:/]*:)(?:\S+|(?!\d+\b|[/\\]).+)(?=@)")
_ASSIGNMENT = re.compile(
    r"\b((?:\w*(?:password|passwd|passphrase|token|secret)|pwd)\s*=\s*)(?!\*\*\*)"
    r"(?:'(?:[^'\\]|\\.)*'|\{[^}]*\}|[^\s&;])+",
    re.I,
)
_NO_SCHEME = re.compile(r"^([\w.-]+:)[^\\/].*(?=@)")
# A web address is more likely to be data. A value may hold spaces, so the URL ends with the line.
_URL_PARAMETERS = re.compile(r"((?<![\w+])(?!https?:)[\w+]{2,}:/[^\s?;]*[?;])(.*)", re.IGNORECASE)

# In a string of fields. Its value may hold anything, so the mask runs to the end of the line.
_KEYWORD_PASSWORD = re.compile(
    r"((?:jdbc:|sqlserver://|sc://|\b(?:host|dbname|service|server|data source)=)"
    r"[^\n]*?\b(?:password|pwd|token)\s*=\s*)(?!\*\*\*).*",
    re.IGNORECASE,
)

_in_use: set[str] = set()


@dataclass(frozen=True)
class Credentials:
    password: str | None = field(default=None, repr=False)
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The URL's secret parameters, decoded."""
    masked: tuple[str, ...] = ()
    """The secret parameters for which the URL had only a mask."""


def split_credentials(location: str) -> tuple[str, Credentials]:
    """Return the URL with no password and its secret parameters masked, and the secrets.

    The password may hold @, # or / unencoded.
    """
    location = as_url(location)
    scheme, separator, rest = location.strip().partition("://")
    if not separator:
        return location, Credentials()
    # A file's path may hold an @.
    account, at, address = ("", "", rest) if rest.startswith("/") else rest.rpartition("@")
    if (at and _HOST_THEN_PARAMETERS.search(account)) or (not at and _lacks_host(rest)):
        raise UsageError(
            "It is unclear where the password in the database URL ends. Write the URL as "
            "scheme://user:password@host/database, with any other @ as %40 and any ? as %3F."
        )
    user, _, password = account.partition(":")
    address, _, query = address.partition("?")
    if re.search("[;&]", address) and _holds_secret(unquote(address)):
        raise UsageError("A secret in a database URL must be a parameter, which follows a ?.")
    pairs, secrets, masked = [], {}, []
    # Drivers are not given a piece with no =, which may be the tail of a secret with an & in it.
    for pair in (pair for pair in query.split("&") if "=" in pair or _TLS_FLAG.match(pair)):
        raw_name, _, raw_value = pair.partition("=")
        name, value = unquote_plus(raw_name), unquote_plus(raw_value)
        # Trino's `key` is the path of a file.
        is_path = name == "key" and scheme.lower().startswith("trino")
        if name.lower() in ("password", "passwd"):
            password = raw_value
        elif is_path or (shown := _masked(name, value)) is None:
            pairs.append(pair)
        else:
            pairs.append(f"{raw_name}={quote_plus(shown, safe='*')}")
            if shown == value:
                masked.append(name)
            else:
                secrets[name] = value
    address, pairs = for_driver(scheme, address, pairs)
    url = f"{scheme}://{user.replace('@', '%40')}{at}{address}"
    credentials = Credentials(unquote(password) or None, secrets, tuple(masked))
    return f"{url}?{'&'.join(pairs)}" if pairs else url, credentials


def hide_from_now_on(secrets: Iterable[str]) -> None:
    """Have `hide_passwords` mask these values in this process, since a driver may quote them."""
    for value in secrets:
        _in_use.update(_secret_parts(value))


def hide_passwords(text: str, known: Iterable[str | None] = ()) -> str:
    for password in sorted(filter(None, {*known, *_in_use}), key=len, reverse=True):
        # A short password would otherwise blank out parts of ordinary words.
        edge = r"(?<!\w){}(?!\w)" if len(password) < 6 else "{}"
        text = re.sub(edge.format(re.escape(password)), MASK, text)
    text = _ASSIGNMENT.sub(rf"\1{MASK}", _hide_in_urls(text))
    return _NO_SCHEME.sub(rf"\1{MASK}", text) if " " not in text else text


def holds_url_password(text: str) -> bool:
    """Whether the text has a database URL with a password or any other secret in it."""
    return _hide_in_urls(text) != text


def _hide_in_urls(text: str) -> str:
    def hide(pair: str) -> str:
        name, _, value = pair.partition("=")
        # What follows a mask is the rest of a sentence.
        is_masked = value.startswith(MASK)
        if is_masked or _masked(unquote_plus(name), unquote_plus(value)) is None:
            return pair
        return f"{name}={MASK}"

    text = _KEYWORD_PASSWORD.sub(rf"\1{MASK}", text)
    text = _URL_PARAMETERS.sub(lambda url: url[1] + "&".join(map(hide, url[2].split("&"))), text)
    return _USER_PASSWORD.sub(rf"\1{MASK}", text)


def _masked(name: str, value: str) -> str | None:
    """Return the text to show for a parameter's value, or None if it holds no secret."""
    if not (value == MASK or (value and _is_secret_name(name)) or _holds_secret(value)):
        return None
    if name.lower() != "odbc_connect":
        return MASK
    # Its other fields say which database it is.
    return FIELD.sub(lambda pair: f"{pair[1]}={MASK}" if _holds_secret(pair[0]) else pair[0], value)


def _is_secret_name(name: str) -> bool:
    name = name.strip()
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def _holds_secret(value: str) -> bool:
    """Whether a secret is nested in the value, as in a connection string, JSON or a URL."""
    names = _INNER_NAME.findall(value)
    return any(map(_is_secret_name, names)) or bool(_USER_PASSWORD.search(value))


def _secret_parts(value: str) -> Iterator[str]:
    """Yield the value, and the pieces of it that a driver may send separately."""
    parts = [value]
    parts += [text for key, text in fields_of(value).items() if _is_secret_name(key)]
    with suppress(ValueError, TypeError):
        # Headers are a JSON object, and Trino's extra credentials a list of pairs.
        parts += map(str, dict(json.loads(value)).values())
    for part in parts:
        token = re.sub(r"(?i)^(?:bearer|basic) ", "", part.strip())
        yield from (part, token, quote_plus(part), repr(part)[1:-1])


def _lacks_host(rest: str) -> bool:
    """Detect `user:secret/database`, which would be read and shown as a host and a port."""
    return bool(re.match(r"[^/?\[:]*:(?!\d*(?:[/?,]|$))", rest))
