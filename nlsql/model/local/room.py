"""Whether this machine has room for a model, asked before gigabytes of it are downloaded."""

import shutil
from contextlib import suppress
from pathlib import Path

import xllamacpp
from rich.filesize import decimal

from nlsql.errors import ModelError

_WORKING_BYTES = 1_200_000_000
"""For the context and for nlsql itself, but at most as much again as the weights."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_disk(name: str, folder: Path, needed: int, variable: str) -> None:
    """`variable` is the one that moves the folder."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if (free := shutil.disk_usage(existing).free) < needed:
        raise ModelError(
            f"Getting {name} needs {decimal(needed)} of disk space in {folder}, and "
            f"{decimal(free)} is free. Make room, or set {variable} to a folder on another disk."
        )


def check_memory(name: str, weights_bytes: int) -> None:
    needed = weights_bytes + min(weights_bytes, _WORKING_BYTES)
    if (total := _memory()) < needed:
        raise ModelError(
            f"{name} needs about {decimal(needed)} of memory, and this machine has "
            f"{decimal(total)}. Name a smaller model, with --model local:OWNER/REPOSITORY."
        )


def _memory() -> int:
    """Return that of the roomiest device, or a container's limit if that is all there is."""
    sizes = [int(device["memory_total"]) for device in xllamacpp.get_device_info()]
    for limit in _CONTAINER_LIMITS if len(sizes) == 1 else ():
        with suppress(OSError, ValueError):
            sizes[0] = min(sizes[0], int(Path(limit).read_bytes()))
    return max(sizes)
