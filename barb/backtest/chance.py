"""Does the entry beat chance? The same signals, moved round the calendar by whole days.

Moving the whole series keeps the signals' number, spacing and clustering, and leaves them in the
same market, so neither a trend nor a burst of signals passes for skill. See docs/edge-or-luck.md.
"""

from dataclasses import dataclass, replace

import numpy as np

from barb.backtest import fills
from barb.backtest.batches import Report, in_batches
from barb.backtest.engine import Run
from barb.backtest.orders import with_orders
from barb.backtest.records import Book
from barb.market.bars import Floats, Ints
from barb.market.sessions import DAY

MAX_SHIFTS = 1_000
MAX_SHIFTED_ORDERS = 30_000_000  # in all: a very busy entry gets fewer shifts
MIN_SHIFTS = 39  # with fewer, p can hardly fall under 0.05
MIN_TRADES = 20
NEARLY_EVERY_DAY = 0.9
# A longer shift wraps a signal round to just before the prices that caused it: hindsight.
LONGEST_SHIFT = 0.9
SEED = 20_240_101
TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class ChanceTest:
    p_value: float | None
    shifts: int = 0
    why_none: str = ""
    # The bars held in place of exit_when, if that was the harder test.
    timed_exit: int | None = None


def chance_test(run: Run, report: Report) -> ChanceTest:
    if len(run.ledger) < MIN_TRADES:
        return _too_few(len(run.ledger), MIN_TRADES, "trades")
    book = run.plan.book
    calendar = _Calendar(run, book)
    if calendar.busy_share >= NEARLY_EVERY_DAY:
        why = f"the entry fires on {calendar.busy_share:.0%} of days, too many to test by shifting"
        return ChanceTest(None, why_none=why)
    test = calendar.test(report)
    if test.p_value is None or book.exits.min() == fills.NEVER:
        return test
    # An exit on a condition bends the results of the entries that it was made for more than those
    # of shifted ones, which flatters a dip buyer. So the entry must also pass with a timed exit.
    bars = max(1, round(run.metrics.avg_bars_held) - 1)
    legs = book.legs.copy()
    legs["exit_bars"] = np.minimum(legs["exit_bars"], bars)
    timed_book = book._replace(legs=legs, exits=np.full_like(book.exits, fills.NEVER))
    timed = replace(_Calendar(run, timed_book).test(report), timed_exit=bars)
    return timed if (timed.p_value or 0) > test.p_value else test


def _too_few(found: int, needed: int, what: str) -> ChanceTest:
    return ChanceTest(None, why_none=f"{TOO_FEW}, with {found} of the {needed} {what} needed")


def _score(pnl: Floats) -> float:
    """Mean over standard deviation a trade."""
    if len(pnl) < 2:
        return np.nan
    mean, spread = float(pnl.mean()), float(pnl.std(ddof=1))
    return mean / spread if spread > 1e-9 * abs(mean) else np.copysign(np.inf, mean) if mean else 0


class _Calendar:
    """Moves a run's orders by whole days (or weeks, for weekly bars), keeping their time of day."""

    def __init__(self, run: Run, book: Book) -> None:
        self.plan, self.view, self.book = run.plan, run.view, book
        rows, orders = self.view.rows, self.book.orders
        first, last = run.plan.timeline.period_rows
        days, day_of_row = np.unique(rows.day[first : last + 1], return_inverse=True)
        clock = rows.clock[first : last + 1] * rows.size.intraday
        self.days, self.first_row = len(days), first
        self.row_moments = day_of_row * DAY + clock
        self.order_moments = self.row_moments[orders["row"] - first]
        self.busy_share = len(np.unique(self.order_moments // DAY)) / self.days
        legs = self.book.legs[orders["leg"]]
        self.sign, self.at_close = legs["sign"], legs["style"] == fills.AT_CLOSE
        parts = book.parts["unit"].reshape(-1, fills.MAX_PARTS)[:, : book.part_levels.shape[1]]
        self.part_is_price = (parts == fills.PRICE)[orders["leg"]]
        self.anchor = self._signed_price(orders["row"])

    def test(self, report: Report) -> ChanceTest:
        count = min(MAX_SHIFTS, max(2 * MIN_SHIFTS, MAX_SHIFTED_ORDERS // len(self.book.orders)))
        possible = np.arange(1, int(LONGEST_SHIFT * self.days))
        shifts = np.random.default_rng(SEED).permutation(possible)[:count]
        scores = np.array(in_batches(self._score_after, shifts.tolist(), report))
        scores = scores[~np.isnan(scores)]
        if len(scores) < MIN_SHIFTS:
            return _too_few(len(scores), MIN_SHIFTS, "shifts")
        as_good = len(scores) - int((scores < self._score_after(0) - 1e-12).sum())
        return ChanceTest((1 + as_good) / (1 + len(scores)), len(scores))

    def _signed_price(self, rows: Ints) -> Floats:
        """The price that each order's levels are measured from, were it on that row."""
        bars = self.view.rows
        return np.asarray(self.sign * np.where(self.at_close, bars.close[rows], bars.open[rows]))

    def _score_after(self, shift: int) -> float:
        moments = (self.order_moments + shift * DAY) % (self.days * DAY)
        places = np.minimum(self.row_moments.searchsorted(moments), len(self.row_moments) - 1)
        orders = self.book.orders.copy()
        orders["row"] = self.first_row + places
        moved_by = self._signed_price(orders["row"]) - self.anchor
        for level in ("price", "stop_price", "target_price"):
            orders[level] += moved_by
        parts = self.book.part_levels + self.part_is_price * moved_by[:, None]
        kept = self.row_moments[places] == moments  # a short day may lack that bar
        ledger = self.plan.work(with_orders(self.book, orders[kept], parts[kept]))
        return _score((ledger.money if self.plan.money_leads else ledger.points).pnl)
