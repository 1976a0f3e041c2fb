"""A small model's prompt: short, and with what never changes first."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from babel import Locale
from sqlglot import exp

from nlsql.agent.context import Briefing
from nlsql.catalog.describe import Overview
from nlsql.catalog.values import literal
from nlsql.core.results import as_data
from nlsql.language.vocabulary import language_of
from nlsql.model.messages import Demonstration, ShortPrompt
from nlsql.prompts import note, read_table
from nlsql.tools.workspace import Workspace

_MAX_MATCHES = 6
_MONTH = exp.TimeToStr(this=exp.column("seen_on"), format=exp.Literal.string("%Y-%m"))
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![.,]?\d)")
_DATED = re.compile(r" (?:date|datetime|timestamp)\w*\b|'\d{4}-\d\d-\d\d")


def short_prompt(question: str, briefing: Briefing, workspace: Workspace) -> ShortPrompt:
    names: dict[str, list[str]] = {}
    for table in (table for seen in briefing.overviews.values() for table in seen.tables):
        for name in (table.sql_name, *table.look_alikes):
            names.setdefault(name, []).extend(column.sql_name for column in table.columns)
    values = list(_stored_values(question, briefing, workspace))[:_MAX_MATCHES]
    code = language_of(question)
    return replace(
        unchanging_prompt(briefing.overviews, workspace),
        shows_every_table=briefing.shows_every_table,
        preface=briefing.knowledge,
        hints=note("stored_values", values=as_data("\n".join(values))) if values else "",
        names_a_year=bool(years_in(question)),
        language=Locale(code).english_name if code and code != "en" else None,
        names=names,
        databases=list(workspace.databases),
    )


def _schemas(overviews: Mapping[str, Overview], workspace: Workspace) -> str:
    """Today's date and the dialect's advice are left out: either lures it from the placeholders."""
    texts = [
        note("short_database", name=name, product=_product(name, workspace), schema=seen.schema)
        for name, seen in overviews.items()
    ]
    has_dates = any(_DATED.search(seen.schema) for seen in overviews.values())
    # After the schema, since it heeds most what it read last.
    return "\n\n".join([*texts, note("short_dates")] if has_dates else texts)


def years_in(text: str) -> set[int]:
    return set(map(int, _YEAR.findall(text)))


def _product(name: str, workspace: Workspace) -> str:
    return workspace.database(name).schema.product.split()[0]


def unchanging_prompt(overviews: Mapping[str, Overview], workspace: Workspace) -> ShortPrompt:
    """Write the part that depends on no question."""
    dialect = next(iter(workspace.databases.values())).schema.dialect
    texts, month = read_table("short.toml"), _MONTH.sql(dialect)
    examples = tuple(
        _demonstration({name: text.replace("$month", month) for name, text in fields.items()})
        for fields in texts["examples"]
    )
    schemas = _schemas(overviews, workspace)
    return ShortPrompt(texts["instructions"], texts["schema"], examples, schemas, True)


def _demonstration(fields: Mapping[str, str]) -> Demonstration:
    if "ask_user" in fields:
        tool, arguments = "ask_user", {"question": fields["ask_user"]}
    else:
        tool, arguments = "run_sql", {name: fields[name] for name in ("sql", "title")}
    return Demonstration(
        fields["question"], fields["thought"], tool, arguments, fields.get("language")
    )


def _stored_values(question: str, briefing: Briefing, workspace: Workspace) -> Iterator[str]:
    for name, seen in briefing.overviews.items():
        for match in workspace.catalog(name).values.like(question, seen.tables):
            # A number is found in many columns by chance, and the model would use them all.
            if not match.value.strip().isdigit():
                yield f"{match.table}.{match.column} = {literal(match.value)}"
