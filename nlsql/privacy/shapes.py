"""Values that give themselves away by their form, such as an e-mail address or an API key."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Literal

from nlsql.privacy.kinds import Kind, Span
from nlsql.privacy.names import names_digests, names_serials

Lookalike = Literal["serial", "digest"]
"""Ordinary values that can have the same form: an order number, or a checksum."""


@dataclass(frozen=True)
class Shape:
    kind: Kind
    pattern: str
    """The value is its first group, or else all that it matches."""
    is_valid: Callable[[str], object] = bool
    lookalike: Lookalike | None = None

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def find(self, text: str) -> Iterator[Span]:
        at = 0
        while match := self.regex.search(text, at):
            start, end = match.span(match.lastindex or 0)
            # A number written in groups may have run on into the word or number after it.
            while end > start and not self.is_valid(text[start:end]):
                end = text.rfind(" ", start, end)
            if end > start:
                yield Span(start, end, self.kind)
            at = max(end, match.start() + 1)


def _standard(module: str, **options: bool) -> Callable[[str], object]:
    """Return python-stdnum's test of a number. Its module loads when it is first called."""
    return lambda number: import_module(f"stdnum.{module}").is_valid(number, **options)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _is_card(number: str) -> object:
    issued = (
        r"4\d{15}|(?:5[1-5]|2[2-7]|35)\d{14}|3[47]\d{13}|3[068]\d{12}|6[0245]\d{14}|62\d{15,17}"
    )
    return re.fullmatch(issued, _digits(number)) and _standard("luhn")(_digits(number))


def _is_phone(number: str, *regions: str) -> bool:
    import phonenumbers

    if not 8 <= len(_digits(number)) <= 15 or re.fullmatch(
        r"\+\d{4,}\.\d+|.*\.\d{5,8}\b.*", number
    ):
        return False
    if not regions and len(re.findall(r"\d+", number)) >= 3 and len(_digits(number)) >= 10:
        # People mistype numbers, and nothing else is written like this.
        return True
    test = phonenumbers.is_valid_number if regions else phonenumbers.is_possible_number
    try:
        return any(test(phonenumbers.parse(number, region)) for region in regions or [None])
    except phonenumbers.NumberParseException:
        return False


def _is_dialled_with_zero(number: str) -> bool:
    is_date = re.match(r"\d\d([./-])\d\d\1(?:\d{4}|\d\d )", number)
    regions = "GB DE FR IT NL CH SE AU IN JP CN ZA".split()
    return not is_date and len(_digits(number)) >= 10 and _is_phone(number, *regions)


def _is_random(token: str) -> bool:
    """Whether it changes between capitals, small letters and digits more often than words do."""
    if token.isalnum() and (token.islower() or token.isupper()):
        return bool(re.search("(?i)[g-z]", token)) and len(re.findall(r"\d+", token)) >= 3
    runs = re.findall(r"[A-Z][a-z]{2,}|[A-Z]+|[a-z]+|\d+", token)
    return len(runs) >= len(token) / 3 and all(
        re.search(sort, token) for sort in ("[g-z]", "[G-Z]", r"\d")
    )


def _number(pattern: str) -> str:
    """Keep a pattern from matching inside a longer code or a decimal number."""
    return rf"(?<![A-Za-z0-9])(?<!\d[-.,/])(?:{pattern})(?![A-Za-z0-9]|[-.,/]\d)"


def _national_id(pattern: str, module: str) -> Shape:
    return Shape(Kind.NATIONAL_ID, _number(pattern), _standard(module))


