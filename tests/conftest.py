import json
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, chdir, closing
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from scripted import ScriptedModel
from servers import BACKENDS, Server, started
from typer.testing import CliRunner

from nlsql.cli.app import app
from nlsql.config import Settings
from nlsql.events import Observation, Rejected
from nlsql.session import Session

FIXTURES = Path(__file__).parent.parent / "fixtures"
TODAY = date(2026, 12, 15)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def make_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """The developer's own keys, settings and proxies stay out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("NLSQL_", "OPENAI_", "LC_", "PG", "MYSQL_", "FORCE_COLOR", "NO_COLOR")
            ):
                patch.delenv(name)
        # Otherwise each of the many processes that the tests start compiles nlsql again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("NLSQL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("LC_ALL", "C.UTF-8")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("nlsql.model.retrying._FIRST_WAIT_SECONDS", 0.002)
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


def on(engine, *values, id=None):
    """A test's parameters for one engine. Its tests share a process, and so one server."""
    marks = [
        pytest.mark.xdist_group(engine),
    ]
    if issubclass(BACKENDS[engine], Server):
        marks.append(pytest.mark.server)
    return pytest.param(engine, *values, id=id or engine, marks=marks)


def each(*engines):
    return pytest.mark.parametrize("engine", [on(engine) for engine in engines or BACKENDS])


@pytest.fixture(scope="session")
def backends():
    """Starts each engine when a test first needs it."""
    with ExitStack() as running:
        yield cache(
            lambda engine, **options: running.enter_context(started(BACKENDS[engine], **options))
        )


@pytest.fixture
def backend(backends, engine):
    return backends(engine)


@dataclass
class Asked:
    events: list

    @property
    def answer(self):
        return self.events[-1].answer

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def observations(self):
        return self.of(Observation)

    @property
    def rejections(self):
        return [event.reason for event in self.of(Rejected)]

    @property
    def warnings(self):
        return [warning.kind for warning in self.answer.warnings]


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


class Program:
    """nlsql as a user runs it, in an empty folder with an empty home."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"

    def start(self, *arguments, env=None, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "nlsql", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"NLSQL_HOME": str(self.home)} | (env or {}),
            stdin=streams.pop("stdin", subprocess.DEVNULL),
            encoding="utf-8",
            **streams,
        )

    def __call__(self, *arguments, env=None):
        """In this process, which saves a second of imports for each of a hundred commands."""
        with chdir(self.folder):
            result = CliRunner().invoke(
                app,
                list(map(str, arguments)),
                env={"NLSQL_HOME": str(self.home)} | (env or {}),
                catch_exceptions=False,
            )
        return subprocess.CompletedProcess(
            arguments, result.exit_code, result.stdout, result.stderr
        )

    def process(self, *arguments, env=None, timeout=100):
        with self.start(*arguments, env=env) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def shell(self, script, env=None):
        """Run a bash script in which `nlsql` is the program."""
        define = f'nlsql() {{ "{sys.executable}" -P -m nlsql "$@"; }}; set -o pipefail\n'
        return subprocess.run(
            ["bash", "-c", define + script],
            cwd=self.folder,
            env=os.environ | {"NLSQL_HOME": str(self.home)} | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=100,
        )

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(text, encoding="utf-8")

    def stored(self):
        """Every byte in its home."""
        return b"".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())

    def json(self, *arguments, env=None):
        done = self(*arguments, "--format", "json", env=env)
        assert done.stdout.count("\n") == 1, done
        return done.returncode, json.loads(done.stdout)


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
