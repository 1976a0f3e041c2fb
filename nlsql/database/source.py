"""From what the user typed after `--db` to the databases it names."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from nlsql.config import Settings, config_path
from nlsql.database.demo import build_demo
from nlsql.errors import UsageError


@dataclass(frozen=True)
class Source:
    name: str
    location: str = field(repr=False)
    """A URL or a file's path."""


def find_sources(settings: Settings, today: date, scratch: Path) -> list[Source]:
    """The chosen databases. The demo, if it is one of them, is built in `scratch`."""
    chosen = settings.db or (list(settings.databases) if len(settings.databases) == 1 else [])
    if not chosen:
        configured = ", ".join(settings.databases) or f"none in {config_path()}"
        raise UsageError(
            "No database is chosen. Give --db a file, a URL or a configured name "
            f"({configured}), or try --db demo."
        )
    sources: dict[str, Source] = {}
    for choice in dict.fromkeys(chosen):
        location = settings.databases[choice].url if choice in settings.databases else choice
        name = wanted = choice if choice in settings.databases else _name_of(location)
        copies = 1
        while name in sources:
            copies += 1
            name = f"{wanted}_{copies}"
        if location == "demo":
            location = str(build_demo(scratch / f"demo-{len(sources)}.sqlite", today))
        sources[name] = Source(name, location)
    return list(sources.values())


def _name_of(location: str) -> str:
    if "://" not in location:
        return Path(location).stem or "database"
    scheme, _, rest = location.partition("://")
    # Everything up to the last @ may be a password.
    path = rest.rpartition("@")[2].partition("?")[0].partition("/")[2]
    return Path(path).stem or scheme.partition("+")[0]
