"""Opening the models that the settings name: endpoints, a local model or a replay."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from nlsql.config import Settings
from nlsql.errors import UsageError
from nlsql.events import Notify
from nlsql.model.address import Address, LocalModel, choose_model
from nlsql.model.model import Model
from nlsql.model.traits import Traits
from nlsql.model.transport import Transport

if TYPE_CHECKING:
    from nlsql.model.local.prefixes import PrefixStore
    from nlsql.model.replay import Replay


@dataclass(frozen=True)
class Models:
    main: Model
    side: Model | None = None
    """A cheaper one, for side work."""
    replay: "Replay | None" = None
    prefixes: "PrefixStore | None" = None
    """If the main model is the local one."""


@contextmanager
def open_models(
    settings: Settings, today: date, notify: Notify, before_loading: Callable[[], None]
) -> Iterator[Models]:
    """Open the models. `before_loading` is called before any download or loading of weights."""
    with ExitStack() as resources:
        replay = prefixes = None
        if settings.replay:
            from nlsql.model.replay import Replay, read_recording

            heading, attempts = read_recording(settings.replay)
            replay = Replay(attempts)
            # Nothing is spent on a replay.
            recorded = [replace(traits, price=None) for traits in heading.models]
            opened: list[tuple[Traits, Transport]] = [(traits, replay) for traits in recorded]
        else:
            choices = [choose_model(settings)]
            if settings.side_model:
                choices.append(choose_model(settings, settings.side_model))
            opened, prefixes = _connect(choices, resources, notify, before_loading)
        if settings.record:
            from nlsql.model.replay import Heading, Recorder, Recording

            heading = Heading(today=today, models=[traits for traits, _ in opened])
            recording = Recording(settings.record, heading, notify)
            opened = [(traits, Recorder(transport, recording)) for traits, transport in opened]
        main, *side = (
            Model(traits, transport, settings.model_timeout) for traits, transport in opened
        )
        yield Models(main, side[0] if side else None, replay, prefixes)


def is_local_and_at_hand(settings: Settings) -> bool:
    """Whether the main model is the local one, with weights that need no download."""
    if settings.replay or not isinstance(model := choose_model(settings), LocalModel):
        return False
    with _local_extra():
        from nlsql.model.local.weights import weights_at_hand
    return weights_at_hand(model.weights) is not None


def _connect(
    choices: list[Address | LocalModel],
    resources: ExitStack,
    notify: Notify,
    before_loading: Callable[[], None],
) -> tuple[list[tuple[Traits, Transport]], "PrefixStore | None"]:
    # The SDK is slow to import. Here that overlaps the workers' reading of their schemas.
    _import_sdk()
    from nlsql.model.client import Endpoint

    opened: list[tuple[Traits, Transport]] = []
    prefixes = None
    for choice in choices:
        if isinstance(choice, LocalModel):
            before_loading()
            choice, store = resources.enter_context(_serve_locally(choice, notify))
            prefixes = prefixes if opened else store
        opened.append((choice.traits, resources.enter_context(closing(Endpoint(choice)))))
    return opened, prefixes


def _import_sdk() -> None:
    """Import `openai` without the garbage collector walking its classes, which are never freed."""
    if "openai" in sys.modules or not gc.isenabled():
        return
    gc.disable()
    try:
        import openai  # noqa: F401

        gc.freeze()
    finally:
        gc.enable()


def _serve_locally(
    model: LocalModel, notify: Notify
) -> AbstractContextManager[tuple[Address, "PrefixStore"]]:
    with _local_extra():
        from nlsql.model.local.server import serve
        from nlsql.model.local.weights import find_weights

        weights = find_weights(model.weights, notify)
    return serve(weights, model.traits)


@contextmanager
def _local_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise UsageError(
            "The local model needs the local extra. Install nlsql again with [local]."
        ) from None
