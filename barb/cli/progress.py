"""Long work's progress and time left, on standard error if that is a terminal."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from barb.contract.pace import Pace

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressLine:
    """Call it with the work done and the total. `close` takes the line away."""

    def __init__(self) -> None:
        self._pace = Pace()

    def __call__(self, done: int, total: int) -> None:
        if not (total and sys.stderr.isatty() and self._bar.console.is_interactive):
            return
        self._pace.report(done, total)
        self._bar.update(
            self._bar.task_ids[0], completed=done, total=total, description=self._pace.text
        )
        self._bar.start()

    def close(self) -> None:
        if self._pace.total:
            self._bar.live.stop()
        self._pace = Pace()

    @cached_property
    def _bar(self) -> "Progress":
        from rich import progress  # here, so that scripts needn't wait for it
        from rich.console import Console

        bar = progress.Progress(
            progress.BarColumn(),
            "{task.description}",
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("")
        return bar
