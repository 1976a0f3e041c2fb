"""The tool that holds an agent's draft to the rows, as the loop does its own model's answer."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from nlsql.core.references import Results
from nlsql.core.results import BREACHES, Result
from nlsql.events import Answer, Caveat, Observation, Status, caveats_of, resting_on
from nlsql.mcp import wording
from nlsql.session import MAX_QUESTION_CHARACTERS
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace

if TYPE_CHECKING:
    from nlsql.grounding.facts import Facts


@dataclass(frozen=True, kw_only=True)
class Checked(Observation):
    answer: Answer
    """With no hidden value in its text."""
    problems: tuple[str, ...] = ()


@tool
def check_answer(
    workspace: Workspace,
    draft: Annotated[str, Field(pattern=r"\S"), "Cite cells: Sales were {r1.total}."],
    question: Annotated[str, "As the user put it"] = "",
    results: Annotated[list[str] | None, "Ids that it rests on without citing them"] = None,
) -> Checked:
    """Fill in a draft answer's citations, and check its figures and comparisons."""
    from nlsql.agent.answer import with_knowledge
    from nlsql.grounding import ground

    facts = _facts(draft, question[:MAX_QUESTION_CHARACTERS], results or [], workspace)
    grounded = ground(draft, facts)
    if grounded.problems:
        answer = Answer(Status.UNVERIFIED)
        return Checked(" ".join(grounded.problems), answer=answer, problems=grounded.problems)
    answer = resting_on(grounded.cells, grounded.masked)
    if not (basis := answer.basis or tuple(facts.results.queries())):
        answer = answer.with_warnings(Caveat("no_data", wording("notes.no_query")))
    basis = tuple(_held_to_terms(own, workspace) for own in basis)
    warnings = tuple(dict.fromkeys((*answer.warnings, *caveats_of(basis))))
    answer = with_knowledge(replace(answer, basis=basis, warnings=warnings), ())
    return Checked(grounded.masked, answer=answer)


def _facts(draft: str, question: str, ids: list[str], workspace: Workspace) -> "Facts":
    """Collect the results that the draft names, or else the latest, and the knowledge on it.

    The others may be of other questions, and would vouch for a figure by chance.
    """
    from nlsql.grounding.citations import cited_ids
    from nlsql.grounding.facts import Facts

    kept, knowledge = workspace.results, workspace.knowledge
    chosen = [kept.find(own) for own in (*cited_ids(draft), *ids)] or list(kept)[-1:]
    needed = {own.id for result in chosen for own in (*result.ancestors, result)}
    results = Results()
    for result in (own for own in kept if own.id in needed):
        results.count_from(result.id)
        results.mark_shown(results.add(result))
    used = {own.query.database for own in results if own.query}
    texts = [
        *(own.meaning for own in knowledge.definitions_for(f"{question}\n{draft}")),
        *(f"{own.text} {own.where or ''}" for own in knowledge.rules),
        *(own.text for own in knowledge.passages_for(f"{question}\n{draft}", 4)),
    ]
    return Facts(
        results,
        question,
        workspace.today,
        workspace.locale,
        {name: workspace.schema(name) for name in used or workspace.catalogs},
        knowledge=texts,
        row_counts=workspace.row_counts(),
    )


def _held_to_terms(result: Result, workspace: Workspace) -> Result:
    """Judge a query again, since the terms that it must follow were not known when it ran."""
    is_teams_own = any(own.reference.kind not in BREACHES for own in result.verdicts)
    if is_teams_own or not (result.query and workspace.knowledge.definitions):
        return result
    from nlsql.checks.definitions import judged

    with workspace.catalog_for(result.query.sql, result.query.database) as catalog:
        return judged(result, catalog, workspace.knowledge, workspace.question, (), workspace.today)
