"""The state of one run, and the rules for when it must end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from nlsql.agent.prompt import note
from nlsql.errors import ActionError
from nlsql.events import Answer, Observation, Reporting, new_run_id
from nlsql.grounding.facts import Facts
from nlsql.history import History
from nlsql.model.messages import Prompt, Turn, UserMessage
from nlsql.model.model import Caller, Model
from nlsql.tools import TOOLS
from nlsql.tools.run_sql import run_sql
from nlsql.tools.search_knowledge import search_knowledge
from nlsql.tools.tool import Tool, Workspace

_IDLE_STEPS_TO_WITHDRAW = 2
_IDLE_STEPS_TO_STOP = 3


@dataclass
class Run:
    question: str
    today: date
    model: Model
    workspace: Workspace
    max_steps: int
    history: History
    id: str = field(default_factory=new_run_id)
    turns: list[Turn] = field(default_factory=list)
    """Those after the question."""
    steps: int = 0
    variant: int = 0
    """Which of several tries at the same question this is."""
    prompts: dict[int, Prompt] = field(default_factory=dict)
    """By the characters that the schema may take."""
    room_after_overflow: int | None = None
    observed: dict[str, Observation] = field(default_factory=dict)
    """What each action gave, so that none is run twice."""
    findings: set[str] = field(default_factory=set)
    idle_steps: int = 0
    """Steps in a row that found nothing new."""
    said: set[str] = field(default_factory=set)
    """The names of the notes, and the kinds of mistake, that the model has been told."""
    last_failure: ActionError | None = None
    standby: Answer | None = None
    """An answer given without any action, to use if asking again fails."""

    @property
    def all_tools(self) -> list[Tool]:
        has_documents = bool(self.workspace.knowledge.passages)
        return [tool for tool in TOOLS if tool is not search_knowledge or has_documents]

    @property
    def tools(self) -> list[Tool]:
        """Those that may be called now."""
        is_withdrawn = "withdrawn" in self.said
        return [tool for tool in self.all_tools if not (tool is run_sql and is_withdrawn)]

    @property
    def drafts_sql(self) -> bool:
        return self.model.traits.protocol == "sql" and len(self.workspace.catalogs) == 1

    @property
    def caller(self) -> Caller:
        return Caller(self.id, self.question, self.workspace.budget, self.variant)

    @property
    def facts(self) -> Facts:
        workspace = self.workspace
        schemas = [database.schema for database in workspace.databases.values()]
        given = [text for texts in workspace.given.values() for text in texts]
        return Facts(
            workspace.results,
            self.question,
            self.today,
            workspace.locale,
            schemas,
            self.history,
            given,
        )

    def tell(self, name: str, **details: str) -> None:
        self.said.add(name)
        self.turns.append(UserMessage(note(name, **details)))


Solver = Callable[[Run], Reporting[Answer]]


def stop_reason(run: Run) -> str | None:
    if run.steps >= run.max_steps:
        return f"Stopped at the limit of {run.max_steps} steps (--max-steps)."
    if run.idle_steps >= _IDLE_STEPS_TO_STOP:
        return "Stopped because the model's steps were finding nothing new."
    return None


def due_note(run: Run) -> str | None:
    """The name of the note that the model should get before its next step."""
    if run.idle_steps >= _IDLE_STEPS_TO_WITHDRAW and "withdrawn" not in run.said:
        return "withdrawn"
    if len(run.workspace.results.queries()) >= 2 and "take_stock" not in run.said:
        return "take_stock"
    return None
