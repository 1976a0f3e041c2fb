"""Finding, from the log, the sources of format 1 examples, which have only a database's name."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from nlsql.config import Settings
from nlsql.database.sources.choice import location_of, name_of_choice
from nlsql.database.sources.data_files import SEVERAL_FILES
from nlsql.database.sources.identity import identities_of
from nlsql.database.sources.locations import holds_data
from nlsql.errors import UsageError
from nlsql.events import Finished, Reference, Started
from nlsql.language.periods import fill_dates
from nlsql.store.examples.files import Approved, example_path, write_example
from nlsql.store.run_log.files import read_records
from nlsql.store.run_log.records import to_event


@dataclass(frozen=True)
class _Place:
    """Where an example belongs. With neither field, that is unknown."""

    sources: tuple[str, ...] = ()
    configured_name: str | None = None


@dataclass
class _PastRun:
    started: Started
    time: float
    finished: Finished | None = None


def place_all(memory: Mapping[str, Approved], settings: Settings) -> None:
    """Rewrite old examples in format 2. If reading or writing fails, they wait for next time."""
    with suppress(UsageError, OSError):
        runs = _logged_runs() if any(old.version == 1 for old in memory.values()) else []
        for example_id, old in memory.items():
            if old.version == 1:
                place = _place(old, example_path(example_id).stat().st_mtime, runs, settings)
            elif old.configured_name and old.configured_name in settings.databases:
                place = _place_of([old.configured_name], settings)
            else:
                continue
            update = {"sources": list(place.sources), "configured_name": place.configured_name}
            write_example(example_id, old.model_copy(update={"version": 2, **update}))


def _place(
    example: Approved, approved_at: float, runs: Sequence[_PastRun], settings: Settings
) -> _Place:
    name = example.database

    def places(among: Sequence[_PastRun]) -> set[_Place]:
        choices = {_choices(name, run.started, settings) for run in among}
        return {_place_of(chosen, settings) for chosen in choices}

    named = [run for run in runs if name in run.started.databases]
    asked = [
        run
        for run in named
        if run.started.question.casefold() == example.question.casefold()
        and run.started.today == example.approved_on
        and run.time <= approved_at
    ]
    found = places(asked)
    if len(found) > 1:
        found = places([run for run in asked if _wrote(run, example)])
    elif not found and name in settings.databases:
        # Unless the log shows that something else has gone by that name.
        found = places(named) | {_place_of([name], settings)}
    return found.pop() if len(found) == 1 else _Place()


def _wrote(run: _PastRun, example: Approved) -> bool:
    """Whether the run came to the example's SQL without having been shown it."""
    if not run.finished or Reference("example", example.question) in run.finished.answer.knowledge:
        return False
    queries = [result.query.sql for result in run.finished.answer.basis if result.query]
    return queries == [fill_dates(sql, example.approved_on) for sql in example.sql]


def _choices(name: str, started: Started, settings: Settings) -> tuple[str, ...]:
    """Those of the run's `--db` that made up the database of that name, if that is clear."""
    if len(started.databases) == 1:
        return started.db
    with suppress(UsageError):
        if name == SEVERAL_FILES:
            return tuple(db for db in started.db if holds_data(location_of(db, settings)))
        if len(named := [db for db in started.db if name_of_choice(db, settings) == name]) == 1:
            return tuple(named)
    return ()


def _place_of(choices: Sequence[str], settings: Settings) -> _Place:
    # The log has paths in full, so anything else is a name from some configuration.
    unknown = [
        choice
        for choice in choices
        if choice not in (*settings.databases, "demo", "-")
        and not ("://" in choice or Path(choice).is_absolute())
    ]
    if unknown:
        return _Place(configured_name=unknown[0] if len(choices) == 1 else None)
    try:
        return _Place(identities_of([location_of(choice, settings) for choice in choices]))
    except UsageError:
        return _Place()


def _logged_runs() -> list[_PastRun]:
    runs: dict[str, _PastRun] = {}
    for record in read_records():
        # One damaged record must not hide the rest.
        with suppress(ValueError):
            event = to_event(record) if record["event"] in ("started", "finished") else None
            if isinstance(event, Started) and event.db:
                runs[event.run] = _PastRun(
                    event, datetime.fromisoformat(record["time"]).timestamp()
                )
            elif isinstance(event, Finished) and event.run in runs:
                runs[event.run].finished = event
    return list(runs.values())
