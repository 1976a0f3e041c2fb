"""The parts of the local model's prompt that can be read before there is a question."""

from collections.abc import Callable, Sequence
from functools import partial

from nlsql.agent.request import schema_characters
from nlsql.agent.small.prompt import unchanging_prompt
from nlsql.catalog.describe import whole_overview
from nlsql.core.cache import CacheKey
from nlsql.database.sources.source import Source
from nlsql.events import OnProgress
from nlsql.model.connect import Models
from nlsql.model.messages import Prefix
from nlsql.model.protocols.lines import opening
from nlsql.tools.workspace import Workspace


def prefix_reader(
    models: Models, workspace: Workspace, may_keep_values: bool
) -> Callable[[OnProgress], None]:
    """Write the prefixes now. What is returned has the model read them, and needs no database."""
    if not (models.prefixes and models.main.traits.protocol == "lines"):
        return lambda _: None
    examples = unchanging_prompt({}, workspace)
    key = CacheKey((), (), repr(examples.examples))
    prefixes = [Prefix(opening(examples, Prefix.END), key)]
    share = schema_characters(models.main) // len(workspace.catalogs)
    overviews = {
        name: seen
        for name, catalog in workspace.catalogs.items()
        if (seen := whole_overview(catalog, share, with_sizes=False))
    }
    # Otherwise each question gets its own choice of tables.
    if len(overviews) == len(workspace.catalogs):
        sources = [database.source for database in workspace.databases.values()]
        messages = opening(unchanging_prompt(overviews, workspace), Prefix.END)
        prefixes.append(Prefix(messages, _key_of(sources) if may_keep_values else None))
    return partial(models.prefixes.load, prefixes)


def _key_of(sources: Sequence[Source]) -> CacheKey | None:
    if all(source.origins == ("demo",) for source in sources):
        # It is made anew for each run, and holds nothing of the user's.
        return CacheKey(("demo",), ())
    if any(source.is_temporary for source in sources):
        return None
    keys = [source.cache_key for source in sources]
    return CacheKey(
        tuple(identity for key in keys for identity in key.identities),
        tuple(file for key in keys for file in key.files),
        " ".join(key.variant for key in keys),
    )
