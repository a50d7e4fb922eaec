"""What a service is asked for, and what it gives back."""

from dataclasses import dataclass, field

import pandas as pd

from barb.data.import_log import ImportLog, Progress
from barb.data.saving import Destination
from barb.errors import BarbError
from barb.market.store import Store
from barb.market.timeframes import Timeframe
from barb.settings import Profile

TIMEOUT_SECONDS = 30


class Throttled(BarbError):
    """The service wants a pause, and may ban an address that asks again."""


@dataclass(frozen=True)
class DownloadRequest:
    store: Store
    symbol: str
    source: str
    ticker: str
    interval: str  # 1m, 5m, 1h or 1d, as the services spell them
    start: pd.Timestamp | None  # None: as far back as the service goes, or is usual
    replace: bool
    now: pd.Timestamp
    progress: Progress
    log: ImportLog = field(default_factory=ImportLog)

    @property
    def size(self) -> Timeframe:
        return Timeframe.named(self.interval)

    def destination(self, profile: Profile, timezone: str | None = None) -> Destination:
        """Where the bars go. A stock is never added to a future of its name, such as CL."""
        stored = self.store.manifest(self.symbol)
        if stored and stored.profile not in (profile, "plain"):
            raise BarbError(
                f"{self.symbol} is stored with the {stored.profile} profile, but {self.ticker} "
                f"needs the {profile} profile. Pass --symbol to store it under another name."
            )
        return Destination.find(self.store, self.symbol, None if stored else profile, timezone)


@dataclass(frozen=True)
class Download:
    bars: pd.DataFrame  # finished ones only, indexed as in the store
    profile: Profile
    timezone: str | None = None
    # By date, on today's share count: `open`, `close`, and the columns of ACTION_COLUMNS.
    days: pd.DataFrame | None = None
    stopped: BarbError | None = None  # why the bars end early, if they do
