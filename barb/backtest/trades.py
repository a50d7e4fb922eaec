"""The trades of a backtest, as columns and as objects."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.backtest import fills
from barb.market.bars import Floats
from barb.market.market import View


@dataclass(frozen=True)
class Trade:
    entry_date: date  # trading days
    exit_date: date
    direction: str
    entry_price: float  # slippage included
    exit_price: float
    pnl: float  # points a contract, after all costs
    exit_reason: str
    bars_held: int  # signal bars, the entry's and the exit's both counted
    entry_time: datetime  # the base bars' stamps
    exit_time: datetime
    stop: float | None  # the first stop
    target: float | None
    mae: float  # the furthest against the trade, in points
    mfe: float
    contracts: int
    pnl_money: float | None  # None where the point value is unknown


def tidy(values: Floats) -> Floats:
    """Without float noise, so that a scratch is exactly zero."""
    return np.round(values, 10) + 0.0


@dataclass(frozen=True, eq=False)
class TradeLog:
    view: View
    records: fills.Records

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def pnl(self) -> Floats:
        return tidy(self.records["pnl"])

    @property
    def money_per_point(self) -> Floats | None:
        point_value = self.view.instrument.point_value
        return None if point_value is None else self.records["contracts"] * point_value

    @property
    def entry_day(self) -> NDArray[np.int32]:
        return self.view.base.day.take(self.records["entry_bar"])

    @property
    def exit_day(self) -> NDArray[np.int32]:
        return self.view.base.day.take(self.records["exit_bar"])

    @property
    def held_overnight(self) -> bool:
        return bool((self.entry_day != self.exit_day).any())

    def frame(self) -> pd.DataFrame:
        """A column for each field of Trade, with NaN for None."""
        records, base, money = self.records, self.view.base, self.money_per_point

        def price(name: str) -> Floats:
            return np.where(np.isinf(records[name]), np.nan, tidy(records["sign"] * records[name]))

        return pd.DataFrame(
            {
                "entry_date": self.entry_day.astype("datetime64[D]").astype(object),
                "exit_date": self.exit_day.astype("datetime64[D]").astype(object),
                "direction": np.where(records["sign"] > 0, "long", "short"),
                "entry_price": price("entry"),
                "exit_price": price("exit"),
                "pnl": self.pnl,
                "exit_reason": np.array(fills.EXIT_REASONS)[records["reason"]],
                "bars_held": records["bars_held"],
                "entry_time": base.stamps(records["entry_bar"]),
                "exit_time": base.stamps(records["exit_bar"]),
                "stop": price("stop"),
                "target": price("target"),
                "mae": tidy(records["mae"]),
                "mfe": tidy(records["mfe"]),
                "contracts": np.minimum(records["contracts"], 2**53).astype(np.int64),
                "pnl_money": np.nan if money is None else np.round(self.pnl * money, 6),
            }
        )

    def trades(self) -> list[Trade]:
        frame = self.frame()
        with_nones = frame.astype(object).where(frame.notna(), None)
        return [Trade(*row) for row in with_nones.itertuples(index=False)]
