"""Loading what a reply will need while the model writes it, when that costs the user no time."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from importlib import import_module
from threading import Lock

from nlsql.language.numbers import format_number
from nlsql.language.vocabulary import language_of, vocabulary_of
from nlsql.privacy.gate import redact
from nlsql.sql.parse import parse
from nlsql.tools.workspace import Workspace

_SAMPLE = "Total: 1234567"
# Python may refuse two threads that import one package through different modules.
_LOCK = Lock()


def warming(workspace: Workspace) -> Callable[[], None]:
    """Return the work. It reaches no database, so no failure of its can pass for the model's."""
    dialects = frozenset(workspace.schema(name).dialect for name in workspace.catalogs)

    def warm_up() -> None:
        with _LOCK:
            _load(dialects, workspace.locale, language_of(workspace.question))

    return warm_up


@cache
def _load(dialects: frozenset[str], locale: str, language: str | None) -> None:
    """Each of these reads a file or builds a table at its first call."""
    import_module("nlsql.agent.title")
    for dialect in dialects:
        parse("SELECT 1", dialect)
    format_number(Decimal(1), locale)
    list(vocabulary_of(language).find(_SAMPLE))
    redact(_SAMPLE)
