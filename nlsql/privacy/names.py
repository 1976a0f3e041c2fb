"""What the name of a column, a JSON key or a setting says about the values under it."""

import re
from functools import lru_cache

from nlsql.language.words import split_name
from nlsql.privacy.kinds import Kind

_NOUNS = {
    Kind.PASSWORD: (
        r"pass ?(?:word|wd|phrase|code)s?|pwd?|passwort|kennwort|contrase[nñ]a|senha|mot de passe|"
        r"wachtwoord|пароль|hasło|lösenord|"
        r"(?:user|login|db|database|admin|root|smtp|e?mail|ftp|ldap|proxy|redis|mysql|pg) ?pass|"
        r"pass(?= ?hash)|salt(?= hash)|authentication(?= string)"
    ),
    Kind.PRIVATE_KEY: r"(?:private|signing|encryption|ssh) ?keys?",
    Kind.TOKEN: (
        r"token|jwt|(?:api|access|refresh|auth|session|reset|bearer) ?tokens|"
        r"(?:api|access|secret|auth|session|licen[cs]e|activation|nonce) ?keys?|secret key base"
    ),
    Kind.SECRET: (
        r"secrets?|credentials?|t?otp(?: code| seed)?|security answer|cv[vc]|(?:card|cc) ?pin|"
        r"(?:recovery|backup|security|verification|reset) ?codes?"
    ),
    Kind.CARD: r"(?:card|cc) ?(?:number|num|no|nr|nbr|pan)|(?:credit|debit) ?card|ccn",
    Kind.NATIONAL_ID: (
        r"ssn|social ?(?:security|insurance)|national ?(?:id|identity|identifier|insurance)|"
        r"(?:id|identity) ?card|passport ?(?:number|num|no)|drivers? licen[cs]e|aadhaa?r|cpf|nino|"
        r"(?:tax|taxpayer|citizen|government) id(?= number| no)|tax ?payer id|steuer id"
    ),
    Kind.BANK_ACCOUNT: r"iban|bban|bank ?acc(?:oun)?t|kontonummer|account(?= ?(?:number|no)$)",
    Kind.EMAIL: r"(?:e ?)?mails?(?: ?addr(?:ess)?(?:es)?| ?adresse)?|correo|courriel|почта",
    Kind.PHONE: (
        r"(?:tele|cell|mobile|home|work)?phones?|mobile?|cell|tel|(?:tele)?fax|msisdn|whats ?app|"
        r"t[eé]l[eé](?:fon[eo]?|phone)(?:nummer)?|"
        r"handy|celular|телефон|contact(?= ?n(?:umber|um|o)\b)"
    ),
    Kind.ADDRESS: (
        r"(?:street|home|billing|shipping)?add?r(?:ess?e?)?(?: ?line)?|street|stra(?:ss|ß)e|"
        r"anschrift|direcci[oó]n|endere[cç]o|indirizzo|адрес"
    ),
}
_FORM = (
    r"hash|hashed|digest|salt|enc|encrypted|crypt|cipher(?:text)?|value|val|text|plain(?:text)?|"
    r"clear|raw|md|sha|bcrypt|argon|b|base|hex|old|new|prev|previous|confirm(?:ation)?|full|"
    r"number|num|no|nr|json|data|blob|string|str|pem|key|history|home|work|primary|\d+"
)
_GLUED = r"(?:password|passwd|apikey|(?:access|refresh|auth|api)token|secret)(?:hash)?$"
_WHOLE_NAMES = {
    **dict.fromkeys(["pass", "pin", "pin code", "pin hash", "salt"], Kind.SECRET),
    **dict.fromkeys(["passport", "id number"], Kind.NATIONAL_ID),
    "pan": Kind.CARD,
    "tax id": Kind.NATIONAL_ID,
}
_IN_CHINESE = {
    Kind.PASSWORD: "密码|口令",
    Kind.TOKEN: "令牌|[密秘私]钥",
    Kind.CARD: "卡号",
    Kind.NATIONAL_ID: "身份证|护照号|证件号",
    Kind.BANK_ACCOUNT: "银行[账帐][号户]",
    Kind.EMAIL: "邮箱|邮件地址|电子邮件",
    Kind.PHONE: "手机|电话|传真|联系方式",
    Kind.ADDRESS: "[地住]址",
}
# Of a setting, as in STRIPE_KEY. As a column's name, account_key is more likely a foreign key.
_SERVICE_KEY = (
    r"\w(?:server|host|account|auth|nonce| in) (?:pass|salt)$|^(?:auth|nonce) salt$|logged in key$|"
    r"(?:^| )(?:app|client|consumer|master|account|service|admin|server|webhook|hmac|stripe|aws|"
    r"openai|mailgun|sendgrid) key$"
)
_ABOUT_A_SECRET = (
    r"(?:is|has|needs?|requires?|must|use|uses|show|allow|num|n|total|max|min|avg) |.*\bper "
)
_OTHER_ADDRESS = r"\b(?:ip|ipv \d|mac|web|url|wallet|contract|remote|server|host|memory)\b"
_PART_OF_ITS_TABLE = {"key", "value", "hash", "digest", "number", "code", "data"}
_HOLDS_NEITHER = r"(?i)bool|bit\b|date|time|interval|tinyint"
_FRACTIONAL, _NUMERIC = r"(?i)real|float|double", r"(?i)int|numeric|decimal"
_NESTED = r"(?i)\b(?:struct|row|tuple|nested|map|union)\("


