"""How each column of a result is to be masked, from what its values are made of."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Protocol

from sqlglot import exp

from nlsql.core.schema import Column, Schema, Table
from nlsql.database.secrets.definitions import query_of, with_stand_ins
from nlsql.database.secrets.profile import (
    Profile,
    Values,
    assuming_the_worst,
    holds_text,
    inheriting,
    key_table,
    names_a_secret_setting,
    possible_keys,
    profile,
)
from nlsql.privacy.gate import Policy
from nlsql.privacy.kinds import NUMBERED, Kind
from nlsql.privacy.names import kind_of_key, names_keys, names_values
from nlsql.sql.lineage import Flow, possible_flows, trace
from nlsql.sql.routes import KEY, VALUE, Change

Outputs = Sequence[Sequence[Flow]]


class TableReader(Protocol):
    def first_rows(self, table: Table, columns: Sequence[Column]) -> tuple[Values, bool] | None:
        """Return a table's first rows, and whether they are all. None if they cannot be read."""

    def definition(self, view: Table) -> str | None:
        """Return a view's SQL, or None if time ran out."""


class Screen:
    """Chooses masking for one state of a database. It profiles a column on its first use."""

    def __init__(
        self,
        schema: Schema,
        exempt: Collection[str],
        reader: TableReader | None,
        known: Mapping[tuple[str, str], Policy],
    ) -> None:
        """With no `reader`, it goes by names alone. `known` is from `Engine.known_policies`."""
        self._schema, self._exempt, self._reader, self._known = schema, exempt, reader, known
        self._profiles: dict[tuple[str, str], Profile] = {}
        self._views: dict[str, exp.Query | None] = {}
        self._unread_views: set[str] = set()
        self._inherited: dict[str, dict[Column, Policy]] = {}

    def policies(self, statement: exp.Expr) -> Callable[[int], tuple[Policy, ...]]:
        """Return a function from the result's width, known only later, to its columns' policies."""
        dialect = self._schema.dialect
        outputs = trace(statement, dialect, self._find, self._view_query)
        flows = possible_flows(statement, self._find) if outputs is None else list(chain(*outputs))
        self._learn(flows)
        policies = [self._policy(own, outputs or ()) for own in outputs or ()]
        if policies and any(self._views.values()):
            of_views = trace(statement, dialect, self._find) or ()
            for place, own in enumerate(of_views[: len(policies)]):
                policies[place] = self._with_view_names(policies[place], own)

        def for_width(width: int) -> tuple[Policy, ...]:
            if len(policies) == width:
                return tuple(policies)
            return (self._mixed(flows),) * width

        return for_width

    def inherited(self, view: Table) -> Mapping[Column, Policy]:
        """Return the columns that a view's definition makes from masked values, and how."""
        if view.sql_name not in self._inherited:
            # A recursive view leads back to itself.
            self._inherited[view.sql_name] = {}
            self._inherited[view.sql_name] = {
                column: policy
                for column, policy in self._by_definition(view).items()
                if policy.kind or policy.key is not None
            }
        return self._inherited[view.sql_name]

    def may_be_quoted(self, statement: exp.Expr) -> bool:
        """Whether an error in this query could quote a masked value, or a part of one."""
        flows = possible_flows(statement, self._find, in_errors=True)
        for view in {flow.table.sql_name: flow.table for flow in flows}.values():
            if query := self._view_query(view):
                flows += possible_flows(query, self._find)
        self._learn(flows)
        keys = (str(node.this) for node in statement.find_all(exp.Literal, exp.JSONPathKey))
        return any(map(kind_of_key, keys)) or any(
            found.contains or found.keyed for found in map(self._profile, flows)
        )

    @cached_property
    def _by_name(self) -> dict[str, list[Table]]:
        tables = defaultdict(list)
        for table in self._schema.tables:
            tables[table.path[-1].casefold()].append(table)
        return tables

    def _find(self, written: Sequence[str]) -> Table | None:
        if not written:
            return None
        path = [part.casefold() for part in written]
        namesakes = [
            table
            for table in self._by_name.get(path[-1], ())
            if set(path) <= {part.casefold() for part in table.path}
        ]
        # The one that needs the least qualifying is the one that a bare name means.
        return min(
            namesakes,
            key=lambda table: (len(table.name), table.path[-1] != written[-1]),
            default=None,
        )

    def _view_query(self, view: Table) -> exp.Query | None:
        if view.kind == "table" or not self._reader:
            return None
        if view.sql_name not in self._views:
            if (definition := self._reader.definition(view)) is None:
                self._unread_views.add(view.sql_name)
            self._views[view.sql_name] = query_of(definition or "", self._schema.dialect)
        return self._views[view.sql_name]

    def _by_definition(self, view: Table) -> dict[Column, Policy]:
        query = self._view_query(view)
        texts = list(filter(holds_text, view.columns))
        if view.sql_name in self._unread_views:
            # Under any name, it may select a secret.
            return dict.fromkeys(texts, Policy(Kind.TEXT, is_whole=True))
        if not query:
            return {}
        finders = list(with_stand_ins(self._find, view, query))
        traced = (trace(query, self._schema.dialect, find) or () for find in finders)
        readings = [outputs for outputs in traced if len(outputs) == len(view.columns)]
        if not readings:
            self._learn(flows := possible_flows(query, finders[0], in_errors=True))
            return dict.fromkeys(texts, self._mixed(flows))
        self._learn([flow for outputs in readings for flow in chain(*outputs)])
        return {
            column: max((self._passed_on(own, place) for own in readings), key=_strictness)
            for place, column in enumerate(view.columns)
        }

    def _passed_on(self, outputs: Outputs, place: int) -> Policy:
        policy = self._policy(outputs[place], outputs)
        # A stand-in has no rows, so only the view's own can show that it holds settings.
        is_known = any(self._find(flow.table.path) for flow in outputs[place])
        return policy if is_known else replace(policy, key=None)

    def _mixed(self, flows: Sequence[Flow]) -> Policy:
        """Return the policy of a column that may be made of any of these, or be a count."""
        mixed = self._policy([Flow(flow.table, flow.column) for flow in flows], [])
        return replace(mixed, ordinary=frozenset(), has_digits=False)

    def _with_view_names(self, policy: Policy, flows: Sequence[Flow]) -> Policy:
        """Apply a view's own name for a column too, both for masking and in `not_secret`."""
        named = [
            profile(flow.table, flow.column, {}, self._exempt, is_whole=False).policy
            for flow in flows
        ]
        if named and all(own.is_exempt for own in named):
            return named[0]
        kinds = (
            own.kind for own, flow in zip(named, flows, strict=True) if flow.table.kind != "table"
        )
        return replace(policy, kind=policy.kind or next(filter(None, kinds), None))

    def _profile(self, flow: Flow) -> Profile:
        return self._profiles[flow.table.sql_name, flow.column.name]

    def _first_rows(self, table: Table, columns: Iterable[Column]) -> tuple[Values, bool] | None:
        wanted = list(dict.fromkeys(columns))
        return self._reader.first_rows(table, wanted) if wanted and self._reader else ({}, False)

    def _learn(self, flows: Sequence[Flow]) -> None:
        new = [
            flow for flow in flows if (flow.table.sql_name, flow.column.name) not in self._profiles
        ]
        for name, table in {flow.table.sql_name: flow.table for flow in new}.items():
            columns = dict.fromkeys(flow.column for flow in new if flow.table.sql_name == name)
            learn = self._profiles_by_rows if self._find(table.path) else self._profiles_by_name
            for column, found in learn(table, list(columns)):
                self._profiles[name, column.name] = found

    def _profiles_by_name(
        self, stand_in: Table, columns: Sequence[Column]
    ) -> Iterator[tuple[Column, Profile]]:
        for column in columns:
            found = profile(stand_in, column, {}, self._exempt, is_whole=False)
            # Its columns are a guess, so two of them are no evidence of a table of settings.
            yield column, replace(found, keyed=None)

    def _profiles_by_rows(
        self, table: Table, columns: Sequence[Column]
    ) -> Iterator[tuple[Column, Profile]]:
        texts = list(filter(holds_text, columns))
        keys = [key for column in texts for key in possible_keys(table, column)]
        read = self._first_rows(table, texts + keys)
        seen, is_whole = read or ({}, False)
        for column in columns:
            found = profile(table, column, seen, self._exempt, is_whole=is_whole)
            if read is None:
                found = assuming_the_worst(found, table, column)
            if found.keyed and not found.key and self._are_harmless(key_table(table, column)):
                found = replace(found, keyed=None)
            known = self._known.get((table.sql_name, column.name))
            if not (known or found.policy.is_exempt):
                known = self.inherited(table).get(column)
            yield column, inheriting(found, known, table, is_whole=is_whole) if known else found

    def _are_harmless(self, key_table_name: str | None) -> bool:
        """Whether no row of that table names a value that is masked."""
        tables = (table for table in self._schema.tables if table.sql_name == key_table_name)
        if not (table := next(tables, None)):
            return False
        seen, is_whole = self._first_rows(table, filter(holds_text, table.columns)) or ({}, False)
        return is_whole and not any(kind_of_key(str(cell)) for cell in chain(*seen.values()))

    def _policy(self, flows: Sequence[Flow], outputs: Outputs) -> Policy:
        policies = [self._policy_of(flow, outputs) for flow in flows]
        if len(set(policies)) < 2:
            return policies[0] if policies else Policy()
        policies = [policy for policy in policies if not policy.is_exempt]
        kinds = {policy.kind for policy in policies if policy.kind}
        return Policy(
            _one_of(kinds),
            is_whole=len(kinds) > 1 or any(policy.is_whole for policy in policies),
            is_cut=any(policy.is_cut for policy in policies),
            has_digits=any(policy.has_digits for policy in policies),
            key=next((policy.key for policy in policies if policy.key is not None), None),
            ordinary=frozenset.intersection(*(policy.ordinary for policy in policies)),
        )

    def _policy_of(self, flow: Flow, outputs: Outputs) -> Policy:
        found = self._profile(flow)
        if found.policy.is_whole:
            return found.policy
        if found.policy.is_exempt or flow.keys[-1:] == (KEY,):
            return Policy(is_exempt=found.policy.is_exempt)
        named, place, is_unnamed = _by_its_key(flow, found, outputs)
        if is_unnamed:
            return Policy(Kind.TEXT, is_whole=True)
        policy = Policy() if flow.keys else found.policy
        kind = named or _kind_at(flow.keys) or policy.kind
        is_of_its_kind = kind and (found.contains or kind is not found.policy.kind)
        if kind is Kind.TEXT or (is_of_its_kind and flow.change):
            return Policy(kind, is_whole=True, has_digits=kind in NUMBERED)
        # A detector still finds an address in capitals or in a longer text, but not every key.
        survives = Change.NONE if found.contains and found.contains.is_secret else Change.REWRITTEN
        last = flow.keys[-1] if flow.keys else ""
        is_named_part = last and not (names_values(last) or last.isdigit()) and last != VALUE
        is_changed = flow.change > (Change.REWRITTEN if is_named_part else survives)
        is_nameless = last and not is_named_part and place is None and survives is Change.NONE
        if found.contains and (is_changed or (is_nameless and not flow.pinned.get("key"))):
            return Policy(Kind.TEXT, is_whole=True)
        return replace(
            policy, kind=kind, key=place, is_cut=found.policy.is_cut or flow.change is Change.CUT
        )


