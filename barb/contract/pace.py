"""How far long work has got, and how long the rest will take at its pace so far."""

import math
from dataclasses import dataclass
from time import monotonic

_SECONDS_TO_JUDGE = 1


@dataclass
class Pace:
    done: int = 0
    total: int = 0
    stage: int = 1  # work that starts counting again has gone on to its next stage
    _since: tuple[float, int] | None = None
    _seconds_left: float | None = None

    def report(self, done: int, total: int) -> None:
        if done < self.done or 0 < self.done == self.total != total:
            self.stage += 1
            self._since = self._seconds_left = None
        self.done, self.total = done, total
        if self._since is None:
            # From the first piece done, as what comes before it is mostly loading and compiling.
            self._since = (monotonic(), done) if done > 0 else None
            return
        seconds, pieces = monotonic() - self._since[0], done - self._since[1]
        if seconds >= _SECONDS_TO_JUDGE and pieces > 0:
            self._seconds_left = seconds / pieces * (total - done)

    @property
    def share(self) -> float:
        return min(max(self.done / self.total, 0), 1) if self.total > 0 else 0

    @property
    def text(self) -> str:
        """`40% · about 15 s left`"""
        text = f"{int(self.share * 100)}%" + (f" of stage {self.stage}" if self.stage > 1 else "")
        if self._seconds_left is None or self.done >= self.total:
            return text
        return f"{text} · about {_roughly(self._seconds_left)} left"


def _roughly(seconds: float) -> str:
    if seconds > 90:
        return f"{round(seconds / 60)} min"
    return f"{math.ceil(seconds) if seconds < 10 else 5 * round(seconds / 5)} s"
