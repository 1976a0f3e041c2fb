"""Telling from its name that a column plainly holds secrets."""

import re
from functools import lru_cache

from nlsql.database.schema import Column, Table
from nlsql.words import split_name

_SECRET = (
    r"pass ?(?:word|wd|phrase|code)s?|pwd?|passwort|kennwort|contrase[nñ]a|senha|mot de passe|"
    r"(?:user|login|db|admin) ?pass|pass(?= ?hash)|secrets?|token|credentials?|jwt|salt(?= hash)|"
    r"(?:api|access|refresh|auth|session|reset|bearer) ?tokens|t?otp(?: code| seed)?|"
    r"(?:api|access|secret|private|auth|session|signing|encryption|license|licence|ssh) ?keys?|"
    r"(?:recovery|backup|security|verification|reset) ?codes?|security answer|cv[vc]|"
    r"(?:card|cc) ?(?:number|num|no|nr|nbr|pan|pin)|(?:credit|debit) ?card|ccn|"
    r"ssn|social ?(?:security|insurance)|national ?(?:id|identity|identifier|insurance)|"
    r"(?:id|identity) ?card|passport ?(?:number|num|no)|drivers? licen[cs]e|aadhaa?r|cpf|nino|"
    r"(?:tax|taxpayer|citizen|government) id(?= number| no)|tax ?payer id|"
    r"authentication(?= string)"
)
_FORM = (
    r"hash|hashed|digest|salt|enc|encrypted|crypt|cipher(?:text)?|value|val|text|plain(?:text)?|"
    r"clear|raw|md|sha|bcrypt|argon|b|base|hex|old|new|prev|previous|confirm(?:ation)?|full|"
    r"number|num|no|nr|json|data|blob|string|str|pem|key|history|\d+"
)
# The secret is the name's last noun: password_hash is one, and password_changed_at is not.
_NAME = re.compile(rf"(?:^| )(?:{_SECRET})(?: ?(?:{_FORM}))*$")
_GLUED = re.compile(r"(?:password|passwd|apikey|(?:access|refresh|auth|api)token|secret)(?:hash)?$")
_WHOLE_NAMES = {"pass", "pin", "pin code", "pin hash", "salt", "pan", "passport", "id number"}
_IN_CHINESE = re.compile(
    r"(?:密码|口令|令牌|[密秘私]钥|身份证|卡号|护照号|证件号)(?:号|码|哈希|密文)*$"
)
_ABOUT_A_SECRET = re.compile(
    r"(?:is|has|needs?|requires?|must|use|uses|show|allow|num|n|total|max|min|avg) |.*\bper "
)
_PART_OF_ITS_TABLE = {"key", "value", "hash", "digest", "number", "code", "data"}
_HOLDS_NO_SECRET = re.compile(r"bool|bit\b|date|time|interval|tinyint|real|float|double", re.I)
_NUMERIC = re.compile(r"int|numeric|decimal", re.IGNORECASE)
_NESTED = re.compile(r"\b(?:struct|row|map|union)\(", re.IGNORECASE)


def is_plainly_secret(column: Column, table: Table) -> bool:
    if _NESTED.search(column.type):
        fields = re.findall(r'[(,] ?"?([\w ]+?)"? \w', column.type)
        return any(_names_a_secret(name, "") for name in [column.name, *fields])
    if _names_a_secret(column.name, column.type):
        return True
    # As in api_keys.value.
    is_vague = column.name.lower() in _PART_OF_ITS_TABLE
    return is_vague and _names_a_secret(
        f"{table.path[-1].removesuffix('s')}_{column.name}", column.type
    )


@lru_cache(maxsize=100_000)
def _names_a_secret(name: str, type_name: str) -> bool:
    words = " ".join(split_name(name))
    if _HOLDS_NO_SECRET.match(type_name) or _ABOUT_A_SECRET.match(words):
        return False
    if _NUMERIC.search(type_name) and re.search(r"token|salt|^pass$|card$|credential", words):
        # A count of tokens, grams of salt, a mark in an exam.
        return False
    return bool(
        words in _WHOLE_NAMES
        or _NAME.search(words)
        or _GLUED.search(words)
        or _IN_CHINESE.search(name)
    )
