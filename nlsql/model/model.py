"""Calling a model: retries, the budget and the context window."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Lock

from nlsql.core.budget import Budget
from nlsql.events import Draft, Notice, Reporting, Retrying
from nlsql.language.tokens import count_tokens
from nlsql.model.faults import stated_window
from nlsql.model.messages import Json, Reply, Request, Task
from nlsql.model.negotiation import Negotiation
from nlsql.model.reply import read_draft, read_reply
from nlsql.model.traits import ASSUMED_CONTEXT_TOKENS, SMALL_CONTEXT_TOKENS, Traits
from nlsql.model.transport import Attempt, Completion, FaultError, Transport

_MAX_RETRIES = 3
_FIRST_WAIT_SECONDS = 0.5
_MAX_WAIT_SECONDS = 120
_MAX_REPLY_RESERVE = 4096
_DRAFT_CHARACTERS = 2000


def _wait_after(faults: Sequence[FaultError], seconds_left: float) -> float | None:
    """Return the seconds to wait after the last of a call's faults, or None to give up."""
    fault = faults[-1]
    # Each timeout has already cost the whole limit.
    timeouts = sum(earlier.kind == "timeout" for earlier in faults)
    if fault.kind not in ("transient", "timeout") or len(faults) > _MAX_RETRIES or timeouts > 1:
        return None
    if fault.retry_after is None:
        wait = _FIRST_WAIT_SECONDS * 2.0 ** (len(faults) - 1)
    elif (wait := fault.retry_after) > min(_MAX_WAIT_SECONDS, seconds_left):
        raise FaultError("permanent", f"{fault} It asks for a wait of {wait:,.0f} s.")
    # Clients that failed together should not come back together.
    return wait * random.uniform(1, 1.25)


@dataclass(frozen=True)
class Caller:
    """The run on whose behalf a call is made."""

    run: str
    question: str
    budget: Budget
    variant: int = 0
    """Which of several tries at the same request this is."""
    meanwhile: Callable[[], None] = lambda: None
    """Work to do while the model writes."""


class Model:
    def __init__(self, traits: Traits, transport: Transport, seconds: float) -> None:
        self.name = traits.name
        self.traits = traits
        self.negotiation = Negotiation(traits)
        self._transport, self._seconds = transport, seconds
        self._window = traits.context_tokens
        self._has_asked_for_window = False
        self._lock = Lock()

    @property
    def room(self) -> int:
        """The tokens that a request may take, leaving some for the reply."""
        window = self._window or ASSUMED_CONTEXT_TOKENS
        return window - min(window // 4, _MAX_REPLY_RESERVE)

    def room_for(self, tokens: int) -> int:
        """Return `room`, first asking the endpoint for its window if `tokens` come near it."""
        if tokens > self.room // 2:
            with self._lock:
                if not (self._window or self._has_asked_for_window):
                    self._has_asked_for_window = True
                    self._window = self._transport.context_window(self.name) or self._window
        return self.room

    def count(self, request: Request | Task) -> int:
        return count_tokens(self.negotiation.write(request))

    def reply(self, request: Request, caller: Caller) -> Reporting[Reply]:
        completion = yield from self._complete(request, caller)
        return self.negotiation.read(completion, request)

    def carry_out(self, task: Task, caller: Caller) -> Reporting[Reply]:
        return read_reply((yield from self._complete(task, caller)), turn=None)

    def _complete(self, request: Request | Task, caller: Caller) -> Reporting[Completion]:
        faults: list[FaultError] = []
        while True:
            body = self.negotiation.write(request, caller.variant)
            try:
                return (yield from self._attempt(body, caller))
            except FaultError as fault:
                caller.budget.check()
                faults.append(fault)
                if (wait := _wait_after(faults, caller.budget.seconds_left)) is not None:
                    most = len(faults) if fault.kind == "timeout" else _MAX_RETRIES
                    yield Retrying(str(fault), len(faults), most, wait)
                    time.sleep(max(0, min(wait, caller.budget.seconds_left)))
                elif change := self.negotiation.adapt_to(faults.pop()):
                    yield Notice(change)
                else:
                    if fault.kind == "overflow" and (stated := stated_window(fault)):
                        self._window = min(stated, self._window or stated)
                    raise

    def _attempt(self, body: Json, caller: Caller) -> Reporting[Completion]:
        budget, sent, received, draft = caller.budget, count_tokens(body), 0, ""
        budget.check(self.traits.spending(sent, 0))
        # So that the steps after a long request are not shortened without need.
        self.room_for(sent)
        budget.check()
        seconds = min(self._seconds, budget.seconds_left)
        attempt = Attempt(
            caller.run, caller.question, self.negotiation.api, body, seconds, caller.meanwhile
        )
        try:
            with closing(self._transport.send(attempt)) as stream:
                while True:
                    piece = next(stream)
                    received += count_tokens(piece.text)
                    budget.check(self.traits.spending(sent, received))
                    if piece.is_prose:
                        draft = (draft + piece.text)[-_DRAFT_CHARACTERS:]
                        yield Draft(read_draft(draft))
        except StopIteration as ending:
            completion: Completion = ending.value
        except BaseException:
            # A reply that broke off is still billed.
            if received:
                budget.charge(self.traits.spending(sent, received))
            raise
        spending = self.traits.spending(
            completion.input_tokens or sent,
            completion.output_tokens or received,
            completion.cached_tokens,
            completion.cache_write_tokens,
        )
        budget.charge(
            spending if completion.cost is None else replace(spending, cost=completion.cost)
        )
        self._check_for_silent_loss(completion, sent)
        return completion

    def _check_for_silent_loss(self, completion: Completion, sent: int) -> None:
        """Raise an overflow for the servers that drop a long request's text and report nothing."""
        if self._window:
            return
        is_empty = not any(value for name, value in completion.message.items() if name != "role")
        if completion.fingerprint == "fp_ollama":
            self._window = SMALL_CONTEXT_TOKENS
            if sent > self.room:
                raise FaultError("overflow", "Ollama may have dropped a part of the request.")
        elif is_empty and sent > SMALL_CONTEXT_TOKENS:
            # As LM Studio does.
            raise FaultError("overflow", "The model sent an empty reply to a long request.")
