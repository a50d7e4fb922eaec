"""Fills into trades: flat to flat, for each account and contract."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.journal.contracts import days_of, instrument_of, rows_by
from barb.market.bars import Days, Floats, day_date, day_number
from barb.market.dividends import CorporateActions, is_nearer_to_split
from barb.market.store import Store
from barb.notes import Note, counted, finding, warning
from barb.settings import Settings

_Trade = list[tuple[int, float]]  # the place of each fill, and how much of it is this trade's


class Unfinished(NamedTuple):
    """A position whose start or end the files lack, and whose fills are left out."""

    account: str
    contract: str
    day: int  # of its last fill, if it was open before; or else of its first
    held: float = 0  # at the end; 0 if it was open before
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
    trades: list[_Trade] = []
    unfinished, day, shares = [], np.zeros(len(fills), dtype=np.int32), np.ones(len(fills))
    for (account, contract), rows in rows_by(fills, ["account", "contract"]).items():
        own = fills.iloc[rows]
        instrument = instrument_of(own["symbol"].iloc[0], own["profile"].iloc[0], settings)
        day[rows] = days = days_of(own["time"].to_numpy(), instrument)
        if instrument.has_shares and (stored := Store(settings).manifest(instrument.symbol)):
            shares[rows] = _shares_after_splits(own, days, stored.actions)
            own = own.assign(quantity=own["quantity"] * shares[rows])
        earlier, closed_trades, still_open = _flat_to_flat(own, days)
        trades += [[(rows[place], size) for place, size in trade] for trade in closed_trades]
        unfinished += [Unfinished(account, contract, days[place]) for place in earlier]
        if still_open:
            since, held = days[still_open[0][0] :], sum(size for _, size in still_open)
            unfinished.append(Unfinished(account, contract, since[0], held, len(set(since)) - 1))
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


def _flat_to_flat(own: pd.DataFrame, days: Days) -> tuple[list[int], list[_Trade], _Trade]:
    """The last fills of positions from before their files, the closed trades, and the open one."""
    quantities, closes, files = (own[name].tolist() for name in ("quantity", "closes", "digest"))
    start = 0 if any(closes) else _first_whole_trade(own["quantity"].to_numpy(), days)
    earlier = {files[0]: start - 1} if start else {}
    closed, trade, held = list[_Trade](), _Trade(), 0.0
    for place, quantity in enumerate(quantities[start:], start):
        after = round(held + quantity, 9)
        crosses = held * after < 0
        if closes[place] and after * quantity > 0 and not (crosses and _reverses(own, place)):
            # It closes more than the file opened, so the account was never flat until now.
            while closed and files[closed[-1][-1][0]] == files[place]:
                closed.pop()
            earlier[files[place]], trade, held = place, [], 0.0
            continue
        trade.append((place, -held if crosses else quantity))
        if crosses or after == 0:
            closed.append(trade)
            trade = [(place, after)] if crosses else []
        held = after
    return list(earlier.values()), closed, trade


def _reverses(own: pd.DataFrame, place: int) -> bool:
    """Whether the next fill on the other side is an exit too, and so of what this one opened."""
    quantities = own["quantity"].to_numpy()[place:]
    others = np.flatnonzero(quantities[:1000] * quantities[0] < 0)
    return bool(len(others) and own["closes"].iloc[place + others[0]])


def _first_whole_trade(quantities: Floats, days: Days) -> int:
    """For a file that doesn't mark its exits. One who seems to end each of several days with the
    very same position is a day trader whose export starts inside a trade."""
    held = quantities.cumsum().round(9)
    at_day_ends = held[np.diff(days, append=-1) != 0]
    if held[-1] == 0 or len(at_day_ends) < 2 or (at_day_ends != held[-1]).any():
        return 0
    return int(np.argmax(held == held[-1])) + 1
