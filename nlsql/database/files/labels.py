"""The words with which a row says that it is no data. They are evidence, and never enough."""

import re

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
_WITHIN = re.compile(rf"\b(?:{TOTAL_WORDS})\b|{_IDEOGRAPHS}|^all\b", re.IGNORECASE)
_AVERAGES = (
    r"average|avg|mean|median|durchschnitt|mittelwert|moyenne|médiane|promedio|m[eé]dia|"
    r"gemiddelde?|genomsnitt|keskiarvo|średnia|среднее|平均值?"
)
_AVERAGE = re.compile(rf"(?i)\W*(?:\S+ ){{0,2}}(?:{_AVERAGES})(?: \S+){{0,2}}\W*")
_STATISTIC = re.compile(
    rf"(?i)\b(?:{_AVERAGES})\b|"
    r"\b(?:(?:year|month|quarter)[- ]to[- ]date|[ymq]td|yoy|change|growth|"
    r"difference|variance|variation|veränderung|std\.? ?dev|standard deviation|cumulative)\b|"
    r"%|平均|同比|环比"
)
_BALANCE = re.compile(
    r"(?i)\b(?:opening|closing|starting|beginning|ending|previous|new) balance\b|"
    r"\b(?:brought|carried) forward\b|kontostand|期[初末]余额|"
    r"^\W*(?:balance|solde|\w*saldo)(?:\W*$| (?:ini[tc]ial|final|anterior|précédent|a[mstu]|per)\b)"
)
_NOTE = re.compile(
    r"(?i)[*†‡]|# |```|---|\(?\d+ (?:rows?|records?)\b|(?:page|seite) \d|"
    r"(?:end of|generated|exported|printed|report)\b.|"
    r"(?:sources?|notes?|quelle|hinweis|fuente|nota|注|备注|说明|来源|数据来源|导出时间)\s?\d?\s?[:：]|©"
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


def is_balance(label: str) -> bool:
    return len(label) <= MAX_LABEL_CHARACTERS and bool(_BALANCE.search(label))


def is_note(text: str) -> bool:
    return bool(_NOTE.match(text))
