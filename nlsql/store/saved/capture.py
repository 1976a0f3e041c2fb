"""Turning a finished run into a saved question, or saying why a rerun would not be true."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date

from sqlglot import exp

from nlsql.core.results import Cell, Result, cell_text
from nlsql.errors import ActionError, UsageError
from nlsql.events import Finished, Status
from nlsql.history import History
from nlsql.knowledge.saved import SavedQuestion, Step
from nlsql.sql.literals import find_filters
from nlsql.sql.parse import parse
from nlsql.sql.placeholders import blanked, cells_named
from nlsql.store.saved.declarations import declare_constants


def capture(
    finished: Finished,
    earlier: History,
    dialects: Mapping[str, str],
    today: date,
    consult: Callable[[str], str] | None,
) -> SavedQuestion:
    """Make a saved question of a run. `earlier` is the conversation before it.

    `consult` asks the model, and is called at most once. With none, the query's own placeholders
    are all that moves.
    """
    answer = finished.answer
    # The combined database is always there too.
    only = next(iter(dialects)) if len(dialects) == 2 else None
    try:
        if answer.status is not Status.ANSWERED:
            raise UsageError(f"it ended as {answer.status}")
        if not answer.basis or any(warning.kind == "no_data" for warning in answer.warnings):
            raise UsageError("its answer does not rest on the data")
        known = {result.id: result for result in (*earlier.results, *finished.results)}
        typed = {own.id for past in earlier.exchanges if not past.question for own in past.results}
        if finished.question is None:
            typed |= {result.id for result in finished.results}
        used = {own.id for result in answer.basis for own in (result, *result.tables)}
        if finished.question is None and used <= typed:
            # In version 1, other text in double braces stays text, as it was when this ran.
            steps = [_step(result, set(), only=only) for result in answer.basis]
            return SavedQuestion(version=1, steps=steps)
        shown = _cells_to_show(answer.cited)
        needed = _with_operands([cell.result for cell in shown] or answer.basis, known, dialects)
        models = [result for result in needed if result.id not in typed]
        asked = [*earlier.questions, *filter(None, [finished.question])]
        picked = _picked_by_position(shown, needed, asked, dialects)
        for result in models:
            _refuse_copied_values(result, known.values(), asked, dialects)
        declared = declare_constants(models, asked, dialects, today, consult)
    except (ActionError, UsageError) as error:
        cause = str(error).removesuffix(".")
        raise UsageError(f"The question was not saved, because {cause}.") from None
    steps = [_step(result, picked, declared.get(result.id), only=only) for result in needed]
    show = list(dict.fromkeys(cell.reference for cell in shown))
    return SavedQuestion(version=2, question=finished.question, show=show, steps=steps)


def _cells_to_show(cited: Sequence[Cell]) -> Sequence[Cell]:
    """The cells to print on a rerun. A list is printed whole, since its order may change."""
    results = {cell.result.id for cell in cited}
    return () if len(results) == 1 and cited[0].result.rows.count != 1 else [*map(_signed, cited)]


def _signed(cell: Cell) -> Cell:
    """A rerun has no "fell" or "rose", so it prints the cell in place of its size."""
    operands = cell.result.operands
    is_a_size = not cell.result.query and re.fullmatch(r"abs\([^()*/+ -]+\)", cell.expression)
    return operands[0] if is_a_size and len(operands) == 1 else cell


def _with_operands(
    results: Iterable[Result], known: Mapping[str, Result], dialects: Mapping[str, str]
) -> list[Result]:
    found: dict[str, Result] = {}
    pending = list(results)
    while pending:
        if (result := pending.pop()).id in found:
            continue
        found[result.id] = result
        used = {own.id: own for own in result.inputs}
        # The last conversation keeps no hidden cell, so such a one is known only by its name.
        for name in _references(result, dialects) if result.query else ():
            if (source := re.split(r"\W", name)[0]) not in {*used, *known}:
                raise UsageError(f"{result.id} uses {source}, which is no longer kept")
            used[source] = used.get(source) or known[source]
        pending += used.values()
    return sorted(found.values(), key=lambda result: result.number)


def _references(result: Result, dialects: Mapping[str, str]) -> list[str]:
    """The texts in which a step names cells."""
    if result.query:
        return cells_named(result.query.written, dialects[result.query.database])
    return list(map(str, result.arguments.values()))


def _step(result: Result, picked: set[str], sql: str | None = None, *, only: str | None) -> Step:
    """`only` is the name of the source if there is just one, which a step need not give."""
    tool, arguments = result.action
    kept = {key: value for key, value in arguments.items() if (key, value) != ("database", only)}
    rows = result.rows.count if result.id in picked else None
    step = {"id": result.id, "tool": tool, "rows": rows, **kept}
    return Step.model_validate(step | ({"sql": sql} if sql else {}))


def _picked_by_position(
    shown: Iterable[Cell],
    needed: Sequence[Result],
    asked: Sequence[str],
    dialects: Mapping[str, str],
) -> set[str]:
    texts = [cell.reference for cell in shown]
    texts += [text for result in needed for text in _references(result, dialects)]
    places = re.findall(r"\b(r\d+)\[([^]]*)", " ".join(texts))
    picked = {name for name, _ in places}
    for result in needed:
        if result.id not in picked or result.rows.count == 1:
            continue
        statement = _statement(result, dialects)
        has_order = statement.args.get("order") or isinstance(statement, exp.Union)
        if not has_order or result.rows.truncated:
            raise UsageError(
                f"it picks rows of {result.id} by position, and their order can change"
            )
        if not _is_a_ranking(statement):
            continue
        rows = {row for name, row in places if name == result.id}
        _refuse_named_rows(result, rows, asked[-1] if asked else "")
        # The leaders of a ranking are its leaders however long it grows.
        if rows <= {str(row) for row in range(1, len(result.rows.values) // 2 + 1)}:
            picked.remove(result.id)
    return picked


def _refuse_named_rows(result: Result, places: set[str], question: str) -> None:
    """A question about South is not one about whichever region is second."""
    for column in zip(*result.rows.values, strict=True):
        for name in (own for place, own in enumerate(column, 1) if str(place) in places):
            is_its_own = isinstance(name, str) and len(name) > 2 and column.count(name) == 1
            pattern = rf"(?i)(?<![a-z]){re.escape(str(name))}(?![a-z])"
            if is_its_own and re.search(pattern, question):
                raise UsageError(f"it picks {name} by its rank in {result.id}, which can change")


def _is_a_ranking(statement: exp.Expr) -> bool:
    """Whether it is sorted by a total, and not by a name or a date."""
    if not isinstance(statement, exp.Select):
        return False
    key = statement.args["order"].expressions[0].this
    for place, column in enumerate(statement.selects, 1):
        if key.sql().casefold() in (str(place), exp.to_identifier(column.alias).sql().casefold()):
            key = column
    return bool(key.find(exp.Sum, exp.Count, exp.Avg))


def _refuse_copied_values(
    result: Result, others: Iterable[Result], asked: Sequence[str], dialects: Mapping[str, str]
) -> None:
    """Refuse a value that was copied from one result into the next, where it would be frozen."""
    if result.is_retyped:
        raise UsageError(
            f"{result.id} holds a figure that was typed in, instead of naming its cell"
        )
    if not result.query:
        return
    filters = find_filters(_statement(result, dialects))
    constants = {*filters.texts, *(cell_text(number) for _, number in filters.equalities)}
    constants |= {cell_text(value) for origin in result.origins for value in origin.assumed}
    constants |= {cell_text(number) for number in filters.numbers if number % 1}
    question = " ".join(asked).casefold()
    for other in others:
        if other.number < result.number:
            for value in constants.intersection(_findings(other, dialects)):
                if value.casefold() not in question:
                    raise UsageError(
                        f"{result.id} holds {value}, copied from {other.id}, which can change"
                    )


def _findings(result: Result, dialects: Mapping[str, str]) -> Iterator[str]:
    """Values that were ranked or worked out. Those that were only looked up stay true."""
    if result.query:
        statement = _statement(result, dialects)
        is_ranked = statement.args.get("order") and statement.args.get("limit")
        if not (is_ranked or statement.find(exp.AggFunc)):
            return
    yield from (cell_text(cell.value) for cell in result.previewed_cells())


def _statement(result: Result, dialects: Mapping[str, str]) -> exp.Expr:
    """Parse a query without what its placeholders stood for."""
    assert result.query
    dialect = dialects[result.query.database]
    return parse(blanked(result.query.written, dialect), dialect)[1]
