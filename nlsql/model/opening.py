"""From a chosen model to one that can be asked."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager

from nlsql.config import Settings
from nlsql.errors import UsageError
from nlsql.model.address import Address, LocalModel
from nlsql.model.chat import Model
from nlsql.model.endpoint import Endpoint


@contextmanager
def open_model(
    choice: Address | LocalModel, settings: Settings, notify: Callable[[str], None]
) -> Iterator[Model]:
    with ExitStack() as resources:
        protocol = settings.protocol
        if isinstance(choice, LocalModel):
            choice = resources.enter_context(_serve_locally(choice, notify))
            # Small models do far better with decoding held to a schema.
            protocol = "json" if protocol == "auto" else protocol
        endpoint = resources.enter_context(closing(Endpoint(choice, settings.model_timeout)))
        yield Model(choice.model, endpoint, protocol)


def _serve_locally(
    model: LocalModel, notify: Callable[[str], None]
) -> AbstractContextManager[Address]:
    try:
        from nlsql.model.local.server import serve
        from nlsql.model.local.weights import find_weights
    except ModuleNotFoundError:
        raise UsageError(
            'The local model needs an extra. In a clone of nlsql, run: pip install ".[local]"'
        ) from None
    return serve(find_weights(model.weights, notify))
