"""Marking a route as good. Only one that runs, and that the user chose, is kept."""

from collections.abc import Sequence
from datetime import date

from nlsql.cli.reporter import Reporter
from nlsql.core.results import Query
from nlsql.errors import UsageError
from nlsql.events import Answer, Status
from nlsql.output.console import open_console, plain, write_sql
from nlsql.session import Session, checked_question
from nlsql.store.examples import approve, migrate, read_memory


def route_of(answer: Answer) -> list[Query]:
    queries = [result.query for result in answer.basis if result.query]
    if answer.status is not Status.ANSWERED or not queries:
        raise UsageError("That gave no answer from the data, so it has no SQL to approve.")
    return queries


def keep_route(
    question: str, route: Sequence[Query], day: date, session: Session, report: Reporter
) -> None:
    (name, *others) = {query.database for query in route}
    if others or name not in session.databases:
        raise UsageError("An example must be on one database, and one that is open.")
    database, queries = session.databases[name], [query.sql for query in route]
    migrate(session.settings)
    example_id, kept = approve(
        checked_question(question), database.source, queries, database.schema.dialect, day
    )
    report.say("Approved", "green", f"{example_id}  {kept.question}")
    if not kept.sources:
        report.notify("A pipe may carry other data next time, so only this SQL's shape is reused.")
    for sql in kept.sql:
        write_sql(sql, report.stderr)


def list_memory(report: Reporter) -> None:
    console, memory = open_console(), read_memory()
    if not memory:
        report.stderr.print("Nothing is approved yet. Try: nlsql approve last")
    for example_id, example in memory.items():
        heading = f"{example_id}  {example.database}  {example.question}"
        place = ", ".join(example.sources) or "an unknown source, so only its shape is used"
        console.print(plain(heading, "bold"), soft_wrap=True)
        console.print(plain(f"For {place}", "dim"), soft_wrap=True)
        for sql in example.sql:
            write_sql(sql, console)
