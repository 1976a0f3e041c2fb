"""Getting a model's weights as one GGUF file."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import httpx2
import huggingface_hub as hub
from huggingface_hub.constants import HF_HUB_CACHE
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
from rich.filesize import decimal

from nlsql.core.paths import cache_folder, private_folder, remove_abandoned_folders, user_path
from nlsql.errors import ModelError, UsageError
from nlsql.events import Notify
from nlsql.model.local.room import check_disk, check_memory

DEFAULT_REPOSITORY = "Qwen/Qwen3-4B-GGUF"
FALLBACK_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
_CONVERSION_VERSION = "v1"
_NEEDED_FILES = {"config.json", "tokenizer.json", "tokenizer_config.json"}
_ABANDONED_SECONDS = 600


def find_weights(name: str | None, notify: Notify) -> Path:
    """`name` is a file or a hub repository. None means the default model."""
    if found := weights_at_hand(name):
        return found
    if name:
        return _fetch(name, notify)
    try:
        return _fetch(DEFAULT_REPOSITORY, notify)
    except _HubError as error:
        notify(f"{error} Using {FALLBACK_REPOSITORY}.")
        return _fetch(FALLBACK_REPOSITORY, notify)


def weights_at_hand(name: str | None) -> Path | None:
    """Find the weights with no request to the hub, so that they work offline once here."""
    if name and (name.lower().endswith(".gguf") or user_path(name).is_file()):
        return _own_file(user_path(name))
    for repository in [name] if name else [DEFAULT_REPOSITORY, FALLBACK_REPOSITORY]:
        try:
            validate_repo_id(repository)
        except HFValidationError:
            raise UsageError(f"{name} is neither a GGUF file nor a hub repository.") from None
        if _converted(repository).exists():
            return _converted(repository)
        cached = {path.name: path for path in _hub_folder(repository).glob("snapshots/*/*.gguf")}
        if (best := _best_file(cached)) and cached[best].exists():
            return cached[best]
    return None


class _HubError(ModelError):
    """The hub did not give a model, and may give another."""


def _own_file(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path
    except OSError as error:
        raise UsageError(f"Cannot open the model {path}: {error.strerror}.") from None
    raise UsageError(f"The model {path} is not a GGUF file.")


def _fetch(repository: str, notify: Notify) -> Path:
    try:
        entries = hub.list_repo_tree(repository, recursive=True)
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}
        if ready := _best_file(sizes):
            return _download(repository, ready, sizes[ready], notify)
        return _download_and_convert(repository, sizes, notify)
    except (HfHubHTTPError, EntryNotFoundError, httpx2.HTTPError, OSError) as error:
        raise _HubError(f"Cannot get {repository}: {_cause(error)}.") from None


def _best_file(files: Mapping[str, object]) -> str | None:
    whole = [name for name in sorted(files) if name.endswith(".gguf") and "-of-" not in name]
    return min(whole, key=lambda name: "q4_k_m" not in name.lower(), default=None)


def _download(repository: str, name: str, size: int, notify: Notify) -> Path:
    # The hub's client never resumes, and leaves these behind if it is killed.
    for part in _hub_folder(repository).glob("blobs/*.incomplete"):
        with suppress(OSError):
            if time.time() - part.stat().st_mtime > _ABANDONED_SECONDS:
                part.unlink()
    check_memory(repository, size)
    check_disk(repository, _hub_folder(repository).parent, size, "HF_HOME")
    notify(f"Downloading {repository}, once: {decimal(size)}.")
    return Path(hub.hf_hub_download(repository, name))


def _download_and_convert(repository: str, sizes: Mapping[str, int], notify: Notify) -> Path:
    """Work in a folder that goes when this ends, or when the next run finds it abandoned."""
    from nlsql.model.local.convert import convert, family_of

    shards = [name for name in sizes if name.startswith("model") and name.endswith(".safetensors")]
    if not (shards and sizes.keys() >= _NEEDED_FILES):
        raise UsageError(f"{repository} holds no GGUF file, and no weights that nlsql can convert.")
    names = [*sorted(sizes.keys() & {*_NEEDED_FILES, "chat_template.jinja"}), *sorted(shards)]
    size, target = sum(sizes[name] for name in names), _converted(repository)
    remove_abandoned_folders(cache_folder())
    target.parent.mkdir(parents=True, exist_ok=True)
    with private_folder() as folder:

        def fetch(name: str) -> Path:
            return Path(hub.hf_hub_download(repository, name, local_dir=folder))

        converted_size = round(size * family_of(fetch("config.json")).share)
        check_memory(repository, converted_size)
        check_disk(repository, cache_folder(), size + converted_size, "NLSQL_HOME")
        notify(f"Downloading {repository}, once: {decimal(size)}, of which less is kept.")
        sources = list(map(fetch, names))
        notify(f"Converting it to {target}")
        convert(sources, draft := Path(folder, target.name))
        draft.replace(target)
    return target


def _converted(repository: str) -> Path:
    return cache_folder() / "models" / _CONVERSION_VERSION / f"{repository}.gguf"


def _hub_folder(repository: str) -> Path:
    return Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")


def _cause(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if isinstance(link, HfHubHTTPError):
            return f"the model hub replied with HTTP {link.response.status_code}"
    return getattr(error, "strerror", None) or "the model hub cannot be reached"
