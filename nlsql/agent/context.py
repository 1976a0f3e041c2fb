"""The first prompt: the tables, values and knowledge that bear on one question."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from nlsql.agent import excerpts
from nlsql.agent.excerpts import Excerpt
from nlsql.catalog.describe import Overview, best_overview, describe_matches, whole_overview, within
from nlsql.core.results import as_data
from nlsql.core.schema import Schema, Table
from nlsql.events import Quotation, Reference
from nlsql.history import History
from nlsql.knowledge.entries import Example
from nlsql.knowledge.knowledge import similar_examples
from nlsql.language.periods import MovingDate, usual_periods
from nlsql.model.messages import Demonstration, Prompt
from nlsql.privacy.gate import redact_question, redact_sql
from nlsql.prompts import note, read_table, read_text
from nlsql.sql.literals import names_a_secret, without_values
from nlsql.sql.scope import tables_if_it_fits
from nlsql.tools.workspace import Workspace

MAX_SCHEMA_CHARACTERS = 8000
_EXAMPLES, _PASSAGES = 2, 2
_EARLIER_QUESTIONS = 2
_ZONED = re.compile(r"timestamptz|with (?:local )?time zone|datetimeoffset|timestamp_[ln]?tz", re.I)
_ZONED_IN_MYSQL = re.compile(f"timestamp|{_ZONED.pattern}", re.I)


@dataclass(frozen=True)
class Briefing:
    overviews: Mapping[str, Overview]
    """By the name of the database."""
    knowledge: str
    quotations: Sequence[Quotation]
    """The pieces of knowledge that `knowledge` is made of."""

    @property
    def shows_every_table(self) -> bool:
        return all(seen.is_whole for seen in self.overviews.values())

    def text(self, question: str, workspace: Workspace, *, has_titles: bool = True) -> str:
        """Write it out, with what depends on the question last."""
        matches = (
            describe_matches(workspace.catalog(name), seen.tables, question)
            for name, seen in self.overviews.items()
            if seen.tables
        )
        schemas = (
            note("database", name=name, product=own.product, advice=own.advice, schema=seen.schema)
            for name, seen in self.overviews.items()
            for own in [workspace.database(name).schema]
        )
        parts = [*schemas, self._on_combining(workspace, has_titles), self.knowledge, *matches]
        return "\n\n".join(filter(None, parts))

    def _on_combining(self, workspace: Workspace, has_titles: bool) -> str:
        if len(self.overviews) == 1:
            return ""
        from nlsql.database.combined.inputs import NAMING

        examples = (f"{NAMING.quote(name)}.TABLE" for name in self.overviews)
        details = {"example": " or ".join(examples), "untitled": " with no title," * has_titles}
        return note("combined", combined=workspace.combined, **details)


@dataclass(frozen=True)
class _UsableExample:
    """An example whose SQL fits the schema of an open database."""

    example: Example
    database: str
    tables: Sequence[Table]


def first_prompt(question: str, briefing: Briefing, workspace: Workspace) -> Prompt:
    today = workspace.today
    periods = "\n".join(
        f"{period.name}, from {period.start}: >= '{period.moving[0]}' and < '{period.moving[1]}'"
        for period in usual_periods(today)
    )
    # Named only where it matters, so that a prompt is the same in every zone.
    schemas = [database.schema for database in workspace.databases.values()]
    zone = note("zone", name=workspace.timezone) if any(map(_has_zones, schemas)) else ""
    last_month = MovingDate("name of", "month", -1).on(today)
    text = briefing.text(question, workspace)
    context = read_text("context.txt").format(
        today=today, zone=zone, periods=periods, last_month=last_month, briefing=text
    )
    instructions = read_text("instructions.txt")
    if workspace.is_private:
        instructions += f"\n\n{note('private')}"
    if not all(own.limits.runs_queries for own in workspace.databases.values()):
        instructions += f"\n\n{note('sql_only')}"
    examples = read_table("examples.toml")
    return Prompt(
        instructions,
        examples["schema"],
        tuple(Demonstration(**fields) for fields in examples["examples"]),
        context,
        briefing.shows_every_table,
    )


def _has_zones(schema: Schema) -> bool:
    zoned = _ZONED_IN_MYSQL if schema.dialect == "mysql" else _ZONED
    return any(map(zoned.search, schema.types))


def brief(
    question: str,
    history: History,
    workspace: Workspace,
    characters: int,
    *,
    is_short: bool = False,
) -> Briefing:
    """Choose what to tell of the databases, in about `characters`.

    A short one has no row counts, and halves a choice of tables, which is read for each question.
    """
    earlier = " ".join(history.questions[-_EARLIER_QUESTIONS:])
    examples = list(islice(_usable_examples(question, workspace), _EXAMPLES))
    queries = [result.query for result in history.results if result.query][-_EARLIER_QUESTIONS:]
    share = characters // len(workspace.catalogs)
    overviews = {}
    for name, catalog in workspace.catalogs.items():
        schema = catalog.database.schema
        used = [table for usable in examples if usable.database == name for table in usable.tables]
        for query in queries:
            if query.database == name:
                used += tables_if_it_fits(query.sql, schema) or []
        overviews[name] = whole_overview(catalog, share, with_sizes=not is_short) or best_overview(
            catalog,
            question,
            share // 2 if is_short else share,
            earlier,
            [table.sql_name for table in used],
            with_sizes=not is_short,
        )
    # A small model reads all of this anew for each question, and has no tools but queries.
    text, room = f"{question}\n{earlier}", characters // (5 if is_short else 2)
    offered = () if is_short else (excerpts.metrics, excerpts.trusted_queries)
    sections = [
        excerpts.rules(workspace, overviews, room),
        excerpts.definitions(text, workspace, room, has_tools=not is_short),
        *(excerpt(text, workspace, room // 2) for excerpt in offered),
        _passages(question, workspace, characters // 7),
        _examples(examples, question, workspace, characters // 7),
    ]
    knowledge = "\n\n".join(section.text for section in sections if section.text)
    quotations = [quotation for section in sections for quotation in section.quotations]
    return Briefing(overviews, knowledge, quotations)


def _passages(question: str, workspace: Workspace, characters: int) -> Excerpt:
    found = workspace.knowledge.passages_for(question, _PASSAGES)
    lines = (f"[{passage.document}] {passage.text}" for passage in found)
    if not (kept := within(lines, characters)):
        return Excerpt()
    quotations = [
        (Reference("document", shown.document), shown.text) for shown in found[: len(kept)]
    ]
    return Excerpt(f"{note('documents')}\n" + as_data("\n\n".join(kept)), quotations)


def _examples(
    examples: Sequence[_UsableExample], question: str, workspace: Workspace, characters: int
) -> Excerpt:
    by_text = {_example_text(usable, question, workspace): usable.example for usable in examples}
    short_enough = (text for text in by_text if len(text) <= 2 * characters)
    if not (kept := within(short_enough, characters)):
        return Excerpt()
    quotations = [(Reference("example", by_text[text].question), "") for text in kept]
    return Excerpt("\n".join([note("approved_examples"), *kept]), quotations)


def _example_text(usable: _UsableExample, question: str, workspace: Workspace) -> str:
    example, schema = usable.example, workspace.database(usable.database).schema
    if (
        workspace.is_private
        or example.shape_only
        or names_a_secret(" ".join(example.queries), schema)
    ):
        # Its question is as likely to hold a value as its SQL.
        return "\n".join(f"SQL: {without_values(sql, schema, question)}" for sql in example.queries)
    lines = [f"Question: {redact_question(example.question, example.queries)}"]
    return "\n".join([*lines, *(f"SQL: {redact_sql(sql)}" for sql in example.queries)])


def _usable_examples(question: str, workspace: Workspace) -> Iterator[_UsableExample]:
    for example in similar_examples(workspace.examples, question):
        for name, database in workspace.databases.items():
            if example.database not in (None, name):
                continue
            read = [tables_if_it_fits(sql, database.schema) for sql in example.queries]
            if None not in read:
                tables = [table for own in read for table in own or ()]
                yield _UsableExample(example, name, tables)
                break
