"""The local model with no harness: one prompt that holds the whole DDL, and its first reply.

python benchmarks/plain_prompt.py CASES DATABASES
"""

import re
import sqlite3
import sys
from collections import Counter, deque
from contextlib import closing
from pathlib import Path

from nlsql.config import Settings
from nlsql.core.budget import Budget
from nlsql.core.compare import same_rows
from nlsql.evaluation.cases import read_cases
from nlsql.model.messages import Task
from nlsql.model.model import Caller
from nlsql.session import Session
from nlsql.sql.parse import parse

INSTRUCTIONS = "Write one SQLite query that answers the question. Reply with the SQL alone."


def reply_to(session, text):
    def replying():
        task = Task([text], INSTRUCTIONS)
        yield (yield from session.open_models().main.carry_out(task, Caller("", "", Budget())))

    written = deque(replying(), maxlen=1)[0].text
    return fenced[1] if (fenced := re.search(r"```(?:sql)?(.*?)```", written, re.S)) else written


def main(cases, folder):
    verdicts = Counter()
    with Session(Settings(db=["demo"], model="local")) as session:
        for case in sorted(read_cases(cases), key=lambda case: case.database):
            path = folder / f"{case.database}.sqlite"
            session.switch([str(path)])
            with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as connection:
                ddl = [sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master") if sql]
            sql = reply_to(session, ";\n".join(ddl) + f";\n\n{case.asked}")
            gold, own = (session.sql(text or "?").answer for text in (case.sql, sql))
            is_sorted = bool(parse(case.sql, "sqlite")[1].args.get("order"))
            is_right = same_rows(gold.rows.values, own.rows.values, is_ordered=is_sorted)
            verdicts["failed" if own.error else "right" if is_right else "wrong"] += 1
    sys.stdout.write(f"{dict(verdicts)}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