def _by_its_key(
    flow: Flow, found: Profile, outputs: Outputs
) -> tuple[Kind | None, int | None, bool]:
    """For a key-value pair's value, return its kind, its key's place, and if it lacks a key."""
    is_member = flow.keys[-1:] == (VALUE,)
    name = "key" if is_member else found.key.name.casefold() if found.key else None
    elsewhere = [text for column, own in flow.joined.items() if names_keys(column) for text in own]
    if keys := flow.pinned.get(name) if name else found.keyed and elsewhere:
        return _one_of(set(map(kind_of_key, keys)) - {None}), None, False
    for place, flows in enumerate(outputs):
        if flows and all(_is_key_of(other, flow, found) for other in flows):
            return None, place, False
    if holds_text(flow.column) and flow.column.name.casefold() not in flow.pinned:
        texts = (text for own in flow.pinned.values() for text in own if re.search(r"\w\.\w", text))
        if kind := next(filter(None, map(names_a_secret_setting, texts)), None):
            return kind, None, False
    return None, None, bool(found.has_objects if is_member else found.keyed)


def _is_key_of(key: Flow, value: Flow, found: Profile) -> bool:
    if key.change:
        return False
    if value.keys[-1:] == (VALUE,):
        return key.source == value.source and key.keys[-1:] == (KEY,)
    if found.key:
        return key.source == value.source and key.column == found.key
    return (
        bool(found.keyed)
        and key.table.sql_name == key_table(value.table, value.column)
        and holds_text(key.column)
    )


def _strictness(policy: Policy) -> tuple[bool, bool]:
    return policy.is_whole, bool(policy.kind)


def _one_of(kinds: Collection[Kind | None]) -> Kind | None:
    return Kind.TEXT if len(kinds) > 1 else next(iter(kinds), None)


def _kind_at(keys: Sequence[str]) -> Kind | None:
    """Return the kind at a path. All under `credentials` is secret; `address.city` is a city."""
    names = [key for key in keys if not key.isdigit() and key != VALUE]
    secrets = (kind for kind in map(kind_of_key, names) if kind and kind.is_secret)
    return next(secrets, None) or (kind_of_key(names[-1]) if names else None)
