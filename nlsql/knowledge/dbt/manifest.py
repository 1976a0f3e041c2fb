"""The manifests that dbt writes in target/."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from nlsql.core.files import read_text
from nlsql.errors import UsageError
from nlsql.knowledge.dbt.resources import Resource, Targets
from nlsql.knowledge.shapes import Foreign, validated

_VERSIONS = range(7, 13)
_MAX_MB = 500
_TABLES = ("model", "seed", "snapshot", "source")


class _Metadata(Foreign):
    dbt_schema_version: str


class _Header(Foreign):
    metadata: _Metadata


class _Manifest(Foreign):
    nodes: dict[str, dict[str, Any]]
    sources: dict[str, dict[str, Any]] = {}


class _TestMetadata(Foreign):
    name: str = ""
    kwargs: dict[str, Any] = {}


class _Test(Foreign):
    test_metadata: _TestMetadata = _TestMetadata()
    config: dict[str, Any] = {}


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, _MAX_MB))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None


def read_resources(path: Path) -> list[Resource]:
    content = read_json(path)
    address = validated(content, _Header, path).metadata.dbt_schema_version
    version = re.search(r"manifest/v(\d+)\.json$", address)
    if not (version and int(version[1]) in _VERSIONS):
        raise UsageError(
            f"{path} has the unknown schema {address.rpartition('/dbt/')[2][:100]}. "
            f"nlsql reads v{_VERSIONS[0]} to v{_VERSIONS[-1]}."
        )
    manifest = validated(content, _Manifest, path)
    kinds: dict[object, dict[str, Any]] = defaultdict(dict)
    for name, node in (manifest.nodes | manifest.sources).items():
        if isinstance(columns := node.get("columns"), dict):
            node["columns"] = list(columns.values())
        kinds[str(node.get("resource_type"))][name] = node
    nodes = {name: node for kind in _TABLES for name, node in kinds[kind].items()}
    # ref() means a model's latest version, and the last of several namesakes is the one found.
    is_latest = {
        name: own.get("version") == own.get("latest_version") for name, own in nodes.items()
    }
    found = validated(nodes, dict[str, Resource], path)
    resources = [found[name] for name in sorted(found, key=is_latest.__getitem__)]
    targets, by_table = Targets(resources), {own.table: own for own in resources}
    for name, test in validated(kinds["test"], dict[str, _Test], path).items():
        kind, arguments = test.test_metadata.name, test.test_metadata.kwargs
        table = targets.find(str(arguments.get("model", "")))
        attached = found.get(str(kinds["test"][name].get("attached_node")))
        if owner := attached or (by_table.get(table) if table else None):
            owner.tests.append({kind: arguments | {"config": test.config}})
    return resources
