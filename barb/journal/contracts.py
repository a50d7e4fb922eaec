"""What a platform's symbol stands for, and the stored bars that show its prices."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.ledger.fills import Prices
from barb.market import Instrument, Market
from barb.market.bars import Bars, Days, Flags, Floats, Ints, day_date
from barb.market.frames import trading_days
from barb.market.instruments import contracts_on, find_instrument
from barb.market.market import History
from barb.market.timeframes import DAILY, NANOS
from barb.settings import Settings


def instrument_of(symbol: str, profile: str, settings: Settings) -> Instrument:
    """A stock may share its ticker with a future, as CL and ES do."""
    if profile in ("futures", "stock"):
        return find_instrument(symbol, settings, "futures" if profile == "futures" else "stock")
    return find_instrument(symbol, settings)


def rows_by(frame: pd.DataFrame, by: Any) -> dict[Any, Any]:
    """The places of each group's rows."""
    return dict(frame.groupby(by).indices)


def span_of(days: pd.Series) -> str:
    return " to ".join(dict.fromkeys(str(day_date(day)) for day in (days.min(), days.max())))


def family_of(instrument: Instrument) -> list[str]:
    """Itself, and the real contracts that trade at its prices."""
    return [instrument.symbol, *([] if instrument.synthetic else contracts_on(instrument))]


def days_of(times: Ints, instrument: Instrument) -> Days:
    days = trading_days(pd.to_datetime(times, utc=True), instrument)
    return days.to_numpy("datetime64[D]").astype(np.int32)


class StoredBars(NamedTuple):
    """The stored bars on which a contract's fills can be placed."""

    market: Market
    history: History
    prices: Prices

    @classmethod
    def of(cls, market: Market, history: History) -> "StoredBars":
        bars = history.bars
        rolls = bars.time.searchsorted(history.roll_times), history.shifts
        return cls(market, history, Prices(market.instrument, bars, 0, len(bars) - 1, *rolls))

    @property
    def bars(self) -> Bars:
        return self.history.bars

    def locate(self, times: Ints) -> Ints:
        """The bar that holds each moment, or -1."""
        bars = self.bars
        if not bars.size.intraday:
            days = days_of(times, self.market.instrument)
            places = bars.day.searchsorted(days, "right") - 1
            return np.where(bars.day[places] == days, places, -1)
        places = bars.time.searchsorted(times, "right") - 1
        return np.where(times - bars.time[places] < bars.size.seconds * NANOS, places, -1)

    def miss(self, places: Ints, prices: Floats) -> Floats:
        """How far outside its bar each price lies; infinitely far without one."""
        bars, prices = self.bars, prices + self.prices.shift_at(places)
        outside = np.maximum(bars.low[places] - prices, prices - bars.high[places])
        return np.where(places < 0, np.inf, np.maximum(outside, 0))

    def covers(self, times: Ints) -> Flags:
        bars = self.bars
        end = int(bars.time[-1]) + bars.size.seconds * NANOS
        return (times >= int(bars.time[0])) & (times < end)


def bars_for(instrument: Instrument, times: Ints, markets: Others) -> StoredBars | None:
    """Of its own bars and its family's, as NQ's are MNQ's: the finest that cover enough."""
    found = []
    for symbol in family_of(instrument):
        with suppress(BarbError):
            market = markets(symbol)
            if {market.instrument.profile, instrument.profile} != {"stock", "futures"}:
                usable = (history for history in market.histories if history.bars.size <= DAILY)
                found += [StoredBars.of(market, history) for history in usable]
    enough = max([1, *(stored.covers(times).sum() / 2 for stored in found)])
    ample = (stored for stored in found if stored.covers(times).sum() >= enough)
    return min(ample, key=lambda stored: stored.bars.size, default=None)
