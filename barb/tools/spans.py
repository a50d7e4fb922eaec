"""Whether backtests on several symbols cover the same days."""

from collections.abc import Mapping
from datetime import date

from barb.backtest.returns import DAYS_A_YEAR
from barb.market.bars import day_date
from barb.market.market import View
from barb.notes import warning

_SHARED_DAYS = 0.9  # of the whole span


def days_of(view: View) -> tuple[date, date]:
    return day_date(view.first_day), day_date(view.last_day)


def unlike_days(spans: Mapping[str, tuple[date, date]]) -> list[str]:
    """A warning if the first and last days differ enough to decide the order."""
    if not spans:
        return []
    firsts, lasts = map(sorted, zip(*spans.values(), strict=True))
    if lasts[0] - firsts[-1] >= _SHARED_DAYS * (lasts[-1] - firsts[0]):
        return []
    years = {name: (last - first).days / DAYS_A_YEAR for name, (first, last) in spans.items()}
    short, *_, long = sorted(years, key=years.__getitem__)
    repair = f"for the same days set period {firsts[-1]}:{lasts[0]}"
    return [
        warning(
            f"The spans differ, from {years[short]:.1f} years ({short}) to {years[long]:.1f} "
            f"({long}): {repair if firsts[-1] <= lasts[0] else 'no day is common to all'}."
        )
    ]
