"""Whether a question's time and memory grow faster than its inputs, at ten times a usual size.

    PYTHONPATH=tests python benchmarks/growth.py

Each is a whole process with an instant model and a warm cache. Times are the median of three.
"""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import partial
from itertools import permutations
from pathlib import Path

from export import seconds
from large_schemas import WORDS, build
from limits import ask, watch_memory
from support.scripted import ScriptedModel, titled

CONVERSATION = """import nlsql, sys
with nlsql.connect("{}", model="m", base_url="{}") as session:
    answer = None
    for number in range({}):
        answer = session.answer(f"What is the total of the orders? ({{number}})", after=answer)
"""


def phrases(count):
    return [" ".join(words) for words, _ in zip(permutations(WORDS, 3), range(count), strict=False)]


def tables(folder, count, model):
    return partial(ask, model, build(folder / "a.db", count))


def columns(folder, count, model):
    names = ", ".join(own.replace(" ", "_") for own in phrases(count))
    with closing(sqlite3.connect(build(folder / "a.db", 1))) as connection:
        connection.execute(f"CREATE TABLE wide ({names})")
    return partial(ask, model, folder / "a.db")


def glossary(folder, count, model):
    text = "".join(f'"{own}" = "The {own} of the orders"\n' for own in phrases(count))
    (folder / "glossary.toml").write_text(text)
    return partial(ask, model, build(folder / "a.db", 10), "--knowledge", folder)


def examples(folder, count, model):
    example = '[[examples]]\nquestion = "All {}?"\nsql = "SELECT count(*) FROM orders"\n'
    (folder / "examples.toml").write_text("".join(map(example.format, phrases(count))))
    return partial(ask, model, build(folder / "a.db", 10), "--knowledge", folder)


def files(folder, count, model):
    (folder := folder / "orders").mkdir()
    for number in range(count):
        rows = "".join(f"{number * 100 + row},{row}.5\n" for row in range(100))
        (folder / f"orders_{number}.csv").write_text(f"id,amount\n{rows}")
    return partial(ask, model, folder)


def questions(folder, count, model):
    program = CONVERSATION.format(build(folder / "a.db", 10), model.url, count)
    return partial(subprocess.Popen, [sys.executable, "-c", program])


USUAL = {tables: 300, columns: 190, glossary: 300, examples: 300, files: 50, questions: 30}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, ScriptedModel() as model:
        os.environ["NLSQL_HOME"] = home
        model.script(titled("SELECT sum(amount) FROM orders"))
        for make, usual in USUAL.items():
            parts = []
            for count in (usual, 10 * usual):
                start = make(Path(tempfile.mkdtemp(dir=home)), count, model)
                seconds(start)
                time = statistics.median(seconds(start) for _ in range(3))
                parts.append(f"{count:,}: {time:.2f} s, {watch_memory(start()):.0f} MB")
            sys.stdout.write(f"{make.__name__}: {'; '.join(parts)}\n")
        model.shutdown()
