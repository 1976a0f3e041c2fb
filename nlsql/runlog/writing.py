"""Logging a run's events as they pass."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from nlsql.events import Caveat, Draft, Event, Finished, Started
from nlsql.runlog.records import to_record
from nlsql.runlog.store import Appender


def logged(events: Iterable[Event], max_bytes: int) -> Iterator[Event]:
    """The same events. A log that cannot be written costs a warning, and never the answer."""
    problem: Caveat | None = None
    with ExitStack() as resources:
        for event in events:
            try:
                if isinstance(event, Started):
                    run, log = event.run, resources.enter_context(closing(Appender(max_bytes)))
                if not (problem or isinstance(event, Draft)):
                    log.add(to_record(run, event))
            except OSError as error:
                problem = Caveat("log", f"This run is not in the log: {error.strerror}.")
            if problem and isinstance(event, Finished):
                answer = event.answer.with_warnings(problem)
                event = replace(event, answer=answer)
            yield event
