"""Periods, which a small model gets wrong. It writes the measure, and the dates are put in here."""

import re
from calendar import month_name
from collections.abc import Sequence
from datetime import date

from sqlglot import exp

from nlsql.agent.sql_only.conditions import drop_condition
from nlsql.catalog.catalog import Catalog
from nlsql.language.periods import Period, calendar_period
from nlsql.sql.scope import blocks_of

_UNITS = {"week": "周|星期", "month": "月份?", "quarter": "季度", "year": "年"}
_UNIT = "|".join(_UNITS)
_MONTHS = [name.lower() for name in month_name]
_IN_CHINESE = "|".join(_UNITS.values())
_PREPOSITION = r"in|for|of|during|from|over|to|with|than|on|against|between|and|vs\.?|versus"
_LEAD = rf"(?:\b(?:{_PREPOSITION}) )?(?:the )?"
_BEFORE, _CURRENT, _PREVIOUS = (
    re.compile(rf"{_LEAD}\b{english}(?:['’]s)?|{chinese}({_IN_CHINESE})的?", re.IGNORECASE)
    for english, chinese in (
        (f"({_UNIT}|one) (?:before|earlier|prior)(?: (?:that|it|last))?", "(?:上上个?|前一?个?)"),
        (f"(?:this|current) ({_UNIT})", "(?:本|这个?|今)"),
        (f"(?:last|previous|prior|preceding) (?:full )?({_UNIT})", "(?<!上)(?:上个?|去)"),
    )
)
_OVER = re.compile(rf"\b({_UNIT})[- ](?:over|on|to)[- ]\1\b|\b([wmqy])o\2\b|环比", re.I)
_NAMED = re.compile(
    rf"{_LEAD}\b({'|'.join(name.title() for name in _MONTHS[1:])})\b(?: (\d{{4}}))?(?:['’]s)?"
)
_CHANGE = re.compile(
    r"\b(?:(?:by )?how much|by what|(?:in )?percent(?:age)?(?: terms)?|rate|gr[oe]w\w*|chang\w+|"
    r"increas\w+|decreas\w+|declin\w+|drop\w*|r[io]se|f[ae]ll|(?:go |went )?up or down|"
    r"(?:go|went) (?:up|down)|up|down|compar\w+|differ\w+|higher|lower|better|worse|more|less)\b|"
    r"增长率?|增加|下降|减少|变化|[涨跌]|相?比|百分之|多少|了",
    re.IGNORECASE,
)
_OTHER_TIME = re.compile(
    r"\b(?:since|until|same|ago|days?|weeks|months|quarters|years|each|per|daily|monthly|weekly)\b|同比|每|以来",
    re.I,
)
_BREAKDOWN = re.compile(
    r"\b(?:which|who|whose|where|why|top|most|by(?= (?!how|what)\w))\b|哪|谁|为什么|各", re.I
)
_DATED = re.compile(r"date|time|_(?:on|at)$|日期|时间", re.IGNORECASE)


def find_periods(question: str, today: date) -> tuple[list[Period], str]:
    """One period, or the earlier and the later of two, and the question without them.

    There are none unless every word about time is understood.
    """
    rest, periods, unit = question, [], "month"
    for pattern, offset in ((_BEFORE, None), (_CURRENT, 0), (_PREVIOUS, -1)):
        for match in pattern.finditer(rest):
            unit = _unit_of(match[1] or match[2], unit)
            periods.append((unit, offset))
        rest = pattern.sub(" ", rest)
    if over := _OVER.search(rest):
        periods += [(_unit_of(over[1] or over[2] or unit, unit), None)] * (len(periods) < 2)
        periods += [(periods[0][0], -1)] * (len(periods) == 1)
        rest = _OVER.sub(" ", rest)
    for match in _NAMED.finditer(rest):
        month = _MONTHS.index(match[1].lower())
        year = int(match[2]) if match[2] else today.year - (month > today.month)
        periods.append(("month", (year - today.year) * 12 + month - today.month))
    rest = _NAMED.sub(" ", rest)
    units = {unit for unit, _ in periods}
    known = sorted({offset for _, offset in periods if offset is not None})
    if (
        len(units) != 1
        or len(periods) > 2
        or _OTHER_TIME.search(rest)
        or re.search(r"\b(?:19|20)\d\d\b", rest)
    ):
        return [], question
    is_a_change = len(periods) == 2 or re.search(
        r"\bgr[oe]w|\bchange\b|\bincrease\b|增长", rest, re.I
    )
    if is_a_change and _BREAKDOWN.search(rest):
        return [], question
    offsets = known or [-2]
    if is_a_change and len(offsets) == 1:
        offsets = [offsets[0] - 1, offsets[0]]
    rest = " ".join((_CHANGE.sub(" ", rest) if is_a_change else rest).split())
    return [calendar_period(min(units), offset, today) for offset in offsets], rest


