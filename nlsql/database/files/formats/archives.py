"""Unpacks the data files of a zip archive, one at a time."""

import re
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from nlsql.database.files.formats.content import check_unpacked_size
from nlsql.database.sources.locations import DATA_NAME
from nlsql.database.sources.source import DataFile
from nlsql.errors import UsageError

_MAX_MEMBERS = 1000
_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}


def is_archive(path: Path) -> bool:
    """Most workbooks are zip files too."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _OF_A_WORKBOOK.isdisjoint(archive.namelist())


def members(path: Path, file: DataFile, folder: Path, skipped: list[str]) -> Iterator[DataFile]:
    """Yield each data file, unpacked into `folder`. The names of the others go to `skipped`."""
    with zipfile.ZipFile(path) as archive:
        visible = [
            member
            for member in archive.infolist()
            if not (member.is_dir() or re.search(r"(?:^|/)(?:\.\w|__MACOSX/)", member.filename))
        ]
        chosen = [m for m in visible if len(visible) == 1 or DATA_NAME.fullmatch(_name(m))]
        skipped += [_name(member) for member in visible if member not in chosen]
        check_unpacked_size(sum(member.file_size for member in chosen), file)
        if len(chosen) > _MAX_MEMBERS:
            raise UsageError(f"{file.label} holds more than {_MAX_MEMBERS:,} data files.")
        for member in chosen:
            name = _name(member)
            # Its own name could lead out of the folder.
            target = folder / ("member.json" if "json" in name.partition(".")[2] else "member")
            try:
                with archive.open(member) as packed, target.open("wb") as out:
                    shutil.copyfileobj(packed, out)
            except (RuntimeError, NotImplementedError):
                raise UsageError(
                    f"{file.label} has a password, or an unusual compression. Unpack it first."
                ) from None
            yield replace(file, name=name, path=target, label=f"{name} in {file.label}")


def _name(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename.replace("\\", "/")).name
