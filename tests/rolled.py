"""Synthetic futures with rolls, and the chart that each of their contracts showed."""

from dataclasses import dataclass

import pandas as pd

from barb.market import Instrument, Market
from barb.market.market import History
from barb.market.rolls import Roll, find_rolls
from tests.bars import OHLC, SESSIONS, market_of


@dataclass(frozen=True)
class Future:
    """`path` is the market's own moves. At each time in `gaps`, a dearer contract takes over."""

    path: pd.DataFrame
    gaps: dict
    symbol: str = "TEST"

    @property
    def traded(self):
        frame = self.path.copy()
        for time, gap in self.gaps.items():
            frame.loc[time:, OHLC] += gap
        return frame

    def market(self, until=None):
        frame = self.traded.loc[:until]
        raw = market_of(frame).histories[0].bars
        stored = [Roll(pd.Timestamp(time), "", "", gap) for time, gap in self.gaps.items()]
        rolls = find_rolls(raw, self.instrument, stored, named=True)
        return Market(self.instrument, [History.adjusted(raw, self.instrument, rolls, rolls)])

    def chart(self, time):
        """A market without rolls: the whole path at the prices of that moment's contract."""
        frame = self.path.copy()
        frame[OHLC] += sum(gap for at, gap in self.gaps.items() if pd.Timestamp(at) <= time)
        return Market.from_frame(frame, self.instrument)

    @property
    def instrument(self):
        return Instrument(self.symbol, sessions=SESSIONS, tick=0.25, point_value=20)
