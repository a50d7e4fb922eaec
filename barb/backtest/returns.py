"""A ledger in percent of its capital, and buying and holding beside it."""

import math

import numpy as np

from barb.backtest.ledger import Equity, Ledger, drawdowns
from barb.market.bars import Floats
from barb.market.calendar import is_weekend
from barb.market.sessions import DAY

DAYS_A_YEAR = 365.25
_TRADING_DAYS_A_YEAR = 252


def held_instead(ledger: Ledger, shift: float) -> Floats | None:
    """Each day's P&L, in money, had the capital bought the period's first open and held.

    `shift` is what later rolls added to that price.
    """
    opened = float(ledger.bars.open[ledger.first])
    if ledger.capital is None or opened - shift <= 0:
        return None
    return ledger.capital * (ledger.bars.close[ledger.day_ends] - opened) / (opened - shift)


def years_of(ledger: Ledger) -> float:
    return int(ledger.days[-1] - ledger.days[0]) / DAYS_A_YEAR


def percent_figures(money: Equity, held: Floats | None) -> dict[str, float | None]:
    capital = money.ledger.capital
    if capital is None:
        return {}
    years = years_of(money.ledger)
    figures = _growth(money.curve, capital, years) | _risk_adjusted(money, capital)
    if held is not None:
        figures |= {f"benchmark_{n}": v for n, v in _growth(held, capital, years).items()}
    return figures


def _growth(curve: Floats, capital: float, years: float) -> dict[str, float | None]:
    falls, growth = drawdowns(curve), max(0.0, 1 + float(curve[-1]) / capital)
    # A few lucky days, compounded over a year, can be more than a float holds.
    annual = years > 0 and (growth <= 1 or math.log(growth) / years < 700)
    return {
        "return_pct": 100 * float(curve[-1]) / capital,
        "cagr_pct": 100 * (growth ** (1 / years) - 1) if annual else None,
        "max_drawdown_pct": 100 * float((falls / (capital + curve + falls)).max()),
    }


def _risk_adjusted(money: Equity, capital: float) -> dict[str, float | None]:
    equity = np.append(capital, capital + money.day_closes)
    if len(equity) < 3 or equity.min() <= 0:  # a return on nothing has no meaning
        return {}
    returns = equity[1:] / equity[:-1] - 1
    annual = float(returns.mean()) * math.sqrt(_marks_a_year(money.ledger))
    spread = float(returns.std(ddof=1))
    downside = math.sqrt(np.mean(np.minimum(returns, 0) ** 2))
    return {
        "sharpe": annual / spread if spread > 1e-15 else None,
        "sortino": annual / downside if downside > 1e-15 else None,
    }


def _marks_a_year(ledger: Ledger) -> float:
    bars = ledger.bars
    if bars.size.seconds > DAY:
        return round(DAYS_A_YEAR * DAY / bars.size.seconds)
    on_weekends = is_weekend(bars.days).mean()
    return 365 if on_weekends > 0.2 else _TRADING_DAYS_A_YEAR
