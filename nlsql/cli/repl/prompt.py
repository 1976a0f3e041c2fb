"""The input line: its history, completion, keys and toolbar."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import get_args

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from nlsql.cli.repl.commands import COMMANDS, is_command
from nlsql.cli.repl.is_sql import is_sql
from nlsql.cli.repl.lines import begins_sql, continues, is_terminated
from nlsql.cli.repl.state import State
from nlsql.core.paths import state_folder
from nlsql.database.sources.passwords import hide_passwords, holds_url_password
from nlsql.output.console import printable
from nlsql.output.formats import STREAM_FORMATS, ChartName
from nlsql.output.trace import money

_MAX_COMPLETIONS = 200
_BRING_TEXT = (Keys.BracketedPaste, Keys.Up, Keys.Down)


def open_prompt(state: State) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def _enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        is_typed = all(own.key not in _BRING_TEXT for own in event.previous_key_sequence)
        if _is_unfinished(buffer, state, is_typed=is_typed):
            buffer.cursor_position += buffer.document.get_end_of_document_position()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    return PromptSession(
        lambda: "reply> " if state.is_awaiting_reply else "nlsql> ",
        history=_history(state),
        completer=_Completer(state),
        complete_while_typing=False,
        enable_history_search=True,
        key_bindings=keys,
        multiline=True,
        prompt_continuation="  ...> ",
        bottom_toolbar=lambda: _toolbar(state),
    )


def _is_unfinished(buffer: Buffer, state: State, *, is_typed: bool) -> bool:
    """SQL goes on up to a semicolon or an empty line, unless it came whole or on one line."""
    text, dialect = buffer.text, state.schemas[0].dialect
    if state.is_awaiting_reply or is_command(text.strip()):
        return False
    if state.typed_sql and continues(text, state.typed_sql, dialect):
        buffer.text = text = f"{state.typed_sql}\n{text}"
    first, *rest = text.split("\n")
    if not (rest and is_typed):
        return begins_sql(text.strip(), state.schemas)
    is_query = first == state.typed_sql or begins_sql(first.strip(), state.schemas)
    is_query = is_query or is_sql(text.strip(), state.schemas)
    return is_query and bool(rest[-1].strip()) and not is_terminated(text, dialect)


def _toolbar(state: State) -> str:
    session = state.session
    if "\n" in get_app().current_buffer.text:
        return "A semicolon or an empty line runs SQL, and Ctrl-C drops it"
    parts = [", ".join(session.databases), session.model_name]
    if session.settings.private:
        parts.append("private")
    parts += [f"{state.tokens:,} tokens", money(state.cost), r"\? for help"]
    return printable(" · ".join(filter(None, parts)))


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        # In SQL, `token = …` is only a condition.
        may_hold_secret = is_command(string.strip()) or holds_url_password(string)
        with suppress(OSError):
            super().store_string(hide_passwords(string) if may_hold_secret else string)


def _history(state: State) -> History:
    path = state_folder() / "history-1"
    if state.session.settings.remember:
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            return _PrivateHistory(path)
    return InMemoryHistory()


class _Completer(Completer):
    def __init__(self, state: State) -> None:
        self._state = state

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if file := re.fullmatch(r"\\(?:o|export|report) +(.*)", typed):
            paths = PathCompleter(expanduser=True)
            yield from paths.get_completions(Document(file[1]), complete_event)
            return
        word = re.split(r"[^\w.\\?]", typed)[-1]
        choices = list(dict.fromkeys(self._choices(typed)))
        # After an alias, as in o.tot, it is the part past the dot.
        for start in dict.fromkeys((word, word.rpartition(".")[2])):
            matches = [
                choice for choice in choices if choice.strip('"`').lower().startswith(start.lower())
            ]
            for match in matches[:_MAX_COMPLETIONS]:
                yield Completion(match, -len(start))
            if matches:
                return

    def _choices(self, typed: str) -> Iterable[str]:
        command, space, _ = typed.partition(" ")
        if command.startswith("\\") and not space:
            return [name for command in COMMANDS for name in command.listed_names]
        if command in (r"\c", r"\connect"):
            return [*self._state.session.settings.databases, "demo"]
        if command == r"\chart":
            return get_args(ChartName)
        if command in (r"\f", r"\format"):
            return STREAM_FORMATS
        tables = [table for schema in self._state.schemas for table in schema.tables]
        names = [table.sql_name for table in tables]
        if command.startswith("\\"):
            return names
        return names + [column.sql_name for table in tables for column in table.columns]