_API_KEY = (
    r"(?<![A-Za-z0-9])(?:[sr]k_(?:live|test)_\w{6,}|whsec_[\w+/=]{16,}|sk-(?=[\w-]*\d)[\w-]{20,}|"
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w.-]{16,}|xox[a-z]-[\w-]{10,}|xapp-\d[\w-]{10,}|"
    r"A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|"
    r"SG\.[\w-]{16,}\.[\w-]{16,}|(?:hf|npm|gsk|pat|shp(?:at|ss|ca|pa)|do[por]_v1)_[A-Za-z0-9]{28,}|"
    r"(?:SK|key-|dapi)[0-9a-f]{32}|[0-9a-f]{32}-us\d\d?|sq0(?:atp|csp)-[\w-]{20,}|"
    r"hv[sb]\.[\w-]{20,}|pypi-AgE[\w-]{20,}|\d{8,10}:AA[\w-]{30,}|"
    r"eyJ[\w-]{8,}(?:\.[\w-]*){2,4})"
)
_PASSWORD_HASH = (
    r"(?:bcrypt(?:_sha256)?\$|argon2)?\$(?:[1567yPHSA]|2[abxy]?|apr1|argon2(?:id?|d)|scrypt|"
    r"pbkdf2[\w-]*|bcrypt[\w-]*)\$?(?=[\w$./+=,]*[A-Za-z])[\w$./+=,]{20,}|"
    r"\b(?:pbkdf2[_:]sha\d+|scrypt|sha1|SCRAM-SHA-256)[$:][\w$./+=:]{20,}|"
    r"\{(?:S?SHA\d*|S?MD5|CRYPT)\}[\w$./+=]{13,}|\*[0-9A-F]{40}\b|\bmd5[0-9a-f]{32}\b"
)
_WORDS = (
    Shape(
        Kind.PRIVATE_KEY,
        r"(?s)-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY.*?(?:END [A-Z0-9 ]*KEY[A-Z ]*-+|\Z)|"
        r"PuTTY-User-Key-File.*|AGE-SECRET-KEY-\w+",
    ),
    Shape(Kind.PASSWORD, r":(?:\\?/){2}[^\s:/\"]*:(?!\d+/)([^\s\"]+)@|\bthin:\w+/(\S+)@"),
    Shape(Kind.PASSWORD, r"\b[\w.-]{1,64}:(\S{1,200})@(?:tcp|unix)\("),
    Shape(Kind.PASSWORD_HASH, _PASSWORD_HASH),
    Shape(Kind.TOKEN, _API_KEY),
    Shape(Kind.TOKEN, r"\b(?:[SR]K_(?:LIVE|TEST)_\w{6,}|GH[POUSR]_\w{20,}|a[ks]ia[a-z0-9]{16}\b)"),
    Shape(
        Kind.PASSWORD,
        r"(?:\s-u|--user)[ =]\S{1,64}?:(\S+)|\b(?:mysql|mariadb)\w* .{0,200}?(?<= )-p(\S+)|"
        r"--pass(?:word)? (\S+)",
    ),
    Shape(Kind.TOKEN, r"\b[Cc]ookie: ?(\w+=[^\r\n]+)"),
    Shape(
        Kind.TOKEN,
        r"\b(?:[Bb]earer|Authorization\W{1,6}\w+) ((?![A-Z]?[a-z]+\W?(?!\S))[\w.~+/=-]{8,})|"
        r"(?i:[?&](?:key|sig|[\w-]*signature)=([^\s&\"']{12,}))|"
        r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]+)",
    ),
    Shape(
        Kind.EMAIL,
        r"\w[\w.+%'&=-]{0,63}(?:[@＠]|%40)(?!\dx\.)[\w-]{1,63}(?:\.[\w-]{1,63})*\.[^\W\d_]{2,}",
    ),
    Shape(
        Kind.TOKEN,
        r"(?<![\w+/.-])[\w+/-]{32,}={0,2}",
        _is_random,
        lookalike="serial",
    ),
    Shape(
        Kind.SECRET,
        r"(?i)(?<![\w/.-])(?=\d*[a-f])(?:[0-9a-f]{32}|[0-9a-f]{40}|(?:[0-9a-f]{64}){1,2})(?![\w-])",
        lookalike="digest",
    ),
)
CARD = Shape(
    Kind.CARD,
    _number(r"\d{14,19}|\d{4}(?:[ -]\d{4}){3}(?:[ -]\d{3})?|\d{4}[ -]\d{6}[ -]\d{4,5}"),
    _is_card,
    lookalike="serial",
)
_NUMBERS = (
    Shape(
        Kind.BANK_ACCOUNT,
        r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}",
        _standard("iban", check_country=False),
    ),
    CARD,
    Shape(Kind.NATIONAL_ID, _number(r"\d{3}-\d\d-\d{4}"), lookalike="serial"),
    Shape(
        Kind.NATIONAL_ID,
        _number(r"[A-CEGHJ-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"),
        lookalike="serial",
    ),
    _national_id(r"\d{6}(?:19|20)\d{9}[\dXx]", "cn.ric"),
    _national_id(r"\d{3}\.\d{3}\.\d{3}-\d\d", "br.cpf"),
    _national_id(r"\d{8}-?[A-Z]", "es.dni"),
    _national_id(r"[XYZ]-?\d{7}-?[A-Z]", "es.nie"),
    _national_id(r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\w{3}[A-Z]", "it.codicefiscale"),
    _national_id(r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} \d\d", "fr.nir"),
    _national_id(r"(?<!\d )\d{4} \d{4} \d{4}(?! \d)", "in_.aadhaar"),
    _national_id(r"\d{3}-\d{3}-\d{3}", "ca.sin"),
    _national_id(r"(?:19|20)?\d{6}-\d{4}", "se.personnummer"),
    _national_id(r"\d{6}[-A]\d{3}[\dA-Y]", "fi.hetu"),
    _national_id(r"\d{6}-\d{7}", "kr.rrn"),
    _national_id(r"[A-Z]{4}\d{6}[HM][A-Z]{5}\w\d", "mx.curp"),
    _national_id(r"756\.\d{4}\.\d{4}\.\d\d", "ch.ssn"),
    Shape(Kind.PHONE, r"(?<![A-Za-z0-9+])\+ ?\(?[1-9](?:[ ().\-/]{0,3}\d){6,17}", _is_phone),
    Shape(
        Kind.PHONE,
        r"(?<![A-Za-z0-9])(?<!\d[-.,/])(?:(?:(?:00)?1[ .-]?)?\(\d{2,4}\) ?\d{3,5}[ .-]?\d{4}|"
        r"(?:(?:00)?1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}|1[3-9]\d[ -]\d{4}[ -]\d{4})(?!\d|[-.,/]\d)",
        lookalike="serial",
    ),
    Shape(
        Kind.PHONE,
        _number(r"\(?0\d{1,4}\)?(?:(?:[ .-]| ?/ ?)\d{2,8}){1,5}"),
        _is_dialled_with_zero,
        lookalike="serial",
    ),
    Shape(Kind.PHONE, r"(?<=[\u4e00-\u9fff：，])(?<!单号)\s?(1[3-9]\d{9})(?![\d.万元])"),
)
BARE_NUMBERS = (
    Shape(Kind.PHONE, r"1[3-9]\d{9}", lambda number: _is_phone(number, "CN")),
    Shape(Kind.PHONE, r"0[1-9]\d{8,9}", _is_dialled_with_zero),
    Shape(Kind.PHONE, r"1?[2-9]\d\d[2-9]\d{6}", lambda number: _is_phone(number, "US")),
    *(
        Shape(Kind.NATIONAL_ID, rf"\d{{{length}}}", _standard(module))
        for length, modules in {
            9: "nl.bsn ca.sin",
            11: "pl.pesel br.cpf de.idnr tr.tckimlik no.fodselsnummer be.nn",
            12: "in_.aadhaar",
            13: "za.idnr",
            15: "fr.nir",
        }.items()
        for module in modules.split()
    ),
)
"""Any one of these could be chance, but not a whole column of them."""

