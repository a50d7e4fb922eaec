"""Does the timing beat chance? Whether the positions held foretold the moves that followed.

With no edge, the next move is a coin toss whatever is held, so the sum of positions times moves is
a fair game, whose spread is known from the moves' sizes. That holds for any rules at all, since
none can see ahead. See docs/edge-or-luck.md.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from barb.backtest.engine import Run
from barb.backtest.fills import OPEN
from barb.backtest.ledger import Ledger
from barb.backtest.readings import other_path, trades_changed
from barb.backtest.records import Tape
from barb.compiling import compiled
from barb.market.bars import Floats, Ints

MIN_TRADES = 20
MAX_UNSETTLED = 0.25  # of the trades
MIN_UNUSUAL = 0.05  # of the risk taken
TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class ChanceTest:
    p_value: float | None
    why_none: str = ""
    obstacle: Literal["too few", "unsettled", "too brief", "no timing"] = "too few"


def chance_test(*runs: Run) -> ChanceTest:
    """Several runs, each over days of its own, are tested as one record."""
    trades, size = sum(len(run.ledger) for run in runs), runs[0].ledger.bars.size
    if trades < MIN_TRADES:
        return ChanceTest(None, f"{TOO_FEW}, with {trades} of the {MIN_TRADES} trades needed")
    if (changed := sum(map(_unsettled, runs))) > MAX_UNSETTLED * trades:
        why = f"{size} bars can't settle {changed:,} of {trades:,} trades"
        return ChanceTest(None, why, "unsettled")
    if (brief := sum(_brief(run.ledger) for run in runs)) > MAX_UNSETTLED * trades:
        why = f"{brief:,} of {trades:,} trades lie inside one {size} bar"
        return ChanceTest(None, why, "too brief")

    gains, variances, risks = zip(*map(_timing_of, runs), strict=True)
    by_day, variance = np.concatenate(gains), sum(variances)
    if variance <= MIN_UNUSUAL * sum(risks):
        why = "it holds much the same every day, so there is no timing to test"
        return ChanceTest(None, why, "no timing")
    # Where a day's moves run on from each other, luck is wider than they show one by one.
    luck = math.sqrt(max(variance, float(by_day @ by_day)))
    return ChanceTest(math.erfc(by_day.sum() / luck / math.sqrt(2)) / 2)


def _unsettled(run: Run) -> int:
    run.plan.signals.scope.check()
    other = other_path(run.plan)
    return trades_changed(run.ledger, other) if other else 0


def _brief(ledger: Ledger) -> int:
    moves = _moves(ledger)
    return int((moves[ledger.entries] == moves[ledger.exits]).sum())


def _moves(ledger: Ledger) -> Ints:
    """A bar is two moves: to its open, and to its close. A fill inside one counts from the next."""
    fills = ledger.fills
    return np.maximum.accumulate(2 * fills["bar"] + np.where(fills["phase"] == OPEN, 1, 2))


def _timing_of(run: Run) -> tuple[Floats, float, float]:
    ledger, bars = run.ledger, run.ledger.bars
    held = ledger.fills["held"] * run.equity.scale[ledger.fills["trade"]]
    hours = bars.clock[ledger.first : ledger.last + 1].astype(np.int64) // bars.size.seconds
    times = np.bincount(hours).astype(float)
    return _timing(run.plan.timeline.tape, hours, times, _moves(ledger), held)


@compiled()
def _timing(
    tape: Tape, hours: Ints, times: Floats, moves: Ints, held: Floats
) -> tuple[Floats, float, float]:
    """Each day's gain from timing; the gain's variance; and that of the positions as they were.

    `hours` is each bar's time of day, and `times` how often each comes. `held` starts at `moves`.
    The gain is the position less the usual one so far, times the move less the mean one from here
    on. Means over all the days would know the future, and flatter one who buys slow dips.
    """
    by_day = np.zeros(tape.day[tape.last] - tape.day[tape.first] + 1)
    seen, usual, owed = np.zeros(len(times)), np.zeros((len(times), 2)), np.zeros((len(times), 2))
    position = variance = risk = 0.0
    fill = roll = 0
    for bar in range(tape.first, tape.last + 1):
        while roll < len(tape.roll_bars) and tape.roll_bars[roll] <= bar:
            roll += 1
        hour = hours[bar - tape.first]
        seen[hour] += 1
        prices = tape.close[max(bar - 1, 0)], tape.open[bar], tape.close[bar]
        for half in range(2):
            while fill < len(moves) and moves[fill] <= 2 * bar + half:
                position, fill = held[fill], fill + 1
            move, price = prices[half + 1] - prices[half], abs(prices[half] - tape.shifts[roll])
            usual[hour, half] += (position - usual[hour, half]) / seen[hour]
            unusual = position - usual[hour, half]
            # Taking the mean move off is the same as selling this much, spread over the days left.
            owed[hour, half] += unusual * price / (times[hour] - seen[hour] + 1)
            gain = (unusual - owed[hour, half] / price) * move if price > 0 else 0.0
            by_day[tape.day[bar] - tape.day[tape.first]] += gain
            variance += gain**2
            risk += (position * move) ** 2
    return by_day, variance, risk
