"""What a saved question records of its databases, so that it can be run with no options."""

from collections.abc import Mapping

from nlsql.config import Settings
from nlsql.database.database import Database
from nlsql.database.sources.choice import portable_choices
from nlsql.knowledge.saved import SavedQuestion


def with_sources(
    saved: SavedQuestion, settings: Settings, databases: Mapping[str, Database]
) -> SavedQuestion:
    chosen = {
        "db": portable_choices(settings),
        "timezone": settings.timezone,
        **settings.for_files(),
    }
    if any(database.source.data_files[1:] for database in databases.values()):
        chosen["table_names"] = "distinct"
    return saved.model_copy(update=chosen)
