"""Holding an answer's wording to the data: cited cells are filled in, other figures checked."""

from dataclasses import dataclass

from nlsql.core.results import Cell, Result
from nlsql.grounding import claims, dates
from nlsql.grounding.citations import fill_citations
from nlsql.grounding.evidence import Evidence, gather
from nlsql.grounding.facts import Facts
from nlsql.grounding.follow_ups import needs_a_new_query
from nlsql.language.figures import Figure, find_figures

_MAX_ANSWER_CHARACTERS = 20_000


@dataclass(frozen=True)
class Grounded:
    text: str
    cells: tuple[Cell, ...]
    """The cells that the text cites or repeats."""
    problems: tuple[str, ...]
    unfilled: str | None = None
    """The draft, if the text has a hidden cell in it."""


def ground(
    draft: str, facts: Facts, *, sent_with: Result | None = None, is_question: bool = False
) -> Grounded:
    """Fill in a draft's citations, and list the figures in it that nothing supports.

    `sent_with` is the result of the query that carried the draft, written before any rows.
    """
    if len(draft) > _MAX_ANSWER_CHARACTERS:
        return Grounded("", (), (f"It is longer than {_MAX_ANSWER_CHARACTERS:,} characters.",))
    filled = fill_citations(draft.strip(), facts.results, facts.locale)
    evidence = gather(facts, cited=filled.cells)
    unchecked, unknown_dates = dates.mask_dates(evidence.mask_names(filled.unchecked), evidence)
    figures = find_figures(claims.mask_numbering(unchecked), facts.locale)
    matches = {figure: evidence.cell_for(figure) for figure in figures}
    supported = {figure for figure in figures if matches[figure] or evidence.is_count(figure)}
    has_evidence = bool(filled.cells or supported)
    asserted = [figure for figure in figures if not _is_no_claim(figure, evidence, has_evidence)]
    if is_question:
        # A question may propose figures ("the last 30 days, or 90?"), but not report them.
        asserted, unknown_dates = [claim for claim in asserted if claims.is_asserted(claim)], []
    problems = [*filled.problems, *(_unmet(filled.cells, sent_with) if sent_with else ())]
    if unsupported := unknown_dates + [
        claim.as_written for claim in asserted if claim not in supported
    ]:
        problems.append(f"No result supports {'; '.join(dict.fromkeys(unsupported))}.")
    if not is_question and needs_a_new_query(filled.cells, facts):
        problems.append("The earlier results answered another question. Run a query for this one.")
    repeated = [cell for claim in asserted if (cell := matches[claim])]
    unfilled = draft.strip() if filled.has_hidden else None
    return Grounded(
        filled.text, (*filled.cells, *repeated), tuple(dict.fromkeys(problems)), unfilled
    )


def _is_no_claim(figure: Figure, evidence: Evidence, has_evidence: bool) -> bool:
    return (
        evidence.is_quoted(figure)
        or claims.is_in_a_name(figure, evidence)
        or claims.is_a_place_in_order(figure, evidence)
        or dates.is_part_of_a_date(figure, evidence)
        or claims.is_a_condition(figure, evidence, has_evidence)
    )


def _unmet(cells: tuple[Cell, ...], result: Result) -> list[str]:
    """Return the reasons why an answer that was sent with its query cannot stand."""
    if not result.rows.values:
        return [f"{result.id} has no rows."]
    if result.rows.losses:
        return [f"{result.id} is incomplete."]
    if cells and all(cell.result is not result for cell in cells):
        return [f"It cites an earlier result, and this one is {result.id}."]
    return []
