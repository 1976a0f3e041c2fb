"""The tools and resources, as plain calls that may come from several threads at once."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import signature

from nlsql.core.budget import Usage
from nlsql.core.results import Result
from nlsql.database.sources.choice import portable_choices
from nlsql.errors import NlsqlError
from nlsql.events import (
    Answer,
    Event,
    Finished,
    Observation,
    Started,
    Status,
    failure,
    new_run_id,
)
from nlsql.mcp import briefing, wording
from nlsql.mcp.check_answer import Checked, check_answer
from nlsql.mcp.kept import ExpiredError, KeptResults
from nlsql.mcp.pool import Pool
from nlsql.model.messages import Json
from nlsql.prompts import read_table
from nlsql.session import MAX_QUESTION_CHARACTERS, Session
from nlsql.tools import TOOLS
from nlsql.tools.ask_user import ask_user
from nlsql.tools.lookup_schema import lookup_schema
from nlsql.tools.observation import failed
from nlsql.tools.tool import Tool
from nlsql.tools.workspace import Workspace, action_of

MODEL = "mcp"
"""What the log has in place of a model's name."""
RESOURCES: dict[str, tuple[str, Callable[[Workspace], str]]] = {
    "schema": ("The tables, with their keys, sizes and common values.", briefing.overview),
    "knowledge": ("The user's rules, definitions, metrics and queries.", briefing.knowledge),
}
_ARRAY, _STRING = {"type": "array"}, {"type": "string"}
_TEXT_FIELDS = {"text": _STRING}
_RESULT_FIELDS = {"id": _STRING, "warnings": _ARRAY}
_VERDICT_FIELDS = {"supported": {"type": "boolean"}, "answer": _STRING, "problems": _ARRAY}


class Service:
    def __init__(self, first: Session, open_another: Callable[[], Session]) -> None:
        self.pool = Pool(first, open_another)
        self._first, self._kept = first, KeptResults()
        self._choices = tuple(portable_choices(first.settings))
        # An agent has its own way to ask the user.
        shared = (tool.outside_the_loop() for tool in TOOLS if tool is not ask_user)
        self._all_tools = [*shared, check_answer]
        workspace = self._workspace(first)
        self.tools = [_definition(tool, workspace) for tool in workspace.tools]
        self.instructions = briefing.instructions(workspace)
        self._is_private = workspace.is_private

    def call(self, name: str, arguments: Json) -> Json:
        """Run a tool, and log it as a run of its own. A reply with an `error` is a failure."""
        reply: Json = {}
        *_, finished = self._first.logged(self._run(name, arguments, reply))
        assert isinstance(finished, Finished)
        unlogged = [vars(own) for own in finished.answer.warnings if own.kind == "log"]
        return reply | {"warnings": [*reply.get("warnings", ()), *unlogged]} if unlogged else reply

    def read(self, resource: str) -> str:
        with self.pool.borrowed() as session:
            return RESOURCES[resource][1](self._workspace(session))

    def cause_of(self, error: NlsqlError) -> str:
        return briefing.cause_of(error, is_private=self._is_private)

    def _workspace(self, session: Session, question: str = "") -> Workspace:
        workspace = session.workspace(question, is_lazy=True)
        return replace(workspace, all_tools=self._all_tools, results=self._kept.for_call())

    def _run(self, name: str, arguments: Json, reply: Json) -> Iterator[Event]:
        """Yield the call's events, and fill in its `reply`."""
        from nlsql.mcp.replies import answer_of, error_reply, reply_to

        run, started, session = new_run_id(), time.monotonic(), self._first
        label = str(arguments.get("question") or name)[:MAX_QUESTION_CHARACTERS]
        yield Started(
            run,
            label,
            tuple(session.databases),
            MODEL,
            max_seconds=session.settings.run_seconds,
            db=self._choices,
            today=session.today,
        )
        yield action_of(name, arguments)
        try:
            observation, results = self._observe(name, arguments)
        except KeyboardInterrupt:
            yield Finished(run, label, Answer(Status.CANCELLED))
            return
        except NlsqlError as error:
            observation, results = Observation(self.cause_of(error), failed=True), []
            cause: NlsqlError | None = error
        else:
            cause = observation.error
        yield observation
        if cause:
            reply |= error_reply(cause, observation.text)
            answer = replace(failure(cause), error=reply["error"])
        else:
            reply |= reply_to(observation, results, is_private=self._is_private)
            answer = answer_of(observation)
        yield Finished(run, label, answer, usage=Usage(seconds=time.monotonic() - started))

    def _observe(self, name: str, arguments: Json) -> tuple[Observation, list[Result]]:
        """Return what the call gave, and the results that it added."""
        with self.pool.borrowed() as session:
            asked = arguments.get("question") or arguments.get("draft") or ""
            workspace = self._workspace(session, str(asked)[:MAX_QUESTION_CHARACTERS])
            if name == lookup_schema.name and not any(arguments.values()):
                return Observation(briefing.overview(workspace)), []
            observation = workspace.call(name, arguments)
        if observation.failed:
            named = [self._kept.expired_in(str(own)) for own in (observation.text, arguments)]
            if expired := " and ".join(sorted(set.intersection(*named))):
                return failed(ExpiredError(wording("notes.expired", ids=expired))), []
            return observation, []
        if name == lookup_schema.name:
            known = briefing.knowledge_for(str(arguments.get("query") or ""), workspace)
            observation = replace(observation, text=f"{observation.text}\n{known}".strip())
        self._kept.keep(results := workspace.results.new())
        return observation, results


def _definition(tool: Tool, workspace: Workspace) -> Json:
    """Describe a tool as the protocol does."""
    unneeded = ["database"] * (len(workspace.catalogs) == 1)
    returned = signature(tool.function).return_annotation
    fields = {str: _TEXT_FIELDS, Result: _RESULT_FIELDS, Checked: _VERDICT_FIELDS}.get(returned)
    return {
        "name": tool.name,
        "description": read_table("mcp.toml")["descriptions"].get(tool.name, tool.description),
        "inputSchema": tool.spec(without=unneeded).parameters,
        "outputSchema": {"type": "object"} | ({"properties": fields} if fields else {}),
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }
