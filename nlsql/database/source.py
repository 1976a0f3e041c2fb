"""One database, as the worker process is told of it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    name: str
    location: str
    """A file's path, or a URL without its password."""
    password: str | None = field(default=None, repr=False)
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_functions: tuple[str, ...] = ()
    read_only_account: bool = False
    secret: tuple[str, ...] = ()
    not_secret: tuple[str, ...] = ()
    is_private: bool = False
    """Whether every value is hidden from the model, and not only the secrets."""
