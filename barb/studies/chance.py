"""Does the timing beat chance? Whether the positions held foretold the moves that followed.

With no edge, the next move is a coin toss whatever is held, so the sum of positions times moves is
a fair game, whose spread is known from the moves' sizes. That holds for any rules at all, since
none can see ahead. See docs/edge-or-luck.md.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from barb.compiling import compiled
from barb.expressions.scope import Check, never_stop
from barb.ledger.fills import OPEN
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position, PositionPnl
from barb.market.bars import Days, Floats, Ints
from barb.studies.sensitivity import rerun

MIN_TRADES = 20
MAX_UNSETTLED = 0.25  # of the trades
MIN_UNUSUAL = 0.05  # of the risk taken
_OTHER_DAYS = 180  # on either side
TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class ChanceTest:
    p_value: float | None
    why_none: str = ""
    obstacle: Literal["too few", "unsettled", "too brief", "no timing", "can't test"] = "too few"


def chance_test(*ledgers: Ledger, check: Check = never_stop) -> ChanceTest:
    """Several ledgers, each over days of its own, are tested as one record."""
    ledgers = tuple(map(_among_other_days, ledgers))
    positions = [position for ledger in ledgers for position in ledger.positions]
    trades, size = sum(map(len, ledgers)), positions[0].prices.bars.size
    if trades < MIN_TRADES:
        return ChanceTest(None, f"{TOO_FEW}, with {trades} of the {MIN_TRADES} trades needed")
    changed = sum(each.changed for ledger in ledgers for each in rerun(ledger, check, "path"))
    if changed > MAX_UNSETTLED * trades:
        why = f"{size} bars can't settle {changed:,} of {trades:,} trades"
        return ChanceTest(None, why, "unsettled")
    if (brief := sum(map(_brief, positions))) > MAX_UNSETTLED * trades:
        why = f"{brief:,} of {trades:,} trades lie inside one {size} bar"
        return ChanceTest(None, why, "too brief")

    first = min(ledger.days[0] for ledger in ledgers)
    by_day = np.zeros(max(position.prices.days[-1] for position in positions) + 1 - first)
    parts = (part for ledger in ledgers for part in ledger.equity.parts)
    variance, risk = np.sum([_add_timing(part, by_day, int(first)) for part in parts], axis=0)
    if variance <= MIN_UNUSUAL * risk:
        why = "it holds much the same every day, so there is no timing to test"
        return ChanceTest(None, why, "no timing")
    # Where a day's moves run on from each other, luck is wider than they show one by one.
    luck = math.sqrt(max(variance, float(by_day @ by_day)))
    return ChanceTest(math.erfc(by_day.sum() / luck / math.sqrt(2)) / 2)


def _among_other_days(ledger: Ledger) -> Ledger:
    """Real trades may span so few days that all their moves would be taken for drift."""
    if ledger.positions[0].times is None:
        return ledger
    positions = []
    for position in ledger.positions:
        days = position.prices.days
        period = position.prices.bars.between(days[0] - _OTHER_DAYS, days[-1] + _OTHER_DAYS)
        prices = replace(position.prices, first=period.start, last=period.stop - 1)
        positions.append(replace(position, prices=prices))
    return replace(ledger, positions=positions)


def _brief(position: Position) -> int:
    if position.times is not None:
        return 0
    moves = _moves(position)
    return int((moves[position.entries] == moves[position.exits]).sum())


def _moves(position: Position) -> Ints:
    """A bar is two moves: to its open, and to its close. A fill inside one counts from the next."""
    fills = position.fills
    return np.maximum.accumulate(2 * fills["bar"] + np.where(fills["phase"] == OPEN, 1, 2))


class _Moves(NamedTuple):
    open: Floats
    close: Floats
    day: Days
    first: int
    last: int
    roll_bars: Ints
    shifts: Floats
    ex_bars: Ints
    dividends: Floats


def _add_timing(part: PositionPnl, by_day: Floats, first_day: int) -> tuple[float, float]:
    position, prices, bars = part.position, part.position.prices, part.position.prices.bars
    held = position.postings["held"] * part.scale[position.postings["trade"]]
    hours = bars.clock[prices.first : prices.last + 1].astype(np.int64) // bars.size.seconds
    period, rolls = (prices.first, prices.last), (prices.roll_bars, prices.shifts)
    paid = prices.ex_bars, prices.dividends
    tape = _Moves(bars.open, bars.close, bars.day, *period, *rolls, *paid)
    times, own_days = np.bincount(hours).astype(float), by_day[bars.day[prices.first] - first_day :]
    return _timing(tape, hours, times, _moves(position), held, _inside(part), own_days)


def _inside(part: PositionPnl) -> Floats:
    """On each bar, what its fills made by its close. Only real fills count: a simulated one's
    price inside a bar is a guess."""
    position, prices, fills = part.position, part.position.prices, part.position.fills
    if position.times is None:
        return np.empty(0)
    size = fills["quantity"] * part.scale[position.postings["trade"]]
    gains = size * (prices.bars.close[fills["bar"]] - fills["price"])
    bars = prices.last + 1 - prices.first
    return np.asarray(np.bincount(fills["bar"] - prices.first, gains, bars), dtype=float)


@compiled()
def _timing(
    tape: _Moves,
    hours: Ints,
    times: Floats,
    moves: Ints,
    held: Floats,
    inside: Floats,
    by_day: Floats,
) -> tuple[float, float]:
    """Adds up each day's gain from timing. Returns its variance, and that of the plain positions.

    `hours` is each bar's time of day, and `times` how often each comes. `held` starts at `moves`.
    The gain is the position less the usual one so far, times the move less the mean one from here
    on. Means over all the days would know the future, and flatter one who buys slow dips.
    """
    seen, usual, owed = np.zeros(len(times)), np.zeros((len(times), 2)), np.zeros((len(times), 2))
    position = variance = risk = 0.0
    fill = roll = 0
    ex = np.searchsorted(tape.ex_bars, tape.first)
    for bar in range(tape.first, tape.last + 1):
        while roll < len(tape.roll_bars) and tape.roll_bars[roll] <= bar:
            roll += 1
        hour = hours[bar - tape.first]
        seen[hour] += 1
        prices = tape.close[max(bar - 1, 0)], tape.open[bar], tape.close[bar]
        paid = 0.0
        while ex < len(tape.ex_bars) and tape.ex_bars[ex] == bar:
            paid, ex = paid + tape.dividends[ex], ex + 1
        for half in range(2):
            while fill < len(moves) and moves[fill] <= 2 * bar + half:
                position, fill = held[fill], fill + 1
            move = prices[half + 1] - prices[half] + (0.0 if half else paid)
            price = abs(prices[half] - tape.shifts[roll])
            usual[hour, half] += (position - usual[hour, half]) / seen[hour]
            unusual = position - usual[hour, half]
            # Taking the mean move off is the same as selling this much, spread over the days left.
            owed[hour, half] += unusual * price / (times[hour] - seen[hour] + 1)
            gain = (unusual - owed[hour, half] / price) * move if price > 0 else 0.0
            if half and len(inside):
                gain += inside[bar - tape.first]
            by_day[tape.day[bar] - tape.day[tape.first]] += gain
            variance += gain**2
            risk += (position * move) ** 2
    return variance, risk
