"""How each column of a result is to be masked, from what its values are made of."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from sqlglot import exp

from nlsql.database.schema import Column, Schema, Table
from nlsql.database.secrets.lineage import Flow, possible_flows, trace
from nlsql.database.secrets.profile import (
    Profile,
    Values,
    holds_text,
    names_a_secret_setting,
    possible_keys,
    profile,
)
from nlsql.privacy.gate import Policy
from nlsql.privacy.kinds import Kind
from nlsql.privacy.names import kind_of_key, names_values

Look = Callable[[Table, Sequence[Column]], tuple[Values, bool]]
"""Reads a few rows of these columns, and says whether they are all that there are."""


class Screen:
    """For one state of one database. It looks at a column once, when a query first shows it."""

    def __init__(self, schema: Schema, exempt: Collection[str]) -> None:
        self._schema, self._exempt = schema, exempt
        self._profiles: dict[tuple[str, str], Profile] = {}

    def policies(self, statement: exp.Expr, look: Look) -> Callable[[int], tuple[Policy, ...]]:
        """Given the width of the result, which is known only once the query has begun."""
        outputs = trace(statement, self._schema.dialect, self._find)
        flows = possible_flows(statement, self._find) if outputs is None else list(chain(*outputs))
        self._learn(flows, look)

        def for_width(width: int) -> tuple[Policy, ...]:
            if outputs is not None and len(outputs) == width:
                return tuple(self._policy(own, outputs) for own in outputs)
            mixed = self._policy([Flow(flow.table, flow.column) for flow in flows], [])
            return (replace(mixed, ordinary=frozenset()),) * width

        return for_width

    def may_be_quoted(self, statement: exp.Expr, look: Look) -> bool:
        """Whether an error in this query could quote a masked value, or a part of one."""
        flows = possible_flows(statement, self._find, in_errors=True)
        self._learn(flows, look)
        return any(found.contains or found.keyed for found in map(self._profile, flows))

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

    def _profile(self, flow: Flow) -> Profile:
        return self._profiles[flow.table.sql_name, flow.column.name]

    def _learn(self, flows: Sequence[Flow], look: Look) -> None:
        new = [
            flow for flow in flows if (flow.table.sql_name, flow.column.name) not in self._profiles
        ]
        for name, table in {flow.table.sql_name: flow.table for flow in new}.items():
            columns = list(dict.fromkeys(flow.column for flow in new if flow.table is table))
            texts = list(filter(holds_text, columns))
            keys = [key for column in texts for key in possible_keys(table, column)]
            seen, is_whole = (
                look(table, list(dict.fromkeys(texts + keys))) if texts else ({}, False)
            )
            for column in columns:
                found = profile(table, column, seen, self._exempt, is_whole=is_whole)
                self._profiles[name, column.name] = found

    def _policy(self, flows: Sequence[Flow], outputs: Sequence[Sequence[Flow]]) -> Policy:
        policies = [self._policy_of(flow, outputs) for flow in flows]
        if len(set(policies)) < 2:
            return policies[0] if policies else Policy()
        policies = [policy for policy in policies if not policy.is_exempt]
        kinds = list(dict.fromkeys(policy.kind for policy in policies if policy.kind))
        return Policy(
            kinds[0] if kinds else None,
            is_derived=len(kinds) > 1 or any(policy.is_derived for policy in policies),
            key=next((policy.key for policy in policies if policy.key is not None), None),
            ordinary=frozenset.intersection(*(policy.ordinary for policy in policies)),
        )

    def _policy_of(self, flow: Flow, outputs: Sequence[Sequence[Flow]]) -> Policy:
        found = self._profile(flow)
        policy, kind = found.policy, None
        if policy.is_exempt:
            return policy
        if found.key and (keys := flow.pinned.get(found.key.name.casefold())):
            kind = next(filter(None, map(kind_of_key, keys)), None)
        elif found.key and (place := _place_of(found.key, flow, outputs)) is not None:
            policy = replace(policy, key=place)
        elif found.keyed:
            return Policy(found.keyed, is_derived=True)
        elif holds_text(flow.column) and flow.column.name.casefold() not in flow.pinned:
            texts = (text for own in flow.pinned.values() for text in own if "." in text)
            kind = next(filter(None, map(names_a_secret_setting, texts)), None)
        if flow.keys:
            policy = Policy(key=policy.key)
            kind = kind or _kind_at(flow.keys)
        is_unnamed = bool(flow.keys) and (names_values(flow.keys[-1]) or flow.keys[-1].isdigit())
        if (flow.is_derived or is_unnamed) and (inside := kind or found.contains):
            return Policy(inside, is_derived=True)
        return replace(policy, kind=kind or policy.kind)


def _place_of(key: Column, value: Flow, outputs: Sequence[Sequence[Flow]]) -> int | None:
    """Where the result has the key from the same row as the value."""
    for place, flows in enumerate(outputs):
        own = [flow for flow in flows if flow.source == value.source]
        if own and all(flow.column == key and not flow.is_derived for flow in own):
            return place
    return None


def _kind_at(keys: Sequence[str]) -> Kind | None:
    """All that is under `credentials` is secret, but `address.city` is a city."""
    names = [key for key in keys if not key.isdigit()]
    secrets = (kind for kind in map(kind_of_key, names) if kind and kind.is_secret)
    return next(secrets, None) or (kind_of_key(names[-1]) if names else None)
