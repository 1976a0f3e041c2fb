from nlsql.core.results import as_data
from nlsql.events import Reference
from nlsql.tools.tool import Workspace, tool

_PASSAGES = 4


@tool
def search_knowledge(workspace: Workspace, query: str) -> str:
    """Search the user's documents about their business and their data."""
    passages = workspace.knowledge.search(query, _PASSAGES)
    for passage in passages:
        workspace.give(Reference("document", passage.document), passage.text)
    found = "\n\n".join(f"[{each.document}] {each.text}" for each in passages)
    return as_data(found) if found else f"No document has the words {query!r}."
