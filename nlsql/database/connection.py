"""The handle on a database. The work itself happens in a process that can be killed."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread
from typing import cast

from nlsql.database.requests import Limits, ReadAccount, ReadSchema, Request, RunQuery
from nlsql.database.schema import Account, Schema
from nlsql.database.source import Source
from nlsql.errors import DatabaseError, DeclinedError, LimitError
from nlsql.results import Rows

_SCHEMA_SECONDS = 60
_CANCEL_SECONDS = 0.8

Approve = Callable[[str, str], bool]
"""Given a database's name and a query, says whether the query may run."""


class Database:
    def __init__(self, source: Source, limits: Limits, approve: Approve | None = None) -> None:
        self.name = source.name
        self._approve = approve
        self._source = source
        self._limits = limits
        self._schema: Schema | None = None
        # Started now, so that it reads the schema while this process imports the model's client.
        self._worker = _Worker(source, limits)

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            self.connect()
        return cast(Schema, self._schema)

    def connect(self) -> None:
        """Wait until the database is open, or raise the reason that it cannot be."""
        self._ready_worker()

    def query(self, sql: str) -> Rows:
        worker = self._ready_worker()
        if self._approve and not self._approve(self.name, sql):
            raise DeclinedError("The user declined to run this query.")
        try:
            worker.send(RunQuery(sql))
            return cast(Rows, worker.receive(self._limits.seconds))
        except TimeoutError:
            raise LimitError(
                f"The query was stopped at the limit of {self._limits.seconds:g} s (--timeout)."
            ) from None
        except EOFError:
            raise LimitError("The query's process died, most likely for lack of memory.") from None

    def account(self) -> Account:
        worker = self._ready_worker()
        worker.send(ReadAccount())
        return cast(Account, self._wait_for_catalog(worker))

    def close(self) -> None:
        self._worker.stop()

    def _ready_worker(self) -> "_Worker":
        if self._worker.has_stopped:
            self._worker = _Worker(self._source, self._limits)
        if not self._worker.has_replied:
            self._schema = cast(Schema, self._wait_for_catalog(self._worker))
        return self._worker

    def _wait_for_catalog(self, worker: "_Worker") -> object:
        seconds = max(_SCHEMA_SECONDS, self._limits.seconds)
        try:
            return worker.receive(seconds)
        except TimeoutError:
            raise DatabaseError(
                f"{self.name} did not answer in {seconds:g} s (--timeout)."
            ) from None
        except EOFError:
            raise DatabaseError(f"The process that reads {self.name} died.") from None
        except Exception:
            worker.stop()
            raise


class _Worker:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.has_replied = False
        self._replies: SimpleQueue[object] = SimpleQueue()
        self._process = subprocess.Popen(
            # -P keeps the working directory, which may be a stranger's, off the import path.
            [sys.executable, "-P", "-W", "ignore", "-m", "nlsql.database.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Ctrl-C must reach this process alone, which then has the worker cancel its query.
            start_new_session=True,
        )
        Thread(target=self._collect_replies, daemon=True).start()
        self.send(ReadSchema(source, limits))

    @property
    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    def send(self, request: Request) -> None:
        assert self._process.stdin
        # A worker that has died is reported by `receive`.
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def receive(self, seconds: float) -> object:
        try:
            reply = self._replies.get(timeout=seconds)
        except Empty:
            self.stop()
            raise TimeoutError from None
        except KeyboardInterrupt:
            self.stop()
            raise
        self.has_replied = True
        if isinstance(reply, EOFError):
            self.stop()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self) -> None:
        """Closing its input tells the worker to cancel and leave. If it cannot, it is killed."""
        assert self._process.stdin
        try:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_CANCEL_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()

    def _collect_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            try:
                while True:
                    self._replies.put(pickle.load(replies))
            except (EOFError, pickle.UnpicklingError):
                self._replies.put(EOFError())
