"""Closed trades, placed on the stored bars where they fit, and the ledger that they make."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from barb.amounts import in_currency, money_in, share_in
from barb.expressions.scope import Others
from barb.journal.contracts import StoredBars, bars_for, family_of, instrument_of, rows_by
from barb.ledger.fills import Prices
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market import Instrument
from barb.market.bars import Bars, Flags, Floats, Ints
from barb.market.frames import to_bars
from barb.market.timeframes import MINUTE, NANOS
from barb.notes import Note, counted, finding, warning
from barb.settings import Settings

_AT_ONCE = 5 * NANOS  # for the parts of an order, and for the copies of a trade
_NEAR = 0.0002  # of the price: a micro, or an order's average, may lie a little outside its bar


class Traded(NamedTuple):
    instrument: Instrument
    stored: StoredBars | None


@dataclass(frozen=True, eq=False)
class Trading:
    """Each fill has a `trade`, a place among `traded` in `market`, and a `bar` there or -1."""

    fills: pd.DataFrame
    traded: Sequence[Traded]

    @classmethod
    def of(cls, fills: pd.DataFrame, settings: Settings, markets: Others) -> Self:
        """From the fills of closed trades. One without a fee gets the saved commission."""
        market, bar = np.zeros((2, len(fills)), dtype=np.int64)
        saved, traded = np.full(len(fills), np.nan), list[Traded]()
        kinds = rows_by(fills, ["symbol", "profile", "point_value", "currency"])
        for (symbol, profile, point_value, currency), rows in kinds.items():
            own, instrument = fills.iloc[rows], instrument_of(symbol, profile, settings)
            instrument = replace(instrument, point_value=point_value, currency=currency)
            stored = bars_for(instrument, own["time"].to_numpy(), markets)
            market[rows], bar[rows] = len(traded), _placed(own, stored) if stored else -1
            traded.append(Traded(instrument, stored))
            if (commission := instrument.saved_costs.get(symbol, {}).get("commission")) is not None:
                each = money_in(commission) / 2 + share_in(commission) * own["price"] * point_value
                saved[rows] = own["quantity"].abs() * each
        saved[fills["fee"].notna()] = np.nan
        return cls(fills.assign(market=market, bar=bar, saved_fee=saved), traded)

    def only(self, kept: Flags | pd.Series) -> "Trading":
        """Some of `trades`."""
        chosen = self.fills["trade"].isin(self.trades.index[kept])
        return self if chosen.all() else Trading(self.fills[chosen], self.traded)

    @cached_property
    def _by_entry(self) -> pd.DataFrame:
        fills = self.fills.assign(on_bars=self.fills["bar"] >= 0)
        fills["held"] = fills.groupby("trade")["quantity"].cumsum().abs()
        first = fills.drop_duplicates("trade").set_index("trade")
        last = fills.drop_duplicates("trade", keep="last").set_index("trade")
        trades = first[["account", "symbol", "contract", "market", "on_bars", "day"]].assign(
            entered=first["time"],
            left=last["time"],
            exit_day=last["day"],
            sign=np.sign(first["quantity"]),
            size=fills.groupby("trade")["held"].max().round(9),
        )
        at_once = fills["time"] - fills["trade"].map(trades["entered"]) <= _AT_ONCE
        trades["entry_size"] = fills[at_once].groupby("trade")["held"].max().round(9)
        worth = (first["price"] * first["point_value"]).abs()  # of one contract or share
        trades["entry_value"] = worth * trades["entry_size"]
        trades["value"] = worth * trades["size"]
        trades["minutes_held"] = (trades["left"] - trades["entered"]) / NANOS / 60
        return trades.sort_values(["entered", "left"], kind="stable")

    @cached_property
    def _positions(self) -> list[tuple[Position, Ints]]:
        """With their trades. One holds any that don't overlap, so that there are few."""
        found, rows = [], self.fills.groupby("trade").indices
        for (market, on_bars), places in rows_by(self._by_entry, ["market", "on_bars"]).items():
            (instrument, stored), trades = self.traded[market], self._by_entry.iloc[places]
            own = self.fills.iloc[np.concatenate([rows[trade] for trade in trades.index])]
            times = own["time"].to_numpy()
            if stored and on_bars:
                bar, prices = own["bar"].to_numpy(), stored.prices
                period = prices.bars.between(prices.bars.day[bar.min()], prices.bars.day[bar.max()])
                prices = replace(prices, first=period.start, last=period.stop - 1)
            else:
                made, bar = minutes_of(times, own["price"].to_numpy(), instrument)
                prices = Prices(instrument, made, 0, len(made) - 1)
            price = own["price"].to_numpy() + prices.shift_at(bar)
            fee = own["fee"].fillna(own["saved_fee"]).fillna(0).to_numpy()
            lanes = pd.Series(_lanes(trades), trades.index)
            for lane, mine in own.groupby(own["trade"].map(lanes)).indices.items():
                quantity = own["quantity"].to_numpy()[mine]
                position = Position.of(
                    instrument, prices, bar[mine], quantity, price[mine], fee[mine]
                )
                if "reason" in own:  # of a what-if's exits
                    given, reasons = own["reason"].to_numpy(float)[mine], position.fills["reason"]
                    position.fills["reason"] = np.where(np.isnan(given), reasons, given)
                numbers = lanes.index[lanes == lane].to_numpy()
                found.append((replace(position, times=times[mine]), numbers))
        return found

    @cached_property
    def ledger(self) -> Ledger:
        paid = self.fills[["fee", "saved_fee"]].notna().any(axis=None)
        return Ledger([position for position, _ in self._positions], after_costs=bool(paid))

    @cached_property
    def trades(self) -> pd.DataFrame:
        """In the ledger's order, by their numbers."""
        order = self.ledger.merged([trades for _, trades in self._positions])
        return self._by_entry.loc[order].assign(pnl=self.ledger.money.pnl)

    @cached_property
    def copies(self) -> Flags:
        """The trades that repeat one of another account, as a trade copier makes them."""
        trades, families = self._by_entry, [min(family_of(i)) for i, _ in self.traded]
        if trades["account"].nunique() == 1:
            return np.zeros(len(trades), dtype=bool)
        # By market and side: the entry, the exit and the accounts of each trade just begun.
        recent = defaultdict[tuple[str, float], list[tuple[int, int, set[int]]]](list)
        copies, columns = [], trades[["account", "market", "sign", "entered", "left"]]
        for trade, account, market, sign, entered, left in columns.itertuples():
            alike = recent[families[market], sign]
            alike[:] = [each for each in alike if entered - each[0] <= _AT_ONCE]
            for _, ended, accounts in alike:
                if account not in accounts and abs(left - ended) <= _AT_ONCE:
                    accounts.add(account)
                    copies.append(trade)
                    break
            else:
                alike.append((entered, left, {account}))
        return np.asarray(self.trades.index.isin(copies))

    def notes(self) -> Iterator[Note]:
        """Where the fees came from, and which trades have no bars."""
        fills, count = self.fills, len(self.trades)
        free = fills["fee"].isna() & fills["saved_fee"].isna()
        if fills["fee"].notna().any():
            yield Note("Fees are as in the export.")
        if (saved := fills[fills["saved_fee"].notna()]).size:
            total = in_currency(f"{saved['saved_fee'].sum():,.2f}", self.ledger.contract.currency)
            yield finding(f"{total} of the fees are your saved commission: the file has none.")
        if free.any():
            symbol, unpaid = fills["symbol"][free].mode()[0], fills["trade"][free].nunique()
            yield warning(
                f"The file has no fees for {_some(unpaid, count)}. Set commission under "
                f"[instruments.{symbol}] in the settings."
            )
        on_bars = self.trades["on_bars"]
        if len(symbols := self.trades["symbol"][~on_bars].unique()):
            listed = ", ".join(symbols[:6]) + (" and others" if len(symbols) > 6 else "")
            some = f"{_some((~on_bars).sum(), count)} ({listed})"
            yield Note(f"No MAE, MFE or chart for {some}: no stored bars match the prices.")
        for market in self.trades["market"][on_bars].unique():
            instrument, stored = self.traded[market]
            if stored and (own := stored.market.instrument.symbol) != instrument.symbol:
                yield Note(f"{instrument.symbol} uses the bars of {own}.")


