from typing import Annotated

from pydantic import Field

from nlsql.tools.tool import Question, Workspace, tool


@tool
def ask_user(workspace: Workspace, question: Annotated[str, Field(min_length=1)]) -> Question:
    """End the run because the question is ambiguous, or reading this data cannot answer it."""
    return Question(question)
