"""The application as every front sees it: settings in, events and stored results out."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from pathlib import Path
from threading import RLock, Thread
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

from nlsql.config import Settings
from nlsql.core.budget import Budget
from nlsql.core.cache import prune
from nlsql.core.paths import cache_folder
from nlsql.core.queries import Query
from nlsql.core.references import Results
from nlsql.core.results import Result, Rows
from nlsql.core.zones import user_zone
from nlsql.database.combined import open_for
from nlsql.database.combined.names import combined_name, route
from nlsql.database.database import KEPT_ROWS, Approve, Database
from nlsql.database.export import Export
from nlsql.database.kept_rows import Keep
from nlsql.database.sources.choice import find_sources, list_folders, portable_choices
from nlsql.database.sources.passwords import hide_passwords, holds_url_password
from nlsql.database.sources.source import Limits
from nlsql.errors import ActionError, DatabaseError, ModelError, NlsqlError, UsageError
from nlsql.events import (
    Answer,
    Caveat,
    Event,
    Finished,
    Notify,
    OnProgress,
    Started,
    Status,
    Usage,
    caveats_in,
    failure,
    new_run_id,
    outcome_of,
)
from nlsql.history import History
from nlsql.language.numbers import find_locale

if TYPE_CHECKING:
    from nlsql.catalog.catalog import Catalog
    from nlsql.knowledge.entries import Example
    from nlsql.knowledge.knowledge import Knowledge
    from nlsql.knowledge.saved import SavedQuestion
    from nlsql.model.connect import Models
    from nlsql.model.model import Caller
    from nlsql.store.examples.files import Approved
    from nlsql.tools.workspace import Workspace

ExampleFilter = Callable[["Example"], bool]

MAX_QUESTION_CHARACTERS = 10_000
_COUNTING_SECONDS = 2
_PRUNING_SECONDS = 2


class Session:
    """Open databases and a model, for any number of questions. Use it in a `with` block."""

    def __init__(
        self,
        settings: Settings,
        notify: Notify = lambda _: None,
        approve: Approve | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> None:
        """`notify` is told of surprising set-up. `approve` is asked before each query."""
        self.settings = settings = _prepare_recordings(settings)
        self._timezone = settings.timezone or user_zone()
        self._locale = find_locale(settings.locale)
        self._notify, self._approve, self.on_progress = notify, approve, on_progress
        self._models: Models | None = None
        self._lock = RLock()
        self._loaded: tuple[dict[str, Catalog], Knowledge] | None = None
        self._model_resources = ExitStack()
        self.databases, self._database_resources = self._open_databases(settings)
        self.keep_rows("quick")
        # In a thread, since it looks at every cached file's source, and one may be on a slow mount.
        self._pruning = Thread(target=prune, args=[cache_folder()], daemon=True)
        self._pruning.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._model_resources:
            self._database_resources.close()
        self._pruning.join(_PRUNING_SECONDS)

    @property
    def today(self) -> date:
        return self.settings.today or datetime.now(ZoneInfo(self.timezone)).date()

    @property
    def timezone(self) -> str:
        """The IANA name of the zone of `today` and of every connection."""
        return self._timezone

    @property
    def model_name(self) -> str:
        from nlsql.model.address import main_model_name

        return self._models.main.name if self._models else main_model_name(self.settings)

    def connect(self) -> None:
        for database in self.databases.values():
            database.connect()

    def keep_rows(self, keep: Keep) -> None:
        """Choose which long results are kept on disk from now on, for `export`."""
        self._keep = keep
        for database in self.databases.values():
            database.keep = keep

    def switch(self, db: list[str]) -> None:
        """Move to other databases, keeping the model. If they cannot be opened, nothing changes."""
        settings = self.settings.model_copy(update={"db": db})
        databases, resources = self._open_databases(settings)
        with resources:
            for database in databases.values():
                database.connect()
            self._database_resources.close()
            self.settings, self.databases = settings, databases
            self._database_resources, self._loaded = resources.pop_all(), None
        self.keep_rows(self._keep)

    def notice_new_files(self) -> None:
        """Open the databases again if a chosen folder or pattern now has other files."""
        listings = list_folders(self.settings).values()
        now = {path.resolve() for listing in listings for path in listing.files}
        sources = (database.source for database in self.databases.values())
        if now != {file.path for source in sources for file in source.data_files if file.folder}:
            self.switch(self.settings.db)

    def workspace(
        self,
        question: str = "",
        example_filter: ExampleFilter | None = None,
        *,
        is_lazy: bool = False,
    ) -> "Workspace":
        """Build what the tools work on for one question, with the schemas as they are now.

        If it `is_lazy`, a database is reached only when a tool uses it.
        """
        from nlsql.store.examples import migrate, recall
        from nlsql.tools import TOOLS
        from nlsql.tools.workspace import Workspace

        catalogs, knowledge = self._load_catalogs()
        for catalog in catalogs.values():
            if is_lazy:
                catalog.database.expect_changes()
            else:
                catalog.refresh()
        settings = self.settings
        # The demo's replay runs without the configuration, which places old examples.
        if not settings.replay:
            with self._lock:
                migrate(settings)
        approved = recall(self.today, [database.source for database in self.databases.values()])
        return Workspace(
            TOOLS,
            catalogs,
            self.locale_for(question),
            self.today,
            self.timezone,
            budget=Budget(settings.run_seconds, settings.max_tokens, settings.max_cost),
            is_private=settings.private,
            knowledge=knowledge,
            examples=list(filter(example_filter, [*knowledge.examples, *approved])),
            question=question,
        )

    def ask(
        self,
        question: str,
        history: History | None = None,
        *,
        example_filter: ExampleFilter | None = None,
    ) -> Iterator[Event]:
        """Yield the run's events, the last of which is Finished. Only wrong usage raises.

        The model gets only examples that pass `example_filter`. An evaluation withholds its own.
        """
        question, started = checked_question(question), time.monotonic()
        try:
            self._load_catalogs()
            models, workspace = self.open_models(), self.workspace(question, example_filter)
            if models.prefixes:
                from nlsql.agent.small.prefixes import prefix_reader

                with workspace.budget.paused():
                    prefix_reader(models, workspace, self.settings.remember)(self.on_progress)
        except (DatabaseError, ModelError) as error:
            yield from self.failed_run(question, error, time.monotonic() - started)
            return
        from nlsql.agent.question import Effort, answer_question

        settings = self.settings
        # The strategies all judge by rows.
        strategies = () if settings.sql_only else (settings.plan, settings.check, settings.votes)
        events = answer_question(
            question,
            history or History(),
            workspace,
            models,
            Effort(settings.max_steps, *strategies),
            started,
            tuple(portable_choices(self.settings)),
        )
        yield from self.logged(
            self._as_asked(event) if isinstance(event, Finished) else event for event in events
        )

    def failed_run(self, question: str, error: NlsqlError, seconds: float = 0) -> Iterator[Event]:
        """The events of a run that could not begin. It is logged, since an alert must see it."""
        from nlsql.agent.question import prompt_version

        finished = replace(not_started(question, error), usage=Usage(seconds=seconds))
        asked, databases = finished.question or "", tuple(self.databases)
        started = Started(finished.run, asked, databases, self.model_name, prompt_version())
        return self.logged([started, finished])

    def sql(self, sql: str, *, history: History | None = None, deferred: bool = False) -> Finished:
        """Run the user's own SQL, with the same guard and limits, and no model.

        With a `history`, its result is one that later questions can cite. If it is `deferred`,
        it runs and is checked only when it is exported.
        """
        if not (typed := sql.strip()):
            raise UsageError('There is no SQL. Try: nlsql sql --db demo "SELECT * FROM products"')
        started, earlier = time.monotonic(), history.results if history else []
        from nlsql.checks.query import execute_query, typed_result

        for source in self.databases.values():
            source.notice_changes()
        try:
            name, sql = route(typed, self.databases, earlier)
            with open_for(name, sql, self.databases, earlier) as database:
                if deferred and not self.settings.sql_only:
                    database.approve(sql)
                    rows = Rows(truncated=True)
                else:
                    catalog = self._catalog(database)
                    rows = execute_query(sql, catalog, is_screened=history is not None)
                dialect = database.schema.dialect
        except ActionError as error:
            return Finished(new_run_id(), None, failure(error))
        result = Result("r1", rows, query=Query(name, sql, dialect=dialect))
        if history is not None:
            result = typed_result(Results(earlier).next_id, database, sql, rows)
        basis = tuple(result.queries())
        warnings = tuple(dict.fromkeys(own for used in basis for own in caveats_in(used.rows)))
        answer = Answer(Status.ANSWERED, None, None, rows, basis, warnings)
        usage = Usage(seconds=time.monotonic() - started)
        finished = Finished(new_run_id(), None, answer, (result,), usage, self.settings.private)
        return self._as_asked(finished, typed)

    def rerun(self, saved: "SavedQuestion", given: Mapping[str, object] | None = None) -> Finished:
        """Run a saved question's steps on today's data, with no model. `given` are parameters."""
        from nlsql.catalog.catalog import Catalog
        from nlsql.knowledge.saved import values_for
        from nlsql.store.saved.rerun import rerun
        from nlsql.tools import TOOLS
        from nlsql.tools.workspace import Workspace

        started = time.monotonic()
        catalogs = {name: Catalog(database) for name, database in self.databases.items()}
        locale = self.locale_for(saved.question or "")
        if saved.version == 1 and not (locale.startswith("zh") and self._locale.startswith("en")):
            # Scripts read what these print, which followed the question only into Chinese.
            locale = self._locale
        workspace = Workspace(TOOLS, catalogs, locale, self.today, self.timezone)
        answer = rerun(saved, workspace, values_for(saved, given or {}))
        usage = Usage(seconds=time.monotonic() - started)
        results = tuple(workspace.results)
        return self._as_asked(Finished(new_run_id(), saved.question, answer, results, usage))

    def save(self, path: Path, finished: Finished, earlier: History) -> None:
        """Write a run's steps to `path`, for `rerun`. `earlier` is the conversation before it."""
        from nlsql.knowledge.saved import write_saved
        from nlsql.store.saved.capture import capture
        from nlsql.store.saved.sources import with_sources

        # A database that could not be opened would be tried again.
        databases = {} if finished.answer.error else self.databases
        dialects = {name: database.schema.dialect for name, database in databases.items()}
        dialects[combined_name(self.databases)] = "duckdb"
        # A small model is not told the date, and its declarations are guesses.
        is_small = self._models and self._models.main.traits.protocol == "lines"
        consult = None if is_small else partial(self._consult, finished)
        saved = capture(finished, earlier, dialects, self.today, consult)
        write_saved(path, with_sources(saved, self.settings, self.databases))

    def consult(self, text: str, caller: "Caller | None" = None) -> str:
        """Ask the main model one thing, outside any run."""
        from nlsql.model.messages import Task
        from nlsql.model.model import Caller

        caller = caller or Caller(new_run_id(), "", Budget(self.settings.run_seconds))
        return outcome_of(self.open_models().main.carry_out(Task([text]), caller)).text

    def approve_example(self, question: str, answer: Answer) -> tuple[str, "Approved"]:
        """Store an answer's queries as an example for similar questions. Returns its id too."""
        from nlsql.store.examples import approve, migrate

        queries = [result.query for result in answer.basis if result.query]
        if answer.status is not Status.ANSWERED or not queries:
            raise UsageError("That gave no answer from the data, so it has no SQL to approve.")
        name, *others = {query.database for query in queries}
        if others or name not in self.databases:
            raise UsageError("An example must be on one database, and one that is open.")
        database, sql = self.databases[name], [query.written for query in queries]
        migrate(self.settings)
        question = checked_question(question)
        return approve(question, database.source, sql, database.schema.dialect, self.today)

    def remember(self, history: History) -> None:
        """Store the conversation for `--continue`, if the settings allow. Raises OSError."""
        from nlsql.store.conversation import store_last_run

        if self.settings.remember and history.exchanges:
            store_last_run(portable_choices(self.settings), self.settings.for_files(), history)

    def export(self, finished: Finished, *, is_checked: bool = True) -> Export:
        """Every row of a run's answer, in batches. Use it in a `with` block."""
        needs_check = is_checked and not finished.answer.rows.columns
        check = self._check if needs_check else None
        return Export(finished, self.databases, self.settings.max_rows, check)

    def open_models(self) -> "Models":
        from nlsql.model.connect import open_models

        with self._lock:
            if self._models is None:
                # A mistyped database is reported before gigabytes of model are fetched.
                opening = open_models(self.settings, self.today, self._notify, self.connect)
                self._models = self._model_resources.enter_context(opening)
        self.connect()
        return self._models

    def warm_up(self) -> None:
        """Load a local model, if that needs no download, and read its prompt in the background."""
        from nlsql.model.connect import is_local_and_at_hand

        # Whatever fails here, the first question reports.
        with suppress(NlsqlError):
            if is_local_and_at_hand(self.settings):
                from nlsql.agent.small.prefixes import prefix_reader

                if self._models is None:
                    # Not in the background: llama.cpp stops every other thread while it loads.
                    self._notify("Loading the model.")
                read = prefix_reader(self.open_models(), self.workspace(), self.settings.remember)
                Thread(target=read, args=[lambda _: None], daemon=True).start()

    def _load_catalogs(self) -> tuple[dict[str, "Catalog"], "Knowledge"]:
        from nlsql.catalog.catalog import Catalog
        from nlsql.knowledge.folder import read_knowledge
        from nlsql.model.encoder import Encoder

        with self._lock:
            if self._loaded is None:
                folders = [
                    (name, folder)
                    for name, database in self.databases.items()
                    for folder in database.source.knowledge
                ]
                knowledge = read_knowledge(
                    [(None, self.settings.knowledge), *folders], is_kept=self.settings.remember
                )
                for problem in knowledge.problems:
                    self._notify(problem)
                encoder = Encoder(self.settings.embedding_model, self._notify)
                self._database_resources.callback(encoder.close)
                catalogs = {
                    name: self._database_resources.enter_context(
                        closing(
                            Catalog(
                                database,
                                knowledge,
                                self.on_progress,
                                self.settings.remember,
                                encoder,
                            )
                        )
                    )
                    for name, database in self.databases.items()
                }
                self._loaded = catalogs, knowledge
            return self._loaded

    def _as_asked(self, finished: Finished, typed: str | None = None) -> Finished:
        if not self.settings.sql_only:
            return finished
        from nlsql.agent.sql_only import as_sql

        return replace(finished, answer=as_sql(finished.answer, self.databases, typed))

    def _consult(self, finished: Finished, text: str) -> str:
        """Ask the main model one thing more about a run, within what is left of its budget."""
        from nlsql.model.model import Caller

        settings, used = self.settings, finished.usage
        tokens = settings.max_tokens and max(
            1, settings.max_tokens - used.input_tokens - used.output_tokens
        )
        cost = settings.max_cost and max(1e-9, settings.max_cost - (used.cost or 0))
        caller = Caller(
            finished.run, finished.question or "", Budget(settings.run_seconds, tokens, cost)
        )
        return self.consult(text, caller)

    def _check(self, database: Database, sql: str, rows: Rows | None) -> tuple[Caveat, ...]:
        from nlsql.checks.mistakes import find_mistakes

        return find_mistakes(sql, rows, self._catalog(database))

    def _catalog(self, database: Database) -> "Catalog":
        from nlsql.catalog.catalog import Catalog

        known = self._loaded[0].get(database.name) if self._loaded else None
        return known or Catalog(database)

    def logged(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass on a run's events, and write them to the log if the settings allow."""
        from nlsql.store.run_log.files import logged

        is_kept = self.settings.keeps_log
        return logged(events, self.settings.log_max_mb * 2**20) if is_kept else iter(events)

    def locale_for(self, question: str) -> str:
        if self.settings.locale or not question:
            return self._locale
        from nlsql.language.vocabulary import locale_for_question

        return locale_for_question(self._locale, question)

    def _open_databases(self, settings: Settings) -> tuple[dict[str, Database], ExitStack]:
        limits = Limits(
            settings.timeout,
            rows=min(settings.max_rows or KEPT_ROWS, KEPT_ROWS),
            # Someone who limits the rows does not want to wait for the rest to be counted.
            counting_seconds=0.1 if settings.max_rows else _COUNTING_SECONDS,
            memory_bytes=settings.max_memory_mb * 2**20,
            disk_bytes=settings.max_disk_mb * 2**20,
            max_rows=settings.max_rows,
            fetched_rows=settings.max_fetched_rows,
            runs_queries=not settings.sql_only,
        )
        with ExitStack() as resources:
            found = find_sources(settings, self.today, resources)
            sources = [replace(source, timezone=self.timezone) for source in found]
            databases = {
                source.name: resources.enter_context(
                    closing(Database(source, limits, self._approve, self.on_progress))
                )
                for source in sources
            }
            return databases, resources.pop_all()


def _prepare_recordings(settings: Settings) -> Settings:
    """Check `--record`, and give a replay its recording's date and time zone."""
    if not (settings.record or settings.replay):
        return settings
    from nlsql.model.replay import check_recordable
    from nlsql.model.replay_settings import as_recorded

    if settings.record:
        check_recordable(settings.record)
    return as_recorded(settings, settings.replay) if settings.replay else settings


def not_started(question: str | None, error: NlsqlError) -> Finished:
    """The end of a run that could not begin, with no password in it."""
    if question and holds_url_password(question):
        question = hide_passwords(question)
    return Finished(new_run_id(), question, Answer(Status.FAILED, error=hide_passwords(str(error))))


def checked_question(question: str) -> str:
    if not any(character.isalnum() for character in question):
        raise UsageError('The question is empty. Try: nlsql --db demo "How many orders are there?"')
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise UsageError(f"The question is longer than {MAX_QUESTION_CHARACTERS:,} characters.")
    if any("\ud800" <= character <= "\udfff" for character in question):
        raise UsageError("The question is not valid text in this terminal's encoding.")
    if holds_url_password(question):
        raise UsageError("The question holds a URL with a password. A database goes after --db.")
    return question.strip()
