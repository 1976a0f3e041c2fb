"""Folding the restrictions that a source inherits into its own, once its tables are known."""

import glob
from collections.abc import Iterable
from dataclasses import asdict, replace

from nlsql.database.guard.policy import FormerNames, Survey, hidden_tables, matches
from nlsql.database.guard.rules import Path, fold_path
from nlsql.database.sources.source import Restriction, Source


def with_inherited(source: Source, survey: Survey) -> Source:
    """Return the source, also hiding whatever any inherited restriction hides."""
    if survey.former_names:
        source = _with_former_names(source, survey)
    for new, old in survey.offshoots.items():
        own = Restriction(source.include, source.exclude, source.secret, source.not_secret)
        inherited = tuple(rule.for_table(old, new) for rule in source.inherited)
        source = replace(source, **asdict(own.for_table(old, new)), inherited=inherited)
    if not source.inherited:
        return source
    return _with_inherited_secrets(_with_inherited_tables(source, survey), survey)


def _with_former_names(source: Source, survey: Survey) -> Source:
    """Pass on what is hidden under a former name, and nothing that is allowed under one."""
    own = Restriction((), source.exclude, source.secret, source.not_secret)
    rules = [rule for rule in (own, *source.inherited) if rule.exclude or rule.secret]
    exclude, secret = [], []
    for table in survey.tables if rules else ():
        former = survey.former_names.get(table.name, FormerNames())
        paths = [(*table.path[:-1], name) for name in (table.name, *former.of_table)]
        if any(matches(path, rule.exclude) for rule in rules for path in paths[1:]):
            exclude.append(_pattern(table.name))
        for column in table.columns:
            spellings = former.of_columns.get(column.name, [column.name])
            if any(
                _is_secret((*path, name), rule)
                for rule in rules
                for path in paths
                for name in spellings
            ):
                secret.append(f"{_pattern(table.name)}.{_pattern(column.name)}")
    # These would now match nothing, and so pass for misspelt.
    gone = {name.casefold() for own in survey.former_names.values() for name in own.of_table}
    gone -= {table.name.casefold() for table in survey.tables}
    kept = tuple(name for name in source.secret if name.rpartition(".")[0].casefold() not in gone)
    added = Restriction(exclude=tuple(exclude), secret=tuple(secret))
    return replace(source, secret=kept, inherited=(*source.inherited, added))


def _pattern(name: str) -> str:
    """In a pattern, a dot would part two names."""
    return glob.escape(name).replace(".", "?")


def _with_inherited_tables(source: Source, survey: Survey) -> Source:
    rules = [Restriction(source.include, source.exclude), *source.inherited]
    if not any(rule.include for rule in rules):
        return replace(source, exclude=tuple(name for rule in rules for name in rule.exclude))
    # Lists of patterns cannot be intersected, and `include` changes what `exclude` does to views.
    refused = {
        fold_path(path)
        for rule in rules
        for path in hidden_tables(survey, rule.include, rule.exclude)
    }
    # Of two names that differ only in case, a refusal of either holds for both.
    hidden = {path for path in survey.paths if fold_path(path) in refused}
    shown = survey.paths - hidden
    # Each pattern is tried on each table, so the shorter list is the quicker.
    if 0 < len(shown) < len(hidden):
        return replace(source, include=_patterns(shown), exclude=())
    return replace(source, include=("*",), exclude=_patterns(hidden))


def _with_inherited_secrets(source: Source, survey: Survey) -> Source:
    """Add the inherited secrets. One may match nothing, if this account cannot see its table."""
    columns = [(*table.path, column.name) for table in survey.tables for column in table.columns]
    secret = {column for rule in source.inherited for column in columns if _is_secret(column, rule)}
    not_secret = tuple(
        name for name in source.not_secret if not any(matches(column, [name]) for column in secret)
    )
    return replace(source, secret=source.secret + _patterns(secret), not_secret=not_secret)


def _is_secret(column: Path, rule: Restriction) -> bool:
    return matches(column, rule.secret) and not matches(column, rule.not_secret)


def _patterns(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(sorted(glob.escape(".".join(path)) for path in paths))
