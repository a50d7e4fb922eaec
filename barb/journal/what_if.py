"""The same entries and sizes, with other exits or with a rule that ends the day."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from barb.backtest.replay import TOO_LATE, Entries, exits_after
from barb.backtest.strategy import MAX_WHOLE, Level, Strategy
from barb.errors import BarbError, in_field
from barb.journal.contracts import rows_by
from barb.journal.entries import AtEntry, with_own_values
from barb.journal.trading import Traded, Trading, minutes_of
from barb.ledger.fills import CLOSE, EXIT_REASONS, OPEN, STOP, TARGET, WITHIN
from barb.market.bars import Flags, run_starts
from barb.market.sessions import WHOLE_DAY
from barb.market.timeframes import NANOS
from barb.notes import Note, counted, finding, warning
from barb.requests import COMMON, CONDITION, EXPRESSION, Request

# `real` is the place of the real fill that it is made from.
_NEW_FILL = {
    "real": "i8",
    "bar": "i8",
    "price": "f8",
    "quantity": "f8",
    "time": "i8",
    "reason": "f8",
}


def _as_in_a_backtest(name: str) -> Any:
    return Field(default=None, description=Strategy.model_fields[name].description)


class WhatIf(Request):
    stop_loss: Annotated[Level | None, COMMON, EXPRESSION] = _as_in_a_backtest("stop_loss")
    take_profit: Annotated[Level | None, COMMON, EXPRESSION] = _as_in_a_backtest("take_profit")
    trailing_stop: Annotated[Level | None, EXPRESSION] = _as_in_a_backtest("trailing_stop")
    breakeven_after: Annotated[Level | None, EXPRESSION] = _as_in_a_backtest("breakeven_after")
    exit_when: Annotated[str | None, CONDITION] = _as_in_a_backtest("exit_when")
    flat_at: Annotated[str | None, COMMON] = _as_in_a_backtest("flat_at")
    exits: Literal["add", "replace"] = Field(
        default="add", description="With add, a real exit that came first still holds."
    )
    quit_when: Annotated[str | None, COMMON, CONDITION] = Field(
        default=None, description="Once this holds at an entry, skip the rest of the day."
    )

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.rules or (self.quit_when and self.exits == "add")):
            raise BarbError("Give an exit, such as stop_loss, or quit_when.")
        return self

    @property
    def rules(self) -> dict[str, Any]:
        """The fields of a strategy."""
        return self.model_dump(exclude={"exits", "quit_when"}, exclude_none=True)

    def describe(self) -> str:
        given = {**self.rules, **({"quit_when": self.quit_when} if self.quit_when else {})}
        told = (
            f"{name.replace('_', ' ')} {str(v).removesuffix('.0')}" for name, v in given.items()
        )
        return ", ".join(told) + (", and none of your own exits" if self.exits == "replace" else "")


class Replayed(NamedTuple):
    trading: Trading
    # A bar doesn't say whether a level in it came before a real fill. These are the trades had
    # each such "stop" been hit, and had each such "target".
    doubtful: dict[str, Trading]
    notes: list[Note]


def replayed(trading: Trading, what_if: WhatIf | None, at_entry: AtEntry) -> Replayed:
    found = Replayed(trading, {}, [])
    if what_if and what_if.rules:
        found = _with_exits(trading, what_if, at_entry)
    condition = what_if.quit_when if what_if else None
    if not condition:
        return found
    with in_field("quit_when"):
        taken = _taken(found.trading, condition, at_entry)
        doubtful = {
            level: each.only(_taken(each, condition, at_entry))
            for level, each in found.doubtful.items()
        }
    skipped = found.trading.trades["day"][~taken]
    trades, days = counted(len(skipped), "trade"), counted(skipped.nunique(), "day")
    notes = [*found.notes, finding(f"Quitting skips {trades}, on {days}.")]
    return Replayed(found.trading.only(taken), doubtful, notes)


def _taken(trading: Trading, condition: str, at_entry: AtEntry) -> Flags:
    """A skipped trade changes the account's values for later ones, so repeat until it settles."""
    trades = trading.trades
    taken = np.ones(len(trades), dtype=bool)
    while True:
        holds = replace(at_entry, own=with_own_values(trades, taken)).holds(trading, condition)
        by_entry = trades.assign(quits=holds == 1).sort_values(["entered", "left"])
        skipped = by_entry.groupby(["account", "day"])["quits"].cummax()[trades.index].to_numpy()
        if skipped.all():
            raise BarbError("This holds at every day's first entry, so no trade is left.")
        if (taken != skipped).all():
            return taken
        taken = ~skipped


