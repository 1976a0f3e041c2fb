"""DuckDB's macros that have the name of a built-in function, and the calls that reach them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class Overload(NamedTuple):
    name: str
    schema: str
    is_table: bool


def reached_macros(tree: Any, overloads: Sequence[Overload]) -> set[str]:
    """`tree` is from json_serialize_sql, in which operators are functions too."""
    return {
        macro.name
        for call, is_table in _calls(tree)
        for macro in overloads
        if (macro.name, macro.is_table) == (call["function_name"].lower(), is_table)
        and call.get("catalog", "").lower() != "system"
        # In `x.f()`, what looks like a schema may be the first argument.
        and macro.schema in ("main", call.get("schema", "").lower())
    }


def _calls(node: Any, *, is_table: bool = False) -> Iterator[tuple[dict[str, Any], bool]]:
    if isinstance(node, list):
        for item in node:
            yield from _calls(item)
    elif isinstance(node, dict):
        if "function_name" in node:
            yield node, is_table
        for key, child in node.items():
            is_source = key == "function" and node.get("type") == "TABLE_FUNCTION"
            yield from _calls(child, is_table=is_source)
