"""Writing data files, and reading them as a user does."""

import io
import zipfile
from contextlib import contextmanager

import openpyxl

from nlsql.config import Settings
from nlsql.session import Session


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def read(path, sql="SELECT * FROM t", **settings):
    with Session(Settings(db=[str(path)], **settings)) as session:
        return session.sql(sql).answer


@contextmanager
def opened(folder, files, **settings):
    """Yield a function that runs SQL on all the files, in one session."""
    paths = [write(folder / name, content) for name, content in files.items()]
    with Session(Settings(db=paths, **settings)) as session:
        yield lambda sql: session.sql(sql).answer


def workbook(*rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content := io.BytesIO())
    return content.getvalue()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()
