"""`nlsql sql` with parameters, or with a name to save it under."""

from pathlib import Path

from nlsql.cli.options import read_values
from nlsql.cli.reporter import Reporter
from nlsql.database.combined.names import route
from nlsql.errors import ActionError, UsageError
from nlsql.events import Finished, Status, failure, new_run_id
from nlsql.knowledge.saved import SavedQuestion, read_saved, saved_path, write_saved
from nlsql.session import Session
from nlsql.sql.placeholders import blanked, restored
from nlsql.store.saved.sources import with_sources


def run_and_save(
    sql: str,
    pairs: list[str] | None,
    name: str | None,
    config: Path | None,
    session: Session,
    reporter: Reporter,
) -> int:
    """It is saved only if it runs. Return the exit code."""
    path = saved_path(name, config) if name else None
    try:
        saved = _as_saved(sql.strip(), read_values(pairs), session)
    except ActionError as error:
        return reporter.deliver(Finished(new_run_id(), None, failure(error)))
    if path and path.exists():
        earlier = read_saved(path)
        if earlier.steps != saved.steps:
            raise UsageError(f"{path} holds other SQL. Remove it, or choose another name.")
        saved.question = earlier.question
    finished = session.rerun(saved)
    code = reporter.deliver(finished, session)
    if path and finished.answer.status is Status.ANSWERED:
        write_saved(path, saved)
        reporter.saved(path)
    return code


def _as_saved(sql: str, defaults: dict[str, str], session: Session) -> SavedQuestion:
    if not sql:
        raise UsageError("There is no SQL.")
    databases = session.databases
    dialect = next(iter(databases.values())).schema.dialect
    name, routed = route(blanked(sql, dialect), databases, [])
    step = {
        "sql": restored(routed, sql, dialect),
        **({"database": name} if len(databases) > 1 else {}),
    }
    saved = SavedQuestion.model_validate({**step, "parameters": defaults or None})
    return with_sources(saved, session.settings, databases)
