"""Waiting for a pool's threads without missing Ctrl-C."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_POLL_SECONDS = 0.2
_Value = TypeVar("_Value")


def interruptibly(get: Callable[[float], _Value]) -> _Value:
    """Call `get` with a timeout until it succeeds. On Windows, no signal ends a wait for a lock."""
    while True:
        with suppress(multiprocessing.TimeoutError):
            return get(_POLL_SECONDS)