def measure_question(rest: str) -> str:
    """What is left of a question about a change, as one about an amount."""
    subject = re.sub(
        r"(?i)\b(?:what|how|did|do|does|have|has|was|were|is|are|the|our|we|in|by|of|to|from|with|me|tell|show|give|calculate|please|it|and|s)\b|['’?？.,。]",
        " ",
        rest,
    )
    subject = " ".join(subject.split())
    counted = re.sub(r"(?i)\b(?:many|number|count)\b", "", subject)
    if counted != subject:
        return f"How many {' '.join(counted.split())} are there?"
    return f"What is the {'total ' * (not re.search('(?i)total|average|mean', subject))}{subject}?"


def within_periods(sql: exp.Expr, periods: Sequence[Period], catalog: Catalog) -> str | None:
    """The query for one period, or its first aggregate for each of two. None if that is unclear."""
    blocks = blocks_of(sql, catalog.find)
    if len(blocks) != 1:
        return None
    (block,) = blocks
    dialect, select = catalog.database.schema.dialect, block.select
    aggregate = next((each for one in select.selects for each in one.find_all(exp.AggFunc)), None)
    measured = [
        place.source
        for each in (aggregate or select).find_all(exp.Column)
        if (place := block.place(each))
    ]
    for source in [*measured, *block.sources]:
        columns = source.table.columns if source.table else ()
        if dates := [each for each in columns if _DATED.search(each.type)] or [
            each for each in columns if _DATED.search(each.name)
        ]:
            break
    else:
        return None
    named = [
        each for each in dates if any(one.name == each.name for one in select.find_all(exp.Column))
    ]
    if len(dates := named or dates) != 1 or (len(periods) > 1 and not aggregate):
        return None
    for test in list(block.own(exp.Predicate)):
        if test.find_ancestor(exp.Where) and any(
            each.name == dates[0].name for each in test.find_all(exp.Column)
        ):
            drop_condition(test)
    day = (
        f"{source.node.alias or source.table.sql_name}.{dates[0].sql_name}" if source.table else ""
    )
    kind = "DATE " * (dialect == "trino")
    tests = [f"{day} >= {kind}'{each.start}' AND {day} < {kind}'{each.end}'" for each in periods]
    if aggregate and len(periods) > 1:
        is_all = isinstance(aggregate.this, exp.Star)
        inner = (
            aggregate.this.expressions[0]
            if isinstance(aggregate.this, exp.Distinct)
            else aggregate.this
        )
        amount, columns_sql = "1" if is_all else inner.sql(dialect), []
        for within, name in zip(tests, ("earlier", "later"), strict=True):
            own = aggregate.copy()
            case: exp.Expr = exp.maybe_parse(
                f"CASE WHEN {within} THEN {amount} END", dialect=dialect
            )
            own.set(
                "this",
                exp.Distinct(expressions=[case]) if isinstance(own.this, exp.Distinct) else case,
            )
            columns_sql.append(own.as_(name))
        select.set("expressions", columns_sql)
        for clause in ("group", "having", "order", "limit"):
            select.set(clause, None)
        return select.sql(dialect)
    return select.where(tests[0], dialect=dialect).sql(dialect)


def _unit_of(word: str, otherwise: str) -> str:
    named = (
        unit
        for unit, chinese in _UNITS.items()
        if unit.startswith(word.lower()) or re.fullmatch(chinese, word)
    )
    return next(named, otherwise)
