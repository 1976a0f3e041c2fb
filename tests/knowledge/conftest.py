import shutil

import duckdb
import pytest
from support.data import FIXTURES
from support.scripted import query

TOTAL = "SELECT sum(amount) AS total FROM orders"


@pytest.fixture
def write(nlsql):
    """Writes files, by their names in the knowledge folder `k`."""

    def write(files):
        for name, content in files.items():
            (path := nlsql.folder / "k" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


@pytest.fixture
def asking(nlsql, model, shop_env, write):
    """Asks with a knowledge folder that has these files, and gives the result."""

    def asking(question, files, *replies, options=()):
        write(files)
        model.script(*replies or [query(TOTAL, "{r1}")])
        return nlsql.json(question, "--knowledge", "k", *options, env=shop_env)[1]

    return asking


@pytest.fixture(scope="session")
def bakery(tmp_path_factory):
    path = tmp_path_factory.mktemp("bakery") / "production.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute((FIXTURES / "bakery.sql").read_text(encoding="utf-8"))
    return path


@pytest.fixture
def project(nlsql):
    """The bakery's dbt project, as `k`."""
    return shutil.copytree(FIXTURES / "dbt", nlsql.folder / "k", copy_function=shutil.copy)
