"""Doubting each claim that can be tested, and that fails in every way in which it can be meant."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from nlsql.core.results import Cell
from nlsql.grounding.claim import COMPARISONS, DIRECTIONS, EXTREMES, SIGNS, Claim, Test
from nlsql.grounding.comparisons import comparison
from nlsql.grounding.directions import direction, multiple
from nlsql.grounding.quantities import series_of
from nlsql.grounding.rankings import ends, extreme
from nlsql.grounding.reading import Reading
from nlsql.grounding.sentences import Passage, context_of, likeliest
from nlsql.sql.meaning import TIME

_Check = Callable[[Claim], Iterable[Test]]


def untrue(sentence: Passage, reading: Reading) -> Iterator[str]:
    for word in [] if sentence.of("query") else sentence.of(*_CHECKS):
        claim = Claim(word, sentence, reading)
        hedges = [one for one in sentence.of("maybe") if one.start < word.start]
        # "The others" and "except" limit a claim, and only a label tells to what.
        limits = (sentence if claim.is_each else claim.clause).of("rank", "except")
        limits = [
            one
            for one in limits
            if one in claim.clause.mentions or not sentence.beside(one, -1).of("none")
        ]
        if hedges or claim.clause.of("maybe", "not") or (limits and not claim.excepted):
            continue
        tests = list(_check_for(claim)(claim))
        if claim.is_each and word.kind in (*DIRECTIONS, *COMPARISONS):
            tests = _of_each(tests, is_wanted=not claim.clause.of("none"))
        if tests and not any(is_true for is_true, _ in tests):
            facts = "; ".join(dict.fromkeys(map(str, tests[0][1]))) or "it is not so of every row"
            yield f"As it is read, {word} is not true: {facts}."


def _check_for(claim: Claim) -> _Check:
    kind, clause = claim.word.kind, claim.clause
    if kind in COMPARISONS and clause.of("than_any"):
        return extreme
    # Spanish and French have one word for higher and highest.
    has_than = any(one.start > claim.word.start for one in clause.of("than"))
    return comparison if kind in ("highest", "lowest") and has_than else _CHECKS[kind]


def _of_each(tests: Sequence[Test], *, is_wanted: bool) -> list[Test]:
    """Turn the tests of single rows into one test of all of them, for each series."""
    by_series: dict[object, list[Test]] = {}
    for is_true, about in tests:
        one = about[0]
        period = one.labels.get(TIME) if len(one.axes) > 2 and not one.parts else None
        by_series.setdefault((series_of(one), period), []).append((is_true == is_wanted, about))
    groups = [own for own in by_series.values() if len(own) > 1] or list(by_series.values())
    return [min(own, key=lambda test: test[0]) for own in groups]


def _universal(claim: Claim) -> Iterator[Test]:
    """Test "all were 200" and "no errors" against a column of numbers."""
    is_all, reading, clause = claim.word.kind == "all", claim.reading, claim.clause
    is_an_adverb = clause.text.startswith((".", ","), claim.word.end)
    if is_an_adverb or clause.of(*SIGNS, "roughly"):
        return
    for figure in clause.of("figure") if is_all and not clause.of("label") else ():
        for one in figure.quantities[:9] if clause.gap(claim.word, figure) > 3 else ():
            if one.kind == "cell" and one.cell.result.preview().truncated:
                others = [own for own in reading.series[series_of(one)] if own.value != one.value]
                yield not others, others[:1]
    counted = {} if is_all else claim.sentence.beside(claim.word, 1).context("measure")
    if counted and not claim.sentence.of("figure"):
        for one in claim.about(claim.named | counted, "cell"):
            is_a_flag = reading.facts.meaning(one.cell).cases
            if (is_a_flag or len(reading.evidence.cells) == 1) and not reading.whole.of("figure"):
                yield not one.value, (one,)
    elif not clause.of("figure"):
        yield from _categories(claim, is_all=is_all)


def _categories(claim: Claim, *, is_all: bool) -> Iterator[Test]:
    """Test "all shipped" against the statuses of every row, also those that were not shown."""
    evidence = claim.reading.evidence
    named = context_of(one for one in claim.clause.of("label") if one.start > claim.word.start)
    for result in evidence.results[-1:]:
        if result.rows.truncated and named:
            yield False, ()
        for column, name in enumerate(map(str.casefold, result.rows.redacted_columns)):
            summary = result.summaries.get(column)
            rows = list(summary.categories) if summary else result.shown_rows
            held = [evidence.labels.get(Cell(result, row, column), {}).get(name) for row in rows]
            looks_uniform = summary and rows[1:] and min(rows[1:]) >= len(result.preview().values)
            if name in named and (summary or 2 * len(set(held)) < len(held)):
                yield all((own in named[name]) == is_all for own in held), ()
            elif looks_uniform and not named and len(evidence.results) == 1:
                yield False, ()


def _existence(claim: Claim) -> Iterator[Test]:
    """Test "yes" against the count that it gives, or a lone one."""
    cells = list(claim.reading.evidence.cells.values())
    given = likeliest(claim.sentence.of("figure")[:1])
    lone = cells if len(cells) == 1 and cells[0].cell.origin.scale == "count" else []
    if not claim.reading.whole.of("none", "not", "all", "equal", "flat"):
        yield from ((bool(one.value), (one,)) for one in given or lone)


_CHECKS: dict[str, _Check] = {
    **dict.fromkeys(DIRECTIONS, direction),
    **dict.fromkeys(COMPARISONS, comparison),
    **dict.fromkeys(EXTREMES, extreme),
    **dict.fromkeys(("all", "none"), _universal),
    "multiple": multiple,
    "range": ends,
    "yes": _existence,
}
