"""Does the timing beat chance? Whether the positions held foretold the moves that followed.

With no edge, the next move is a coin toss whatever is held, so the sum of positions times moves is
a fair game, whose spread is known from the moves' sizes. That holds for any rules at all, since
none can see ahead. See docs/edge-or-luck.md.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from barb.backtest.batches import Report
from barb.backtest.engine import Run
from barb.backtest.fills import OPEN
from barb.backtest.readings import other_path, trades_changed
from barb.backtest.records import Tape
from barb.market.bars import Floats, Ints

MIN_TRADES = 20
MAX_UNSETTLED = 0.25  # of the trades
MIN_UNUSUAL = 0.05  # of the risk taken
TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class ChanceTest:
    p_value: float | None
    why_none: str = ""
    unsettled: bool = False  # there is none because the bars are too coarse for the trades


def chance_test(run: Run, report: Report) -> ChanceTest:
    ledger, trades = run.ledger, len(run.ledger)
    if trades < MIN_TRADES:
        return ChanceTest(None, f"{TOO_FEW}, with {trades} of the {MIN_TRADES} trades needed")
    report(0, 2)
    # A bar is two moves: to its open, and to its close. A fill inside one counts from the next.
    fills = ledger.fills
    moves = np.maximum.accumulate(2 * fills["bar"] + np.where(fills["phase"] == OPEN, 1, 2))
    unsettled = int((moves[ledger.entries] == moves[ledger.exits]).sum())
    if (other := other_path(run.plan)) is not None:
        unsettled = max(unsettled, trades_changed(ledger, other))
    if unsettled > MAX_UNSETTLED * trades:
        why = f"{ledger.bars.size} bars can't settle {unsettled:,} of the {trades:,} trades"
        return ChanceTest(None, why, unsettled=True)

    report(1, 2)
    held = fills["held"] * run.equity.scale[fills["trade"]]
    hours = ledger.bars.clock[ledger.first : ledger.last + 1] // ledger.bars.size.seconds
    times = np.bincount(hours).astype(float)
    by_day, variance, risk = _timing(run.plan.timeline.tape, hours, times, moves, held)
    if variance <= MIN_UNUSUAL * risk:
        return ChanceTest(None, "it holds much the same every day, so there is no timing to test")
    # Where a day's moves run on from each other, luck is wider than they show one by one.
    luck = math.sqrt(max(variance, by_day @ by_day))
    return ChanceTest(math.erfc(by_day.sum() / luck / math.sqrt(2)) / 2)


@njit(cache=True, nogil=True)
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
