"""A ledger's figures. The one table of them is here, for cards, summaries, exports and docs."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import numpy as np

from barb.ledger.ledger import Equity, Ledger
from barb.ledger.position import drawdowns
from barb.ledger.returns import (
    DAYS_A_YEAR,
    days_with_money,
    money_weighted,
    time_weighted,
    turnover,
)
from barb.market.bars import Flags, Floats
from barb.market.sessions import DAY
from barb.notes import warning

FEW_TRADES = 30
TOO_FEW_TO_TRUST = warning(f"Fewer than {FEW_TRADES} trades: too few to trust.")

FigureUnit = Literal["pnl", "money", "%", "ratio", "count"]  # pnl: points a contract, or money


class Figure(NamedTuple):
    label: str
    unit: FigureUnit
    meaning: str
    signed: bool = False
    heading: str = ""  # over a column, where the label is too long or vague
    mean: bool = False  # it takes one more decimal


def _figure(label: str, unit: FigureUnit, meaning: str, **format: Any) -> Any:
    return field(default=None, metadata={"figure": Figure(label, unit, meaning, **format)})


@dataclass(frozen=True, kw_only=True)
class BacktestMetrics:
    """Those in money are None where the point value is unknown and the size is fixed. Those on the
    capital are None without it."""

    total_trades: int = _figure("Trades", "count", "From flat to flat, however many fills")
    winning_trades: int = _figure("Winners", "count", "A scratch is neither a win nor a loss")
    losing_trades: int = _figure("Losers", "count", "Trades that lost after costs")
    win_rate: float = _figure("Win Rate", "%", "Winners among all trades", heading="Won")
    gross_profit: float = _figure("Gross Profit", "pnl", "The winners' sum", signed=True)
    gross_loss: float = _figure("Gross Loss", "pnl", "The losers' sum, below zero", signed=True)
    profit_factor: float = _figure("PF", "ratio", "Gross profit over gross loss")
    avg_win: float = _figure("Avg Win", "pnl", "The mean winner", signed=True)
    avg_loss: float = _figure("Avg Loss", "pnl", "The mean loser, below zero", signed=True)
    total_pnl: float = _figure("Total P&L", "pnl", "After costs", signed=True, heading="P&L")
    expectancy: float = _figure(
        "Expectancy", "pnl", "The mean trade", signed=True, heading="A trade", mean=True
    )
    marked_drawdown: float = _figure(
        "Max DD", "pnl", "The curve's deepest fall, with open trades at each day's close"
    )
    max_drawdown: float = _figure("Closed DD", "pnl", "The deepest fall of closed trades only")
    open_drawdown: float = _figure(
        "Open DD", "pnl", "The deepest fall from any bar's close to a later bar's worst price"
    )
    marked_recovery: float = _figure("Recovery", "ratio", "The total over Max DD")
    recovery_factor: float = _figure("Closed Recovery", "ratio", "The total over Closed DD")
    avg_bars_held: float = _figure("Avg Bars Held", "count", "Signal bars, counting both ends")
    max_consecutive_wins: int = _figure("Wins in a Row", "count", "A scratch ends a run")
    max_consecutive_losses: int = _figure("Losses in a Row", "count", "The same, for losses")
    green_days: int = _figure("Green Days", "count", "Days that gained, from close to close")
    red_days: int = _figure("Red Days", "count", "Days that lost. A flat day is neither")
    exposure_pct: float = _figure("Exposure", "%", "The share of bars with a position")
    worst_day_money: float | None = _figure(
        "Worst Day", "money", "From one day's close to the next", signed=True
    )
    final_equity: float | None = _figure(
        "Final Equity", "money", "The account at the last close", heading="Equity"
    )
    paid_in: float | None = _figure("Paid In", "money", "The capital and the deposits, if any")
    withdrawn: float | None = _figure("Taken Out", "money", "The withdrawals, if any")
    money_weighted_pct: float | None = _figure(
        "Money-Weighted", "%", "The yearly rate that the money paid in earned (IRR)", signed=True
    )
    return_pct: float | None = _figure("Return", "%", "On the capital; time-weighted", signed=True)
    cagr_pct: float | None = _figure(
        "CAGR", "%", "The yearly rate. A card shows it from about a year up", signed=True
    )
    max_drawdown_pct: float | None = _figure(
        "Account DD", "%", "The curve's deepest fall, from the account's peak"
    )
    sharpe: float | None = _figure("Sharpe", "ratio", "Of daily returns, with no risk-free rate")
    sortino: float | None = _figure("Sortino", "ratio", "The same, over the losing days' spread")
    turnover_pct: float | None = _figure(
        "Turnover", "%", "The lesser of a year's purchases and sales, as a share of equity"
    )
    max_leverage: float | None = _figure(
        "Leverage", "ratio", "The most that a trade was worth as it filled, over equity before it"
    )
    benchmark_return_pct: float | None = _figure(
        "Buy & Hold",
        "%",
        "From the first open, with dividends reinvested",
        signed=True,
        heading="Hold",
    )
    benchmark_cagr_pct: float | None = _figure("Hold CAGR", "%", "Its yearly rate", signed=True)
    benchmark_max_drawdown_pct: float | None = _figure("Hold DD", "%", "Its deepest fall")
    benchmark_final_equity: float | None = _figure("Hold Equity", "money", "Its final equity")
    # The twins, for all the contracts, of the figures in points.
    gross_profit_money: float | None = None
    gross_loss_money: float | None = None
    profit_factor_money: float | None = None
    avg_win_money: float | None = None
    avg_loss_money: float | None = None
    total_pnl_money: float | None = None
    expectancy_money: float | None = None
    marked_drawdown_money: float | None = None
    max_drawdown_money: float | None = None
    open_drawdown_money: float | None = None
    marked_recovery_money: float | None = None
    recovery_factor_money: float | None = None


FIGURES: dict[str, Figure] = {
    each.name: each.metadata["figure"] for each in fields(BacktestMetrics) if each.metadata
}


def measure(ledger: Ledger) -> BacktestMetrics:
    points, money, count = ledger.points, ledger.money, max(len(ledger), 1)
    wins, losses, daily = points.pnl > 0, points.pnl < 0, ledger.equity.daily
    figures: dict[str, Any] = pnl_figures(points) | account_figures(ledger)
    if ledger.knows_money:
        figures |= {f"{key}_money": value for key, value in pnl_figures(money).items()}
        figures["worst_day_money"] = float(money.daily.min())
    return BacktestMetrics(
        total_trades=len(ledger),
        winning_trades=int(wins.sum()),
        losing_trades=int(losses.sum()),
        win_rate=100 * int(wins.sum()) / count,
        avg_bars_held=float(ledger.bars_held.sum()) / count,
        max_consecutive_wins=_longest_run(wins),
        max_consecutive_losses=_longest_run(losses),
        green_days=int((daily > 0).sum()),
        red_days=int((daily < 0).sum()),
        exposure_pct=100 * ledger.exposure,
        **figures,
    )


def pnl_figures(equity: Equity) -> dict[str, float]:
    """Those that have the same form in points and in money."""
    pnl, total = equity.pnl, equity.total
    wins, losses = pnl[pnl > 0], pnl[pnl < 0]
    won, lost = equity.figure(wins.sum()), equity.figure(losses.sum())
    closed, marked = equity.closed_drawdown, equity.marked_drawdown
    return {
        "gross_profit": won,
        "gross_loss": lost,
        "profit_factor": _ratio(won, -lost),
        "avg_win": won / max(len(wins), 1),
        "avg_loss": lost / max(len(losses), 1),
        "total_pnl": total,
        "expectancy": equity.figure(pnl.sum()) / max(len(pnl), 1),
        "marked_drawdown": marked,
        "max_drawdown": closed,
        "open_drawdown": equity.open_drawdown,
        "marked_recovery": _ratio(total, marked),
        "recovery_factor": _ratio(total, closed),
    }


def _ratio(profit: float, cost: float) -> float:
    if cost > 0:
        return profit / cost
    return math.inf if profit > 0 else 0.0


def _longest_run(held: Flags) -> int:
    breaks = np.flatnonzero(np.concatenate([[True], ~held, [True]]))
    return int(np.diff(breaks).max()) - 1


def benchmark_pnl(ledger: Ledger) -> Floats | None:
    """The P&L at each day's close, had the capital bought the period's first open and held,
    with its dividends reinvested."""
    if (prices := ledger.benchmark) is None or ledger.capital is None:
        return None
    if isinstance(prices, Ledger):
        return np.append(0, prices.money.day_closes)[prices.days.searchsorted(ledger.days, "right")]
    opened = float(prices.bars.open[prices.first])
    if (traded := opened - float(prices.shift_at(prices.first))) <= 0:
        return None
    worth = prices.bars.close[prices.day_ends] * prices.reinvested(prices.day_ends)
    gains = np.append(0, ledger.capital * (worth - opened) / traded)
    return gains[prices.days.searchsorted(ledger.days, "right")]


def years_of(ledger: Ledger) -> float:
    last_bar = max(ledger.positions[0].prices.bars.size.seconds // DAY - 1, 0)  # a week's, or more
    return int(ledger.days[-1] + last_bar - ledger.days[0]) / DAYS_A_YEAR


def account_figures(ledger: Ledger) -> dict[str, Any]:
    """Those on the capital, and the benchmark's."""
    if (capital := ledger.capital) is None:
        return {}
    figures, years = _returns(ledger, capital), years_of(ledger)
    if isinstance(ledger.benchmark, Ledger):
        held = _returns(ledger.benchmark, capital)
        figures |= {f"benchmark_{n}": v for n, v in held.items() if f"benchmark_{n}" in FIGURES}
    elif (pnl := benchmark_pnl(ledger)) is not None and capital:
        figures |= {f"benchmark_{n}": v for n, v in _growth(pnl, capital, years).items()}
        figures["benchmark_final_equity"] = round(capital + float(pnl[-1]), 4)
        figures["max_leverage"] = _max_leverage(ledger, capital)
    return figures | {"turnover_pct": 100 * turnover(ledger) / years if years else None}


