"""What `nlsql doctor` tests. One failure does not stop the rest."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from textwrap import indent
from typing import Literal

from rich.text import Text

from nlsql.cli.knowledge_checkup import Outcome, try_entries
from nlsql.config import Settings
from nlsql.core.budget import Budget
from nlsql.core.schema import Column, Table
from nlsql.database.guard.policy import matches
from nlsql.database.sources.passwords import hide_passwords
from nlsql.database.sources.source import Source
from nlsql.errors import NlsqlError
from nlsql.model.address import names_a_model
from nlsql.model.connect import open_models
from nlsql.model.messages import Task
from nlsql.model.model import Caller
from nlsql.output.console import plain
from nlsql.privacy.names import kind_of_column
from nlsql.session import Session
from nlsql.tools.query_metrics import compiled_metrics

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_LABEL_WIDTH = 9
_NOT_COMPILED = (
    "the model gets the metrics only as definitions. To have them compiled, install the metrics "
    "extra, and run: dbt parse"
)


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "failed"]
    text: str

    def line(self) -> Text:
        label = (self.verdict.ljust(_LABEL_WIDTH), f"bold {_COLOURS[self.verdict]}")
        text = indent(hide_passwords(self.text), " " * _LABEL_WIDTH).lstrip()
        return Text.assemble(label, plain(text))


def check_up(
    settings: Settings, databases: Sequence[str], notify: Callable[[str], None]
) -> Iterator[Finding]:
    outcomes: dict[str, list[Outcome]] = {}
    # With none at all, the session says how to choose one.
    for chosen in [[name] for name in dict.fromkeys(databases)] or [[]]:
        try:
            with Session(settings.model_copy(update={"db": chosen})) as session:
                yield from _check_database(session)
                yield from _check_knowledge(session, outcomes)
        except NlsqlError as error:
            yield Finding("failed", str(error))
    yield from _judge_entries(outcomes)
    yield from _check_models(settings, notify)


def _check_knowledge(session: Session, outcomes: dict[str, list[Outcome]]) -> Iterator[Finding]:
    ((name, database),) = session.databases.items()
    if not (session.settings.knowledge or database.source.knowledge):
        return
    workspace = session.workspace()
    knowledge, catalog = workspace.knowledge, workspace.catalog(None)
    for problem in knowledge.problems:
        yield from [Finding("warning", problem)] * (problem not in outcomes)
        outcomes[problem] = []
    if knowledge.notes:
        tables = database.schema.tables
        count = sum(
            catalog.with_notes(own) is not own or bool(catalog.profile(own)) for own in tables
        )
        yield Finding(
            "ok" if count else "warning", f"{name}: tables with notes: {count:,} of {len(tables):,}"
        )
    if knowledge.metrics and not compiled_metrics(knowledge):
        yield Finding("warning", f"{name}: {_NOT_COMPILED}")
    for rule in knowledge.rules:
        if rule.database not in (None, name, *session.settings.databases):
            outcomes.setdefault(f"the rule “{rule.text}”", []).append(
                f"for the database {rule.database}, which was not opened"
            )
    for entry, outcome in try_entries(workspace):
        is_wrong = isinstance(outcome, str)
        outcomes.setdefault(entry, []).append(f"on {name}: {outcome}" if is_wrong else outcome)


def _judge_entries(outcomes: dict[str, list[Outcome]]) -> Iterator[Finding]:
    """A folder may serve several databases, so an entry need fit only one."""
    tested = [own for own in outcomes.values() if own]
    for entry, own in outcomes.items():
        if own and all(isinstance(outcome, str) for outcome in own):
            yield Finding("failed", f"{entry}, {own[0]}")
    if tested:
        fitting, others = (
            sum(True in own for own in tested),
            sum(False in own and True not in own for own in tested),
        )
        yield Finding(
            "ok",
            f"knowledge: entries with valid SQL: {fitting:,}; with none to test: {others:,}",
        )


def _check_database(session: Session) -> Iterator[Finding]:
    ((name, database),) = session.databases.items()
    schema = database.schema
    # Through the read-only set-up, which reading the catalog does not use.
    database.query("SELECT 1")
    summary = f"{name}: {schema.product}, tables and views: {len(schema.tables):,}"
    yield Finding("ok" if schema.tables else "warning", summary)
    secret = [
        f"{table.name}.{column.name}"
        for table in schema.tables
        for column in table.columns
        if column.is_secret or _is_named_personal(column, table, database.source)
    ]
    if secret:
        yield Finding("ok", f"{name}: masked by name: {', '.join(secret)}")
    account = database.account()
    if account.warning:
        remedy = f" For one that can only read:\n{account.remedy}" if account.remedy else ""
        yield Finding("warning", f"{name}: {account.warning}{remedy}")
    else:
        yield Finding("ok", f"{name}: read-only")


def _is_named_personal(column: Column, table: Table, source: Source) -> bool:
    is_exempt = matches((*table.path, column.name), source.not_secret)
    return bool(kind_of_column(column.name, column.type, table.path[-1])) and not is_exempt


def _check_models(settings: Settings, notify: Callable[[str], None]) -> Iterator[Finding]:
    try:
        with open_models(settings, date.today(), notify, lambda: None) as models:
            for model in filter(None, (models.main, models.side)):
                caller = Caller("", "", Budget(settings.run_seconds))
                deque(model.carry_out(Task(["Reply with: OK"]), caller), maxlen=0)
                yield Finding("ok", f"{model.name}: the model replies")
    except NlsqlError as error:
        # `nlsql sql` is of use with no model.
        yield Finding("failed" if names_a_model(settings) else "warning", str(error))
