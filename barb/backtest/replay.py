"""Real entries, handed to the simulator to find where a strategy's exits would have ended them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from barb.backtest import loop
from barb.backtest.plan import Plan
from barb.backtest.signals import Signals, Timing
from barb.backtest.spec import Spec
from barb.errors import BarbError, FieldError
from barb.expressions.nodes import Node
from barb.expressions.registry import Accepts, Reads
from barb.expressions.scope import Check, Others
from barb.ledger.fills import CLOSE, ENTRY, TIMEOUT
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.market.market import View

TOO_LATE = -1  # in place of an exit's bar: the entry came after flat_at


class Entries(NamedTuple):
    bar: Ints
    price: Floats  # back-adjusted, as the bars are
    sign: Floats


class _RealSignals(Signals):
    fired: Ints

    def checked(self, text: str, wanted: Accepts | None, may_read: Reads = Reads.ROW) -> Node:
        node = super().checked(text, wanted, may_read)
        if Reads.ACCOUNT in node.reads_own:  # each pass knows only some of the trades
            raise BarbError("An exit can't read the account here. Use quit_when.")
        return node

    def entries(self, condition: Node, fill: Timing) -> Ints:
        return self.fired


def exits_after(
    entries: Entries,
    rules: Mapping[str, Any],
    view: View,
    contract: Instrument,
    names: Mapping[str, str],
    check: Check,
    others: Others,
) -> pd.DataFrame:
    """By each entry's place: its exit's `bar`, `price`, `phase` and `reason`, and its first `stop`
    and `target`, signed. One is missing if a level is unknown, or on the wrong side of it.

    The view's rows are its stored bars. Levels are read on the bar before an entry, and work from
    the bar after it, since its own bar doesn't say what came after the fill.
    """
    signals = _RealSignals(view, check, names, others)
    read_on = np.maximum(entries.bar - 1, 0)
    signals.fired = np.unique(read_on)
    fixed = {"entry": "true", "entry_at": "close", "slippage": 0, "commission": 0}
    try:
        spec = Spec.parse(
            {"strategy": [{**rules, **fixed, "direction": d} for d in ("long", "short")]}
        )
        plan = Plan(spec, signals, contract)
    except FieldError as error:
        raise FieldError({n.rpartition(".")[2]: why for n, why in error.fields.items()}) from None
    book, real = plan.book, plan.timeline.tape
    planned = pd.MultiIndex.from_arrays([book.orders["signal_row"], book.orders["leg"]])
    order = planned.get_indexer(pd.MultiIndex.from_arrays([read_on, (entries.sign < 0) * 1]))
    # The loop enters nothing at the close at which it would have to leave.
    last = np.minimum(book.flat_bar[0, real.day[entries.bar] - real.day[0]], real.last)
    bar = np.where(entries.bar > last, TOO_LATE, entries.bar)
    at_once = {"bar": bar, "phase": CLOSE, "reason": TIMEOUT, "price": real.close[entries.bar]}
    found = [pd.DataFrame(at_once | {"stop": -np.inf, "target": np.inf})[entries.bar >= last]]
    waiting = np.flatnonzero((order >= 0) & (entries.bar < last))
    # The loop holds one position, so an entry that comes during another waits for the next pass.
    while len(waiting):
        check()
        bars, firsts = np.unique(entries.bar[waiting], return_index=True)
        now, close = waiting[firsts], real.close.copy()
        close[bars] = entries.price[now]
        close.flags.writeable = False
        orders = book.only(order[now])
        orders.orders["row"] = bars
        filled = loop.fill_orders(real._replace(close=close), orders)
        left, held = filled.fills[filled.fills["reason"] != ENTRY], filled.holdings
        exits = {name: left[name] for name in ("bar", "phase", "reason")}
        price = np.where(left["phase"] == CLOSE, real.close[left["bar"]], left["price"])
        levels = {"price": price, "stop": held["stop"], "target": held["target"]}
        found.append(pd.DataFrame(exits | levels, now[held["order"]]))
        # In a pass without a trade none had to wait, so the loop refused them all.
        waiting = np.setdiff1d(waiting, found[-1].index if len(held) else now)
    every: pd.DataFrame = pd.concat(found)
    return every
