"""Lists the data files that a folder or a pattern stands for."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from nlsql.core.paths import user_path
from nlsql.database.sources.locations import (
    DATA_NAME,
    file_of,
    file_stem,
    is_database_file,
    is_pattern,
    pattern_root,
)
from nlsql.errors import UsageError

MAX_FILES = 2000
# A mistyped path may be a home folder.
_MAX_ENTRIES = 50_000
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_PLACE = rf"(?:[\W\d_]|(?<![^\W\d_])(?:{_MONTH}|q\d)(?![^\W\d_]))"
# These keep the files of earlier versions, which only their logs tell from the current ones.
TABLE_FORMATS = {"_delta_log": "Delta Lake", "metadata/*.avro": "Iceberg", ".hoodie": "Hudi"}
# Parquet in partitions, Spark's output, and the table formats that the loader refuses by name.
_DATASET_SIGNS = (
    *("*=*/*.parq*", "*=*/*=*/*.parq*", "*=*/*=*/*=*/*.parq*", "*=*/*=*/*=*/*=*/*.parq*"),
    *("part-*.parq*", *TABLE_FORMATS),
)


@dataclass
class Listing:
    root: Path
    """The folder, or the part of a pattern before its first wildcard."""
    files: list[Path] = field(default_factory=list)
    databases: list[Path] = field(default_factory=list)
    """Those that a pattern matches, each of which is a source of its own."""
    skipped: list[Path] = field(default_factory=list)

    def label(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix().encode(errors="replace").decode()


def is_many(location: str) -> bool:
    """Whether it stands for any number of files. A partitioned folder of Parquet is one table."""
    path = file_of(location)
    is_folder = path and "://" not in location and path.is_dir() and not _is_dataset(path)
    return bool(is_folder) or is_pattern(location)


def list_files(location: str) -> Listing:
    path = user_path(location)
    if not is_pattern(location):
        listing, matched = Listing(path), set[Path]()
        found = _within_limit(_walk(path), location)
    else:
        listing = Listing(pattern_root(location))
        # Unlike Path.glob, it leaves out hidden files, as a shell does.
        escaped = Path(glob.escape(str(listing.root)), path.relative_to(listing.root))
        names = glob.iglob(str(escaped), recursive=True)  # noqa: PTH207
        matched = set(_within_limit(map(Path, names), location))
        # With **, the pattern itself goes into the folders.
        inside = (own for match in matched for own in _entries(match, is_deep="**" in location))
        found = _within_limit(inside, location)
    # A pattern such as *.log says that its files are data, whatever they are called.
    takes_any = not any(DATA_NAME.fullmatch(own.name) for own in found)
    for own in found:
        if own in matched and is_database_file(own):
            listing.databases.append(own)
        elif _is_data(own, has_any_name=takes_any and own in matched):
            listing.files.append(own)
        else:
            listing.skipped.append(own)
    if not (listing.files or listing.databases):
        verb = "matches" if is_pattern(location) else "holds"
        raise UsageError(f"{location} {verb} no data file that nlsql reads.")
    if len(listing.files) > MAX_FILES:
        raise UsageError(f"{location} holds more than {MAX_FILES:,} data files. Give a pattern.")
    return listing


def holds(location: str, file: str) -> bool:
    """Whether a folder or a pattern may have the file among its own. It errs towards yes."""
    if not ((path := file_of(file)) and is_many(location)):
        return False
    whole = user_path(location)
    root = pattern_root(location) if is_pattern(location) else whole
    rest = str(whole.relative_to(root)).replace(f"**{os.sep}", "*")
    pattern = str(Path(glob.escape(str(root.resolve())), rest))
    # It may be a link that is in the folder, or one to a file that is.
    spellings = map(str, (path.resolve(), path.parent.resolve() / path.name))
    return path.resolve() != whole.resolve() and any(
        fnmatch(own, wanted) or fnmatch(_folded(own), _folded(wanted))
        for own in spellings
        for wanted in (pattern, f"{pattern}{os.sep}*")
    )


def _folded(path: str) -> str:
    """macOS finds a file in any case and Unicode form, and `resolve` keeps the one it is given."""
    return unicodedata.normalize("NFC", path).casefold()


def series_name(name: str) -> str:
    """Return a file's name without the date or the number that sets it in a series."""
    return re.sub(rf"(?i)^{_PLACE}+|{_PLACE}+$", "", name)


def names_in_a_folder(path: Path) -> set[str]:
    """Return the names that a file's table may get in a folder, apart from the folder's own."""
    stem = file_stem(path.name)
    return {stem, series_name(stem), unicodedata.normalize("NFC", path.parent.name)} - {""}


def _within_limit(paths: Iterator[Path], location: str) -> list[Path]:
    found = sorted(set(islice(paths, _MAX_ENTRIES + 1)))
    if len(found) > _MAX_ENTRIES:
        raise UsageError(f"{location} holds more than {_MAX_ENTRIES:,} files. Give a pattern.")
    return found


def _entries(match: Path, *, is_deep: bool) -> Iterator[Path]:
    if not match.is_dir() or (_is_dataset(match) and not is_deep):
        yield match
    elif not is_deep:
        yield from _walk(match)


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"Cannot open {error.filename}: {error.strerror}.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        # A link may lead back, or to a folder that is here under its own name too.
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        visible = [
            Path(parent, name) for name in sorted(folders) if not name.startswith((".", "__"))
        ]
        whole = list(filter(_is_dataset, visible))
        folders[:] = [own.name for own in visible if own not in whole]
        yield from whole
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _is_dataset(folder: Path) -> bool:
    return any(any(folder.glob(sign)) for sign in _DATASET_SIGNS)


def _is_data(path: Path, *, has_any_name: bool) -> bool:
    if path.is_dir():
        return _is_dataset(path)
    # Excel keeps a lock file such as ~$budget.xlsx beside an open workbook.
    is_named = has_any_name or DATA_NAME.fullmatch(path.name) or path.suffix.lower() == ".zip"
    is_full = path.is_file() and path.stat().st_size > 0
    return bool(is_named) and is_full and not path.name.startswith("~$")
