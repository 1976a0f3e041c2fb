"""The wiring: settings in, a stream of events out."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from nlsql.config import Settings
from nlsql.database.connection import Database
from nlsql.database.requests import Limits
from nlsql.database.source import find_sources
from nlsql.errors import UsageError
from nlsql.events import Answer, Event, Finished, Started, Status, Usage
from nlsql.model.address import Address, LocalModel, choose_model
from nlsql.numbers import find_locale, locale_for_question

if TYPE_CHECKING:
    from nlsql.model.chat import Model

MAX_QUESTION_CHARACTERS = 10_000


class Session:
    """Open databases and a model, for any number of questions. Use it in a `with` block."""

    def __init__(self, settings: Settings, notify: Callable[[str], None] = lambda _: None) -> None:
        """`notify` is told of slow or surprising set-up, such as fetching a local model."""
        self._settings = settings
        self._notify = notify
        self._locale = find_locale(settings.locale)
        self._model: Model | None = None
        with ExitStack() as resources:
            scratch = Path(resources.enter_context(TemporaryDirectory(prefix="nlsql-")))
            limits = Limits(settings.timeout, settings.max_rows)
            self._databases = {
                source.name: resources.enter_context(closing(Database(source, limits)))
                for source in find_sources(settings, self._today, scratch)
            }
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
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
        from nlsql.tools.tool import Workspace

        model = self._open_model(choice)
        chosen = self._settings.locale
        locale = self._locale if chosen else locale_for_question(self._locale, question)
        workspace = Workspace(self._databases, locale)
        run = Run(question, self._today, model, workspace, self._settings.max_steps)
        yield Started(run.id, question, tuple(self._databases), model.name)
        try:
            answer: Answer = yield from solve(run)
        except KeyboardInterrupt:
            answer = rows_alone(run, Status.CANCELLED)
        usage = Usage(run.steps, run.input_tokens, run.output_tokens, time.monotonic() - started)
        yield Finished(run.id, question, answer, tuple(workspace.results.queries()), usage)

    @property
    def _today(self) -> date:
        return self._settings.today or date.today()

    def _open_model(self, address: Address | LocalModel) -> "Model":
        from nlsql.model.chat import Model
        from nlsql.model.endpoint import Endpoint

        if self._model is None:
            # A mistyped database is reported before gigabytes of model are fetched.
            for database in self._databases.values():
                database.connect()
            protocol = self._settings.protocol
            if isinstance(address, LocalModel):
                address = self._serve_locally(address)
                # Small models do far better with decoding held to a schema.
                protocol = "json" if protocol == "auto" else protocol
            endpoint = Endpoint(address, self._settings.model_timeout)
            self._resources.callback(endpoint.close)
            self._model = Model(address.model, endpoint, protocol)
        return self._model

    def _serve_locally(self, model: LocalModel) -> Address:
        try:
            from nlsql.model.local.server import serve
            from nlsql.model.local.weights import find_weights
        except ModuleNotFoundError:
            raise UsageError(
                'The local model needs an extra. In a clone of nlsql, run: pip install ".[local]"'
            ) from None
        return self._resources.enter_context(serve(find_weights(model.weights, self._notify)))


def checked_question(question: str) -> str:
    if not any(character.isalnum() for character in question):
        raise UsageError('The question is empty. Try: nlsql --db demo "How many orders are there?"')
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise UsageError(f"The question is longer than {MAX_QUESTION_CHARACTERS:,} characters.")
    if any("\ud800" <= character <= "\udfff" for character in question):
        raise UsageError("The question is not valid text in this terminal's encoding.")
    return question.strip()
