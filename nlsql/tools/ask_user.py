from typing import Annotated

from pydantic import Field

from nlsql.events import Observation
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace


@tool
def ask_user(workspace: Workspace, question: Annotated[str, Field(min_length=1)]) -> Observation:
    """End the run because the question is ambiguous, or reading this data cannot answer it."""
    return Observation("", question=question)
