"""Reading the start of a prompt once, and keeping llama.cpp's state after it on disk."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from threading import Event, Lock

import httpx2

from nlsql.core.cache import PROMPTS, CacheKey, digest
from nlsql.core.files import stamp
from nlsql.events import OnProgress, Progress
from nlsql.model.messages import Prefix

_STATE = "state"
_TASK = "Reading the prompt"


class PrefixStore:
    """A failure here costs only time: the request then reads its whole prompt."""

    def __init__(self, http: httpx2.Client, weights: Path, folder: Path) -> None:
        self._http, self._file = http, folder / _STATE
        self._model, self._weights = weights.stem, (str(weights), stamp(weights)[:3])
        self._loaded = ""
        self._lock, self._is_closed = Lock(), Event()

    def load(self, prefixes: Sequence[Prefix], on_progress: OnProgress) -> None:
        """Restore the longest that is kept, and read and keep the rest. Each extends the last."""
        wanted = digest(prefixes[-1].messages)
        # Tried in steps, so that Ctrl-C and the bar work while another thread is reading.
        while not self._lock.acquire(timeout=0.1):
            on_progress(Progress(_TASK))
        try:
            if self._loaded != wanted and not self._is_closed.is_set():
                self._loaded = ""
                kept = next(filter(self._restore, reversed(prefixes)), None)
                for prefix in prefixes[prefixes.index(kept) + 1 :] if kept else prefixes:
                    if self._read(prefix, on_progress):
                        self._keep(prefix)
                self._loaded = wanted
        except (httpx2.HTTPError, OSError):
            pass
        finally:
            self._file.unlink(missing_ok=True)
            self._lock.release()
            on_progress(Progress(_TASK, 1))

    def close(self) -> None:
        self._is_closed.set()
        with self._lock:
            self._http.close()

    def _subject(self, key: CacheKey) -> tuple[str, CacheKey]:
        identities = key.identities or (self._model,)
        return "prompt", CacheKey(identities, key.files, f"{key.variant} {self._model}")

    def _version(self, prefix: Prefix) -> object:
        return self._weights, prefix.messages, version("xllamacpp")

    def _restore(self, prefix: Prefix) -> bool:
        state = prefix.key and PROMPTS.load(self._subject(prefix.key), self._version(prefix))
        if not isinstance(state, bytes):
            return False
        self._file.write_bytes(state)
        return self._slot("restore")

    def _keep(self, prefix: Prefix) -> None:
        if prefix.key and self._slot("save"):
            state = self._file.read_bytes()
            PROMPTS.store(self._subject(prefix.key), self._version(prefix), state)

    def _slot(self, action: str) -> bool:
        reply = self._http.post("/slots/0", params={"action": action}, json={"filename": _STATE})
        return reply.is_success

    def _read(self, prefix: Prefix, on_progress: OnProgress) -> bool:
        """Return whether the slot now holds the prefix and nothing else."""
        written = self._http.post("/apply-template", json={"messages": prefix.messages})
        text = written.raise_for_status().json()["prompt"].rpartition(Prefix.END)[0]
        body = {"prompt": text, "n_predict": 0, "stream": True, "return_progress": True}
        with self._http.stream("POST", "/completion", json=body) as reply:
            for line in reply.raise_for_status().iter_lines():
                if self._is_closed.is_set():
                    return False
                event = json.loads(line.removeprefix("data:")) if line.startswith("data:") else {}
                if done := event.get("prompt_progress"):
                    read, total = (done[name] - done["cache"] for name in ("processed", "total"))
                    on_progress(Progress(_TASK, read / (total + 1)))
                if event.get("stop"):
                    return True
        return False
