"""The sentence encoder that finds tables for a question in another language. It loads on need."""

from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING

from nlsql.errors import NlsqlError
from nlsql.events import Notify

if TYPE_CHECKING:
    from nlsql.model.local.server import Embed

DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_EXTRA = ("xllamacpp", "gguf", "huggingface_hub")


class Encoder:
    def __init__(self, name: str | None, notify: Notify) -> None:
        self.name, self._notify, self._lock = name or DEFAULT, notify, Lock()
        self._embed: Embed | None = None
        self._has_tried = self.name == "none"

    def load(self) -> "Embed | None":
        """None if it cannot be used. The search then goes on by words alone."""
        with self._lock:
            if not self._has_tried and all(map(find_spec, _EXTRA)):
                from nlsql.model.local.server import start_encoder
                from nlsql.model.local.weights import find_weights

                try:
                    self._embed = start_encoder(find_weights(self.name, self._notify))
                except NlsqlError as error:
                    self._notify(f"{error} Tables are found by words alone (embedding_model).")
            self._has_tried = True
            return self._embed

    def close(self) -> None:
        self._embed = None
