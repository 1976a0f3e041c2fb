"""Writes the schema for the model within a character budget: tables, values and domains."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import zip_longest

from nlsql.catalog.catalog import MAX_SHOWN_TABLES, Catalog, RowCount
from nlsql.catalog.values import literal
from nlsql.core.results import as_data
from nlsql.core.schema import Column, ForeignKey, Table
from nlsql.language.words import terms_of
from nlsql.prompts import note

_MAX_COMMENT_CHARACTERS = 400
_LISTED_LOOK_ALIKES = 12
_TEXT_LENGTH = re.compile(r"(?<=char)\(\d+\)")
_MIN_CHARACTERS_PER_TABLE = 30
_SAMPLING_SECONDS = 2
_MAX_MATCHES = 8
_PROFILES = "Earlier profiles, as a guide for queries only:"


def describe_table(table: Table, characters: int | None = None, about: Collection[str] = ()) -> str:
    """Write a table as one line of DDL.

    If it exceeds `characters`, the columns kept are those with terms in `about`, the keys, and then
    the first ones.
    """
    parts = {column: _describe_column(column, table) for column in table.columns}
    if characters and sum(map(len, parts.values())) > characters:
        keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}

        def interest(column: Column) -> int:
            terms = set(terms_of(f"{column.name} {column.comment or ''}"))
            return 3 * len(terms.intersection(about)) + 2 * (column.sql_name in keys)

        ranked = sorted(parts, key=interest, reverse=True)
        kept = set(ranked[: len(within((parts[column] for column in ranked), characters))])
        parts = {column: text for column, text in parts.items() if column in kept}
    listed = list(parts.values())
    if missing := len(table.columns) - len(parts):
        listed.append(f"/* {missing:,} more columns: see lookup_schema */")
    if len(table.primary_key) > 1:
        listed.append(f"PRIMARY KEY ({', '.join(table.primary_key)})")
    listed += [
        f"({', '.join(key.columns)}) {_reference(key)}"
        for key in table.foreign_keys
        if len(key.columns) > 1
    ]
    heading = f"CREATE {table.kind.upper()} {table.sql_name}"
    return f"{heading} ({', '.join(listed)});{_comment(table.comment)}{_look_alikes(table)}"


def within(texts: Iterable[str], characters: int) -> list[str]:
    """Return the leading texts that fit in `characters`, and always at least one."""
    kept: list[str] = []
    for text in texts:
        characters -= len(text) + 2
        if characters < 0 and kept:
            break
        kept.append(text)
    return kept


def _describe_column(column: Column, table: Table) -> str:
    words = [column.sql_name, _TEXT_LENGTH.sub("", _lower_case(column.type))]
    if table.primary_key == (column.sql_name,):
        words.append("PRIMARY KEY")
    words += [_reference(key) for key in table.foreign_keys if key.columns == (column.sql_name,)]
    return " ".join(filter(None, words)) + _comment(column.comment)


def _lower_case(type_name: str) -> str:
    """Lower a type's capitals, unless its case may matter, as in an enum or in UInt8."""
    return type_name.lower() if type_name.isupper() and "'" not in type_name else type_name


def _reference(key: ForeignKey) -> str:
    target = key.target_table
    if key.target_columns:
        target += f"({', '.join(key.target_columns)})"
    return f"/* likely joins {target} */" if key.is_inferred else f"REFERENCES {target}"


def _look_alikes(table: Table) -> str:
    if not (names := table.look_alikes):
        return ""
    listed = names if len(names) <= _LISTED_LOOK_ALIKES else (*names[:2], "…", *names[-2:])
    return f" /* {len(names):,} separate tables have these columns: {', '.join(listed)} */"


def _comment(text: str | None) -> str:
    if not text:
        return ""
    # The rule under a Markdown table's header can fill most of the room.
    line = " ".join(re.sub("-{4,}", "---", text).replace("*/", "* /").split())
    cut = "…" if len(line) > _MAX_COMMENT_CHARACTERS else ""
    return f" /* {line[:_MAX_COMMENT_CHARACTERS]}{cut} */"


@dataclass(frozen=True)
class Overview:
    schema: str
    """The tables and their values. For a small database it is the same for every question."""
    tables: Sequence[Table]
    is_whole: bool


def whole_overview(catalog: Catalog, characters: int, *, with_sizes: bool) -> Overview | None:
    """Describe every table, if they all fit."""
    tables = catalog.index.tables
    if not tables:
        return Overview("There are no tables.", (), is_whole=True)
    if len(tables) * _MIN_CHARACTERS_PER_TABLE > characters:
        return None
    lines = [describe_table(catalog.with_notes(table)) for table in tables]
    if sum(map(len, lines)) > characters:
        return None
    return Overview(_with_values(catalog, tables, lines, characters, with_sizes), tables, True)


