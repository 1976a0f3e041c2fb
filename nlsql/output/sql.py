"""What `--sql-only` writes: one statement, for an editor or another program."""

import re
from typing import TextIO

from nlsql.database.export import Export, query_of
from nlsql.output.console import open_console, write_sql
from nlsql.output.presentation import Presentation


def write_statement(export: Export, out: TextIO, _: Presentation) -> None:
    if not (query := query_of(export.finished.answer)):
        return
    # A comment on the last line would swallow the semicolon.
    ending = "\n;" if re.search(r"(?:--|#|//).*\Z", query.sql) else ";"
    sql = query.sql if re.search(r";\s*(?:--.*)?\Z", query.sql) else query.sql + ending
    if out.isatty():
        write_sql(sql, open_console(file=out))
    else:
        out.write(f"{sql}\n")
