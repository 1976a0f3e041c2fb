"""What `nlsql doctor` tests. One failure does not stop the rest."""

from collections.abc import Iterator, Sequence
from datetime import date

from nlsql.cli.findings import Finding
from nlsql.cli.knowledge_checkup import KnowledgeCheckup
from nlsql.config import Settings
from nlsql.core.budget import Budget
from nlsql.core.schema import Column, Table
from nlsql.database.guard.policy import matches
from nlsql.database.sources.source import Source
from nlsql.errors import NlsqlError
from nlsql.events import Notify, outcome_of
from nlsql.model.address import names_a_model
from nlsql.model.connect import open_models
from nlsql.model.messages import Task
from nlsql.model.model import Caller
from nlsql.privacy.names import kind_of_column
from nlsql.session import Session


def check_up(settings: Settings, databases: Sequence[str], notify: Notify) -> Iterator[Finding]:
    knowledge = KnowledgeCheckup()
    # With none at all, the session says how to choose one.
    for chosen in [[name] for name in dict.fromkeys(databases)] or [[]]:
        try:
            with Session(settings.model_copy(update={"db": chosen})) as session:
                yield from _check_database(session)
                yield from knowledge.try_on(session)
        except NlsqlError as error:
            yield Finding("failed", str(error))
    yield from knowledge.findings()
    yield from _check_models(settings, notify)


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


def _check_models(settings: Settings, notify: Notify) -> Iterator[Finding]:
    try:
        with open_models(settings, date.today(), notify, lambda: None) as models:
            for model in filter(None, (models.main, models.side)):
                caller = Caller("", "", Budget(settings.run_seconds))
                outcome_of(model.carry_out(Task(["Reply with: OK"]), caller))
                yield Finding("ok", f"{model.name}: the model replies")
    except NlsqlError as error:
        # `nlsql sql` is of use with no model.
        yield Finding("failed" if names_a_model(settings) else "warning", str(error))
