"""Clock windows, and where they fall in a trading day."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from barb.errors import BarbError, did_you_mean

DAY = 86_400
WHOLE_DAY = "all"

Sessions = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Window:
    """A half-open stretch of the trading day, in seconds from the day's start."""

    name: str
    start: int
    end: int


def parse_clock(text: str) -> int:
    """Seconds since midnight of a time such as '09:30'."""
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00$)):([0-5][0-9])(:00)?", text.strip())
    if not match:
        raise BarbError(f"'{text}' is not a time of day. Write it like '09:30'.")
    return int(match[1]) * 3600 + int(match[2]) * 60


def format_clock(seconds: float) -> str:
    hours, minutes = divmod(int(seconds) % DAY // 60, 60)
    return f"{hours:02}:{minutes:02}"


class TradingHours:
    """An instrument's named sessions, and the time of day at which its trading day starts."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = {name.casefold(): (name, *span) for name, span in sessions.items()}
        spans = {key: (parse_clock(a), parse_clock(b)) for key, (_, a, b) in self._sessions.items()}
        deciding = [spans["eth"]] if "eth" in spans else spans.values()
        # Hours that don't run through midnight leave the trading day as the calendar day.
        self.day_start = min((start for start, end in deciding if start >= end), default=0) % DAY

    @property
    def default_session(self) -> str:
        return "RTH" if "rth" in self._sessions else WHOLE_DAY

    @property
    def extended(self) -> Window | None:
        """ETH, outside which the market is shut."""
        return self.window("ETH") if "eth" in self._sessions else None

    def clock(self, text: str) -> int:
        """Seconds from the trading day's start to a time such as '09:30'."""
        return (parse_clock(text) - self.day_start) % DAY

    def label(self, clock: float) -> str:
        """The inverse of `clock`."""
        return format_clock(clock + self.day_start)

    def window(self, session: str | None) -> Window:
        """A named session, a span such as '09:30-10:30', or for None the default session."""
        name = (session or self.default_session).strip()
        if name.casefold() in self._sessions:
            name, start, end = self._sessions[name.casefold()]
        elif name.casefold() == WHOLE_DAY:
            return Window(WHOLE_DAY, 0, DAY)
        elif ":" in name and name.count("-") == 1:
            start, end = name.split("-")
        else:
            names = [*(known for known, _, _ in self._sessions.values()), WHOLE_DAY]
            raise BarbError(
                f"Unknown session '{name}'.{did_you_mean(name, names)} "
                f"Use {', '.join(names)} or a span such as '09:30-10:30'."
            )
        window = Window(name, self.clock(start), self.clock(end) or DAY)
        if window.start >= window.end:
            raise BarbError(
                f"'{name}' must end after it starts, within one trading day; "
                f"the trading day starts at {format_clock(self.day_start)}."
            )
        return window
