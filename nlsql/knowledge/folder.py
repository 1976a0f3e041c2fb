"""Reading a knowledge folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, TypeAdapter, ValidationError

from nlsql.config import Names, Text
from nlsql.core.files import guess_encoding, read_toml
from nlsql.core.paths import user_path
from nlsql.errors import UsageError
from nlsql.knowledge.knowledge import Definition, Domain, Example, Knowledge, Passage, TableNote

_CHARACTERS = 800
_HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
_PIECE = re.compile(
    rf".{{1,{_CHARACTERS}}}(?:\Z|\n\n)|.{{200,{_CHARACTERS}}}(?:[.!?]\s|[。\n])|.{{1,{_CHARACTERS}}}",
    re.S,
)
_MAX_BYTES = 20 * 2**20
_DOCUMENTS = (".md", ".markdown", ".txt")
_Shape = TypeVar("_Shape")


def passages_of(path: Path, name: str) -> Iterator[Passage]:
    try:
        content = path.read_bytes()
        text = content.decode(guess_encoding(content) or "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not text. Save it with the UTF-8 encoding.") from None
    parts = _HEADING.split("\n".join(line.rstrip() for line in text.splitlines()))
    for heading, body in zip([path.stem, *parts[1::2]], parts[::2], strict=True):
        for piece in filter(str.strip, _PIECE.findall(body.strip())):
            yield Passage(name, f"{heading[:100]}: {piece.strip()}")


class _Note(BaseModel, extra="forbid"):
    note: str = ""
    columns: dict[str, str] = {}


class _Domain(BaseModel, extra="forbid"):
    tables: Names
    description: str = ""


class _Example(BaseModel, extra="forbid"):
    question: Text
    sql: Names
    database: Text | None = None


class _Examples(BaseModel, extra="forbid"):
    examples: list[_Example] = []


def _or_just(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


def read_knowledge(
    folders: Iterable[tuple[str | None, str | None]], notify: Callable[[str], None]
) -> Knowledge:
    """Read pairs of a database's name and its folder. With no name, it is for every database."""
    knowledge = Knowledge()
    for database, folder in folders:
        if folder:
            _read_folder(user_path(folder), database, knowledge, notify)
    return knowledge


def _read_folder(
    folder: Path, database: str | None, into: Knowledge, notify: Callable[[str], None]
) -> None:
    for path in _files(folder):
        name = path.relative_to(folder).as_posix()
        match name.lower():
            case "glossary.toml":
                entries = _definitions(read_toml(path), path)
                into.definitions += (Definition(term, text, database) for term, text in entries)
            case "tables.toml":
                notes = _read(path, dict[str, Annotated[_Note, _or_just("note")]])
                into.notes += (
                    TableNote(table, note.note, note.columns, database)
                    for table, note in notes.items()
                )
            case "domains.toml":
                domains = _read(path, dict[str, Annotated[_Domain, _or_just("tables")]])
                into.domains += (
                    Domain(domain, tuple(entry.tables), entry.description, database)
                    for domain, entry in domains.items()
                )
            case "examples.toml":
                into.examples += (
                    Example(example.question, tuple(example.sql), example.database or database)
                    for example in _read(path, _Examples).examples
                )
            case _ if path.suffix.lower() in _DOCUMENTS:
                into.passages += passages_of(path, name)
            case _:
                notify(
                    f"{path} is not read. The names that are: glossary.toml, tables.toml, "
                    "domains.toml and examples.toml, at the top of the folder."
                )


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(f"The knowledge folder {folder} {problem}.")
    found, size, root = [], 0, folder.resolve()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() not in (*_DOCUMENTS, ".toml") or not path.is_file():
                continue
            # A cloned repository could otherwise send the model any file of the user's.
            if not path.resolve().is_relative_to(root):
                raise UsageError(f"{path} is a link to a file outside the knowledge folder.")
            found.append(path)
            if (size := size + path.stat().st_size) > _MAX_BYTES:
                raise UsageError(f"{folder} holds more than {_MAX_BYTES // 2**20} MB of text.")
    return sorted(found)


def _definitions(section: Mapping[str, Any], path: Path) -> Iterator[tuple[str, str]]:
    for term, value in section.items():
        if isinstance(value, dict):
            # A section only groups its terms.
            yield from _definitions(value, path)
        elif isinstance(value, list) or not str(value).strip():
            raise UsageError(f'{path}: write {term} as "term" = "definition".')
        else:
            yield term, str(value).strip()


def _read(path: Path, shape: type[_Shape]) -> _Shape:
    try:
        return TypeAdapter(shape).validate_python(read_toml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(
            str(part + 1 if isinstance(part, int) else part) for part in problem["loc"]
        )
        is_unknown = problem["type"] == "extra_forbidden"
        cause = 'Unknown key. A name with a dot needs "quotes"' if is_unknown else problem["msg"]
        raise UsageError(f"{path}: {place}: {cause}.") from None
