"""Ending cleanly when the process is told to stop."""

import os
import signal
from collections.abc import Callable


def on_termination(stop: Callable[[], BaseException]) -> None:
    """Raise what `stop` gives on SIGTERM and SIGHUP, so that every `with` block cleans up."""
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def terminate(*_: object) -> None:
        raise stop()

    def hang_up(number: int, _: object) -> None:
        # The shell and the kernel may each send one, and the second would cut the cleaning short.
        signal.signal(number, lambda *_: None)
        for descriptor in terminals:
            if not os.isatty(descriptor):
                # It has closed, and writing to it would fail.
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        raise stop()

    signal.signal(signal.SIGTERM, terminate)
    # Under nohup it is ignored, and must stay so. Windows has none.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, hang_up)
