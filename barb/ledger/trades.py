"""A ledger's trades, as columns and as objects."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.ledger.fills import ENTRY, EXIT_REASONS
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market.bars import Floats, stamps_in


@dataclass(frozen=True)
class TradeExit:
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
    entry_price: float  # the average, slippage included
    exit_price: float  # weighted by size, if it left in parts
    pnl: float  # points a contract, after all costs
    exit_reason: str  # the last exit's
    bars_held: int  # signal bars, the entry's and the exit's both counted
    entry_time: datetime  # the base bars' stamps, or a real fill's own time
    exit_time: datetime
    stop: float | None  # the first stop; it and the target are in the entry's contract
    target: float | None
    mae: float  # the furthest against the trade, in points
    mfe: float
    contracts: int  # the whole part of quantity
    pnl_money: float | None  # None as the metrics in money are
    quantity: float
    r: float | None  # pnl over the distance to the first stop
    exits: tuple[TradeExit, ...]


def trade_frame(ledger: Ledger, limit: int | None = None) -> pd.DataFrame:
    """A column for each field of Trade but `exits`, with NaN for None."""
    positions, tidy = ledger.positions, ledger.points.tidy

    def price(name: str) -> Floats:
        own = [p.prices.traded(p.sign * p.watched[name], p.entry_bar) for p in positions]
        return np.where(np.isinf(traded := ledger.merged(own)), np.nan, tidy(traded))

    columns: dict[str, NDArray[Any]] = {
        "entry_date": ledger.entry_day,
        "exit_date": ledger.exit_day,
        "direction": ledger.sign,
        "entry_price": tidy(ledger.entry_price),
        "exit_price": tidy(ledger.merged([position.exit_price for position in positions])),
        "pnl": ledger.points.pnl,
        "exit_reason": ledger.reason,
        "bars_held": ledger.bars_held,
        "entry_time": ledger.merged([p.time_of(p.entries) for p in positions]),
        "exit_time": ledger.merged([p.time_of(p.exits) for p in positions]),
        "stop": price("stop"),
        "target": price("target"),
        "mae": ledger.mae,
        "mfe": ledger.mfe,
        "contracts": np.minimum(ledger.quantity, 2**53).astype(np.int64),
        "pnl_money": ledger.money.pnl if ledger.knows_money else np.full(len(ledger), np.nan),
        "quantity": ledger.quantity,
        "r": ledger.r,
    }
    kept = {name: column[:limit] for name, column in columns.items()}
    zone = positions[0].prices.bars.zone
    if positions[0].times is not None:
        zone = ZoneInfo(ledger.contract.timezone)
    return pd.DataFrame(kept).assign(
        entry_date=kept["entry_date"].astype("datetime64[D]").astype(object),
        exit_date=kept["exit_date"].astype("datetime64[D]").astype(object),
        direction=np.where(kept["direction"] > 0, "long", "short"),
        exit_reason=np.array(EXIT_REASONS)[kept["exit_reason"]],
        entry_time=stamps_in(zone, kept["entry_time"]),
        exit_time=stamps_in(zone, kept["exit_time"]),
    )


def exits_of(ledger: Ledger, limit: int | None = None) -> list[tuple[TradeExit, ...]]:
    """For each trade."""
    if len(ledger.positions) == 1:
        return _exits(ledger.positions[0], limit)
    exits = [each for position in ledger.positions for each in _exits(position, None)]
    return [exits[place] for place in ledger.order[:limit]]


def _exits(position: Position, limit: int | None) -> list[tuple[TradeExit, ...]]:
    ends = position.exits[:limit] + 1
    fills = position.fills[: ends[-1] if len(ends) else 0]
    leaving = fills["reason"] != ENTRY
    fills, edges = fills[leaving], [0, *leaving.cumsum()[ends - 1]]
    exits = list(
        map(
            TradeExit,
            position.prices.bars.stamps(fills["bar"]),
            position.traded[: len(leaving)][leaving].round(position.decimals).tolist(),
            np.abs(position.traded_quantity[: len(leaving)][leaving]).tolist(),
            (EXIT_REASONS[reason] for reason in fills["reason"]),
        )
    )
    return [tuple(exits[start:end]) for start, end in pairwise(edges)]


def trades_of(ledger: Ledger) -> list[Trade]:
    frame = trade_frame(ledger)
    cells = frame.astype(object).where(frame.notna(), None)
    cells["exits"] = pd.Series(exits_of(ledger), dtype=object)
    return [Trade(*row) for row in cells.itertuples(index=False)]
