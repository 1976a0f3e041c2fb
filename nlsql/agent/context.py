"""What the model is told of the databases, and of the user's knowledge, for one question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from nlsql.catalog.describe import overview, within
from nlsql.core.results import as_data
from nlsql.core.schema import Table
from nlsql.events import Reference
from nlsql.history import History
from nlsql.knowledge.knowledge import Example, similar_examples
from nlsql.privacy.gate import redact_question, redact_sql
from nlsql.sql.literals import names_a_secret, without_values
from nlsql.sql.scope import tables_if_it_fits
from nlsql.tools.tool import Workspace

_EXAMPLES, _PASSAGES = 2, 2
_EARLIER_QUESTIONS = 2


@dataclass(frozen=True)
class Briefing:
    text: str
    shows_every_table: bool
    tables: str
    """Their definitions alone."""
    knowledge: str


@dataclass(frozen=True)
class _Fitting:
    example: Example
    database: str
    tables: Sequence[Table]


def brief(question: str, history: History, workspace: Workspace, characters: int) -> Briefing:
    """The schemas have `characters`. What changes with the question comes last."""
    earlier = " ".join(history.questions[-_EARLIER_QUESTIONS:])
    examples = list(islice(_fitting_examples(question, workspace), _EXAMPLES))
    queries = [result.query for result in history.results if result.query][-_EARLIER_QUESTIONS:]
    schemas, tables, matches, is_whole = [], [], [], True
    for name, catalog in workspace.catalogs.items():
        schema = catalog.database.schema
        used = [table for each in examples if each.database == name for table in each.tables]
        for query in queries:
            used += tables_if_it_fits(query.sql, schema) or [] if query.database == name else []
        share = characters // len(workspace.catalogs)
        seen = overview(catalog, question, share, earlier, [table.sql_name for table in used])
        schemas.append(f"Database {name}, in {schema.product}. {schema.advice}\n{seen.schema}")
        tables.append(seen.tables)
        matches.append(seen.matches)
        is_whole &= seen.is_whole
    knowledge = [
        _passages(question, workspace, characters // 7),
        _definitions(f"{question}\n{earlier}", workspace, characters // 5),
        _routes(examples, question, workspace, characters // 7),
    ]
    whole, known = (
        "\n\n".join(filter(None, each)) for each in ([*schemas, *knowledge, *matches], knowledge)
    )
    return Briefing(whole, is_whole, "\n".join(tables), known)


def _definitions(text: str, workspace: Workspace, characters: int) -> str:
    found = workspace.knowledge.definitions_for(text)
    is_shared = len(workspace.catalogs) > 1
    lines = within(
        (
            f"- {each.term}{f' (in {each.database})' * (is_shared and bool(each.database))}: "
            f"{each.text[:characters]}"
            for each in found
        ),
        characters,
    )
    for each in found[: len(lines)]:
        workspace.give(Reference("definition", each.term), each.text)
    return "\n".join(["The user's definitions, which you must follow:", *lines]) if lines else ""


def _passages(question: str, workspace: Workspace, characters: int) -> str:
    found = workspace.knowledge.passages_for(question, _PASSAGES)
    lines = within((f"[{each.document}] {each.text}" for each in found), characters)
    for each in found[: len(lines)]:
        workspace.give(Reference("document", each.document), each.text)
    return "From the user's documents:\n" + as_data("\n\n".join(lines)) if lines else ""


def _fitting_examples(question: str, workspace: Workspace) -> Iterator[_Fitting]:
    for example in similar_examples(workspace.examples, question):
        for name, database in workspace.databases.items():
            if example.database in (None, name):
                found = [tables_if_it_fits(sql, database.schema) for sql in example.queries]
                if None not in found:
                    yield _Fitting(example, name, [table for each in found for table in each or ()])
                    break


def _routes(
    examples: Sequence[_Fitting], question: str, workspace: Workspace, characters: int
) -> str:
    routes = {}
    for each in examples:
        asked = f"Question: {redact_question(each.example.question, each.example.queries)}\n"
        queries = tuple(map(redact_sql, each.example.queries))
        schema = workspace.database(each.database).schema
        is_shape_only = workspace.is_private or each.example.shape_only
        if is_shape_only or names_a_secret(" ".join(queries), schema):
            # Its question is as likely to hold a value as its SQL.
            asked, queries = (
                "",
                tuple(without_values(sql, schema, question) for sql in each.example.queries),
            )
        route = asked + "\n".join(f"SQL: {sql}" for sql in queries)
        if len(route) <= 2 * characters:
            routes[route] = each.example.question
    kept = within(routes, characters)
    for route in kept:
        workspace.give(Reference("example", routes[route]))
    heading = "The user approved this SQL for similar questions. Adapt it to this one:"
    return "\n".join([heading, *kept]) if kept else ""
