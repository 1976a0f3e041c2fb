"""PostgreSQL's functions and operators, told apart by id, since many can share a name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from nlsql.database.guard.policy import Uses
from nlsql.database.guard.rules import fold
from nlsql.sql.operators import usage_pattern

# Volatile only because they differ from call to call.
_SAFE_VOLATILE = frozenset(
    "random random_normal array_sample array_shuffle clock_timestamp timeofday gen_random_uuid "
    "uuidv4 uuidv7 uuid_generate_v4 system bernoulli system_rows pg_is_in_recovery "
    "pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size".split()
)
# Marked stable, but they read whatever a string names, or what the denied catalogs hold.
_UNSAFE_STABLE = frozenset(
    "crosstab crosstab2 crosstab3 crosstab4 connectby xpath_table txid_current pg_current_xact_id "
    "pg_show_all_settings pg_stat_get_activity pg_stat_get_backend_activity "
    "pg_stat_get_wal_receiver".split()
    + [
        f"{subject}_to_{form}"
        for subject in ("table", "schema", "database")
        for form in ("xml", "xmlschema", "xml_and_xmlschema")
    ]
)
REVEALING = frozenset({"pg_get_viewdef", "pg_get_constraintdef", "pg_get_functiondef"})
_FUNCTION_ID = re.compile(r"(?:funcid|fnoid)\s+(\d+)")
_OPERATOR_ID = re.compile(r":opno\s+(\d+)")


class PostgresqlFunctions:
    """Built from the rows of the `functions` and `operators` queries."""

    def __init__(self, functions: Iterable[Any], operators: Iterable[Any]) -> None:
        # Every function but the built-in ones that are harmless whatever else has their name.
        self._suspects: dict[int, str] = {}
        harmless, denied = set[str](), set(_UNSAFE_STABLE)
        for oid, name, is_built_in, is_unchecked in functions:
            if is_unchecked and not (is_built_in and name in _SAFE_VOLATILE):
                denied.add(name)
            elif is_built_in and name not in _UNSAFE_STABLE and name not in REVEALING:
                harmless.add(name)
                continue
            self._suspects[oid] = name
        self.denied = frozenset(denied)
        self.overloaded = frozenset(harmless.intersection(self._suspects.values()))
        self._behind_operators: dict[int, list[int]] = {}
        self.operators: dict[str, Uses] = defaultdict(Uses)
        for oid, symbol, function_ids in operators:
            self._behind_operators[oid] = function_ids
            if calls := self.names(function_ids, ()):
                self.operators[symbol] |= Uses(calls)
        self.operator_patterns = {symbol: usage_pattern(symbol) for symbol in self.operators}

    def names(self, function_ids: Iterable[int], operator_ids: Iterable[int]) -> frozenset[str]:
        """Return the folded names of the functions behind these ids, except harmless built-ins."""
        ids = set(function_ids).union(
            *(self._behind_operators.get(oid, ()) for oid in operator_ids)
        )
        return frozenset(fold(self._suspects[oid]) for oid in ids if oid in self._suspects)

    def names_in_tree(self, tree: str) -> frozenset[str]:
        return self.names(
            map(int, _FUNCTION_ID.findall(tree)), map(int, _OPERATOR_ID.findall(tree))
        )

    def operators_in(self, source: str) -> frozenset[str]:
        """Find operators by symbol, since a body stored as text does not give their ids."""
        patterns = self.operator_patterns.items()
        return frozenset(symbol for symbol, pattern in patterns if re.search(pattern, source))