def _max_leverage(ledger: Ledger, capital: float) -> float | None:
    position, *others = ledger.positions
    if others or not len(ledger):
        return None
    postings, shares = position.postings, position.prices.scale_at(position.fills["bar"])
    worth = np.abs(postings["held"] / shares * position.traded) * position.point_value
    equity = capital + ledger.money.closed[postings["trade"]]
    return float((worth / equity)[position.opening > 0].max())


def _returns(ledger: Ledger, capital: float) -> dict[str, Any]:
    figures: dict[str, Any] = {"final_equity": round(float(ledger.worth[-1]), 4) + 0.0}
    if amounts := [row.amount for row in ledger.deposits]:
        rate, days = money_weighted(ledger), ledger.days[: days_with_money(ledger)]
        figures |= {
            "paid_in": capital + sum(amount for amount in amounts if amount > 0),
            "withdrawn": -sum(amount for amount in amounts if amount < 0) or None,
            "money_weighted_pct": None if rate is None else 100 * rate,
        }
        curve = marks = time_weighted(ledger)[: len(days)] - 1
        capital, years = 1.0, int(days[-1] - days[0]) / DAYS_A_YEAR
    else:
        money, years = ledger.money, years_of(ledger)
        curve, marks = money.curve, money.day_closes
    return figures | _growth(curve, capital, years) | _risk_adjusted(marks, capital, ledger)


