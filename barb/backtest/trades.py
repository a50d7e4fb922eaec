"""A ledger's trades, as columns and as objects."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.backtest.fills import ENTRY, EXIT_REASONS
from barb.backtest.ledger import Ledger
from barb.market.bars import Floats


@dataclass(frozen=True)
class Exit:
    """One of the fills by which a trade left."""

    time: datetime
    price: float
    quantity: float
    reason: str


@dataclass(frozen=True)
class Trade:
    entry_date: date  # trading days
    exit_date: date
    direction: str
    entry_price: float  # slippage included
    exit_price: float  # weighted by size, if it left in parts
    pnl: float  # points a contract, after all costs
    exit_reason: str  # the last exit's
    bars_held: int  # signal bars, the entry's and the exit's both counted
    entry_time: datetime  # the base bars' stamps
    exit_time: datetime
    stop: float | None  # the first stop
    target: float | None
    mae: float  # the furthest against the trade, in points
    mfe: float
    contracts: int  # the whole part of quantity
    pnl_money: float | None  # None as the metrics in money are
    quantity: float = 1.0
    r: float | None = None  # pnl over the distance to the first stop
    exits: tuple[Exit, ...] = ()


def trade_frame(ledger: Ledger, in_money: bool, limit: int | None = None) -> pd.DataFrame:
    """A column for each field of Trade but `exits`, with NaN for None."""
    fills, holdings, tidy = ledger.fills, ledger.holdings, ledger.points.tidy

    def price(name: str) -> Floats:
        return np.where(np.isinf(holdings[name]), np.nan, tidy(ledger.sign * holdings[name]))

    moved = (fills["price"] - ledger.entry_price[fills["trade"]]) * fills["quantity"]
    columns: dict[str, NDArray[Any]] = {
        "entry_date": ledger.entry_day,
        "exit_date": ledger.exit_day,
        "direction": ledger.sign,
        "entry_price": tidy(ledger.entry_price),
        "exit_price": tidy(ledger.entry_price + ledger.by_trade(moved) / ledger.quantity),
        "pnl": ledger.points.pnl,
        "exit_reason": ledger.reason,
        "bars_held": holdings["bars_held"],
        "entry_time": ledger.entry_bar,
        "exit_time": ledger.exit_bar,
        "stop": price("stop"),
        "target": price("target"),
        "mae": ledger.mae,
        "mfe": ledger.mfe,
        "contracts": np.minimum(ledger.quantity, 2**53).astype(np.int64),
        "pnl_money": ledger.money.pnl if in_money else np.full(len(ledger), np.nan),
        "quantity": ledger.quantity,
        "r": ledger.r,
    }
    kept = {name: column[:limit] for name, column in columns.items()}
    return pd.DataFrame(kept).assign(
        entry_date=kept["entry_date"].astype("datetime64[D]").astype(object),
        exit_date=kept["exit_date"].astype("datetime64[D]").astype(object),
        direction=np.where(kept["direction"] > 0, "long", "short"),
        exit_reason=np.array(EXIT_REASONS)[kept["exit_reason"]],
        entry_time=ledger.bars.stamps(kept["entry_time"]),
        exit_time=ledger.bars.stamps(kept["exit_time"]),
    )


def exits_of(ledger: Ledger, limit: int | None = None) -> list[tuple[Exit, ...]]:
    """For each trade."""
    ends = ledger.exits[:limit] + 1
    fills = ledger.fills[: ends[-1] if len(ends) else 0]
    fills = fills[fills["reason"] != ENTRY]
    exits = list(
        map(
            Exit,
            ledger.bars.stamps(fills["bar"]),
            ledger.points.tidy(fills["price"]).tolist(),
            fills["quantity"].tolist(),
            (EXIT_REASONS[reason] for reason in fills["reason"]),
        )
    )
    edges = [0, *(ends - np.arange(1, len(ends) + 1))]  # less the entries so far
    return [tuple(exits[start:end]) for start, end in pairwise(edges)]


def trades_of(ledger: Ledger, in_money: bool) -> list[Trade]:
    frame = trade_frame(ledger, in_money)
    cells = frame.astype(object).where(frame.notna(), None)
    cells["exits"] = pd.Series(exits_of(ledger), dtype=object)
    return [Trade(*row) for row in cells.itertuples(index=False)]
