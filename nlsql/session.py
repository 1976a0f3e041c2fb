"""The wiring: settings in, a stream of events out."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from nlsql.config import Settings
from nlsql.database.choosing import find_sources
from nlsql.database.connection import Approve, Database
from nlsql.database.passwords import holds_url_password
from nlsql.database.requests import Limits
from nlsql.errors import ActionError, DeclinedError, LimitError, RefusedError, UsageError
from nlsql.events import Answer, Event, Finished, Started, Status, Usage, loss_warnings, new_run_id
from nlsql.model.address import choose_model
from nlsql.numbers import find_locale, locale_for_question
from nlsql.results import Query, Result

if TYPE_CHECKING:
    from nlsql.model.chat import Model

MAX_QUESTION_CHARACTERS = 10_000
_STATUSES = {RefusedError: Status.REFUSED, LimitError: Status.PARTIAL}


class Session:
    """Open databases and a model, for any number of questions. Use it in a `with` block."""

    def __init__(
        self,
        settings: Settings,
        notify: Callable[[str], None] = lambda _: None,
        approve: Approve | None = None,
    ) -> None:
        """`notify` is told of slow or surprising set-up. `approve` is asked before each query."""
        self._settings = settings
        self._locale = find_locale(settings.locale)
        self._notify = notify
        self._model: Model | None = None
        with ExitStack() as resources:
            scratch = Path(resources.enter_context(TemporaryDirectory(prefix="nlsql-")))
            limits = Limits(settings.timeout, settings.max_rows, settings.max_memory_mb * 2**20)
            self.databases = {
                source.name: resources.enter_context(closing(Database(source, limits, approve)))
                for source in find_sources(settings, self._today, scratch)
            }
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def ask(self, question: str) -> Iterator[Event]:
        """Yield the run's events. The last is always Finished, unless set-up raises."""
        question = checked_question(question)
        started = time.monotonic()
        choice = choose_model(self._settings)
        # Imported here, while the workers read their schemas.
        from nlsql.agent.answers import rows_alone
        from nlsql.agent.loop import solve
        from nlsql.agent.run import Run
        from nlsql.model.opening import open_model
        from nlsql.tools.tool import Workspace

        # A mistyped database is reported before gigabytes of model are fetched.
        for database in self.databases.values():
            database.connect()
        if self._model is None:
            opening = open_model(choice, self._settings, self._notify)
            self._model = self._resources.enter_context(opening)
        model = self._model
        chosen = self._settings.locale
        locale = self._locale if chosen else locale_for_question(self._locale, question)
        workspace = Workspace(self.databases, locale)
        run = Run(question, self._today, model, workspace, self._settings.max_steps)
        yield Started(run.id, question, tuple(self.databases), model.name)
        try:
            answer: Answer = yield from solve(run)
        except KeyboardInterrupt:
            answer = rows_alone(run, Status.CANCELLED)
        usage = Usage(run.steps, run.input_tokens, run.output_tokens, time.monotonic() - started)
        yield Finished(run.id, question, answer, tuple(workspace.results.queries()), usage)

    def sql(self, sql: str) -> Finished:
        """Run the user's own SQL, with the same guard and limits, and no model."""
        if not sql.strip():
            raise UsageError('There is no SQL. Try: nlsql sql --db demo "SELECT * FROM products"')
        if len(self.databases) > 1:
            raise UsageError("SQL runs on one database. Give --db once.")
        started = time.monotonic()
        (database,) = self.databases.values()
        try:
            rows = database.query(sql)
            basis = (Result("r1", rows, query=Query(database.name, sql.strip())),)
            answer = Answer(Status.ANSWERED, rows=rows, basis=basis, warnings=loss_warnings(basis))
        except DeclinedError:
            answer = Answer(Status.CANCELLED)
        except ActionError as error:
            answer = Answer(_STATUSES.get(type(error), Status.FAILED), error=str(error))
        usage = Usage(seconds=time.monotonic() - started)
        return Finished(new_run_id(), None, answer, answer.basis, usage)

    @property
    def _today(self) -> date:
        return self._settings.today or date.today()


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
