"""Runs every variant, picks the best on the earlier days, and checks it on the later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from barb.backtest import fills
from barb.backtest.batches import Report, in_batches
from barb.backtest.engine import Run, simulate
from barb.backtest.grid import Value, Variant, blamed_on
from barb.backtest.metrics import total
from barb.backtest.orders import plan_orders, tape_of
from barb.backtest.signals import Signals
from barb.backtest.trades import tidy
from barb.errors import FieldError
from barb.market.bars import Floats
from barb.market.market import View

SEEN_SHARE = 0.7
MIN_DAYS = 10


@dataclass(frozen=True)
class Score:
    variant: Variant
    total_trades: int
    total_pnl: float
    seen_trades: int
    seen_pnl: float  # as if the data ended with the seen days


@dataclass(frozen=True)
class Choice:
    """The best variant on the seen days, and how it and its neighbours then did."""

    best: Score
    unseen: Run
    neighbours: list[tuple[Score, float]]  # each with its P&L on the unseen days


def split(view: View) -> tuple[View, View]:
    """The days on which to choose, and the days kept back."""
    days = view.base.days
    days = days[(days >= view.first_day) & (days <= view.last_day)]
    if len(days) < MIN_DAYS:
        raise FieldError({"period": f"A sweep needs {MIN_DAYS} trading days, not {len(days)}."})
    seen = int(len(days) * SEEN_SHARE + 1e-9)
    return replace(view, last_day=int(days[seen - 1])), replace(view, first_day=int(days[seen]))


def score_all(view: View, variants: Sequence[Variant], report: Report) -> list[Score]:
    """Keeps only totals, so memory doesn't grow with variants times bars."""
    signals, tape, last_seen = Signals(view), tape_of(view), tape_of(split(view)[0]).last

    def score(place: int) -> Score:
        variant = variants[place]
        try:
            book = plan_orders(signals, variant.strategies).book
        except FieldError as error:
            raise blamed_on(variant.params, error) from None
        trades, _ = fills.fill_orders(tape, book)
        seen = _cut_short(trades, book, tape, last_seen)
        return Score(variant, len(trades), total(tidy(trades["pnl"])), len(seen), total(tidy(seen)))

    # Variants with the same entry run together, while its signals are still remembered.
    order = sorted(range(len(variants)), key=lambda i: [s.entry for s in variants[i].strategies])
    scores = dict(zip(order, in_batches(score, order, report), strict=True))
    return [scores[place] for place in range(len(variants))]


def _cut_short(trades: fills.Records, book: fills.Book, tape: fills.Tape, last: int) -> Floats:
    """Each trade's P&L had the data ended at that bar: one still open leaves at its close."""
    closed = int(trades["exit_bar"].searchsorted(last, "right"))
    pnl: Floats = trades["pnl"][:closed]
    for trade in trades[closed : closed + 1]:
        leg = book.legs[book.orders["leg"][trade["order"]]]
        if trade["entry_bar"] + (leg["style"] == fills.AT_CLOSE) <= last:
            left = trade["sign"] * tape.close[last] - leg["slippage"]
            pnl = np.append(pnl, left - trade["entry"] - leg["commission"])
    return pnl


def choose(
    view: View, scores: Sequence[Score], params: Mapping[str, Sequence[Value]], group_by: str | None
) -> Choice | None:
    """None if no variant traded on the seen days."""
    best = max((s for s in scores if s.seen_trades), key=lambda s: s.seen_pnl, default=None)
    if best is None:
        return None
    signals = Signals(split(view)[1])
    neighbours = [
        (score, simulate(signals, score.variant.strategies).metrics.total_pnl)
        for score in _neighbours(best, scores, params)
    ]
    return Choice(best, simulate(signals, best.variant.strategies, group_by), neighbours)


def _neighbours(
    best: Score, scores: Sequence[Score], params: Mapping[str, Sequence[Value]]
) -> list[Score]:
    """The variants one step away in one parameter: numbers by size, the rest as listed."""
    wanted = []
    for name, listed in params.items():
        values = list(listed) if any(isinstance(v, str) for v in listed) else sorted(listed)
        place = values.index(best.variant.params[name])
        near = values[max(place - 1, 0) : place] + values[place + 1 : place + 2]
        wanted += [{**best.variant.params, name: value} for value in near]
    return [score for score in scores if score.variant.params in wanted]
