"""JSON and JSON Lines. A document that wraps lists of records gives a table for each list."""

import re

from nlsql.database.tabular.building import STAGED
from nlsql.database.tabular.content import Content
from nlsql.database.tabular.sql_text import identifier, literal
from nlsql.database.tabular.storing import Store

_START = re.compile(r'\s*(?:\[\s*[{\[\]]|\{\s*["}])')
_NAME = re.compile(r"\.(?:json|jsonl|ndjson)(?:\.gz)?$", re.IGNORECASE)
_MAX_OBJECT_BYTES = 2**26
# Left to itself, DuckDB would guess the order of dates, and drop keys that first come late.
_OPTIONS = (
    "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0, "
    "dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%dT%H:%M:%S', compression = 'uncompressed', "
    f"hive_partitioning = false, maximum_object_size = {_MAX_OBJECT_BYTES}"
)


def is_json(name: str, sample: str) -> bool:
    return bool(_NAME.search(name) or _START.match(sample))


def load_json(content: Content, store: Store, sample: str) -> None:
    records = f"read_json({literal(content.as_utf8(may_have_mark=False))}, {_OPTIONS})"
    store.connection.execute(f"CREATE OR REPLACE TABLE {STAGED} AS FROM {records}")
    types = store.types(STAGED)
    lists = [name for name, kind in types.items() if re.fullmatch(r"STRUCT\(.*\)\[\]", kind, re.S)]
    if lists and sample.lstrip().startswith("{") and store.count(STAGED) == 1:
        for name in lists:
            table = store.keep(
                f"SELECT unnest({identifier(name)}, max_depth := 2) FROM {STAGED}", name
            )
            if others := [each for each in types if each not in lists]:
                table.notes.append(f"took the list under {name}, and skipped {', '.join(others)}")
    elif store.count(STAGED):
        store.keep(f"FROM {STAGED}")
    for table in store.tables:
        kinds = store.types(table.stored_as)
        store.retype(table, [name for name in kinds if kinds[name] in ("VARCHAR", "JSON")], ".", 1)
