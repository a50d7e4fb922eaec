"""What a service is asked for, and what it gives back."""

from dataclasses import dataclass, field

import pandas as pd

from barb.data.import_log import ImportLog, Progress
from barb.errors import BarbError
from barb.market.timeframes import Timeframe
from barb.settings import Profile

TIMEOUT_SECONDS = 30


class Throttled(BarbError):
    """The service wants a pause, and may ban an address that asks again."""


@dataclass(frozen=True)
class DownloadRequest:
    ticker: str
    interval: str  # 1m, 5m, 1h or 1d, as both services spell them
    start: pd.Timestamp | None  # None: as far back as the service goes, or is usual
    stored_until: pd.Timestamp | None  # the earliest end among the symbol's stored bar sizes
    now: pd.Timestamp
    progress: Progress
    log: ImportLog

    @property
    def size(self) -> Timeframe:
        return interval_size(self.interval)


@dataclass(frozen=True)
class Download:
    bars: pd.DataFrame  # finished ones only, indexed as in the store
    profile: Profile
    timezone: str | None = None
    # By date: `close` on today's share count, and `split`, the new shares for each old one.
    days: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["close", "split"]))
    stopped: BarbError | None = None  # why the bars end early, if they do


def interval_size(interval: str) -> Timeframe:
    return Timeframe.named("daily" if interval == "1d" else interval)
