"""What the prompt says of the team's rules, definitions, metrics and trusted queries.

Each list is sent whole if it fits its budget, and is otherwise searched.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from nlsql.catalog.describe import Overview, within
from nlsql.events import Quotation, Reference
from nlsql.knowledge.entries import Definition, Rule
from nlsql.knowledge.knowledge import best_matches
from nlsql.prompts import note
from nlsql.tools.query_metrics import compiled_metrics
from nlsql.tools.workspace import Workspace

_Entry = TypeVar("_Entry")
_SEARCHED = 20


@dataclass(frozen=True)
class Excerpt:
    text: str = ""
    quotations: Sequence[Quotation] = ()


def rules(workspace: Workspace, overviews: Mapping[str, Overview], characters: int) -> Excerpt:
    """Only a rule that code checks, on a table that is not shown, can be left out for room."""

    def is_needed(rule: Rule) -> bool:
        tables = (table for seen in overviews.values() for table in seen.tables)
        return not rule.where or any(map(rule.is_about, tables))

    def line(rule: Rule) -> str:
        place = f" in {rule.table}" if rule.table else ""
        how = f" (always filter{place}: {rule.where})" if rule.where else ""
        about = f"{rule.table}: " if rule.table and not rule.where else ""
        return f"- {about}{rule.text}{_scope(rule.database, workspace)}{how}"

    found = [own for own in workspace.knowledge.rules if own.database in (None, *overviews)]
    if not _fits(map(line, found), characters):
        found = list(filter(is_needed, found))
    quotations = [(Reference("rule", own.text), line(own)) for own in found]
    return _excerpt("rules", list(map(line, found)), quotations)


def definitions(text: str, workspace: Workspace, characters: int, *, has_tools: bool) -> Excerpt:
    def line(own: Definition) -> str:
        return f"- {str(own)[:characters]}{_scope(own.database, workspace)}"

    knowledge = workspace.knowledge
    entries = knowledge.definitions_besides(compiled_metrics(knowledge) if has_tools else [])
    named = filter(set(entries).__contains__, knowledge.definitions_for(text))
    found = _chosen(entries, named, text, characters)
    quotations = [(Reference("definition", own.term), own.meaning) for own in found]
    more = _left_out(len(entries) - len(found), workspace) if has_tools else []
    return _excerpt("definitions", [*map(line, found), *more], quotations)


def metrics(text: str, workspace: Workspace, characters: int) -> Excerpt:
    entries = compiled_metrics(workspace.knowledge)
    terms = {own.term for own in workspace.knowledge.terms.anywhere_in(text)} if entries else ()
    found = _chosen(entries, (own for own in entries if own.name in terms), text, characters)
    groups: dict[str, list[str]] = {}
    for metric in found:
        groups.setdefault(metric.listed_dimensions, []).append(f"- {metric}")
    texts = ("\n".join([*own, note("dimensions", names=names)]) for names, own in groups.items())
    shown = within(texts, 2 * characters)
    listed = sum(map(len, list(groups.values())[: len(shown)]))
    more = _left_out(len(entries) - listed, workspace)
    quotations = [(Reference("metric", own.name), own.summary) for own in found]
    return _excerpt("metrics", [*shown, *more], quotations)


def trusted_queries(text: str, workspace: Workspace, characters: int) -> Excerpt:
    entries = workspace.trusted_queries
    found = _chosen(entries, (), text, characters)
    more = _left_out(len(entries) - len(found), workspace)
    return _excerpt("trusted_queries", [*(f"- {own}" for own in found), *more], ())


def _chosen(
    entries: Sequence[_Entry], named: Iterable[_Entry], text: str, characters: int
) -> Sequence[_Entry]:
    if _fits(map(str, entries), characters):
        return entries
    ranked = {id(own): own for own in (*named, *best_matches(entries, str, text, _SEARCHED))}
    return list(ranked.values())[: len(within(map(str, ranked.values()), characters))]


def _fits(lines: Iterable[str], characters: int) -> bool:
    return all((characters := characters - len(line) - 1) >= 0 for line in lines)


def _left_out(count: int, workspace: Workspace) -> list[str]:
    can_find_more = count and workspace.knowledge.is_searchable
    return [note("more_entries", count=count)] if can_find_more else []


def _scope(database: str | None, workspace: Workspace) -> str:
    return f" (in {database})" if database and len(workspace.catalogs) > 1 else ""


def _excerpt(heading: str, lines: Sequence[str], quotations: Sequence[Quotation]) -> Excerpt:
    return Excerpt("\n".join([note(heading), *lines]), quotations) if lines else Excerpt()
