"""Getting a model's weights as one GGUF file."""

from collections.abc import Callable
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from nlsql.core.paths import cache_folder, user_path
from nlsql.errors import ModelError, UsageError
from nlsql.model.local.convert import SOURCE_FILES, convert

DEFAULT_REPOSITORY = "Qwen/Qwen3-4B-GGUF"
DEFAULT_FILE = "Qwen3-4B-Q4_K_M.gguf"
FALLBACK_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_CONVERSION_VERSION = "v1"
_HUB_FAILURES = (HfHubHTTPError, EntryNotFoundError, OSError)

Notify = Callable[[str], None]


def find_weights(name: str | None, notify: Notify) -> Path:
    """`name` is a file or a hub repository. None means the default model."""
    if name and (name.lower().endswith(".gguf") or user_path(name).is_file()):
        return _own_file(user_path(name))
    try:
        return _from_repository(name, notify) if name else _default(notify)
    except HFValidationError:
        raise UsageError(f"{name} is neither a GGUF file nor a hub repository.") from None
    except _HUB_FAILURES as error:
        raise ModelError(f"Cannot get {name or FALLBACK_REPOSITORY}: {_cause(error)}.") from None


def _own_file(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path
    except OSError as error:
        raise UsageError(f"Cannot open the model {path}: {error.strerror}.") from None
    raise UsageError(f"The model {path} is not a GGUF file.")


def _default(notify: Notify) -> Path:
    try:
        return _download(DEFAULT_REPOSITORY, DEFAULT_FILE)
    except (HfHubHTTPError, EntryNotFoundError) as error:
        notify(
            f"Cannot get {DEFAULT_REPOSITORY} ({_cause(error)}). "
            f"Using {FALLBACK_REPOSITORY}, which is often wrong: read its SQL."
        )
        return _from_repository(FALLBACK_REPOSITORY, notify)


def _from_repository(repository: str, notify: Notify) -> Path:
    converted = cache_folder() / "models" / _CONVERSION_VERSION / f"{repository}.gguf"
    if converted.exists():
        return converted
    names = hub.list_repo_files(repository)
    if ready := [name for name in names if name.endswith(".gguf") and "-of-" not in name]:
        return _download(repository, min(ready, key=lambda name: "q4_k_m" not in name.lower()))
    if not set(SOURCE_FILES) <= set(names):
        raise UsageError(f"{repository} holds no GGUF file, and no weights that nlsql can convert.")
    convert(lambda name: _download(repository, name), converted, notify)
    return converted


def _download(repository: str, name: str) -> Path:
    cached = hub.try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hub.hf_hub_download(repository, name))


def _cause(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if isinstance(link, HfHubHTTPError):
            return f"the model hub replied with HTTP {link.response.status_code}"
    return getattr(error, "strerror", None) or "the model hub cannot be reached"
