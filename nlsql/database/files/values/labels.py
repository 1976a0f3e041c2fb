"""The words by which a row says that it is no data. They are evidence, and never enough."""

import re

from nlsql.core.results import is_label_name
from nlsql.language.words import equivalents, terms_of

TOTAL_WORDS = (
    r"(?:grand |sub[- ]?|sous-|sotto|zwischen|gesamt|del)?"
    r"(?:totals?|totaux|totales?|totali|totais|totaal|totalt|sum|summe|summa|suma|soma|somme)|"
    r"gesamt(?:ergebnis|betrag)?|insgesamt|zusammen|ensemble|eindtotaal|i alt|yhteensä|kokku|kopā|"
    r"iš viso|razem|ogółem|łącznie|celkem|spolu|összesen|ukupno|skupaj|(?:genel |ara )?toplam|"
    r"σύνολο|итого?|всего|всього|разом|общо|укупно|jumlah|tổng(?: cộng)?|รวม|कुल|"
    r"المجموع|الإجمالي|جمع|סה\"כ|overall"
)
_IDEOGRAPHS = r"[合总總総小共累]\s?[计計]|總數|総数|总数|합계|소계|총계"
TOTAL = f"{TOTAL_WORDS}|{_IDEOGRAPHS}"
_ALONE = re.compile(rf"\W*(?:{TOTAL})\W*", re.IGNORECASE)
_TO_DATE = r"(?:year|month|quarter)[- ]to[- ]date|[ymq]td|cumulative"
_WITHIN = re.compile(rf"(?i)\b(?:{TOTAL_WORDS}|{_TO_DATE})\b|{_IDEOGRAPHS}|^all\b")
_AVERAGES = (
    r"average|avg|mean|median|durchschnitt|mittelwert|moyenne|médiane|promedio|"
    r"gemiddelde?|genomsnitt|keskiarvo|średnia|среднее|平均值?"
)
_AVERAGE = re.compile(rf"(?i)\W*(?:(?:\S+ ){{0,2}}(?:{_AVERAGES})(?: \S+){{0,2}}|m[eé]dia)\W*")
_CHANGES = r"yoy|change|growth|difference|variance|variation|veränderung|同比|环比"
_STATISTIC = re.compile(
    rf"(?i)\b(?:{_AVERAGES}|{_CHANGES}|std|stdev|deviation|count)\b|%|平均|同比|环比"
)
_OVERALL = re.compile(
    rf"(?i)(?:% ?|percent(?:age)? |annual |net )(?:{_CHANGES})\b|change (?:on|from|vs|since|\W)|"
    rf"(?:growth|yoy|overall)\b|all(?: \w+s)?$|[同环]比|(?:\S+ )?(?:{_AVERAGES})\W*$"
)
_OVER_A_PERIOD = re.compile(rf"(?i)(?:{_TO_DATE})\b|% ?(?:{_CHANGES})|change (?:on|from|vs|since)")
_EXTREME = re.compile(r"(?i)\W*(?:min|max)(?:imum)?\W*|range|sd|highest|lowest")
_OFTEN_OF_AMOUNTS = re.compile(r"(?i)(?:year|jahr|año|年份?|^cp)$")
_BALANCE = re.compile(
    r"(?i)\b(?:opening|closing|starting|beginning|ending|previous) balance\b|"
    r"\b(?:brought|carried) forward\b|kontostand|期[初末]余额|"
    r"^\W*(?:balance|solde|\w*saldo)(?:\W*$|"
    r" (?:ini[tcz]iale?|finale?|anterior|précédent|a[mstu]|per)\b)"
)
_NOTE = re.compile(
    r"(?i)[*†‡]|# |```|---|\(?\d+ (?:rows?|records?)\b|(?:page|seite) \d|"
    r"(?:end of|generated|exported|printed|report)\b.|"
    r"(?:sources?|notes?|quelle|hinweis|fuente|nota|注|备注|说明|来源|数据来源|导出时间)\s?\d?\s?[:：]|©"
)
_COLUMN_WORDS = frozenset(
    "name first last type kind title description label text note status group team key term word "
    "value code id item source target from to question answer role field fruit animal species "
    "reason units language subject topic place "
    "capital gender sex vorname nachname ort stadt land bezeichnung "
    "nom prénom ville pays nombre apellido ciudad país nome cidade naam".split()
)
MAX_LABEL_CHARACTERS = 80


def is_total(label: str) -> bool:
    return bool(_ALONE.fullmatch(label))


def mentions_total(label: str) -> bool:
    return len(label) <= MAX_LABEL_CHARACTERS and bool(_WITHIN.search(label))


def is_average(label: str) -> bool:
    return len(label) <= MAX_LABEL_CHARACTERS and bool(_AVERAGE.fullmatch(label))


def is_statistic(label: str) -> bool:
    return len(label) <= MAX_LABEL_CHARACTERS and bool(_STATISTIC.search(label))


def is_overall(label: str) -> bool:
    """Whether it is that of a rate or a change, which no sum can bear out."""
    return len(label) <= MAX_LABEL_CHARACTERS and bool(_OVERALL.match(label))


def is_to_date_or_change(label: str) -> bool:
    """Whether it is one that hardly any row of data has."""
    return bool(_OVER_A_PERIOD.match(label))


def is_extreme(label: str) -> bool:
    return bool(_EXTREME.fullmatch(label))


def names_identifiers(name: str) -> bool:
    """Whether a column of this name holds no amounts. One called "Up to 1 year" may well."""
    return is_label_name(name) and not _OFTEN_OF_AMOUNTS.search(name)


def is_balance(label: str) -> bool:
    return len(label) <= MAX_LABEL_CHARACTERS and bool(_BALANCE.search(label))


def names_a_column(cell: str) -> bool:
    """Whether it has a word that headers often have."""
    words = re.findall(r"\w+", cell.lower())
    return not _COLUMN_WORDS.isdisjoint(words) or any(map(equivalents, terms_of(cell)))


def is_note(text: str) -> bool:
    return bool(_NOTE.match(text))
