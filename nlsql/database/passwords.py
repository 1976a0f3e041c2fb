"""Taking the password out of a URL at once, so that nothing later can show it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from nlsql.errors import UsageError

_PARAMETER = re.compile(r"(?<=[?&])(?:password|passwd)=([^&]*)&?", re.IGNORECASE)
_HOST_THEN_PARAMETERS = re.compile(r"(?:^|@)[\w.\[\]:-]*(?:/[^?@]*)?\?\w+=")
_IN_TEXT = re.compile(
    r"(?<=:/)(/?[^\s:/]*:)\S+(?=@)|\b((?:password|passwd|pwd|\w*token|secret)\s*=\s*)[^\s&;]+", re.I
)
_NO_SCHEME = re.compile(r"^([\w.-]+:)[^\\/].*(?=@)")


def split_password(location: str) -> tuple[str, str | None]:
    """The URL without its password, and the password. It may hold @, # or / unencoded."""
    scheme, separator, rest = location.strip().partition("://")
    if not separator:
        return location, None
    credentials, at, address = rest.rpartition("@")
    if (at and _HOST_THEN_PARAMETERS.search(credentials)) or (not at and _lacks_host(rest)):
        raise UsageError(
            "It is unclear where the password in the database URL ends. Write the URL as "
            "scheme://user:password@host/database, with any other @ as %40 and any ? as %3F."
        )
    user, _, password = credentials.partition(":")
    if parameter := _PARAMETER.search(address):
        password, address = parameter[1], _PARAMETER.sub("", address).rstrip("?&")
    return f"{scheme}://{user.replace('@', '%40')}{at}{address}", unquote(password) or None


def hide_passwords(text: str, known: Iterable[str | None] = ()) -> str:
    for password in filter(None, known):
        # A short password would otherwise blank out parts of ordinary words.
        edge = r"(?<!\w){}(?!\w)" if len(password) < 6 else "{}"
        text = re.sub(edge.format(re.escape(password)), "***", text)
    text = _IN_TEXT.sub(lambda match: f"{match[1] or match[2]}***", text)
    return _NO_SCHEME.sub(r"\1***", text) if " " not in text else text


def holds_url_password(text: str) -> bool:
    return any(match[1] for match in _IN_TEXT.finditer(text))


def _lacks_host(rest: str) -> bool:
    """`user:secret/database` would be read as a host and a port, and shown as them."""
    return bool(re.match(r"[^/?\[:]*:(?!\d*(?:[/?,]|$))", rest))
