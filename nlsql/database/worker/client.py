"""Starting the worker process, talking to it, and ending it."""

import contextlib
import pickle
import subprocess
from queue import Empty, Queue
from threading import Event, Thread

from nlsql.database.sources.source import Source
from nlsql.database.worker.messages import Batch, Head, Limits, ReadSchema, Request, Sample
from nlsql.database.worker.spawn import launch
from nlsql.events import Progress

_CANCEL_SECONDS = 0.8
# The worker waits once this many replies are unread, so a slow reader costs no memory.
_UNREAD_REPLIES = 2


class WorkerProcess:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.has_replied = False
        self.is_busy = False
        """Whether the last request's last reply is still to be received."""
        self.has_output = Event()
        self._replies: Queue[object] = Queue(_UNREAD_REPLIES)
        self._process = launch()
        Thread(target=self._collect_replies, daemon=True).start()
        self.send(ReadSchema(source, limits))

    @property
    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    def send(self, request: Request) -> None:
        assert self._process.stdin
        self.is_busy = True
        # A worker that has died is reported by `receive`.
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def receive(self, seconds: float) -> object:
        try:
            reply = self._replies.get(timeout=max(0, seconds))
        except Empty:
            self.stop()
            raise TimeoutError from None
        except KeyboardInterrupt:
            self.stop()
            raise
        self.is_busy = isinstance(reply, Progress | Sample | Head | Batch)
        self.has_replied |= not self.is_busy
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
            with contextlib.suppress(Empty):
                while True:
                    self._replies.get_nowait()

    def _collect_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            try:
                while True:
                    self._replies.put(pickle.load(replies))
                    self.has_output.set()
            except (EOFError, pickle.UnpicklingError):
                self._replies.put(EOFError())
                self.has_output.set()
