"""What outlives a run: the last conversation, and saved questions."""

from pathlib import Path

from nlsql.cli.reporter import Reporter
from nlsql.config import Settings
from nlsql.database.sources.choice import location_of, name_of_choice, portable_choices
from nlsql.database.sources.identity import identity_of
from nlsql.database.sources.passwords import split_credentials
from nlsql.errors import UsageError
from nlsql.events import Finished
from nlsql.history import History
from nlsql.session import Session
from nlsql.store.conversation import load_last_run, store_last_run
from nlsql.store.saved.file import write_saved


def resume(settings: Settings, *, has_db_flag: bool) -> tuple[Settings, History]:
    """The last conversation, and settings for the databases that it was about."""
    last = load_last_run()
    settings = settings.model_copy(update=last.for_files | settings.for_files())
    if not has_db_flag:
        return settings.model_copy(update={"db": last.db}), last.history
    if _databases(settings.db, settings) != _databases(last.db, settings):
        # An earlier nlsql stored a URL's secret parameters.
        shown = ", ".join(split_credentials(choice)[0] for choice in last.db)
        raise UsageError(f"The last question was about {shown}, so --continue is too.")
    return settings, last.history


def _databases(choices: list[str], settings: Settings) -> list[tuple[str, str | None]]:
    """The names count too, since the conversation's queries refer to them."""
    return [
        (name_of_choice(choice, settings), identity_of(location_of(choice, settings)))
        for choice in dict.fromkeys(choices)
    ]


def remember(history: History, session: Session, report: Reporter) -> None:
    if not (session.settings.remember and history.exchanges):
        return
    try:
        store_last_run(portable_choices(session.settings), session.settings.for_files(), history)
    except OSError as error:
        report.say("Warning", "yellow", f"This cannot be followed up with --continue: {error}")


def save(
    path: Path, finished: Finished, earlier: History, session: Session, report: Reporter
) -> None:
    from nlsql.store.saved.capture import capture

    # A database that could not be opened would be tried again.
    databases = {} if finished.answer.error else session.databases
    dialects = {name: database.schema.dialect for name, database in databases.items()}
    saved = capture(finished, earlier, portable_choices(session.settings), dialects, session.today)
    write_saved(path, saved.model_copy(update=session.settings.for_files()))
    if not report.quiet:
        report.say("Saved", "green", str(path))