def minutes_of(times: Ints, prices: Floats, instrument: Instrument) -> tuple[Bars, Ints]:
    """A bar for each minute that holds one of these moments, and each moment's bar."""
    series = pd.Series(prices, pd.to_datetime(times, utc=True)).sort_index(kind="stable")
    frame = series.groupby(pd.DatetimeIndex(series.index).floor("min")).ohlc()
    bars = to_bars(frame.assign(volume=np.nan), MINUTE, instrument)
    return bars, bars.time.searchsorted(times, "right") - 1


def _placed(fills: pd.DataFrame, stored: StoredBars) -> Ints:
    """The bars of the trades that fit throughout: near a roll they may be another contract's."""
    bars, price = stored.bars, fills["price"].to_numpy()
    bar = stored.locate(fills["time"].to_numpy())
    near = stored.miss(bar, price) <= np.maximum(bars.high[bar] - bars.low[bar], _NEAR * abs(price))
    shifts = pd.Series(np.where(near, stored.prices.shift_at(bar), np.inf), fills["trade"])
    highest, lowest = (shifts.groupby("trade").transform(end) for end in ("max", "min"))
    return np.where(highest - lowest == 0, bar, -1)


def _lanes(trades: pd.DataFrame) -> list[int]:
    """A number for each trade, which no trade that overlaps it has."""
    free_from: list[int] = []
    lanes = []
    for entered, left in zip(trades["entered"].tolist(), trades["left"].tolist(), strict=True):
        lane = next((n for n, free in enumerate(free_from) if free <= entered), len(free_from))
        free_from[lane : lane + 1] = [left]
        lanes.append(lane)
    return lanes


def _some(count: int, of: int) -> str:
    return "these trades" if count == of else counted(count, "trade")
