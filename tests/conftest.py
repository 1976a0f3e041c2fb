import os
import signal
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings
from support.data import FIXTURES, TODAY, make_sqlite
from support.program import Asked, Program
from support.scripted import ScriptedModel
from support.servers import BACKENDS, started
from support.warehouses import WAREHOUSES

from nlsql.config import Settings
from nlsql.session import Session

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """The developer's own keys, settings and proxies stay out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("NLSQL_", "OPENAI_", "LC_", "PG", "MYSQL_", "FORCE_COLOR", "NO_COLOR", "LINES")
            ):
                patch.delenv(name)
        # Otherwise each of the many processes that the tests start compiles nlsql again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("NLSQL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("LC_ALL", "C.UTF-8")
        patch.setenv("no_proxy", "127.0.0.1")
        # Only the smoke test may reach the model hub.
        patch.setenv("NLSQL_EMBEDDING_MODEL", "none")
        patch.setattr("nlsql.model.encoder.DEFAULT", "none")
        patch.setattr("nlsql.model.model._FIRST_WAIT_SECONDS", 0.002)
        yield


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    script = (FIXTURES / "shop.sql").read_text(encoding="utf-8")
    return make_sqlite(tmp_path_factory.mktemp("shop") / "shop.sqlite", script)


@pytest.fixture(scope="session")
def backends():
    """Starts each engine when a test first needs it."""
    with ExitStack() as running:
        yield cache(
            lambda engine, **options: running.enter_context(
                started((BACKENDS | WAREHOUSES)[engine], **options)
            )
        )


@pytest.fixture
def backend(backends, engine):
    return backends(engine)


@pytest.fixture(scope="session")
def open_session(model, shop):
    def open_session(**changes):
        usual = {"db": [str(shop)], "model": "scripted", "base_url": model.url, "today": TODAY}
        return Session(Settings(**usual | {"protocol": "tools"} | changes))

    return open_session


@pytest.fixture(scope="session")
def ask(model, open_session):
    """Ask the shop a question, with these replies from the model and any other settings."""

    def ask(*replies, question="What were sales?", **changes):
        model.script(*replies)
        if not changes:
            return Asked(list(usual.ask(question)))
        with open_session(**changes) as session:
            return Asked(list(session.ask(question)))

    with open_session() as usual:
        yield ask


@pytest.fixture
def nlsql(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def shop_env(model, shop):
    return {"NLSQL_DB": str(shop), "NLSQL_MODEL": "scripted", "NLSQL_BASE_URL": model.url}


@pytest.fixture
def on_shop(model, shop):
    """The options that choose the shop and the scripted model."""
    return ("--db", shop, "--model", "scripted", "--base-url", model.url)


def pytest_configure():
    # nohup and background jobs ignore these, and every program that a test starts would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
