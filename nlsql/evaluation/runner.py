"""Going through the cases, one database at a time."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from nlsql.agent.question import prompt_version
from nlsql.config import Settings
from nlsql.core.cache import digest
from nlsql.errors import ModelError
from nlsql.evaluation.cases import Case
from nlsql.evaluation.scores import Attempt, attempt
from nlsql.model.address import main_model_name
from nlsql.session import Session

_OPTIONS = {"protocol", "plan", "check", "votes", "max_steps", "private", "knowledge"}
_MAX_SILENT_IN_A_ROW = 3


def setup_of(cases: Sequence[Case], settings: Settings) -> dict[str, JsonValue]:
    return {
        "cases": digest(*(case.model_dump() for case in cases)),
        "model": main_model_name(settings),
        "prompts": prompt_version(),
        "options": settings.model_dump(mode="json", include=_OPTIONS),
    }


def attempt_all(
    pending: Sequence[tuple[Case, int]], databases: Mapping[str, list[str]], session: Session
) -> Iterator[Attempt]:
    """A model that is down is an error, and not a row of wrong answers to be kept."""
    silent: list[Attempt] = []
    for case, repeat in pending:
        if session.settings.db != databases[case.id]:
            session.switch(databases[case.id])
        session.open_models()
        made = attempt(case, repeat, session)
        if made.error and not made.usage.model_calls:
            silent.append(made)
            if len(silent) == min(_MAX_SILENT_IN_A_ROW, len(pending)):
                raise ModelError(made.error)
        else:
            yield from (*silent, made)
            silent.clear()
    yield from silent