_MAY_HOLD_A_WORD = (
    r"[@＠$]|%40|KEY|Key-|earer|Authoriz|[sr]k_|K_|xox|ookie| --?[up]|[\w+/.-]{20}|[?&]\w+="
)
_MAY_HOLD_A_NUMBER = r"\d(?:\D{0,5}\d){5}"
_FRAGMENT = r"^\S*\w@\S*|\S{1,64}@\S*$|(?<=[^\W\d] )\+?\d[\d ()-]{7,}$|^\d[\d -]{7,}(?= [^\W\d])"
_TIMESTAMP = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.+Z-]*)?"


def find_shapes(text: str, ordinary: Collection[Lookalike] = ()) -> Iterator[Span]:
    """Find values by their form, skipping the lookalikes that are `ordinary` in this column."""
    shapes: list[Shape] = []
    if re.search(_MAY_HOLD_A_WORD, text):
        shapes += _WORDS
    if re.search(_MAY_HOLD_A_NUMBER, re.sub(_TIMESTAMP, "", text)):
        shapes += _NUMBERS
    for shape in shapes:
        if shape.lookalike not in ordinary:
            for span in shape.find(text):
                if not (
                    shape.lookalike and _is_labelled_ordinary(text[: span.start], shape.lookalike)
                ):
                    yield span


def find_fragments(text: str) -> Iterator[Span]:
    """Find what is left of an address or a long number at either end of a text that was cut."""
    for match in re.finditer(_FRAGMENT, text):
        if not re.search(_TIMESTAMP, match[0]):
            yield Span(*match.span(), Kind.TEXT)


def _is_labelled_ordinary(before: str, lookalike: Lookalike) -> bool:
    """Whether a label says what the value is, as in `order 4111…` and `"commit": "9f86…"`."""
    label = before[-40:]
    is_a_digest = lookalike == "digest" and names_digests(label) and not label.endswith(" ")
    return is_a_digest or names_serials(label)
