"""How one endpoint wants its requests written, learned from its replies and its complaints."""

import re
from itertools import cycle

from nlsql.model import responses_api
from nlsql.model.messages import Json, Reply, Request, ShortPrompt, Task
from nlsql.model.protocols import json_actions, lines, native_tools, sql_alone
from nlsql.model.reply import read_reply
from nlsql.model.traits import Traits
from nlsql.model.transport import Completion, FaultError

_ABOUT_TOOLS = re.compile(r"tool|function|jinja", re.IGNORECASE)
_ABOUT_OWN_FIELDS = re.compile(r"reasoning.(?:content|details)|thought.?signature|extra_content")
_ABOUT_THE_API = re.compile(
    r"/responses|responses (?:api|endpoint)|not a chat model", re.IGNORECASE
)
# Each of these can be done without. The more particular complaint comes first.
_OPTIONAL = {
    "stream_options": re.compile(r"stream_options|include_usage"),
    "stream": re.compile(r"\bstream(?:ing)?\b(?! (?:call|mode))", re.IGNORECASE),
    "include": re.compile(r"encrypted.content|'include'", re.IGNORECASE),
    "response_format": re.compile(r"response.format|schema|grammar|structured", re.IGNORECASE),
}
_EXTRAS: dict[str, Json] = {
    "chat": {"stream": True, "stream_options": {"include_usage": True}},
    "responses": {"stream": True, "store": False, "include": ["reasoning.encrypted_content"]},
}
_SAMPLING_TEMPERATURE = 0.7
_SEEDS_A_SAMPLE = 100
"""More than there can be votes, so that no two tries share a seed."""
_WITHOUT_TOOLS = ("json", "lines", "sql")


def _task(task: Task) -> Json:
    messages = [{"role": "system", "content": task.instructions}] if task.instructions else []
    roles = cycle(("user", "assistant"))
    return {"messages": messages + [{"role": next(roles), "content": text} for text in task.texts]}


class Negotiation:
    def __init__(self, traits: Traits) -> None:
        self.api = traits.api
        self._traits = traits
        self._may_change_api = not traits.is_api_fixed
        # "auto" stays until the endpoint has shown whether it handles tools.
        self._protocol = traits.protocol
        self._left_out: set[str] = set()
        self._needs_own_fields = False

    def write(self, request: Request | Task, variant: int = 0) -> Json:
        """Write a request's body. A `variant` above 0 turns sampling on, if it would be off."""
        if isinstance(request, Task):
            body = _task(request)
        elif isinstance(request.prompt, ShortPrompt):
            protocol = sql_alone if self._protocol == "sql" else lines
            body = protocol.write_request(request, request.prompt, is_held=self._traits.is_local)
        elif self._protocol in _WITHOUT_TOOLS:
            with_schema = "response_format" not in self._left_out
            body = json_actions.write_request(request, with_schema=with_schema)
        else:
            body = native_tools.write_request(request, narrates_earlier=self._needs_own_fields)
        if self.api == "responses":
            body = responses_api.translate(body)
        extras = {name: value for name, value in _EXTRAS[self.api].items() if self._sends(name)}
        parameters = self._traits.parameters
        views = lines.VIEWS if self._traits.is_local and self._protocol == "lines" else 1
        if isinstance(request, Request) and request.sample >= views:
            variant += request.sample * _SEEDS_A_SAMPLE
        is_small = self._traits.is_local or self._protocol in ("lines", "sql")
        if variant and (is_small or "temperature" in parameters):
            parameters = parameters | {"temperature": _SAMPLING_TEMPERATURE, "seed": variant}
        return {"model": self._traits.name} | body | extras | parameters

    def read(self, completion: Completion, request: Request) -> Reply:
        if isinstance(request.prompt, ShortPrompt):
            read = sql_alone.read if self._protocol == "sql" else lines.read
            reply = read(read_reply(completion, None), request, completion.tokens)
        else:
            reply = read_reply(completion, turn=len(request.turns))
        self._learn_from(reply)
        return reply

    def _learn_from(self, reply: Reply) -> None:
        self._may_change_api = False
        calls = reply.original.get("tool_calls") or ()
        if self._protocol == "auto" and reply.calls:
            self._protocol = "tools" if calls else "json"
        fields = " ".join(name for part in (reply.original, *calls) for name in part)
        self._needs_own_fields |= bool(_ABOUT_OWN_FIELDS.search(fields))

    def offer_tools_another_way(self) -> bool:
        """Move to JSON actions, if allowed. Some endpoints drop tools and say nothing."""
        if self._protocol != "auto" or self.api == "responses":
            return False
        self._protocol = "json"
        return True

    def adapt_to(self, fault: FaultError) -> str | None:
        """Change what the fault complains of, at most once, and return a notice of the change."""
        if fault.kind not in ("rejected", "missing", "transient"):
            return None
        is_missing = fault.kind == "missing" and self.api == "responses"
        if self._may_change_api and (is_missing or _ABOUT_THE_API.search(fault.detail)):
            self.api = "chat" if self.api == "responses" else "responses"
            self._may_change_api = False
            return f"Moving to the endpoint's {self.api.title()} API."
        if _ABOUT_OWN_FIELDS.search(fault.detail) and not self._needs_own_fields:
            self._needs_own_fields = True
            return "The endpoint takes no turns but its own, so earlier ones are told as text."
        in_use = set(_EXTRAS[self.api])
        if self._protocol in _WITHOUT_TOOLS:
            in_use.add("response_format")
        for name, complaint in _OPTIONAL.items():
            if name in in_use and self._sends(name) and complaint.search(fault.detail):
                if fault.kind == "transient" and name != "response_format":
                    continue
                self._left_out.add(name)
                return f"The endpoint does not take {name}, so it is left out."
        if _ABOUT_TOOLS.search(fault.detail) and self.offer_tools_another_way():
            return "The endpoint does not take tools. Moving to JSON actions."
        return None

    def _sends(self, name: str) -> bool:
        return name not in self._left_out and name.removesuffix("_options") not in self._left_out
