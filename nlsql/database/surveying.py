"""What a database holds and what may be read of it, from the cache if nothing has changed."""

import time
from dataclasses import dataclass

from nlsql.cache import CATALOGS, digest
from nlsql.database.engines.engine import Engine
from nlsql.database.guard.policy import decide
from nlsql.database.guard.rules import Access
from nlsql.database.restrictions import with_inherited
from nlsql.database.schema import Schema
from nlsql.database.secrets.exposure import Secrets
from nlsql.database.secrets.finding import find_secrets, marked
from nlsql.database.source import Source

_WORTH_KEEPING_SECONDS = 0.03


@dataclass(frozen=True)
class Surveyed:
    schema: Schema
    access: Access
    secrets: Secrets
    fingerprint: str | None


def survey(engine: Engine, source: Source, known: Surveyed | None = None) -> Surveyed:
    """`known` comes back if it still holds, or if only a whole new survey could tell."""
    # Taken first, so that a change during the survey shows next time.
    state = engine.fingerprint()
    fingerprint = None if state is None else digest(state)
    if known and known.fingerprint == fingerprint:
        return known
    subject, is_kept = ("schema", source.cache_key), fingerprint and not source.is_temporary
    cached = CATALOGS.load(subject, fingerprint) if is_kept and not source.refresh else None
    if isinstance(cached, Surveyed):
        return cached
    started = time.monotonic()
    found, dialect = engine.survey(), engine.rules.dialect
    source = with_inherited(source, found)
    tables, access = decide(found, source)
    secrets = find_secrets(found, source, dialect)
    tables = marked(tables, secrets, is_private=source.is_private)
    version = fingerprint or digest(tables)
    schema = Schema(found.product, dialect, tables, engine.advice, version, engine.probe_seconds)
    surveyed = Surveyed(schema, access, secrets, fingerprint)
    if is_kept and time.monotonic() - started > _WORTH_KEEPING_SECONDS:
        CATALOGS.store(subject, fingerprint, surveyed)
    return surveyed