def best_overview(
    catalog: Catalog,
    question: str,
    characters: int,
    context: str = "",
    used: Iterable[str] = (),
    *,
    with_sizes: bool,
) -> Overview:
    """Describe the tables that a question needs.

    Row counts come on top of `characters`, and values add up to a fifth.
    """
    found = catalog.search(question, context=context, used=used) or _best_connected(catalog)
    shown, lines = _best_that_fit(catalog, found, characters * 3 // 4, terms_of(question))
    lines.append(_left_out(catalog, found[len(shown) :], len(shown), characters // 16))
    if with_sizes and catalog.words_find_little(question):
        lines.append(note("few_words_match"))
    return Overview(_with_values(catalog, shown, lines, characters, with_sizes), shown, False)


def describe_best(
    catalog: Catalog, tables: Sequence[Table], characters: int, about: Collection[str]
) -> tuple[Sequence[Table], list[str]]:
    """Sample the first tables that fit, and return them with their definitions and sizes."""
    shown, lines = _best_that_fit(catalog, tables, characters, about)
    catalog.values.learn(shown, _SAMPLING_SECONDS, for_sizes=True)
    return shown, _with_counts(catalog, shown, lines)


def _with_counts(catalog: Catalog, tables: Sequence[Table], lines: Sequence[str]) -> list[str]:
    counts = catalog.counts_to_show(tables)
    return [line + _size(count) for line, count in zip_longest(lines, counts)]


def _size(count: RowCount | None) -> str:
    if count is None:
        return ""
    about = "" if count.is_exact else "about "
    return _comment(f"{about}{count.rows:,} {'row' if count.rows == 1 else 'rows'}")


def _best_that_fit(
    catalog: Catalog, tables: Sequence[Table], characters: int, about: Collection[str]
) -> tuple[Sequence[Table], list[str]]:
    best = tables[:MAX_SHOWN_TABLES]
    per_table = characters // min(len(best) or 1, 4)
    described = (describe_table(catalog.with_notes(table), per_table, about) for table in best)
    lines = within(described, characters)
    return best[: len(lines)], lines


def describe_values(catalog: Catalog, tables: Sequence[Table], characters: int) -> str:
    """Summarise the columns of those tables that have been sampled."""
    lines = [
        f"{table.sql_name}.{column}: {summary}"
        for table in tables
        for column, summary in catalog.values.summaries(table).items()
    ]
    # The short ones say most for their length.
    kept = set(within(sorted(lines, key=len), characters))
    return _section("Values:", [line for line in lines if line in kept])


def describe_profiles(catalog: Catalog, tables: Sequence[Table], characters: int) -> str:
    lines = (f"{name}: {text}" for table in tables for name, text in catalog.profile(table).items())
    cut = (line[:_MAX_COMMENT_CHARACTERS] for line in lines)
    return _section(_PROFILES, within(cut, characters))


def without_profiles(text: str) -> str:
    """A profile may be stale, so an answer cannot rest on its figures."""
    return re.sub(rf"{_PROFILES}\n<data>.*?</data>", "", text, flags=re.DOTALL)


def describe_matches(catalog: Catalog, tables: Sequence[Table], text: str) -> str:
    matches = catalog.values.like(text, tables)[:_MAX_MATCHES]
    lines = [f"{match.table}.{match.column} = {literal(match.value)}" for match in matches]
    return _section("Stored values like words of the question:", lines)


def _section(heading: str, lines: Sequence[str]) -> str:
    return f"{heading}\n" + as_data("\n".join(lines)) if lines else ""


def describe_domains(catalog: Catalog, characters: int) -> str:
    listed = [f"{domain.name} ({len(tables):,})" for domain, tables in catalog.domains.items()]
    return f"Domains: {', '.join(within(listed, characters))}." if listed else ""


def _with_values(
    catalog: Catalog,
    tables: Sequence[Table],
    lines: Sequence[str],
    characters: int,
    with_sizes: bool,
) -> str:
    catalog.values.learn(tables, _SAMPLING_SECONDS, for_sizes=with_sizes)
    definitions = _with_counts(catalog, tables, lines) if with_sizes else lines
    values = describe_values(catalog, tables, characters // 5)
    profiles = describe_profiles(catalog, tables, characters // 2)
    return "\n".join(filter(None, [*definitions, values, profiles]))


def _best_connected(catalog: Catalog) -> list[Table]:
    """Return the tables with the most joins, for a question that matches nothing."""
    index = catalog.index
    places = nlargest(50, range(len(index.tables)), key=lambda place: len(index.neighbours[place]))
    return [index.tables[place] for place in places]


def _left_out(catalog: Catalog, next_best: Sequence[Table], shown: int, characters: int) -> str:
    count = len(catalog.database.schema.tables)
    names = ", ".join(within((table.sql_name for table in next_best), characters))
    parts = [
        f"There are {count:,} tables, and only the {shown} likeliest are shown.",
        "lookup_schema finds the rest.",
        f"Next likeliest: {names}." if names else "",
        describe_domains(catalog, characters),
    ]
    return " ".join(filter(None, parts))
