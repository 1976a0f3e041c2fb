"""Reading a project from its manifests, or else from its YAML files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Field

from nlsql.errors import UsageError
from nlsql.knowledge.dbt.manifest import read_json, read_resources
from nlsql.knowledge.dbt.metrics import SemanticLayer, metrics_of
from nlsql.knowledge.dbt.resources import Resource, notes_of
from nlsql.knowledge.documents import read_document
from nlsql.knowledge.folder import DBT_PROJECT, MANIFESTS, YAML, Files
from nlsql.knowledge.knowledge import Knowledge
from nlsql.knowledge.shapes import Foreign, read_yaml, validated

_MANIFEST, _SEMANTIC_MANIFEST = (f"target/{name}" for name in MANIFESTS)
_DOCS_BLOCK = re.compile(r"\{%-?\s*docs\s+(\w+)\s*-?%\}(.*?)\{%-?\s*enddocs\s*-?%\}", re.DOTALL)
_DOC = re.compile(r"""\{\{-?\s*doc\((?:[^()]*,)?\s*["'](\w+)["']\s*\)\s*-?\}\}""")
# A checkout or a copy writes its files in no particular order.
_STALE_SECONDS = 10


class _Project(Foreign):
    models: list[str] = Field(default=["models"], alias="model-paths")
    seeds: list[str] = Field(default=["seeds"], alias="seed-paths")
    snapshots: list[str] = Field(default=["snapshots"], alias="snapshot-paths")


class _Source(Foreign):
    name: str
    schema_name: str = Field("", alias="schema")
    tables: list[Resource] = []


class _Properties(Foreign):
    models: list[Resource] = []
    seeds: list[Resource] = []
    snapshots: list[Resource] = []
    sources: list[_Source] = []


def read_project(folder: Path, files: Files, database: str | None) -> tuple[Knowledge, set[str]]:
    """Return what it knows, and the names of the files that are dbt's own."""
    knowledge = Knowledge()
    try:
        project = validated(read_yaml(folder / DBT_PROJECT), _Project, folder / DBT_PROJECT)
    except UsageError as error:
        project = _Project()
        knowledge.problems.append(f"{error} Its models are looked for in models/.")
    roots = {PurePosixPath(own) for own in (*project.models, *project.seeds, *project.snapshots)}

    def is_dbts(name: str) -> bool:
        return name != DBT_PROJECT and not roots.isdisjoint(PurePosixPath(name).parents)

    properties = [name for name in files if name.lower().endswith(YAML) and is_dbts(name)]
    resources, layer = _from_manifests(folder, files, knowledge.problems)
    compiled_from = (folder / _SEMANTIC_MANIFEST).resolve() if layer else None
    if resources is not None or layer:
        knowledge.stale = _staleness(folder, files, properties)
        knowledge.problems += knowledge.stale
    if resources is None or not layer:
        written, described = _from_yaml(folder, files, properties, knowledge.problems)
        resources, layer = written if resources is None else resources, layer or described
    knowledge.notes = notes_of(resources, database)
    knowledge.metrics = metrics_of(layer, compiled_from, database)
    # These hold the docs blocks, which reach the model as descriptions.
    docs = (name for name in files if name.lower().endswith(".md") and is_dbts(name))
    blocks = [name for name in docs if _DOCS_BLOCK.search(read_document(folder / name))]
    return knowledge, {DBT_PROJECT, *properties, _MANIFEST, _SEMANTIC_MANIFEST, *blocks}


def _from_manifests(
    folder: Path, files: Files, problems: list[str]
) -> tuple[list[Resource] | None, SemanticLayer | None]:
    resources = layer = None
    try:
        if _MANIFEST in files:
            resources = read_resources(folder / _MANIFEST)
        if _SEMANTIC_MANIFEST in files:
            layer = validated(read_json(path := folder / _SEMANTIC_MANIFEST), SemanticLayer, path)
    except UsageError as error:
        problems.append(f"{error} The YAML files are read instead. To mend it, run: dbt parse")
    return resources, layer


def _staleness(folder: Path, files: Files, properties: Sequence[str]) -> list[str]:
    def time_of(name: str) -> float:
        return files[name].st_mtime

    oldest = min(filter(files.__contains__, (_MANIFEST, _SEMANTIC_MANIFEST)), key=time_of)
    newest = max([DBT_PROJECT, *properties], key=time_of)
    if time_of(newest) - time_of(oldest) < _STALE_SECONDS:
        return []
    return [f"{folder / oldest} is stale: {newest} has changed since. Run: dbt parse"]


def _from_yaml(
    folder: Path, files: Files, names: Sequence[str], problems: list[str]
) -> tuple[list[Resource], SemanticLayer]:
    resources: list[Resource] = []
    layer = SemanticLayer()
    for path in (folder / name for name in names):
        try:
            content: Any = read_yaml(path) or {}
            own = validated(content, _Properties, path)
            semantic = validated(content, SemanticLayer, path)
        except UsageError as error:
            problems.append(f"{error} It is left out.")
            continue
        resources += [*own.models, *own.seeds, *own.snapshots]
        for source in own.sources:
            schema = {"source_name": source.name, "schema_name": source.schema_name or source.name}
            resources += (table.model_copy(update=schema) for table in source.tables)
        layer.add(semantic)
    texts = (read_document(folder / name) for name in files if name.lower().endswith(".md"))
    blocks = {name: text.strip() for own in texts for name, text in _DOCS_BLOCK.findall(own)}
    columns = (column for resource in resources for column in resource.columns)
    everything: list[Any] = [*resources, *columns, *layer.metrics]
    for described in everything:
        described.description = _with_docs(described.description, blocks)
    return resources, layer


def _with_docs(text: str, blocks: Mapping[str, str]) -> str:
    return _DOC.sub(lambda match: blocks.get(match[1], ""), text)
