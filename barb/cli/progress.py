"""Long work's progress and time left, on standard error if that is a terminal."""

import math
import sys
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressLine:
    """Call it with the work done and the total. `close` takes the line away."""

    def __init__(self) -> None:
        self._stage, self._done, self._total = 0, 0, 0
        self._start = 0.0, 0  # the time, and the work done by then

    def __call__(self, done: int, total: int) -> None:
        if not (total and sys.stderr.isatty() and self._bar.console.is_interactive):
            return
        # Work may come in stages that each count from nothing, and at their own speeds.
        if not self._stage or done < self._done or self._done == self._total != total:
            self._stage, self._start = self._stage + 1, (monotonic(), done)
        self._done, self._total = done, total
        since, before = self._start
        left = ""
        if before < done < total:
            seconds = math.ceil((monotonic() - since) * (total - done) / (done - before))
            left = f"{seconds // 60}:{seconds % 60:02} left"
        step = f"Step {self._stage}" if self._stage > 1 else ""
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, step=step, left=left)
        self._bar.start()

    def close(self) -> None:
        if self._stage:
            self._bar.live.stop()
        self._stage = 0

    @cached_property
    def _bar(self) -> "Progress":
        from rich import progress  # here, so that scripts needn't wait for it
        from rich.console import Console

        bar = progress.Progress(
            "{task.fields[step]}",
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            "{task.fields[left]}",
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("")
        return bar
