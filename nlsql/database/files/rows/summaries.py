"""Judges by their labels and their place the rows that no figures have shown to be summaries."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, takewhile
from math import inf
from operator import attrgetter

from nlsql.database.files.rows.looks import MAX_CLOSING_ROWS, Looks
from nlsql.database.files.rows.verdicts import Verdicts, added
from nlsql.database.files.values.labels import is_to_date_or_change, mentions_total

_NEIGHBOURS = 1000
_is_stray = attrgetter("is_stray")


def judge_by_looks(verdicts: Verdicts) -> None:
    _judge_closing_rows(verdicts)
    _judge_strays(verdicts)
    _judge_labels(verdicts)
    _judge_rows_after_the_total(verdicts)


def _judge_closing_rows(verdicts: Verdicts) -> None:
    """Leave out the last rows if they look like summaries, and something sets them apart."""
    proven = verdicts.found.proven
    last = verdicts.all[:0:-1][:MAX_CLOSING_ROWS]
    closing = list(takewhile(lambda row: row.number in proven or row.may_be_summary, last))
    starts = [
        row.number
        for row in closing
        if row.follows_gap or row.number in proven or (row.is_worded and row.is_odd)
    ]
    start = min(starts, default=inf)
    verdicts.leave_out(
        [row for row in verdicts.rows[-MAX_CLOSING_ROWS:] if row.number >= start], is_sure=False
    )


def _judge_strays(verdicts: Verdicts) -> None:
    """Leave out the first and last rows that are unlike all the others."""
    ends = [*takewhile(_is_stray, verdicts.rows), *takewhile(_is_stray, reversed(verdicts.rows))]
    if ends and len(ends) == sum(map(_is_stray, verdicts.rows)):
        verdicts.leave_out(ends, is_sure=False)
    *others, last = verdicts.rows
    is_only_undated = last.is_undated and not any(row.is_undated for row in others)
    if is_only_undated and any(last.amounts) and len(others) > 2:
        verdicts.doubt([last])


def _judge_labels(verdicts: Verdicts) -> None:
    """Doubt what calls itself a total or a balance, and could be. A firm called Total stays."""
    likely, rows = [], verdicts.rows
    proven = Counter(row.family for row in verdicts.all if row.number in verdicts.found.proven)
    others = Counter(row.family for row in rows) if proven else proven
    # A subtotal's longer label is its own, where a department called Total Rewards has many rows.
    uses = Counter(word for row in rows if row.mentions_total for word in row.words)
    for at, row in enumerate(rows):
        is_unique = row.mentions_total and all(uses[w] < 3 for w in row.words if mentions_total(w))
        is_last = row is rows[-1] and at > 1 and not row.is_record
        is_at_edge = at in (0, len(rows) - 1)
        is_plausible = (is_at_edge and row.is_balance and len(rows) > 2) or (
            row.mentions_total
            and (row.is_total or (is_unique and (row.is_odd or is_at_edge)))
            and any(_could_add_up(rows, at, step) for step in (-1, 1))
        )
        if (
            # Where a few figures are withheld, one total of many does not add up.
            (proven and proven[row.family] > others[row.family] and not row.is_record)
            or (is_plausible and row.is_odd and (row.is_total or row.is_balance))
            or (row.mentions_total and row.is_misfit)
            or (is_last and any(map(is_to_date_or_change, row.words)))
        ):
            likely.append(row)
        elif is_plausible or (is_last and row.is_overall):
            verdicts.doubt([row])
    verdicts.leave_out(likely, is_sure=False)


def _judge_rows_after_the_total(verdicts: Verdicts) -> None:
    """A few rows below the last total, such as a maximum or a tax, are of another kind."""
    end = verdicts.last_total_below
    above = [row.item for row in verdicts.rows if row.number < end] if end else []
    later = [row for row in verdicts.rows[len(above) :] if not row.is_record] if above else []
    # A last group may lack its subtotal.
    is_only = min(verdicts.found.proven, default=0) > end - len(verdicts.found.proven)
    if len(later) <= (min(len(above) + 2, MAX_CLOSING_ROWS) if is_only else 1):
        is_explained = all(verdicts.arithmetic.is_statistic(row.amounts, above) for row in later)
        (verdicts.leave_out if is_explained else verdicts.doubt)(later)


def _could_add_up(rows: Sequence[Looks], at: int, step: int) -> bool:
    """Whether a row is about as large as those up to the next total together, or as their half."""
    neighbours = (rows[index] for index in range(at + step, len(rows) if step > 0 else -1, step))
    run = added(
        list(islice(takewhile(lambda row: not row.mentions_total, neighbours), _NEIGHBOURS))
    )
    shares = (a / b for a, b in zip(rows[at].amounts, run.amounts, strict=False) if a and b)
    return run.rows > 1 and any(share >= 0.8 or (share == 0.5 and run.rows > 3) for share in shares)
