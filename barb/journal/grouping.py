"""Fills into trades: flat to flat, for each account and contract."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.journal.contracts import days_of, instrument_of, rows_by
from barb.market.bars import Days, Floats, day_date, day_number
from barb.market.dividends import CorporateActions, is_nearer_to_split
from barb.market.store import Store
from barb.notes import Note, counted, finding, warning
from barb.settings import Settings


class Unfinished(NamedTuple):
    """A position whose start or end the files lack, and whose fills are left out."""

    account: str
    contract: str
    day: int  # of its last fill, if it was open before; or else of its first
    held: float  # at the end; 0 if it was open before
    later_days: int = 0  # on which the account went on trading this contract

    def note(self) -> Note:
        day = day_date(self.day)
        if not self.held:
            return finding(
                f"Left out: a position in {self.contract} that was open before the export starts, "
                f"with its fills up to {day}."
            )
        held = f"{'long' if self.held > 0 else 'short'} {abs(self.held):,.10g} {self.contract}"
        text = f"Left out: a position that is still open, {held} since {day}"
        if not self.later_days:
            return finding(f"{text}.")
        return warning(
            f"{text}, with the fills of {counted(self.later_days, 'later day')}. If you were flat "
            "since, a fill is missing: import an export that starts earlier."
        )


def grouped(fills: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[Unfinished]]:
    """The fills of closed trades, one trade after another, with its number in `trade`. A fill that
    crosses zero becomes two, which share its fee."""
    trades: list[list[tuple[int, float]]] = []
    unfinished, day, shares = [], np.zeros(len(fills), dtype=np.int32), np.ones(len(fills))
    for (account, contract), rows in rows_by(fills, ["account", "contract"]).items():
        own = fills.iloc[rows]
        instrument = instrument_of(own["symbol"].iloc[0], own["profile"].iloc[0], settings)
        day[rows] = days = days_of(own["time"].to_numpy(), instrument)
        if instrument.has_shares and (stored := Store(settings).manifest(instrument.symbol)):
            shares[rows] = _shares_after_splits(own, days, stored.actions)
            own = own.assign(quantity=own["quantity"] * shares[rows])
        for found, held in _flat_to_flat(own, days):
            if held == 0:
                trades.append([(rows[place], quantity) for place, quantity in found])
            elif held is None:
                unfinished.append(Unfinished(account, contract, days[found[-1][0]], 0))
            else:
                since = days[found[0][0] :]
                later = len(np.unique(since)) - 1
                unfinished.append(Unfinished(account, contract, since[0], held, later))
    places = [place for trade in trades for place, _ in trade]
    fills = fills.assign(
        day=day, quantity=fills["quantity"] * shares, price=fills["price"] / shares
    )
    closed = fills.iloc[places].reset_index(drop=True)
    quantity = np.array([quantity for trade in trades for _, quantity in trade])
    return closed.assign(
        trade=np.repeat(np.arange(len(trades)), [len(trade) for trade in trades]),
        fee=closed["fee"] * quantity / closed["quantity"],
        quantity=quantity,
    ), unfinished


def _shares_after_splits(own: pd.DataFrame, days: Days, actions: CorporateActions) -> Floats:
    """What a share of each fill became, in splits through which the stock was held. An export
    whose prices show no such step is on one share count already."""
    quantity, price, shares = own["quantity"].to_numpy(), own["price"].to_numpy(), np.ones(len(own))
    for day, split in sorted(actions.splits.items()):
        after = days.searchsorted(day_number(day))
        if after < len(own) and round((quantity * shares)[:after].sum(), 9):
            step = price[after - 1] / shares[after - 1] / price[after]
            shares[:after] *= split.ratio if is_nearer_to_split(step, split.ratio) else 1
    return shares


def _flat_to_flat(
    own: pd.DataFrame, days: Days
) -> Iterator[tuple[list[tuple[int, float]], float | None]]:
    """Runs of fills, each with what is held after it; None if it was open before its file."""
    quantities: Floats = own["quantity"].to_numpy()
    closes, files = own["closes"].tolist(), own["digest"].tolist()
    if not any(closes) and (end := _end_of_earlier_position(quantities, days)) is not None:
        yield [(end, 0.0)], None
        start = end + 1
    else:
        start = 0
    done: list[list[tuple[int, float]]] = []
    earlier: dict[str, int] = {}  # by file: the last fill of what was open before it
    trade: list[tuple[int, float]] = []
    held = 0.0
    for place, quantity in enumerate(quantities[start:].tolist(), start):
        after = round(held + quantity, 9)
        crosses = held * after < 0
        if closes[place] and after * quantity > 0 and not (crosses and _reverses(own, place)):
            # It closes more than the file opened, so the account was never flat until now.
            while done and files[done[-1][-1][0]] == files[place]:
                done.pop()
            earlier[files[place]], trade, held = place, [], 0.0
            continue
        trade.append((place, -held if crosses else quantity))
        if crosses or after == 0:
            done.append(trade)
            trade = [(place, after)] if crosses else []
        held = after
    yield from (([(place, 0.0)], None) for place in earlier.values())
    yield from ((closed, 0.0) for closed in done)
    if trade:
        yield trade, held


def _reverses(own: pd.DataFrame, place: int) -> bool:
    """Whether the next fill on the other side is an exit too, and so of what this one opened."""
    quantities = own["quantity"].to_numpy()[place:]
    others = np.flatnonzero(quantities[:1000] * quantities[0] < 0)
    return bool(len(others) and own["closes"].iloc[place + others[0]])


def _end_of_earlier_position(quantities: Floats, days: Days) -> int | None:
    """For a file that doesn't mark its exits. One who seems to end each of several days with the
    very same position is a day trader whose export starts inside a trade."""
    held = quantities.cumsum().round(9)
    at_day_ends = held[np.diff(days, append=-1) != 0]
    if held[-1] == 0 or len(at_day_ends) < 2 or (at_day_ends != held[-1]).any():
        return None
    return int(np.argmax(held == held[-1]))
