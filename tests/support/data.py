"""The fixtures, the date of the tests, and small databases."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"
TODAY = date(2026, 12, 15)


def make_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path
