"""An account's returns, where money may be paid in or taken out along the way."""

import numpy as np

from barb.ledger.fills import END
from barb.ledger.ledger import Ledger
from barb.market.bars import Floats, Ints, month_numbers, run_starts

DAYS_A_YEAR = 365.25
_EMPTY = 1e-4  # of money: float noise, after all was taken out


def time_weighted(ledger: Ledger) -> Floats:
    """What one unit of money that was there throughout is worth at each day's close."""
    capital, deposits, closes = ledger.capital or 0, ledger.deposits, ledger.worth
    day = np.minimum(ledger.days.searchsorted([row.day for row in deposits]), len(closes) - 1)
    amounts = np.array([row.amount for row in deposits])
    stated = np.array([row.equity_before for row in deposits], dtype=float)
    at_close = (closes - ledger.booked(deposits))[day] + amounts.cumsum() - amounts
    before = np.where(np.isnan(stated), at_close, stated)
    # Each link runs from one deposit or close to the next.
    ends, starts = np.insert(closes, day, before), np.insert(closes, day, before + amounts)
    starts = np.append(capital, starts[:-1])
    links = np.divide(ends, starts, out=np.ones(len(ends)), where=starts > _EMPTY)
    return np.delete(np.maximum(links, 0).cumprod(), day + np.arange(len(day)))


def days_with_money(ledger: Ledger) -> int:
    """How many of the ledger's days passed before the last of the money was taken out."""
    if not ledger.deposits or abs(ledger.worth[-1]) > _EMPTY:
        return len(ledger.days)
    return int(ledger.days.searchsorted(ledger.deposits[-1].day, "right"))


def money_weighted(ledger: Ledger) -> float | None:
    """The yearly rate at which the capital and the deposits would have grown to the final equity:
    the internal rate of return."""
    amounts = np.array([ledger.capital or 0, *(row.amount for row in ledger.deposits)])
    days = np.array([ledger.days[0], *(row.day for row in ledger.deposits)])
    years = (days[-1] if abs(ledger.worth[-1]) <= _EMPTY else ledger.days[-1]) - days
    years = years / DAYS_A_YEAR

    def too_high(log_rate: float) -> bool:
        return bool(amounts @ np.exp(log_rate * years) > max(ledger.worth[-1], 0))

    low, high = -3.0, 3.0
    if too_high(low) or not too_high(high):
        return None
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (low, middle) if too_high(middle) else (middle, high)
    return float(np.expm1(low))


def yearly_returns(ledger: Ledger) -> tuple[Ints, Floats]:
    """Each calendar year, and its time-weighted return."""
    years = month_numbers(ledger.days[: days_with_money(ledger)]) // 12 + 1970
    last_days = run_starts(years)[1:] - 1
    grown = np.append(1, time_weighted(ledger)[last_days])
    return years[last_days], grown[1:] / np.where(grown[:-1] > 0, grown[:-1], np.nan) - 1


def turnover(ledger: Ledger) -> float:
    """The lesser of all purchases and all sales, each as a share of that day's equity. So money
    that is only put to work, or only taken out, is no turnover."""
    worth, sides = np.where(ledger.worth > _EMPTY, ledger.worth, np.inf), np.zeros(2)
    for position in ledger.positions:
        fills = position.fills
        day = ledger.days.searchsorted(position.prices.bars.day[fills["bar"]])
        shares = position.traded_quantity * position.traded * position.point_value / worth[day]
        shares = shares[fills["reason"] != END]
        sides += shares[shares > 0].sum(), -shares[shares < 0].sum()
    return float(sides.min())
