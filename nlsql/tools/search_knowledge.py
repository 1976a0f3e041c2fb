from nlsql.core.results import as_data, clipped
from nlsql.events import Observation, Reference
from nlsql.knowledge.entries import Definition, Metric, TrustedQuery
from nlsql.knowledge.knowledge import best_matches
from nlsql.prompts import note
from nlsql.tools.query_metrics import compiled_metrics
from nlsql.tools.tool import tool_if
from nlsql.tools.workspace import Workspace

_PASSAGES = 4
_ENTRIES = 6
_CHARACTERS = 1000


@tool_if(lambda workspace: workspace.knowledge.is_searchable)
def search_knowledge(workspace: Workspace, query: str) -> Observation:
    """Search the user's documents, definitions, metrics and trusted queries."""
    knowledge = workspace.knowledge
    metrics = compiled_metrics(knowledge)
    entries: list[Definition | Metric | TrustedQuery] = [*knowledge.definitions_besides(metrics)]
    found = best_matches([*entries, *metrics, *workspace.trusted_queries], str, query, _ENTRIES)
    passages = knowledge.search(query, _PASSAGES)
    if not (found or passages):
        return Observation(f"No document has the words {clipped(query)!r}.")
    lines = [f"{own.kind}: {str(own)[:_CHARACTERS]}" for own in found]
    lines += (
        note("dimensions", names=own.listed_dimensions)
        for own in found[:1]
        if isinstance(own, Metric)
    )
    quoted = [(Reference("document", passage.document), passage.text) for passage in passages]
    quoted += (
        (Reference("definition", own.term), own.meaning)
        for own in found
        if isinstance(own, Definition)
    )
    text = "\n\n".join(f"[{passage.document}] {passage.text}" for passage in passages)
    return Observation("\n".join([*lines, *[as_data(text)] * bool(text)]), knowledge=quoted)
