"""Slow set-up: a bar on a terminal, and elsewhere a line."""

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from nlsql.events import Progress
from nlsql.output.console import plain, printable


class ProgressView:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._task: str | None = None
        self._bars: Bars | None = None

    def show(self, progress: Progress) -> None:
        if progress.share == 1 or progress.task != self._task:
            self._stop()
        for line in progress.outcome:
            self._console.print(plain(line, "dim"), soft_wrap=True)
        if progress.share == 1:
            return
        if self._console.is_interactive:
            self._draw(progress)
        elif progress.share is not None and progress.task != self._task:
            self._console.print(plain(f"{progress.task}…", "dim"))
        self._task = progress.task

    def _draw(self, progress: Progress) -> None:
        if self._bars is None:
            text = TextColumn("{task.description}", markup=False)
            columns = (text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
            self._bars = Bars(
                *columns, console=self._console, transient=True, redirect_stdout=False
            )
            self._bars.add_task(printable(progress.task), total=None)
            self._bars.start()
        if progress.share is not None:
            self._bars.update(self._bars.task_ids[0], total=1, completed=progress.share)

    def _stop(self) -> None:
        if self._bars:
            self._bars.stop()
        self._task = self._bars = None
