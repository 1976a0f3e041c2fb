from typing import Annotated

from pydantic import Field

from nlsql.tools.tool import Question, Workspace, tool


@tool
def ask_user(workspace: Workspace, question: Annotated[str, Field(min_length=1)]) -> Question:
    """Use only if the question is ambiguous, or this database cannot answer it. Ends the run."""
    return Question(question)
