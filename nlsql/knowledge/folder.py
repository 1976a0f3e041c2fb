"""Reading a knowledge folder, which may also be a dbt project."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from nlsql.core.cache import CATALOGS, CacheKey, digest
from nlsql.core.paths import user_path
from nlsql.errors import UsageError
from nlsql.knowledge import documents
from nlsql.knowledge.knowledge import Knowledge

DBT_PROJECT = "dbt_project.yml"
MANIFESTS = ("manifest.json", "semantic_manifest.json")
QUERIES, LEARNED = "queries", "learned"
YAML = (".yml", ".yaml")
_MAX_BYTES = 20 * 2**20
_MIN_CACHED_BYTES = 2**15
# What dbt and its users' tools put in a project. Only the manifests are read from the first.
_BUILT = ("target", "dbt_packages", "dbt_internal_packages", "dbt_modules", "logs", "node_modules")

Files = dict[str, os.stat_result]
"""By each file's path from the folder, with forward slashes."""


def read_knowledge(
    folders: Iterable[tuple[str | None, str | None]], *, is_kept: bool = False
) -> Knowledge:
    """Read pairs of a database's name and its folder. With no name, it is for every database."""
    knowledge = Knowledge()
    for database, folder in folders:
        if folder:
            knowledge.add(_cached(user_path(folder), database, is_kept))
    return knowledge


def _cached(folder: Path, database: str | None, is_kept: bool) -> Knowledge:
    files, root = list_files(folder), folder.resolve()
    stamps = [(name, own.st_size, own.st_mtime_ns, own.st_ctime_ns) for name, own in files.items()]
    version = digest(root, folder, database, stamps)
    is_kept &= sum(own.st_size for own in files.values()) > _MIN_CACHED_BYTES
    # One file stands for the folder, since to prune the cache must not walk a whole project.
    key = CacheKey((str(root),), tuple(root / name for name in list(files)[:1]), database or "")
    knowledge = CATALOGS.load(("knowledge", key), version) if is_kept else None
    if not isinstance(knowledge, Knowledge):
        knowledge = _read_folder(folder, files, database)
        knowledge.versions.append((str(root), version))
        if is_kept:
            CATALOGS.store(("knowledge", key), version, knowledge)
    return knowledge


def _read_folder(folder: Path, files: Files, database: str | None) -> Knowledge:
    from nlsql.knowledge.own_files import READERS

    knowledge, taken = Knowledge(), set[str]()
    own = [name for name in files if name.lower() in READERS]
    for name in own:
        knowledge.add(READERS[name.lower()](folder / name, database))
    if DBT_PROJECT in files:
        from nlsql.knowledge.dbt.project import read_project

        project, taken = read_project(folder, files, database)
        knowledge.add(project)
    for name in sorted(files.keys() - taken - set(own)):
        if name.lower().endswith(documents.SUFFIXES):
            knowledge.passages += documents.passages_of(folder / name, name)
            continue
        try:
            knowledge.add(_read_other(folder, name, database, is_dbt=DBT_PROJECT in files))
        except UsageError as error:
            knowledge.problems.append(f"{error} It is left out.")
    return knowledge


def _read_other(folder: Path, name: str, database: str | None, *, is_dbt: bool) -> Knowledge:
    from nlsql.knowledge.own_files import READERS

    path, top = folder / name, name.partition("/")[0].lower()
    if name.lower().endswith(YAML):
        from nlsql.knowledge.semantic_models import read_semantic_model

        return read_semantic_model(path, name, database)
    if top == QUERIES:
        from nlsql.knowledge.saved import read_trusted

        return Knowledge(queries=[read_trusted(path, name_of_query(name), database)])
    if top == LEARNED:
        from nlsql.knowledge.learned import read_learned

        return Knowledge(notes=[read_learned(path).as_note(folder)])
    # A project has other tools' settings too.
    if is_dbt and path.name.lower() not in READERS:
        return Knowledge()
    return Knowledge(
        problems=[
            f"{path} is not read. The names that are: {', '.join(READERS)}, at the top of the "
            f"folder, and any under {QUERIES}/."
        ]
    )


def name_of_query(file: str) -> str:
    return file.partition("/")[2][: -len(".toml")]


def list_files(folder: Path) -> Files:
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(f"The knowledge folder {folder} {problem}.")
    is_dbt = (folder / DBT_PROJECT).is_file()
    paths = _walk(str(folder), _BUILT if is_dbt else ())
    # Spelt as the walk spells them: a Path would drop the "./" that is cut off below.
    paths += [os.path.join(folder, "target", own) for own in MANIFESTS if is_dbt]  # noqa: PTH118
    files, root, start = {}, folder.resolve(), len(os.path.join(folder, ""))  # noqa: PTH118
    # As strings, since a project has thousands, and every question lists them.
    for path in sorted(filter(os.path.isfile, paths)):
        # A cloned repository could otherwise send the model any file of the user's.
        is_doubtful = path.endswith(MANIFESTS) or os.path.islink(path)  # noqa: PTH114
        if is_doubtful and not Path(path).resolve().is_relative_to(root):
            if path.lower().endswith(YAML):
                continue
            raise UsageError(f"{path} is a link to a file outside the knowledge folder.")
        files[path[start:].replace(os.sep, "/")] = os.stat(path)  # noqa: PTH116
    texts = (own for name, own in files.items() if not name.lower().endswith((*MANIFESTS, *YAML)))
    if sum(own.st_size for own in texts) > _MAX_BYTES:
        raise UsageError(f"{folder} holds more than {_MAX_BYTES // 2**20} MB of text.")
    return files


def _walk(folder: str, skipped: Sequence[str]) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder):
        left_out = skipped if parent == folder else ()
        folders[:] = [own for own in folders if not own.startswith(".") and own not in left_out]
        if "pyvenv.cfg" in names:
            folders.clear()
        found += [
            os.path.join(parent, name)  # noqa: PTH118
            for name in names
            if name.lower().endswith((*documents.SUFFIXES, *YAML, ".toml"))
            # dbt keeps its passwords in this one.
            and not name.lower().startswith((".", "profiles.y"))
        ]
    return found
