"""The line above the prompt: a spinner while Barb works, and the lines waiting their turn."""

from collections.abc import Sequence

from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_ASCII_SPINNER = "|/-\\"
_FRAME_SECONDS = 0.15
_WAITING_SHOWN = 3


class Activity(Widget):
    """It has a timer only while it spins, so an idle app writes nothing."""

    def __init__(self, ascii_only: bool) -> None:
        super().__init__()
        self._frames = _ASCII_SPINNER if ascii_only else SPINNER
        self._frame = 0
        self._label = ""
        self._waiting: Sequence[str] = ()
        self._timer: Timer | None = None

    def show(self, label: str, waiting: Sequence[str]) -> None:
        resized = len(waiting) != len(self._waiting)
        self._label, self._waiting = label, waiting
        if label and not self._timer:
            self._timer = self.set_interval(_FRAME_SECONDS, self._spin)
        elif self._timer and not label:
            self._timer.stop()
            self._timer = None
        self.refresh(layout=resized)

    def _spin(self) -> None:
        self._frame = (self._frame + 1) % len(self._frames)
        self.refresh()

    def render(self) -> Content:
        if not self._label:
            return Content(" ")
        lines = [Content.assemble((self._frames[self._frame], "$primary"), f" {self._label}")]
        lines += [
            Content(f"  next: {' '.join(line.split())}") for line in self._waiting[:_WAITING_SHOWN]
        ]
        if len(self._waiting) > _WAITING_SHOWN:
            lines.append(Content(f"  and {len(self._waiting) - _WAITING_SHOWN} more"))
        return Content("\n").join(lines)
