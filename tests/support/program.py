"""nlsql as a program, as a REPL on a terminal, and as the events of one question."""

import json
import os
import subprocess
import sys
import time
from contextlib import chdir
from dataclasses import dataclass

import pexpect
import pyte
from typer.testing import CliRunner

from nlsql.cli.app import app
from nlsql.events import Observation, Rejected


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


class Terminal:
    def __init__(self, nlsql, variables):
        self.screen = pyte.Screen(100, 40)
        self.stream = pyte.ByteStream(self.screen)
        variables = os.environ | {"NLSQL_HOME": str(nlsql.home), "TERM": "xterm"} | variables
        arguments = ["-P", "-m", "nlsql", "--today", "2026-12-15"]
        self.process = pexpect.spawn(
            sys.executable, arguments, cwd=nlsql.folder, env=variables, dimensions=(40, 100)
        )
        self.process.delaybeforesend = None
        # The prompt asks the terminal where its cursor is.
        self.screen.write_process_input = self.process.send
        self.wait_for("for help")

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, *texts):
        deadline = time.monotonic() + 30
        while not all(text in self.text for text in texts):
            assert time.monotonic() < deadline, f"{texts} never showed in:\n{self.text}"
            if self.process.expect([r"(?s).+", pexpect.TIMEOUT], timeout=0.1) == 0:
                self.stream.feed(self.process.after)

    def type(self, keys, *expected):
        """On a cleared screen, so that nothing from before can pass for the result."""
        self.screen.erase_in_display(2)
        self.process.send(keys)
        self.wait_for(*expected)

    def enter(self, line, *expected):
        self.type(line + "\r", *expected, "for help")
