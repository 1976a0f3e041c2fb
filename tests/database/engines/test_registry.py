import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sqlalchemy.dialects import registry
from support.data import make_sqlite

from nlsql.database.engines import open_engine
from nlsql.database.engines.engine import Engine
from nlsql.database.engines.warehouses import Mssql
from nlsql.database.registry import DATA_FILES, ENGINES, GENERIC
from nlsql.database.sources.source import Limits, Source
from nlsql.database.worker.messages import RunQuery
from nlsql.database.worker.service import Service

PROJECT = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("spec", [*ENGINES.values(), DATA_FILES, GENERIC], ids=lambda row: row.name)
def test_a_row_names_an_engine_and_the_extra_that_installs_its_driver(spec):
    assert issubclass(resolve_name(spec.class_path), Engine)
    assert bool(spec.extra) == bool(spec.driver)
    if spec.extra:
        requirements = PROJECT["optional-dependencies"][spec.extra]
        assert any(line.startswith(spec.driver.split()[0].strip('"')) for line in requirements)


def test_a_broken_view_of_another_dialect_hides_no_other_table_or_view(tmp_path):
    registry.register("reflected", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    path = make_sqlite(
        tmp_path / "shop.db",
        """CREATE TABLE customers (id INTEGER PRIMARY KEY);
        CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id));
        CREATE VIEW broken AS SELECT * FROM missing;
        CREATE VIEW buyers AS SELECT customer_id FROM orders;""",
    )
    source = Source("shop", f"reflected:///{path}", read_only_account=True)

    engine = open_engine(source, Limits(seconds=30, rows=1))
    customers, orders, buyers = engine.survey().tables
    engine.disconnect()

    assert (customers.name, customers.primary_key) == ("customers", ("id",))
    assert [(key.columns, key.target_table) for key in orders.foreign_keys] == [
        (("customer_id",), "customers")
    ]
    assert (buyers.name, buyers.kind) == ("buyers", "view")


def test_a_warehouse_withholds_a_column_that_is_newer_than_its_catalog(tmp_path):
    """No such warehouse runs here, so SQLite stands behind the class."""
    registry.register("reflected", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    path = make_sqlite(tmp_path / "shop.db", "CREATE TABLE logins AS SELECT 1 AS id")
    source, limits = Source("shop", f"reflected:///{path}"), Limits(seconds=30, rows=1)
    engine = Mssql.from_source(source, limits, lambda _: None)
    service = Service(engine, source, limits)

    def hidden():
        head, *_ = service.run(RunQuery("SELECT * FROM logins"))
        return head.header.hidden

    assert hidden() == set()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("ALTER TABLE logins ADD password TEXT")
    assert hidden() == {0, 1}
    assert [own.name for own in service.resurvey().tables[0].columns] == ["id", "password"]
    assert hidden() == {1}
    engine.disconnect()
