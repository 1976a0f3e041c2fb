"""Starting a worker process. This imports little, so that one can be started before all else."""

import os
import subprocess
import sys

_spare: list["subprocess.Popen[bytes]"] = []


def launch_ahead(*modules: str) -> None:
    """Start a spare worker, which imports on another core. Unused, it ends with this process."""
    if not _spare:
        _spare.append(_launch(*modules))


def launch() -> "subprocess.Popen[bytes]":
    try:
        return _spare.pop()
    except IndexError:
        return _launch()


def _launch(*modules: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        # -P keeps the working directory, which may be a stranger's, off the import path.
        [sys.executable, "-P", "-W", "ignore", "-m", __package__, *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        # Ctrl-C must reach this process alone, which then has the worker cancel its query.
        start_new_session=True,
    )
