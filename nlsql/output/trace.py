"""The live view: each thought, action and observation, as it happens."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from nlsql.core.results import cell_text, count_rows
from nlsql.events import (
    Action,
    Draft,
    Event,
    Finished,
    Notice,
    Observation,
    Rejected,
    Retrying,
    Started,
    Thought,
    Usage,
)
from nlsql.output.console import draw, highlighted_sql, plain
from nlsql.output.table import rows_table

_LABEL_WIDTH = 12
_ROWS = 5
_LINES = 8
_DRAFT_LINES = 3


def usage_line(usage: Usage) -> str:
    calls = "1 model call" if usage.model_calls == 1 else f"{usage.model_calls} model calls"
    tokens = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    return " · ".join(filter(None, [calls, tokens, money(usage.cost), f"{usage.seconds:.1f} s"]))


def money(dollars: float | None) -> str:
    """Format dollars with two significant digits, since a question often costs under a cent."""
    if dollars is None:
        return ""
    decimals = next((places for places in range(2, 8) if dollars >= 10 ** (1 - places)), 8)
    return f"${dollars:,.{decimals if dollars else 2}f}"


class Trace:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._started = time.monotonic()
        self._doing, self._draft = "Thinking", ""
        self.last_sql: object = None
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(
            get_renderable=self._status, console=console, transient=True, redirect_stdout=False
        )

    def follow(self, events: Iterable[Event]) -> Finished:
        """Draw the events, and return the last."""
        try:
            for event in events:
                # Not before the first event: set-up may draw a progress bar of its own.
                if self._console.is_interactive:
                    self._live.start()
                self._doing = "Running" if isinstance(event, Action) else "Thinking"
                self._draft = event.text if isinstance(event, Draft) else ""
                if isinstance(event, Action):
                    self.last_sql = event.arguments.get("sql")
                draw_event(event, self._console)
                if isinstance(event, Finished):
                    return event
        finally:
            self._live.stop()
        raise AssertionError("A run ends with Finished.")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the spinner away, so that it does not draw over a prompt."""
        was_spinning = self._live.is_started
        self._live.stop()
        yield
        if was_spinning:
            self._live.start()

    def _status(self) -> RenderableType:
        elapsed = time.monotonic() - self._started
        self._spinner.update(text=Text(f"{self._doing} {elapsed:.1f} s", "dim"))
        if not self._draft.strip():
            return self._spinner
        draft = plain(" ".join(self._draft.split()), "dim italic")
        lines = draft.wrap(self._console, max(10, self._console.width - _LABEL_WIDTH))
        return Group(_labelled("Thought", "cyan", Group(*lines[-_DRAFT_LINES:])), self._spinner)


def draw_event(event: Event, console: Console) -> None:
    match event:
        case Started():
            replay = " · a replay" if event.is_replay else ""
            console.print(plain(f"{', '.join(event.databases)} · {event.model}{replay}", "dim"))
        case Thought():
            _step(console, "Thought", "cyan", plain(event.text, "italic"))
        case Action():
            _step(console, "Action", "magenta", _action(event, console))
        case Observation():
            body = _observation(event, console.width - _LABEL_WIDTH)
            _step(console, "Observation", "red" if event.failed else "green", body)
        case Rejected():
            _step(console, "Sent back", "yellow", plain(event.detail))
        case Notice():
            _step(console, "Note", "yellow", plain(event.text))
        case Retrying():
            again = f"Retry {event.retry} of {event.max_retries} in {event.seconds:.1f} s."
            _step(console, "Waiting", "yellow", plain(f"{event.reason}\n{again}"))
        case Finished(usage=usage) if usage.model_calls:
            console.print(Text(f"{usage_line(usage)}\n", "dim"))


def _step(console: Console, label: str, colour: str, body: RenderableType) -> None:
    draw(console, _labelled(label, colour, body))


def _labelled(label: str, colour: str, body: RenderableType) -> Table:
    grid = Table.grid()
    grid.add_column(width=_LABEL_WIDTH, style=f"bold {colour}")
    grid.add_column(overflow="fold")
    grid.add_row(label, body)
    return grid


def _action(action: Action, console: Console) -> RenderableType:
    arguments = dict(action.arguments)
    sql = arguments.pop("sql", None)
    heading = plain(action.tool, "bold")
    for name, value in arguments.items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        heading = Text.assemble(heading, plain(f"  {name}: ", "dim"), plain(shown))
    return heading if sql is None else Group(heading, highlighted_sql(str(sql), console))


def _observation(observation: Observation, width: int) -> RenderableType:
    result = observation.result
    if observation.is_repeat:
        return Text("A repeat of an earlier action, so it was not run again.")
    if result is None:
        lines = (observation.full_error or observation.text).splitlines()
        more = [f"… {len(lines) - _LINES} more lines"] if len(lines) > _LINES else []
        return plain("\n".join(lines[:_LINES] + more))
    if result.query is None:
        return plain(f"{result.id} = {result.display or cell_text(result.rows.values[0][0])}")
    rows = result.rows
    if not rows.have_been_read:
        return Text(f"{result.id}: {count_rows(rows)}")
    shown = rows.values[:_ROWS]
    cut = f", the first {len(shown)} shown" if rows.count != len(shown) else ""
    table = rows_table(rows.columns, shown, width)
    caveats = (plain(caveat.message, "yellow") for caveat in rows.caveats)
    fetches = (plain(str(fetch), "dim") for fetch in rows.fetches)
    return Group(*fetches, Text(f"{result.id}: {count_rows(rows)}{cut}"), table, *caveats)
