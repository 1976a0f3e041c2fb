"""The answer for someone who wants the SQL alone."""

from dataclasses import replace

from nlsql.core.results import Rows
from nlsql.database.combined.names import Databases
from nlsql.events import Answer, Caveat, Status
from nlsql.sql.layout import laid_out


def as_sql(answer: Answer, databases: Databases, typed: str | None) -> Answer:
    """Return the answer's last query, laid out. What the user `typed` keeps its own names."""
    if answer.error or answer.status is Status.CANCELLED:
        return answer
    if answer.status is Status.NEEDS_INPUT:
        return replace(answer, basis=(), rows=Rows())
    last = answer.basis[-1] if answer.basis else None
    if not (last and (query := last.query)):
        return replace(answer, status=Status.FAILED, error="No query was accepted.")
    sql = laid_out(typed or query.sql, query.dialect)
    if len(databases) > 1 and not typed:
        sql = f"-- In {' '.join(query.database.split())}\n{sql}"
    warnings = [own for own in answer.warnings if own.kind != "unverified"]
    warnings += (
        Caveat("earlier", f"The query reads {own.id}, which only this conversation has.")
        for own in last.tables
    )
    return Answer(
        Status.PARTIAL if answer.status is Status.PARTIAL else Status.ANSWERED,
        basis=(replace(last, query=replace(query, sql=sql)),),
        warnings=tuple(warnings),
        knowledge=answer.knowledge,
    )
