from nlsql.core.results import as_data
from nlsql.events import Observation, Reference
from nlsql.tools.tool import tool_if
from nlsql.tools.workspace import Workspace

_PASSAGES = 4


@tool_if(lambda workspace: bool(workspace.knowledge.passages))
def search_knowledge(workspace: Workspace, query: str) -> Observation:
    """Search the user's documents about their business and their data."""
    if not (passages := workspace.knowledge.search(query, _PASSAGES)):
        return Observation(f"No document has the words {query!r}.")
    text = "\n\n".join(f"[{passage.document}] {passage.text}" for passage in passages)
    quoted = [(Reference("document", passage.document), passage.text) for passage in passages]
    return Observation(as_data(text), knowledge=quoted)
