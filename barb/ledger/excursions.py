"""How far real trades went against and ahead. A bar doesn't say what came before a fill in it."""

from typing import NamedTuple

import numpy as np

from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market.bars import Floats


class ExcursionBounds(NamedTuple):
    """Of each trade's running P&L, in money before commission. `at_least` goes by the fills and
    the whole bars between them, and `at_most` by the bars that hold a fill too."""

    mae_at_least: Floats
    mae_at_most: Floats
    mfe_at_least: Floats
    mfe_at_most: Floats


def excursion_bounds(ledger: Ledger) -> ExcursionBounds:
    columns = zip(*map(_bounds, ledger.positions), strict=True)
    return ExcursionBounds(*(ledger.merged(each).round(6) + 0.0 for each in columns))


def _bounds(position: Position) -> ExcursionBounds:
    fills, bars, held = position.fills, position.prices.bars, position.postings["held"]
    bar, price = fills["bar"], fills["price"]
    following = np.append(bar[1:], bar[-1])
    banked = position.so_far(position.postings["pnl"] + fills["commission"])
    between = np.stack([np.minimum(bar + 1, following), following], axis=1).ravel()
    sure, possible = [price], []
    for how, ends in ((np.minimum, bars.low), (np.maximum, bars.high)):
        passed = how.reduceat(ends[: bar[-1] + 1], between)[::2]
        sure.append(np.where(following > bar + 1, passed, price))
        possible += [ends[bar], ends[following]]
    found = []
    for side in (-1, 1):
        for prices in (sure, sure + possible):
            pnl = banked + held * (np.array(prices) - position.postings["cost"])
            furthest = np.maximum.reduceat((side * pnl).max(axis=0), position.entries)
            found.append(furthest * position.point_value)
    return ExcursionBounds(*found)
