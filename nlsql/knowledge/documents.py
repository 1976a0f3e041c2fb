"""Cutting a document into passages that can be searched."""

import re
from collections.abc import Iterator
from pathlib import Path

from nlsql.core.files import guess_encoding
from nlsql.errors import UsageError
from nlsql.knowledge.entries import Passage

SUFFIXES = (".md", ".markdown", ".txt")
_CHARACTERS = 800
_HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
_PIECE = re.compile(
    rf".{{1,{_CHARACTERS}}}(?:\Z|\n\n)|.{{200,{_CHARACTERS}}}(?:[.!?]\s|[。\n])|.{{1,{_CHARACTERS}}}",
    re.S,
)


def read_document(path: Path) -> str:
    try:
        content = path.read_bytes()
        return content.decode(guess_encoding(content) or "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not text. Save it with the UTF-8 encoding.") from None


def passages_of(path: Path, name: str) -> Iterator[Passage]:
    lines = read_document(path).splitlines()
    parts = _HEADING.split("\n".join(line.rstrip() for line in lines))
    for heading, body in zip([path.stem, *parts[1::2]], parts[::2], strict=True):
        for piece in filter(str.strip, _PIECE.findall(body.strip())):
            yield Passage(name, f"{heading[:100]}: {piece.strip()}")
