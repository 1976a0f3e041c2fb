"""Reads a URL's TLS options in any client's spelling. Each is either honoured or refused."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from urllib.parse import parse_qsl

from sqlalchemy import URL

from nlsql.errors import UsageError


class Mode(IntEnum):
    DISABLED = 0
    ALLOWED = 1
    PREFERRED = 2
    REQUIRED = 3
    VERIFY_CA = 4
    VERIFY_IDENTITY = 5


Option = tuple[str, str]
Bounds = tuple[Mode, Mode]
"""The weakest and the strongest mode that agree with an option."""

_ANY = (Mode.DISABLED, Mode.VERIFY_IDENTITY)
_OFF = (Mode.DISABLED, Mode.DISABLED)
_ON = (Mode.REQUIRED, Mode.VERIFY_IDENTITY)
_UNVERIFIED = (Mode.DISABLED, Mode.REQUIRED)
_PREFERRED = (Mode.PREFERRED, Mode.PREFERRED)
_CA = (Mode.VERIFY_CA, Mode.VERIFY_IDENTITY)
_IDENTITY = (Mode.VERIFY_IDENTITY, Mode.VERIFY_IDENTITY)


def _flag(if_true: Bounds, if_false: Bounds) -> dict[str, Bounds]:
    true, false = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
    return dict.fromkeys(true, if_true) | dict.fromkeys(false, if_false)


_MODES = {
    **dict.fromkeys(("disable", "disabled"), _OFF),
    "allow": (Mode.ALLOWED, Mode.ALLOWED),
    **dict.fromkeys(("prefer", "preferred"), _PREFERRED),
    **dict.fromkeys(("require", "required"), _ON),
    "verify-ca": _CA,
    **dict.fromkeys(("verify-full", "verify-identity"), _IDENTITY),
}
_SWITCH = _flag(_ON, _OFF) | _MODES | {"skip-verify": (Mode.REQUIRED, Mode.REQUIRED)}
_SCHEMES = {"https": _ON, "http": _OFF}
# Names are without case and punctuation.
_CHOICES: dict[str, dict[str, Bounds]] = {
    **dict.fromkeys(("sslmode", "tlsmode"), _MODES),
    **dict.fromkeys(("ssl", "tls", "usessl", "usetls", "secure"), _SWITCH),
    **dict.fromkeys(("requiressl", "requiretls"), _flag(_ON, _ANY)),
    **dict.fromkeys(("ssldisabled", "skipssl"), _flag(_OFF, _ON)),
    **dict.fromkeys(
        ("sslverifycert", "verifyservercertificate"),
        _flag(_CA, _UNVERIFIED),
    ),
    **dict.fromkeys(
        ("sslverifyidentity", "sslcheckhostname"),
        _flag(_IDENTITY, (Mode.DISABLED, Mode.VERIFY_CA)),
    ),
    **dict.fromkeys(("verify", "sslverifyservercert"), _flag(_IDENTITY, _UNVERIFIED)),
    "sslaccept": {"strict": _IDENTITY, "accept_invalid_certs": _UNVERIFIED},
    "sslverification": {"full": _IDENTITY, "ca": _CA, "none": _UNVERIFIED},
    **dict.fromkeys(("httpscheme", "interface", "protocol"), _SCHEMES),
}
_SETTINGS = {
    **dict.fromkeys(("sslca", "sslrootcert", "verify", "cacert"), "ca"),
    **dict.fromkeys(("sslcert", "cert", "clientcert"), "cert"),
    **dict.fromkeys(("sslkey", "key", "clientcertkey"), "key"),
    **dict.fromkeys(("sslpassword", "sslkeypassword"), "key_password"),
    "sslcapath": "capath",
    "sslcipher": "cipher",
}
# libpq's gsslib only happens to hold the letters.
_ABOUT_TLS = re.compile(
    r"(?<!^g)ssl|tls|https|cert|verif|encrypt|securetransport|(?:trust|key)store|scheme|"
    r"^(?:key|ca|cafile|capath|secure|insecure|interface|protocol)$"
)


@dataclass(frozen=True)
class Tls:
    mode: Mode | None = None
    """None if nothing was asked."""
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Any of ca, capath, cert, key, key_password and cipher."""


@dataclass(frozen=True)
class TlsSupport:
    """What one driver can do about TLS."""

    settings: Collection[str]
    own_options: Collection[str] = ()
    """These look like TLS options, and go to the driver as they are."""
    when_on: Mode = Mode.REQUIRED
    """The mode for a request that does not say how much to verify."""
    with_ca: Mode = Mode.VERIFY_IDENTITY
    """The same, if it names a certificate authority."""


