"""Turning a finished run into a saved question, or saying why a rerun would not be true."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date

from sqlglot import exp

from nlsql.core.origin import HUNDRED
from nlsql.core.results import Cell, Result, cell_text
from nlsql.errors import UsageError
from nlsql.events import Finished, Status
from nlsql.history import History
from nlsql.language.numbers import numbers_in
from nlsql.language.periods import PLACEHOLDER
from nlsql.language.time_words import Timing, timing_of
from nlsql.sql.parse import parse
from nlsql.store.saved.dates import uses_clock, with_moving_dates
from nlsql.store.saved.file import SavedQuestion, Step

_DAYS_IN_A_LEAP_YEAR = 366


def capture(
    finished: Finished,
    earlier: History,
    db: list[str],
    dialects: Mapping[str, str],
    today: date,
    consult: Callable[[str], str],
) -> SavedQuestion:
    """Make a saved question of a run. `earlier` is the conversation before it."""
    answer = finished.answer
    try:
        if answer.status is not Status.ANSWERED:
            raise UsageError(f"it ended as {answer.status}")
        if not answer.basis or any(warning.kind == "no_data" for warning in answer.warnings):
            raise UsageError("its answer does not rest on the data")
        shown = _cells_to_show(answer.cited)
        needed = _with_operands([cell.result for cell in shown] or answer.basis)
        asked = [*earlier.questions, finished.question] if finished.question else []
        for result in needed:
            _refuse_copied_values(result, [*earlier.results, *finished.results], asked, dialects)
        picked = _picked_by_position(
            [*shown, *(cell for result in needed for cell in result.operands)], dialects
        )
        steps = [_step(result, picked, len(db) > 1) for result in needed]
        if asked:
            _refuse_day_counts(needed, asked)
            steps = _with_moving_dates(steps, needed, _timing(asked), dialects, today)
    except UsageError as error:
        raise UsageError(f"The question was not saved, because {error}.") from None
    show = list(dict.fromkeys(cell.reference for cell in shown))
    return SavedQuestion(version=1, question=finished.question, db=db, show=show, steps=steps)


def _cells_to_show(cited: Sequence[Cell]) -> Sequence[Cell]:
    """The cells to print on a rerun. A list is printed whole, since its order may change."""
    results = {cell.result.id for cell in cited}
    return () if len(results) == 1 and cited[0].result.rows.count != 1 else cited


def _with_operands(results: Iterable[Result]) -> list[Result]:
    found: dict[str, Result] = {}
    for result in results:
        used = _with_operands(cell.result for cell in result.operands)
        found |= {needed.id: needed for needed in (*used, result)}
    return sorted(found.values(), key=lambda result: int(result.id[1:]))


def _step(result: Result, picked: set[str], names_database: bool) -> Step:
    tool, arguments = result.action
    kept = {key: value for key, value in arguments.items() if key != "database" or names_database}
    rows = result.rows.count if result.id in picked else None
    return Step.model_validate({"id": result.id, "tool": tool, "rows": rows, **kept})


def _picked_by_position(cells: Iterable[Cell], dialects: Mapping[str, str]) -> set[str]:
    picked = {cell.result.id: cell.result for cell in cells if cell.result.rows.count != 1}
    for result in picked.values():
        statement = _statement(result, dialects)
        has_order = statement.args.get("order") or isinstance(statement, exp.Union)
        if not has_order or result.rows.truncated:
            raise UsageError(
                f"it picks rows of {result.id} by position, and their order can change"
            )
    return set(picked)


def _refuse_copied_values(
    result: Result, others: Sequence[Result], asked: Sequence[str], dialects: Mapping[str, str]
) -> None:
    """Refuse a value that was copied from one result into the next, where it would be frozen."""
    if result.is_retyped:
        raise UsageError(
            f"{result.id} holds a figure that was typed in, instead of naming its cell"
        )
    if not (result.query and asked):
        return
    filters = result.query.filters
    constants = {*filters.texts, *(cell_text(number) for _, number in filters.equalities)}
    constants |= {cell_text(value) for origin in result.origins for value in origin.assumed}
    constants |= {cell_text(number) for number in filters.numbers if number % 1}
    question = " ".join(asked).casefold()
    for other in others:
        if int(other.id[1:]) < int(result.id[1:]):
            for value in constants.intersection(_findings(other, dialects)):
                if value.casefold() not in question:
                    raise UsageError(
                        f"{result.id} holds {value}, copied from {other.id}, which can change"
                    )


def _refuse_day_counts(results: Iterable[Result], asked: Sequence[str]) -> None:
    """Refuse a constant that may count days, as 15 may in `count(*) / 15.0`."""
    if not _timing(asked).units:
        return
    stated = {HUNDRED, *numbers_in(" ".join(asked))}
    constants = {
        value for result in results for origin in result.origins for value in origin.assumed
    }
    for value in sorted(constants - stated):
        if value <= _DAYS_IN_A_LEAP_YEAR and not value % 1:
            raise UsageError(f"{value} may be the length of the period, which will change")


def _findings(result: Result, dialects: Mapping[str, str]) -> Iterator[str]:
    """Values that were ranked or worked out. Those that were only looked up stay true."""
    if result.query:
        statement = _statement(result, dialects)
        is_ranked = statement.args.get("order") and statement.args.get("limit")
        if not (is_ranked or statement.find(exp.AggFunc)):
            return
    yield from (cell_text(cell.value) for cell in result.previewed_cells())


def _timing(asked: Sequence[str]) -> Timing:
    """The period of the last question that names one, which a follow-up inherits."""
    timings = [timing_of(question) for question in asked]
    return next(
        (timing for timing in reversed(timings) if timing.units or timing.names_a_date), timings[-1]
    )


def _with_moving_dates(
    steps: Sequence[Step],
    results: Sequence[Result],
    timing: Timing,
    dialects: Mapping[str, str],
    today: date,
) -> list[Step]:
    moved = {
        result.id: with_moving_dates(query.sql, dialects[query.database], timing, today)
        for result in results
        if (query := result.query)
    }
    if timing.units and not any(
        PLACEHOLDER.search(sql) or uses_clock(sql) for sql in moved.values()
    ):
        raise UsageError("it counts from today, and its SQL has no date that can move")
    return [
        step.model_copy(update={"sql": moved[step.id]}) if step.id in moved else step
        for step in steps
    ]


def _statement(result: Result, dialects: Mapping[str, str]) -> exp.Expr:
    assert result.query
    return parse(result.query.sql, dialects[result.query.database])[1]