def _with_exits(trading: Trading, what_if: WhatIf, at_entry: AtEntry) -> Replayed:
    fills, count = trading.fills.assign(reason=np.nan), len(trading.trades)
    on_minutes = [bool(stored and stored.bars.size.intraday) for _, stored in trading.traded]
    usable = (fills["bar"] >= 0) & np.array(on_minutes)[fills["market"]]
    if not usable.any():
        raise BarbError("Other exits need intraday bars, and none fit these trades.")
    replays = [
        _Replay(fills[usable].iloc[rows], trading.traded[market], what_if, at_entry)
        for market, rows in rows_by(fills[usable], "market").items()
    ]
    as_traded = fills[~usable]
    as_traded = as_traded[~as_traded["trade"].isin(_begun_after(what_if.flat_at, trading))]

    def all_fills(hit: int | None) -> pd.DataFrame:
        return pd.concat([as_traded, *(each.fills(hit) for each in replays)], ignore_index=True)

    sure = all_fills(None)
    if sure.empty:
        raise BarbError(f"Every trade began after {what_if.flat_at}, so none is left.")
    reasons = Counter(EXIT_REASONS[int(n)].replace("_", " ") for n in sure["reason"].dropna())
    listed = ", ".join(f"{n:,} by {reason}" for reason, n in reasons.most_common())
    ended = f"The new exits end {reasons.total():,} of {counted(count, 'trade')}"
    notes = [
        finding(f"{ended}: {listed.replace('timeout', 'the clock')}." if listed else f"{ended}."),
        Note("New exits are measured from a trade's first fill, on the finest stored bars."),
    ]
    found = Trading(sure, trading.traded)
    if smaller := int((found.trades["size"].sub(trading.trades["size"]) < 0).sum()):
        why = "since the new exit came before you added"
        notes.append(finding(f"The size is smaller in {counted(smaller, 'trade')}, {why}."))
    if late := count - sure["trade"].nunique():
        notes.append(finding(f"Left out: {counted(late, 'trade')} begun after {what_if.flat_at}."))
    unknown = sum(each.unknown for each in replays)
    unchanged = {
        "without the bars that the new exits need": as_traded["trade"].nunique(),
        "whose new stop or target was unknown, or on the wrong side of the entry": unknown,
    }
    for why, same in unchanged.items():
        if same:
            text = f"Kept as traded: {counted(same, 'trade')} {why}."
            notes.append(warning(text, when=10 * same > count))
    levels = [STOP, TARGET] if what_if.take_profit else [STOP]
    doubtful = {EXIT_REASONS[hit]: Trading(all_fills(hit), trading.traded) for hit in levels}
    return Replayed(found, doubtful, notes)


def _begun_after(flat_at: str | None, trading: Trading) -> Iterator[int]:
    """The clock alone tells which trades would never have been made, with bars or without."""
    if flat_at is None or flat_at.strip().lower() == "close":
        return
    for market, rows in rows_by(trading.trades, "market").items():
        instrument, own = trading.traded[market].instrument, trading.trades.iloc[rows]
        minutes, places = minutes_of(own["entered"].to_numpy(), np.ones(len(own)), instrument)
        flat = instrument.hours.time(flat_at, ends=True).on(minutes.day)
        yield from own.index[(minutes.clock >= flat)[places]]


class _Exit(NamedTuple):
    bar: int
    price: float
    phase: int
    reason: int


