"""What Windows and macOS do differently, as far as Linux can be made to do the same."""

import signal
import subprocess
import sys
import unicodedata

import duckdb
import psutil
from support.data import make_sqlite
from support.files import workbook, write

from nlsql.config import Settings
from nlsql.session import Session

NO_SYMLINKS = """
import os

def refuse(*args, **options):
    raise OSError(22, "A required privilege is not held by the client")

os.symlink = refuse
"""
AS_ON_WINDOWS = """
import os, sys, typer.core
from nlsql.__main__ import main

class Windows:
    name = "nt"
    def __getattr__(self, name):
        return getattr(os, name)

typer.core.os = Windows()
sys.stdout.reconfigure(encoding="cp1252", newline="\\r\\n")
main()
"""


def test_files_load_without_symbolic_links_whatever_their_names(tmp_path, monkeypatch):
    # The worker is given this process's import path.
    write(tmp_path / "sitecustomize.py", NO_SYMLINKS)
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path / "b1.json", '[{"n": 0}]')
    accented = unicodedata.normalize("NFD", "café.json")
    files = {accented: '[{"n": 1}]', "b[1].json": '[{"n": 2}]', "c.xls": workbook(["n"], [3])}
    paths = [write(tmp_path / name, content) for name, content in files.items()]
    (parts := tmp_path / "n=0" / "d").mkdir(parents=True)
    duckdb.execute(f"COPY (SELECT 4 AS n, 'x' AS k) TO '{parts}' (FORMAT parquet, PARTITION_BY k)")

    with Session(Settings(db=[*paths, str(parts)])) as session:
        answer = session.sql('SELECT "café".n, b.n, c.n, d.n FROM "café", "b[1]" b, c, d').answer

    assert answer.rows.values == ((1, 2, 3, 4),)


def test_the_program_leaves_wildcards_and_line_ends_alone(nlsql):
    make_sqlite(nlsql.folder / "shop.sqlite", "CREATE TABLE t (n)")
    arguments = ["sql", "-d", "*.sqlite", "-f", "csv", "--set", "word=~/$HOME"]

    done = subprocess.run(
        [sys.executable, "-c", AS_ON_WINDOWS, *arguments],
        input="SELECT {{word}} AS 名\r\n".encode("utf-8-sig"),
        cwd=nlsql.folder,
        capture_output=True,
        timeout=100,
    )

    assert done.stdout == "名\n~/$HOME\n".encode(), done.stderr


def test_ctrl_c_that_also_reaches_the_worker_leaves_it_running(tmp_path):
    path = make_sqlite(tmp_path / "a #1%20?.sqlite", "CREATE TABLE t AS SELECT 1 AS n")
    before = set(psutil.Process().children())

    with Session(Settings(db=[str(path)])) as session:
        session.connect()
        (worker,) = set(psutil.Process().children()) - before
        worker.send_signal(signal.SIGINT)

        assert session.sql("SELECT n FROM t").answer.rows.values == ((1,),)
        assert worker.status() != psutil.STATUS_ZOMBIE


def test_a_folders_secrets_hold_for_its_path_in_another_case(nlsql):
    for name in ("Staff", "staff"):
        (nlsql.folder / name).mkdir(exist_ok=True)
        write(nlsql.folder / name / "pay.csv", "name,grade\nAnn,Zanzibar\n")
    nlsql.configure(f'[databases.staff]\nurl = "{nlsql.folder}/Staff"\nexclude = ["pay"]\n')

    done = nlsql("sql", "SELECT * FROM pay", "-d", "staff/pay.csv")

    assert done.returncode != 0
    assert "Zanzibar" not in done.stdout