def kind_of_column(name: str, type_name: str, table: str) -> Kind | None:
    if re.search(_NESTED, type_name):
        fields = re.findall(r'[(,] ?"?([\w ]+?)"? \w', type_name)
        secrets = (kind for kind in map(kind_of_name, fields) if kind and kind.is_secret)
        return next(secrets, None) or kind_of_name(name)
    kind = kind_of_name(name, type_name)
    if not kind and name.lower() in _PART_OF_ITS_TABLE:
        # As in api_keys.value.
        return kind_of_name(f"{table.removesuffix('s')}_{name}", type_name)
    return kind


@lru_cache(maxsize=100_000)
def kind_of_name(name: str, type_name: str = "") -> Kind | None:
    """Classify a name by its last noun: password_hash is a secret, password_changed_at is not."""
    words = " ".join(split_name(name))
    kind = _WHOLE_NAMES.get(words) or _kind_of_noun(words)
    if not kind or re.match(_HOLDS_NEITHER, type_name) or re.match(_ABOUT_A_SECRET, words):
        return None
    if re.match(_FRACTIONAL, type_name):
        # A spreadsheet stores a phone number as one.
        return kind if kind is Kind.PHONE else None
    if re.search(_NUMERIC, type_name) and (
        kind in (Kind.EMAIL, Kind.ADDRESS)
        # A count of tokens, grams of salt, a mark in an exam.
        or re.search(r"token|salt|^pass$|^tax id$|card$|credential", words)
    ):
        return None
    return None if kind is Kind.ADDRESS and re.search(_OTHER_ADDRESS, words) else kind


def kind_of_key(key: str, value: str = "") -> Kind | None:
    """Classify a JSON key or the name of a setting, such as `mail.password`."""
    if len(key) > 100:
        return None
    type_name = "int" if re.fullmatch(r"-?\d{1,5}(?:\.\d+)?", value) else ""
    last_part = re.split(r"[./:]", key)[-1]
    kind = kind_of_name(last_part, type_name) or kind_of_name(key, type_name)
    if not (kind or type_name) and key.lower().endswith(("key", "pass", "salt")):
        return Kind.TOKEN if re.search(_SERVICE_KEY, " ".join(split_name(key))) else None
    return kind


def names_keys(column: str) -> bool:
    """Whether it may be the first half of a key-value pair."""
    return _ends_with(
        column,
        r"k|key|name|setting|option|param(?:eter)?|prop(?:erty)?|var(?:iable)?|attr(?:ibute)?|"
        r"field|path|config|schlüssel|clave|cl[eé]|\w*[键项名]",
    )


def names_values(column: str) -> bool:
    """Whether it may be the second half of a key-value pair."""
    return _ends_with(column, r"v|val|value(?: \w+)?|wert|valor|valeur|\w*值")


def names_serials(column: str) -> bool:
    """Whether its values are the numbers of things, which only happen to look like people's."""
    return _ends_with(
        column,
        r"(?:order|invoice|tracking|shipment|parcel|ticket|transaction|txn?|receipt|sku|part|"
        r"product|item|article|serial|ean|upc|gtin|isbn|ndc|barcode|imei)"
        r"(?: ?(?:id|no|nr|num|number|code|ref|reference|hash))?|\w*(?:单号|流水号|条码)",
    )


def names_digests(column: str) -> bool:
    """Whether long strings of hex or letters in it identify rows or files, and are no secret."""
    return not re.search("(?i)session|cookie|auth", column) and _ends_with(
        column,
        r"id|uid|uuid|guid|sk|pk|\w+ key|checksum|etag|fingerprint|revision|url|uri|link|path|slug|"
        r"(?:commit|file|content|row|block|git|image)(?: \w+)*|sha(?: \d+)?",
    )


def names_free_text(column: str) -> bool:
    return _ends_with(
        column,
        r"(?:notes?|comments?|remarks?|memo|messages?|msg|body|feedback|review|bio|biography|"
        r"abstract|transcript)(?: text)?|notiz|bemerkung(?:en)?|\w*(?:备注|留言|评论|附言)",
    )


def names_a_person(column: str, table: str) -> bool:
    """Whether its values tell people apart, so that a list of them is no list of categories."""
    people = (
        r"(?:user|customer|client|employee|member|contact|patient|student|person)s?|people|staff"
    )
    if column.strip('"`').lower() == "name" and _ends_with(table, people):
        return True
    return _ends_with(
        column,
        r"(?:first|last|middle|given|family|full|sur|fore|f|l|user) ?name|login|姓名|"
        r"birth ?(?:date|day)|date of birth|dob|(?:postal|post|zip) ?code|zip|ip(?: address)?",
    )


def _ends_with(column: str, nouns: str) -> bool:
    return bool(re.search(rf"(?:^| )(?:{nouns})$", " ".join(split_name(column))))


def _kind_of_noun(words: str) -> Kind | None:
    if not words.isascii():
        for kind, noun in _IN_CHINESE.items():
            if re.search(rf"(?:{noun})(?:号|码|哈希|密文)*$", words):
                return kind
    if found := _last_noun().search(words):
        return Kind[str(found.lastgroup)]
    return Kind.SECRET if re.search(_GLUED, words) else None


@lru_cache
def _last_noun() -> re.Pattern[str]:
    nouns = "|".join(f"(?P<{kind.name}>{noun})" for kind, noun in _NOUNS.items())
    return re.compile(rf"(?:^| )(?:{nouns})(?: ?(?:{_FORM}))*$")