def split_tls(
    database: str, url: URL, driver: TlsSupport, defaults: Iterable[Option] = ()
) -> tuple[URL, Tls]:
    """Return the URL without TLS options, and their meaning. `defaults` are an option file's."""
    options = [
        (key, value)
        for key, values in url.normalized_query.items()
        for value in values
        if is_about_tls(key) and key not in driver.own_options
    ]
    given = {_normalized(key) for key, _ in options}
    url = url.difference_update_query([key for key, _ in options])
    options += [(key, value) for key, value in defaults if _normalized(key) not in given]
    suffix = url.drivername.partition("+")[2].lower()
    if suffix in ("http", "https", "ssl", "tls"):
        options.append(("http_scheme", suffix) if "http" in suffix else (suffix, "true"))
    try:
        return url, _interpret(options, driver) if options else Tls()
    except ValueError as error:
        raise tls_error(database, str(error)) from None


def is_about_tls(key: str) -> bool:
    return bool(_ABOUT_TLS.search(_normalized(key)))


def tls_error(database: str, cause: str) -> UsageError:
    return UsageError(f"Cannot use the TLS options of {database}: {cause}.")


def check_url_syntax(database: str, location: str) -> None:
    """Refuse a TLS option that parsing would lose: one with no value, or after a ; or second ?."""
    for key, value in parse_qsl(location.partition("?")[2], keep_blank_values=True):
        if not value and is_about_tls(key):
            raise tls_error(database, f"{key} has no value")
        if key == "odbc_connect":
            continue
        for inner in re.findall(r"[;?](\w[\w-]*)=", value):
            if is_about_tls(inner):
                raise tls_error(database, f"{inner} must follow an &")


def check_files(database: str, tls: Tls) -> None:
    for setting in ("ca", "capath", "cert", "key"):
        if (path := tls.settings.get(setting)) and not Path(path).exists():
            raise tls_error(database, f"{path} does not exist")
    if "key" in tls.settings and "cert" not in tls.settings:
        raise tls_error(database, "there is a client key but no certificate (sslcert)")


def _interpret(options: list[Option], driver: TlsSupport) -> Tls:
    bounds: dict[str, Bounds] = {}
    settings: dict[str, str] = {}
    for key, value in options:
        choices = _CHOICES.get(_normalized(key), {})
        setting = _SETTINGS.get(_normalized(key))
        if chosen := next((own for word, own in choices.items() if _same(word, value)), None):
            bounds[f"{key}={value}"] = chosen
        elif setting and setting in driver.settings:
            # Trino's driver takes the path as JSON.
            value = value.strip('"') if _normalized(key) == "verify" else value
            if settings.setdefault(setting, value) != value:
                raise ValueError(f"{key} is given twice, with different values")
            bounds[key] = (Mode.ALLOWED, Mode.VERIFY_IDENTITY)
        elif choices:
            raise ValueError(f"{key} must be one of {', '.join(choices)}")
        else:
            raise ValueError(
                f"{key} is not supported for this engine. "
                "Use sslmode, sslrootcert, sslcert and sslkey"
            )
    if len(bounds) == 1 and "key_password" in settings:
        # It unlocks a key that the driver may find by itself, and asks for nothing.
        return Tls(None, settings)
    strictest = max(bounds, key=lambda option: bounds[option][0])
    laxest = min(bounds, key=lambda option: bounds[option][1])
    floor, ceiling = bounds[strictest][0], bounds[laxest][1]
    if floor > ceiling:
        raise ValueError(f"{strictest} contradicts {laxest}")
    return Tls(min(ceiling, max(floor, _usual_mode(options, floor, settings, driver))), settings)


def _usual_mode(
    options: list[Option], floor: Mode, settings: Mapping[str, str], driver: TlsSupport
) -> Mode:
    """Choose the mode when the options allow more than one."""
    names_a_mode = floor >= Mode.VERIFY_CA or any(
        _same(word, value) for _, value in options for word in _MODES
    )
    if "ca" in settings or "capath" in settings:
        return Mode.VERIFY_CA if names_a_mode else driver.with_ca
    return floor if names_a_mode else driver.when_on


def _same(word: str, value: str) -> bool:
    return _normalized(word) == _normalized(value)


def _normalized(text: str) -> str:
    return re.sub(r"[-_. ]", "", text.lower())
