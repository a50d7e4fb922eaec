"""What a service is asked for, and what it gives back."""

from dataclasses import dataclass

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
    actions_since: pd.Timestamp | None  # from when stored bars lack their dividends and splits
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
    # By date, on today's share count: `open`, `close`, and the columns of ACTION_COLUMNS.
    days: pd.DataFrame | None = None
    stopped: BarbError | None = None  # why the bars end early, if they do


def interval_size(interval: str) -> Timeframe:
    return Timeframe.named("daily" if interval == "1d" else interval)
