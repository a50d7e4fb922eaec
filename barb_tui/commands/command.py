"""What a command is."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from barb.contract.backend import Feature
from barb_tui.screens.picker import PickerOption
from barb_tui.session import Session

Words = Sequence[str]


@dataclass(frozen=True)
class Command:
    name: str
    usage: str  # its arguments; in brackets if it runs without them
    summary: str
    run: Callable[[Session, Words], Awaitable[None]]
    waits: bool = False  # for the work in hand, as a question does; the others run at once
    needs: Feature | None = None
    key: str = ""
    choices: Callable[[Session], Sequence[PickerOption]] = lambda _: ()  # words and flags
    takes_files: bool = False

    def why_off(self, session: Session) -> str | None:
        return session.why_not(self.needs) if self.needs else None

    @property
    def runs_bare(self) -> bool:
        return not self.usage or self.usage.startswith("[")
