"""The SQL with which an engine's module reads its catalog, kept in a file beside it."""

import re
from importlib.resources import files


def catalog_queries(engine: str) -> dict[str, str]:
    """Each statement of `<engine>.sql`, by the `-- name:` line above it."""
    text = files(__package__).joinpath(f"{engine}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return {
        name: sql.strip().rstrip(";") for name, sql in zip(parts[::2], parts[1::2], strict=True)
    }
