"""The input line: its history, completion, keys and toolbar."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from nlsql.cli.repl.commands import COMMANDS, is_command
from nlsql.cli.repl.state import State
from nlsql.core.paths import state_folder
from nlsql.database.sources.passwords import hide_passwords, holds_url_password
from nlsql.output.console import plain
from nlsql.output.formats import STREAM_FORMATS
from nlsql.output.trace import money

_MAX_COMPLETIONS = 200


def open_prompt(state: State) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return PromptSession(
        lambda: "reply> " if state.is_awaiting_reply else "nlsql> ",
        history=_history(state),
        completer=_Completer(state),
        complete_while_typing=False,
        enable_history_search=True,
        key_bindings=keys,
        bottom_toolbar=lambda: _toolbar(state),
    )


def _toolbar(state: State) -> str:
    session = state.session
    parts = [", ".join(session.databases), session.model_name]
    if session.settings.private:
        parts.append("private")
    parts += [f"{state.tokens:,} tokens", money(state.cost), r"\? for help"]
    return plain(" · ".join(filter(None, parts))).plain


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
        if file := re.fullmatch(r"\\(?:o|export) +(.*)", typed):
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
            return [f"\\{name}" for command in COMMANDS for name in command.names[:2]]
        if command in (r"\c", r"\connect"):
            return [*self._state.session.settings.databases, "demo"]
        if command in (r"\f", r"\format"):
            return STREAM_FORMATS
        tables = [table for schema in self._state.schemas for table in schema.tables]
        names = [table.sql_name for table in tables]
        if command.startswith("\\"):
            return names
        return names + [column.sql_name for table in tables for column in table.columns]
