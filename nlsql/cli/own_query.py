"""`nlsql sql` with parameters, or with a name to save it under."""

from pathlib import Path

from nlsql.cli.options import read_values
from nlsql.cli.reporter import Reporter
from nlsql.errors import ActionError, UsageError
from nlsql.events import Finished, Status, failure, new_run_id
from nlsql.knowledge.saved import read_saved, saved_path, write_saved
from nlsql.session import Session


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
        saved = session.own_query(sql, read_values(pairs))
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
