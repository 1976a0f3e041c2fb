"""Holding the worker process to `max_memory_mb`, on Linux."""

import os
import sys
import time
from pathlib import Path
from threading import Thread

_WATCH_SECONDS = 0.05


def limit_memory(limit: int, *, spills: bool) -> None:
    """An engine that `spills` to disk reserves far more than it uses, so only its use counts."""
    if sys.platform != "linux":
        return
    if spills:
        Thread(target=_watch, args=(limit,), daemon=True).start()
        return
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _watch(limit: int) -> None:
    while True:
        _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
        if (resident - shared) * os.sysconf("SC_PAGE_SIZE") > limit:
            os._exit(1)
        time.sleep(_WATCH_SECONDS)
