"""From an engine's catalog and the user's settings to what may be read.

A view or a function is as dangerous as the worst thing that it uses, however indirectly.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise

from nlsql.core.schema import Table
from nlsql.database.guard.rules import DOES_MORE, HIDDEN, Access, Path, Rules, fold, fold_path
from nlsql.database.sources.source import Source

_NAME = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[\w$]+'
_BLANKS = r"(?:\s|/\*(?:(?!\*/).)*\*/|--[^\n]*\n)*"
_CHAIN = re.compile(rf"(?P<chain>(?:{_NAME})(?:\s*\.\s*(?:{_NAME}))*)(?P<call>{_BLANKS}\()?", re.S)
_PLAIN_CALL = re.compile(r"(?<![^\s(,])(\w+)\(")


@dataclass(frozen=True)
class Uses:
    calls: frozenset[str] = frozenset()
    reads: frozenset[Path] = frozenset()
    """Folded names, each alone or after its schema."""

    def __or__(self, other: "Uses") -> "Uses":
        return Uses(self.calls | other.calls, self.reads | other.reads)


@dataclass(frozen=True)
class FormerNames:
    """The names that a data file's table was made from, or has when other files are beside it."""

    of_table: Collection[str] = ()
    of_columns: Mapping[str, Collection[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """What an engine finds in its catalog."""

    product: str
    tables: Sequence[Table]
    search_path: tuple[Path, ...]
    denied_functions: frozenset[str] = frozenset()
    catalog_functions: frozenset[str] = frozenset()
    """Harmless, except that they reveal hidden tables."""
    views: Mapping[Path, Uses] = field(default_factory=dict)
    """Also anything else that gives another table's rows, such as a partition."""
    functions: Mapping[str, Uses] = field(default_factory=dict)
    definition: Callable[[Path], str | None] = field(default=lambda _: None)
    """The SQL of one of the views, where it has any."""
    overloaded_functions: frozenset[str] = frozenset()
    """The names that a harmless built-in function shares with another function."""
    operators: Mapping[str, str] = field(default_factory=dict)
    """The `functions` that SQL can call without naming them, each with a pattern for such SQL."""
    known_functions: frozenset[str] | None = None
    """Where the catalog cannot list every function to deny, the only ones to allow."""
    denied_views: Mapping[Path, str] = field(default_factory=dict)
    """With the reason, where it is not in what they use."""
    offshoots: Mapping[str, str] = field(default_factory=dict)
    """Tables that were split from another, such as a file's totals, and so share its settings."""
    former_names: Mapping[str, FormerNames] = field(default_factory=dict)
    """By table. Whatever is hidden under one of them is hidden in the table."""

    @property
    def paths(self) -> set[Path]:
        return {table.path for table in self.tables} | set(self.views)


def uses_in(definition: str, built_in: Collection[str] = ()) -> Uses:
    """Collect every name in the text, strings included. Too many is safe, and too few is not.

    Plain calls of the names in `built_in` are left out. That takes text written by the engine,
    which puts no blank or comment after a schema.
    """
    if built_in:
        definition = _PLAIN_CALL.sub(
            lambda call: " (" if call[1].lower() in built_in else call[0], definition
        )
    calls: set[str] = set()
    reads: set[Path] = set()
    # A quote inside a string must not swallow the names that follow it.
    for text in (definition, re.sub('["`]', "", definition)):
        for match in _CHAIN.finditer(text):
            parts = [fold(part.strip('"`')) for part in re.findall(_NAME, match["chain"])]
            if match["call"]:
                calls.add(parts[-1])
            else:
                reads.update(pairwise(parts) if parts[1:] else [(parts[0],)])
    return Uses(frozenset(calls), frozenset(reads))


def decide(survey: Survey, source: Source, rules: Rules) -> tuple[tuple[Table, ...], Access]:
    """Return the tables that the model is shown, and what the guard enforces."""
    hidden = hidden_tables(survey, source.include, source.exclude)
    is_restricted = bool(source.include or source.exclude)
    functions = dict.fromkeys(map(fold, survey.denied_functions), DOES_MORE)
    if is_restricted:
        functions |= dict.fromkeys(survey.catalog_functions, "can reveal hidden tables")
    allowed = {name.rpartition(".")[2].lower() for name in source.allow_functions}
    exempt = frozenset(map(fold, allowed))
    for uses in (*survey.views.values(), *survey.functions.values()) if rules.denied_calls else ():
        functions |= dict.fromkeys(filter(rules.denies_call, uses.calls), DOES_MORE)
    functions, views = _spread_denials(survey, functions, hidden, exempt, rules)
    known = survey.known_functions
    tables: dict[Path, str | None] = {}
    for path in [*(table.path for table in survey.tables), *views, *hidden]:
        # Of two names that differ only in case, a refusal of either holds for both.
        reason = HIDDEN if path in hidden else views.get(path)
        tables[fold_path(path)] = tables.get(fold_path(path)) or reason
    hidden_names = {table.sql_name for table in survey.tables if table.path in hidden}
    visible = tuple(
        replace(
            table,
            foreign_keys=tuple(
                key for key in table.foreign_keys if key.target_table not in hidden_names
            ),
        )
        for table in survey.tables
        if table.path not in hidden
    )
    readable = _all_names(table for table in visible if not tables[fold_path(table.path)])
    return visible, Access(
        search_path=tuple(map(fold_path, survey.search_path)),
        tables=tables,
        is_restricted=is_restricted,
        denied_functions=functions,
        overloaded_functions=frozenset(map(fold, survey.overloaded_functions)) & set(functions),
        denied_operators=frozenset(
            pattern for name, pattern in survey.operators.items() if name in functions
        ),
        known_functions=None if known is None else known | allowed,
        refused_names={
            path[-1]: reason
            for path, reason in tables.items()
            if reason and path[-1] not in readable
        },
        stored_names=_all_names(survey.tables),
        allowed_functions=exempt,
    )


def _all_names(tables: Iterable[Table]) -> frozenset[str]:
    return frozenset(
        fold(name)
        for table in tables
        for name in (*table.path, *(column.name for column in table.columns))
    )


def hidden_tables(survey: Survey, include: Sequence[str], exclude: Sequence[str]) -> set[Path]:
    hidden = {path for path in survey.paths if matches(path, exclude)}
    if include:
        # Including a view is a choice to show what it selects, whatever it selects it from.
        return hidden | {path for path in survey.paths if not matches(path, include)}
    while True:
        names = _names_of(hidden)
        exposing = {path for path, uses in survey.views.items() if uses.reads & names} - hidden
        if not exposing:
            return hidden
        hidden |= exposing


def _spread_denials(
    survey: Survey,
    denied: Mapping[str, str],
    hidden: set[Path],
    exempt: Collection[str],
    rules: Rules,
) -> tuple[dict[str, str], dict[Path, str]]:
    functions = {name: reason for name, reason in denied.items() if name not in exempt}
    views = dict(survey.denied_views)

    def fault(uses: Uses, unreadable: set[Path]) -> str | None:
        if called := uses.calls & functions.keys():
            return f"calls {min(called)}, which is not allowed"
        if uses.reads & unreadable or any(map(rules.holds_secrets, uses.reads)):
            return "reads a table that is not allowed"
        return None

    while True:
        known = len(functions) + len(views)
        denied_views = _names_of(views)
        denied_or_hidden = denied_views | _names_of(hidden)
        for name, uses in survey.functions.items():
            if name not in exempt and (reason := fault(uses, denied_or_hidden)):
                functions.setdefault(name, reason)
        for path, uses in survey.views.items():
            if reason := fault(uses, denied_views):
                views.setdefault(path, f"is a view that {reason}")
        if len(functions) + len(views) == known:
            return functions, views


def matches(path: Path, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the end of the path: its last name, or that with those before."""
    return any(
        fnmatchcase(".".join(path[-1 - pattern.count(".") :]).casefold(), pattern.casefold())
        for pattern in patterns
    )


def _names_of(paths: Iterable[Path]) -> set[Path]:
    return {fold_path(path[-length:]) for path in paths for length in (1, 2)}
