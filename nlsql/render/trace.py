"""The live view: each thought, action and observation, as it happens."""

import json
import time
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from nlsql.events import Action, Event, Finished, Notice, Observation, Rejected, Started, Thought
from nlsql.render.terminal import draw, highlighted_sql, plain, rows_table
from nlsql.results import cell_text, count_rows

_LABEL_WIDTH = 12
_ROWS = 5
_LINES = 8


def follow(events: Iterable[Event], console: Console) -> Finished:
    """Draw the events, and return the last."""
    started = time.monotonic()
    spinner, doing = Spinner("dots", style="cyan"), "Thinking"

    def status() -> RenderableType:
        spinner.update(text=Text(f"{doing} {time.monotonic() - started:.1f} s", "dim"))
        return spinner

    live = Live(get_renderable=status, console=console, transient=True, redirect_stdout=False)
    try:
        for event in events:
            # Not before the first event: set-up may draw a progress bar of its own.
            if console.is_interactive:
                live.start()
            doing = "Running" if isinstance(event, Action) else "Thinking"
            _draw(event, console)
            if isinstance(event, Finished):
                return event
    finally:
        live.stop()
    raise AssertionError("A run ends with Finished.")


def _draw(event: Event, console: Console) -> None:
    match event:
        case Started():
            console.print(plain(f"{', '.join(event.databases)} · {event.model}", "dim"))
        case Thought():
            _step(console, "Thought", "cyan", plain(event.text, "italic"))
        case Action():
            _step(console, "Action", "magenta", _action(event))
        case Observation():
            body = _observation(event, console.width - _LABEL_WIDTH)
            _step(console, "Observation", "red" if event.failed else "green", body)
        case Rejected():
            _step(console, "Sent back", "yellow", plain(event.detail))
        case Notice():
            _step(console, "Note", "yellow", plain(event.text))
        case Finished(usage=usage) if usage.model_calls:
            calls = "1 model call" if usage.model_calls == 1 else f"{usage.model_calls} model calls"
            console.print(Text(f"{calls} · {usage.seconds:.1f} s\n", "dim"))


def _step(console: Console, label: str, colour: str, body: RenderableType) -> None:
    grid = Table.grid()
    grid.add_column(width=_LABEL_WIDTH, style=f"bold {colour}")
    grid.add_column(overflow="fold")
    grid.add_row(label, body)
    draw(console, grid)


def _action(action: Action) -> RenderableType:
    arguments = dict(action.arguments)
    sql = arguments.pop("sql", None)
    heading = plain(action.tool, "bold")
    for name, value in arguments.items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        heading = Text.assemble(heading, plain(f"  {name}: ", "dim"), plain(shown))
    return heading if sql is None else Group(heading, highlighted_sql(str(sql)))


def _observation(observation: Observation, width: int) -> RenderableType:
    result = observation.result
    if observation.is_repeat:
        return Text("A repeat of an earlier action, so it was not run again.")
    if result is None:
        lines = observation.text.splitlines()
        more = [f"… {len(lines) - _LINES} more lines"] if len(lines) > _LINES else []
        return plain("\n".join(lines[:_LINES] + more))
    if result.query is None:
        return plain(f"{result.id} = {result.display or cell_text(result.rows.values[0][0])}")
    rows = result.rows
    cut = f", the first {_ROWS} shown" if len(rows.values) > _ROWS else ""
    table = rows_table(rows.columns, rows.values[:_ROWS], width)
    return Group(Text(f"{result.id}: {count_rows(rows)}{cut}"), table)
