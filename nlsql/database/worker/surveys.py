"""A database's schema and the rules of access to it, which are cached until they may be stale."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp

from nlsql.core.cache import CATALOGS, Subject, digest
from nlsql.core.schema import Schema, Table
from nlsql.database.engines.engine import Engine
from nlsql.database.guard.policy import decide
from nlsql.database.guard.restrictions import with_inherited
from nlsql.database.guard.rules import Access, fold_path
from nlsql.database.guard.tables import table_references
from nlsql.database.secrets.columns import find_secrets, marked
from nlsql.database.secrets.exposure import Secrets
from nlsql.database.sources.source import Source

_WORTH_KEEPING_SECONDS = 0.03
# How long a change to the columns can go unseen, in a table that no query reads.
_COLUMNS_SECONDS = 3600


@dataclass(frozen=True)
class SurveyResult:
    schema: Schema
    access: Access
    secrets: Secrets
    fingerprint: str | None


def survey(engine: Engine, source: Source, known: SurveyResult | None = None) -> SurveyResult:
    """Read the schema and its access rules, or take them from the cache.

    Returns `known` if its fingerprint still holds, or if the engine has none.
    """
    # Taken first, so that a change during the survey shows next time.
    state = engine.fingerprint()
    period = None if engine.fingerprints_columns else time.time() // _COLUMNS_SECONDS
    fingerprint = None if state is None else digest(state, period)
    if known and known.fingerprint == fingerprint:
        return known
    subject, is_kept = _subject(source), fingerprint and not source.is_temporary
    cached = CATALOGS.load(subject, fingerprint) if is_kept and not source.refresh else None
    if isinstance(cached, SurveyResult):
        return cached
    started = time.monotonic()
    found, dialect = engine.survey(), engine.rules.dialect
    source = with_inherited(source, found)
    tables, access = decide(found, source, engine.rules)
    secrets = find_secrets(found, source, dialect)
    tables = marked(tables, secrets, is_private=source.is_private)
    version = fingerprint if fingerprint and engine.fingerprints_columns else digest(tables)
    schema = Schema(found.product, dialect, tables, engine.advice, version, engine.probe_seconds)
    surveyed = SurveyResult(schema, access, secrets, fingerprint)
    if is_kept and time.monotonic() - started > _WORTH_KEEPING_SECONDS:
        CATALOGS.store(subject, fingerprint, surveyed)
    return surveyed


def changed_tables(statement: exp.Expr, surveyed: SurveyResult, engine: Engine) -> list[Table]:
    """Return the statement's tables whose columns are no longer those that were cached."""
    if engine.fingerprints_columns or surveyed.fingerprint is None:
        return []
    written = (path for path, _ in table_references(statement))
    paths = {full for path in written for full in surveyed.access.full_paths(path)}
    return [
        table
        for table in surveyed.schema.tables
        if fold_path(table.path) in paths
        if set(engine.column_names(table)) != {column.name for column in table.columns}
    ]


def expired(surveyed: SurveyResult, source: Source) -> SurveyResult:
    """Take a survey out of the cache, and return it with a fingerprint that never holds."""
    with suppress(OSError):
        CATALOGS.find(_subject(source), surveyed.fingerprint).unlink()
    return replace(surveyed, fingerprint="expired")


def _subject(source: Source) -> Subject:
    return "schema", source.cache_key
