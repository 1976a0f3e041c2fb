"""From the settings to models that can be asked."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from nlsql.config import Settings
from nlsql.errors import UsageError
from nlsql.model.address import Address, LocalModel, choose_model
from nlsql.model.model import Model
from nlsql.model.traits import Traits
from nlsql.model.transport import Transport

if TYPE_CHECKING:
    from nlsql.model.replay import Replay

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Models:
    main: Model
    side: Model | None = None
    """A cheaper one, for side work."""
    replay: "Replay | None" = None


@contextmanager
def open_models(
    settings: Settings, today: date, notify: Notify, before_loading: Callable[[], None]
) -> Iterator[Models]:
    """`before_loading` is called between the quick checks and whatever may take minutes."""
    with ExitStack() as resources:
        replay = None
        if settings.replay:
            from nlsql.model.replay import Replay, read_recording

            heading, entries = read_recording(settings.replay)
            replay = Replay(entries)
            # Nothing is spent on a replay.
            recorded = [replace(each, price=None) for each in heading.models]
            opened: list[tuple[Traits, Transport]] = [(traits, replay) for traits in recorded]
            before_loading()
        else:
            choices = [choose_model(settings)]
            choices += [choose_model(settings, settings.side_model)] if settings.side_model else []
            opened = _connect(choices, resources, notify, before_loading)
        if settings.record:
            from nlsql.model.replay import Heading, Recorder, Recording

            heading = Heading(today=today, models=[traits for traits, _ in opened])
            recording = Recording(settings.record, heading, notify)
            opened = [(traits, Recorder(transport, recording)) for traits, transport in opened]
        main, *side = (Model(*each, settings.model_timeout) for each in opened)
        yield Models(main, side[0] if side else None, replay)


def _connect(
    choices: list[Address | LocalModel],
    resources: ExitStack,
    notify: Notify,
    before_loading: Callable[[], None],
) -> list[tuple[Traits, Transport]]:
    # Imported here, while the workers read their schemas.
    from nlsql.model.client import Endpoint

    before_loading()
    addresses = [
        resources.enter_context(_serve_locally(each, notify))
        if isinstance(each, LocalModel)
        else each
        for each in choices
    ]
    return [(each.traits, resources.enter_context(closing(Endpoint(each)))) for each in addresses]


def _serve_locally(model: LocalModel, notify: Notify) -> AbstractContextManager[Address]:
    try:
        from nlsql.model.local.server import serve
        from nlsql.model.local.weights import find_weights
    except ModuleNotFoundError:
        raise UsageError(
            'The local model needs an extra. In a clone of nlsql, run: pip install ".[local]"'
        ) from None
    return serve(find_weights(model.weights, notify), model.traits)
