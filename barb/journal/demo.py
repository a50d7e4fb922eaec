"""A synthetic trader's fills on DEMO, so that a review can be seen with no file.

The entries are coin tosses. The trader takes profits early, and trades bigger after two losses.
"""

from datetime import date
from functools import cache
from random import Random

import pandas as pd

from barb.market.bars import day_number
from barb.market.demo import demo_market
from barb.market.instruments import DEMO
from barb.market.timeframes import NANOS

_FIRST_DAY, _LAST_DAY = date(2024, 9, 3), date(2024, 12, 20)
_FEE = 2.1  # a contract, on each fill


@cache
def demo_fills() -> pd.DataFrame:
    market, chance = demo_market(), Random(7).random
    bars, opens = market.histories[0].bars, market.instrument.hours.clock("09:30")
    rows = []
    for day in bars.days[
        (bars.days >= day_number(_FIRST_DAY)) & (bars.days <= day_number(_LAST_DAY))
    ]:
        today, losses = bars.between(day, day), 0
        bar = today.start + int(bars.clock[today].searchsorted(opens))
        for _ in range(int(5 * chance()) if bar + 390 < today.stop else 0):
            bar += 1 + int(30 * chance())
            side, size, entry = 1 if chance() < 0.6 else -1, 2 if losses >= 2 else 1, bars.open[bar]
            target, stop, last = 8 + 10 * chance(), 15 + 25 * chance(), bar + 45
            rows.append((bars.time[bar] + int(5 * chance()) * NANOS, side * size, entry))
            while bar < last and -stop < side * (bars.close[bar] - entry) < target:
                bar += 1
            rows.append(
                (bars.time[bar] + (55 + int(5 * chance())) * NANOS, -side * size, bars.close[bar])
            )
            losses += side * (bars.close[bar] - entry) < 0
    fills = pd.DataFrame(rows, columns=["time", "quantity", "price"]).astype({"quantity": float})
    return fills.assign(
        **dict.fromkeys(("account", "symbol", "contract", "digest"), DEMO),
        profile="futures",
        currency="$",
        point_value=market.instrument.point_value,
        fee=_FEE * fills["quantity"].abs(),
        closes=False,
    )
