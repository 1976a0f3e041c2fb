"""The state of a run: what is fixed, what has been said, and when it must stop."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nlsql.agent.warming import warming
from nlsql.catalog.describe import without_profiles
from nlsql.errors import ActionError
from nlsql.events import (
    Answer,
    Event,
    Notice,
    Observation,
    Quotation,
    Reference,
    Reporting,
    new_run_id,
)
from nlsql.history import History
from nlsql.model.messages import Prompt, Turn, UserMessage
from nlsql.model.model import Caller, Model
from nlsql.prompts import note
from nlsql.tools.query_metrics import query_metrics
from nlsql.tools.run_saved import run_saved
from nlsql.tools.run_sql import run_sql
from nlsql.tools.tool import Tool
from nlsql.tools.workspace import Workspace

# The checks on wording load while the model writes its first reply.
if TYPE_CHECKING:
    from nlsql.grounding import Grounded
    from nlsql.grounding.facts import Facts

_IDLE_STEPS_TO_WITHDRAW = 2
_IDLE_STEPS_TO_STOP = 3
_QUERIES_TO_TAKE_STOCK = 2


@dataclass(frozen=True)
class RunContext:
    question: str
    model: Model
    workspace: Workspace
    max_steps: int
    history: History
    id: str = field(default_factory=new_run_id)
    variant: int = 0
    """Which of several tries at the same question this is."""
    knowledge: dict[Reference, set[str]] = field(default_factory=dict)
    """The user's knowledge that the model has been shown. Child runs add to the same one."""

    @property
    def caller(self) -> Caller:
        meanwhile = warming(self.workspace)
        return Caller(self.id, self.question, self.workspace.budget, self.variant, meanwhile)

    @property
    def is_small(self) -> bool:
        """Whether the model gets the short prompt, and is sampled again instead of corrected."""
        protocol = self.model.traits.protocol
        # SQL alone cannot name a database.
        return protocol == "lines" or (protocol == "sql" and len(self.workspace.catalogs) == 1)

    def note_shown(self, quotations: Iterable[Quotation]) -> None:
        for reference, text in quotations:
            self.knowledge.setdefault(reference, set()).add(text)


Solver = Callable[[RunContext], Reporting[Answer]]


@dataclass
class Transcript:
    turns: list[Turn] = field(default_factory=list)
    """Those after the question."""
    observed: dict[str, Observation] = field(default_factory=dict)
    """What each action gave, so that none is run twice."""
    last_failure: ActionError | None = None
    fallback: Answer | None = None
    """An answer given without any action, to use if asking again fails."""
    prompts: dict[int, Prompt] = field(default_factory=dict)
    """The first prompt, by the characters that the schema may take in it."""
    room_after_overflow: int | None = None

    def tell(self, name: str, **details: str) -> None:
        """Add a note for the model."""
        self.turns.append(UserMessage(note(name, **details)))


def ground_in(
    run: RunContext, transcript: Transcript, draft: str, *, is_question: bool = False
) -> "Grounded":
    from nlsql.grounding import ground

    return ground(draft, facts_of(run, transcript), is_question=is_question)


def facts_of(run: RunContext, transcript: Transcript) -> "Facts":
    """Collect all that the run's answer may rest on."""
    from nlsql.grounding.facts import Facts

    workspace = run.workspace
    return Facts(
        workspace.results,
        run.question,
        workspace.today,
        workspace.locale,
        {name: workspace.schema(name) for name in (*workspace.catalogs, workspace.combined)},
        run.history,
        [text for texts in run.knowledge.values() for text in texts],
        "\n".join(without_profiles(prompt.text) for prompt in transcript.prompts.values()),
        workspace.row_counts(),
    )


@dataclass
class StopRules:
    """Counts steps and second chances, so that a run always ends."""

    max_steps: int
    steps: int = 0
    idle_steps: int = 0
    """Steps in a row that found nothing new."""
    findings: set[str] = field(default_factory=set)
    reported_mistakes: set[str] = field(default_factory=set)
    has_taken_stock: bool = False
    has_withdrawn_queries: bool = False
    has_rejected_answer: bool = False
    has_had_empty_reply: bool = False

    @property
    def stop_reason(self) -> str | None:
        if self.steps >= self.max_steps:
            return f"Stopped at the limit of {self.max_steps} steps (--max-steps)."
        if self.idle_steps >= _IDLE_STEPS_TO_STOP:
            return "Stopped because the model's steps were finding nothing new."
        return None

    def begin_step(self, workspace: Workspace, transcript: Transcript) -> Iterator[Event]:
        """Count the step, and tell the model if it is time to finish."""
        self.steps += 1
        has_queried_enough = len(workspace.results.queries()) >= _QUERIES_TO_TAKE_STOCK
        if self.idle_steps >= _IDLE_STEPS_TO_WITHDRAW and not self.has_withdrawn_queries:
            self.has_withdrawn_queries = True
            transcript.tell("withdrawn")
            yield Notice("The last steps found nothing new, so no more queries will run.")
        elif has_queried_enough and not self.has_taken_stock:
            self.has_taken_stock = True
            transcript.tell("take_stock")

    def record_findings(self, findings: set[str]) -> None:
        self.idle_steps = self.idle_steps + 1 if findings <= self.findings else 0
        self.findings |= findings

    def allowed_tools(self, workspace: Workspace) -> list[Tool]:
        withdrawn = (run_sql, query_metrics, run_saved) if self.has_withdrawn_queries else ()
        return [tool for tool in workspace.tools if tool not in withdrawn]