def _growth(curve: Floats, capital: float, years: float) -> dict[str, float | None]:
    falls, growth = drawdowns(curve), max(0.0, 1 + float(curve[-1]) / capital)
    # A few lucky days, compounded over a year, can be more than a float holds.
    annual = years > 0 and (growth <= 1 or math.log(growth) / years < 700)
    return {
        "return_pct": 100 * float(curve[-1]) / capital,
        "cagr_pct": 100 * (growth ** (1 / years) - 1) if annual else None,
        "max_drawdown_pct": 100 * float((falls / (capital + curve + falls)).max()),
    }


def _risk_adjusted(marks: Floats, capital: float, ledger: Ledger) -> dict[str, float | None]:
    equity = np.append(capital, capital + marks)
    if len(equity) < 3 or equity.min() <= 0:  # a return on nothing has no meaning
        return {}
    returns = equity[1:] / equity[:-1] - 1
    annual = float(returns.mean()) * math.sqrt(_marks_a_year(ledger))
    spread = float(returns.std(ddof=1))
    downside = math.sqrt(np.mean(np.minimum(returns, 0) ** 2))
    return {
        "sharpe": annual / spread if spread > 1e-15 else None,
        "sortino": annual / downside if downside > 1e-15 else None,
    }


def _marks_a_year(ledger: Ledger) -> float:
    bars = ledger.positions[0].prices.bars
    if bars.size.seconds > DAY:
        return round(DAYS_A_YEAR * DAY / bars.size.seconds)
    return max(position.prices.bars.days_a_year for position in ledger.positions)