class _Replay:
    """One market's trades, each up to the first of the new exits. Prices are back-adjusted."""

    def __init__(self, own: pd.DataFrame, traded: Traded, what_if: WhatIf, asked: AtEntry) -> None:
        instrument, stored = traded
        assert stored
        self._own, self._prices, self._what_if = own, stored.prices, what_if
        self._slippage = float(instrument.saved_costs.get(instrument.symbol, {}).get("slippage", 0))
        self._starts = run_starts(own["trade"].to_numpy())
        bar, first, rules = own["bar"].to_numpy(), self._starts[:-1], what_if.rules
        self._adjusted = own["price"].to_numpy() + stored.prices.shift_at(bar)
        if what_if.exits == "add":  # nothing matters after the real exit
            longest = int((bar[self._starts[1:] - 1] - bar[first]).max())
            rules["exit_bars"] = min(longest + 1, MAX_WHOLE)
        view = stored.market.holding([stored.history]).view(stored.bars.size, WHOLE_DAY)
        signs = np.sign(own["quantity"].to_numpy()[first])
        entries = Entries(bar[first], self._adjusted[first], signs)
        self._exits = exits_after(
            entries, rules, view, instrument, asked.names, asked.check, asked.others
        )
        self.unknown = len(first) - len(self._exits)

    def fills(self, hit: int | None) -> pd.DataFrame:
        """`hit` is STOP or TARGET, if that level in the bar of a real fill is taken to be hit."""
        own, bars, times = self._own, self._prices.bars, self._own["time"].tolist()
        real = [*zip(own["bar"], self._adjusted.tolist(), own["quantity"], strict=True)]
        exits: dict[Any, Any] = {row.Index: row for row in self._exits.itertuples()}
        rows: list[tuple[Any, ...]] = []  # the real fill that each is made from, and what it is
        for place, (start, end) in enumerate(pairwise(self._starts.tolist())):
            if (left := exits.get(place)) is None:
                rows += [(n, *real[n], times[n], np.nan) for n in range(start, end)]
            elif left.bar != TOO_LATE:
                kept, (bar, price, phase, reason) = self._until_exit(real[start:end], left, hit)
                rows += [
                    (start + n, *real[start + n][:2], size, times[start + n], np.nan)
                    for n, size in kept
                ]
                if held := round(sum(size for _, size in kept), 9):
                    time = int(bars.time[bar]) + phase * (bars.size.seconds - 1) // CLOSE * NANOS
                    price -= 0 if reason == TARGET else np.sign(held) * self._slippage
                    rows.append((end - 1, bar, price, -held, max(time, rows[-1][4]), reason))
        new = pd.DataFrame(rows, columns=list(_NEW_FILL)).astype(_NEW_FILL)  # there may be none
        fills = own.iloc[new.pop("real")].reset_index(drop=True)
        share, places = (new["quantity"] / fills["quantity"]).abs(), new["bar"].to_numpy()
        return fills.assign(
            **{name: new[name] for name in ("bar", "quantity", "time", "reason")},
            price=new["price"] - self._prices.shift_at(places),
            day=bars.day[places],
            fee=fills["fee"] * share,
            saved_fee=fills["saved_fee"] * share,
        )

    def _until_exit(
        self, real: list[tuple[int, float, float]], left: Any, hit: int | None
    ) -> tuple[list[tuple[int, float]], _Exit]:
        """The real fills that come before the new exit, with their sizes; and that exit. A real
        fill at or past a level proves that the level was reached before it."""
        bars, (entry_bar, _, held) = self._prices.bars, real[0]
        sign, kept = math.copysign(1, held), [(0, held)]
        most = max(map(abs, accumulate(quantity for _, _, quantity in real)))

        def passed(price: float, bar: int, phase: int) -> _Exit | None:
            if sign * price <= left.stop:
                return _Exit(bar, sign * left.stop, phase, STOP)
            if sign * price >= left.target:
                return _Exit(bar, sign * left.target, phase, TARGET)
            return None

        def touched(bar: int) -> _Exit | None:
            furthest = bars.low if (sign > 0) == (hit == STOP) else bars.high
            return None if hit is None else passed(furthest[bar], bar, WITHIN)

        if at_once := touched(entry_bar):
            return kept, at_once
        simulated = _Exit(left.bar, left.price, left.phase, left.reason)
        end = passed(bars.close[entry_bar], entry_bar, CLOSE) or simulated
        for place, (bar, price, quantity) in enumerate(real[1:], 1):
            beyond = sign * (price - end.price) * (1 if end.reason == TARGET else -1) >= 0
            inside = end.phase == WITHIN and (beyond or (hit == STOP and end.reason != TARGET))
            if bar > end.bar or (bar == end.bar and (end.phase == OPEN or inside)):
                break
            if reached := touched(bar) or passed(price, bar, WITHIN):
                return kept, reached
            if self._what_if.exits == "replace":  # its adds stay, up to the most that it held
                quantity = sign * max(0, min(sign * quantity, most - abs(held)))
            if quantity:
                kept.append((place, quantity))
                held += quantity
        return kept, end
