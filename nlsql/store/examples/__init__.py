"""Examples that the user has approved: a question and its queries, for similar questions."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from nlsql.config import Settings
from nlsql.core.cache import digest
from nlsql.database.sources.identity import are_same
from nlsql.database.sources.source import Source
from nlsql.errors import ActionError, UsageError
from nlsql.knowledge.entries import Example
from nlsql.language.periods import fill_dates
from nlsql.privacy.gate import redact_question, redact_sql
from nlsql.store.examples.files import Approved, memory_folder, read_memory, write_example

__all__ = ["approve", "forget", "migrate", "read_memory", "recall"]

_ID_CHARACTERS = 8


def approve(
    question: str, source: Source, queries: Sequence[str], dialect: str, day: date
) -> tuple[str, Approved]:
    """Store an example, and return it with its id. `queries` keep their placeholders."""
    from nlsql.sql.placeholders import standardised

    # In the user's own SQL, braces may be anything.
    with suppress(ActionError):
        queries = [standardised(sql, dialect) for sql in queries]
    approved = Approved(
        version=2,
        question=redact_question(question, queries),
        database=source.name,
        sources=list(source.identities),
        sql=list(map(redact_sql, queries)),
        approved_on=day,
    )
    replaced = [name for name, old in read_memory().items() if _replaces(approved, old)]
    new_id = digest(approved.sources or [source.name], approved.question.casefold())
    example_id, *duplicates = replaced or [new_id[:_ID_CHARACTERS]]
    write_example(example_id, approved)
    for duplicate in duplicates:
        forget(duplicate)
    return example_id, approved


def migrate(settings: Settings) -> None:
    """Work out which databases the examples of format 1 belong to."""
    memory = read_memory()
    if any(example.version == 1 or example.configured_name for example in memory.values()):
        from nlsql.store.examples.migration import place_all

        place_all(memory, settings)


def recall(today: date, sources: Sequence[Source]) -> list[Example]:
    """Load the examples for these databases. One that only shares a name gives only its shape."""
    examples = []
    for approved in read_memory().values():
        queries = tuple(fill_dates(sql, today) for sql in approved.sql)
        for source in sources:
            if approved.sources and are_same(approved.sources, source.identities):
                examples.append(Example(approved.question, queries, source.name))
            elif not approved.sources and approved.database == source.name:
                examples.append(Example(approved.question, queries, source.name, shape_only=True))
    # Of two that are equally similar to a question, the later is preferred.
    return sorted(examples, key=lambda example: not example.shape_only)


def forget(wanted: str) -> None:
    paths = memory_folder().glob("*.toml")
    found = [path for path in paths if wanted and path.stem.startswith(wanted)]
    if len(found) != 1:
        problem = "Several examples begin with" if found else "There is no example"
        raise UsageError(f"{problem} {wanted}. nlsql memory lists them.")
    try:
        found[0].unlink()
    except OSError as error:
        raise UsageError(f"Cannot remove {found[0]}: {error.strerror}.") from None


def _replaces(new: Approved, old: Approved) -> bool:
    if new.question.casefold() != old.question.casefold():
        return False
    # One of unknown origin may be another database's, so it stays unless nothing would be lost.
    is_repeated = not old.sources and (old.database, old.sql) == (new.database, new.sql)
    return is_repeated or are_same(new.sources, old.sources)
