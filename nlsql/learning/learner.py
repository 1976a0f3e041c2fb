"""`nlsql learn`: one file for each table, with its profile, its joins and a model's notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import tomli_w

from nlsql.catalog.catalog import Catalog
from nlsql.core.cache import digest
from nlsql.core.files import read_text, read_toml, write_errors, write_text
from nlsql.core.paths import user_path
from nlsql.core.schema import Table
from nlsql.database.guard.policy import matches
from nlsql.errors import ActionError, DeclinedError, ModelError, UsageError
from nlsql.events import OnProgress, Progress
from nlsql.knowledge.entries import LearnedFrom
from nlsql.knowledge.folder import LEARNED
from nlsql.knowledge.learned import TableProfile, checksum_of, read_learned
from nlsql.learning.drafts import Drafter
from nlsql.learning.joins import JoinFinder
from nlsql.learning.profiles import profile_of
from nlsql.model.address import names_a_model
from nlsql.session import Session

_HEADER = """\
# Written by `nlsql learn`, from the data. Review it, and change what is wrong: nlsql never replaces
# a file that you have changed. A `note` of yours takes the place of a `model_written_note`.
"""
_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,79}", re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    table: str
    path: Path
    status: Literal["written", "done before", "left as you changed them", "failed"]
    error: str | None = None


@dataclass(frozen=True)
class _Learner:
    catalog: Catalog
    folder: Path
    today: date
    refresh: bool
    """Whether a file that nobody has changed is made again."""
    drafter: Drafter | None

    def learn(self, patterns: Sequence[str], on_progress: OnProgress) -> Iterator[Outcome]:
        """Each file is written as soon as it is whole, so a run that is stopped loses one table."""
        tables, joins = _chosen_tables(self.catalog, patterns), JoinFinder(self.catalog)
        task = f"Learning {self.catalog.database.name}"
        folder = self.folder / LEARNED / _file_name(self.catalog.database.name)
        names = Counter(table.name.casefold() for table in self.catalog.index.tables)
        try:
            for number, table in enumerate(tables):
                on_progress(Progress(task, number / len(tables)))
                twin = None if names[table.name.casefold()] == 1 else table.path
                yield self._learn(table, folder / f"{_file_name(table.name, twin)}.toml", joins)
        finally:
            on_progress(Progress(task, 1))

    def _learn(self, table: Table, path: Path, joins: JoinFinder) -> Outcome:
        if _is_edited(path):
            return Outcome(table.name, path, "left as you changed them")
        database = self.catalog.database
        source = LearnedFrom.of(database.source.identities, self.folder).source
        if path.exists() and not self.refresh:
            earlier = read_learned(path)
            if earlier.source != source:
                cause = f"{path} is of another database of this name. --refresh replaces it."
                return Outcome(table.name, path, "failed", cause)
            if earlier.model or not self.drafter:
                return Outcome(table.name, path, "done before")
        try:
            # Anew even for notes alone, since a column may have become secret.
            profile = profile_of(table, database, source)
            profile.learned_on, profile.joins = self.today, joins.from_table(table, profile)
            _write(path, profile)
        except DeclinedError:
            raise KeyboardInterrupt from None
        except ActionError as error:
            return Outcome(table.name, path, "failed", error.withheld or str(error))
        if self.drafter:
            try:
                self.drafter.add_notes(profile, self.catalog.with_notes(table))
            except ModelError as error:
                raise ModelError(f"{error} Run this again to go on, or add --no-notes.") from None
            _write(path, profile)
        return Outcome(table.name, path, "written")


def learn_databases(
    session: Session, patterns: Sequence[str], *, drafts: bool
) -> Iterator[Outcome]:
    settings, learners = session.settings, []
    drafter = None
    if drafts and names_a_model(settings):
        drafter = Drafter(lambda: session.open_models().main.name, session.consult)
    for name, database in session.databases.items():
        if not (folder := next(iter(database.source.knowledge), settings.knowledge)):
            raise UsageError(f"Name a folder for what is learned of {name}: --knowledge DIR")
        learners.append((name, user_path(folder)))
    for _, path in learners:
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
    catalogs = session.workspace().catalogs
    for pattern in patterns or [""]:
        if not any(_chosen_tables(own, [pattern] * bool(pattern)) for own in catalogs.values()):
            raise UsageError(f"There is no table {pattern or 'to learn from'}.")
    for name, path in learners:
        learner = _Learner(catalogs[name], path, session.today, settings.refresh, drafter)
        yield from learner.learn(patterns, session.on_progress)


def _chosen_tables(catalog: Catalog, patterns: Sequence[str]) -> list[Table]:
    """A view is read only if a pattern names it, since one row may cost a scan of its tables."""
    tables = catalog.index.tables
    if not patterns:
        return [table for table in tables if table.kind != "view"]
    return [table for table in tables if table.name in patterns or matches(table.path, patterns)]


def _file_name(name: str, twin: object = None) -> str:
    """`twin` tells it from another whose name differs at most in case."""
    if not twin and _PLAIN_NAME.fullmatch(name):
        return name
    readable = re.sub(r"\W+", "_", name)[:40]
    return f"{readable}-{digest(name, twin)[:8]}"


def _is_edited(path: Path) -> bool:
    try:
        return path.exists() and read_toml(path).get("checksum") != checksum_of(read_text(path))
    except UsageError:
        return True


def _write(path: Path, profile: TableProfile) -> None:
    def text() -> str:
        return _HEADER + tomli_w.dumps(profile.model_dump(exclude_defaults=True))

    profile.checksum = checksum_of(text())
    with write_errors(path):
        # Again, since a person may have saved it while the model was writing.
        if not _is_edited(path):
            write_text(path, text())
