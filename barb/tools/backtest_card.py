"""The headline, the figures and the curve of a backtest's card."""

import numpy as np
import pandas as pd

from barb.backtest.engine import Run
from barb.backtest.ledger import drawdowns
from barb.backtest.metrics import Outcome, ratio
from barb.backtest.returns import years_of
from barb.contract.cards import AreaChart, Metric, Series
from barb.notes import counted
from barb.tools.figures import records
from barb.tools.units import Rank, Unit, colour_of, figure, percent

_YEARS_TO_ANNUALIZE = 0.95  # a yearly rate from a few months misleads


def headline(run: Run, unit: Unit) -> str:
    metrics, total = run.metrics, unit.equity(run.ledger).total
    verb = "Made" if total > 0 else "Lost"
    words = f"{verb} {unit.named(unit.unsigned(abs(total)), 'points')}" if total else "Broke even"
    if total and metrics.return_pct is not None:
        words += f" ({percent(metrics.return_pct, signed=True)})"
    elif total and not unit.in_money and metrics.total_pnl_money is not None:
        money = Unit.fitting(True, run.ledger).signed(metrics.total_pnl_money)
        words += f" ({money}{_on_size(run)})"
    costs = "after" if any(strategy.has_costs for strategy in run.plan.strategies) else "before"
    words += f" in {counted(len(run.ledger), 'trade')}, {costs} costs"
    if metrics.benchmark_return_pct is not None:
        words += f"; buy and hold {percent(metrics.benchmark_return_pct, signed=True)}"
    return f"{words}."


def _on_size(run: Run) -> str:
    size, contract = int(run.ledger.quantity[0]), run.plan.contract
    if contract.profile == "stock":
        return f" on {counted(size, 'share')}"
    named = size > 1 or contract.symbol != run.view.instrument.symbol
    return f" on {size:,} {contract.symbol}".rstrip() if named else ""


def figures(run: Run, unit: Unit) -> list[Metric]:
    """The contract's eight, then the rest."""
    metrics, equity = run.metrics, unit.equity(run.ledger)
    outcome, on_capital = Outcome.of(equity), _on_capital(run)
    unless_capital: Rank = "detail" if on_capital else "main"
    # Whoever names a contract or a size asks what it can lose in money.
    sized = not unit.in_money and run.plan.contract.profile != "stock" and _on_size(run)
    in_money: Rank = "main" if sized and metrics.total_pnl_money is not None else "detail"
    per_trade: Rank = "detail" if in_money == "main" else unless_capital
    recovery = ratio(outcome.total_pnl, outcome.marked_drawdown)
    items = [
        figure("Trades", f"{metrics.total_trades}", metrics.total_trades, "detail"),
        figure("Win Rate", percent(metrics.win_rate), metrics.win_rate, "main"),
        figure("PF", f"{outcome.profit_factor:.2f}", outcome.profit_factor, "main"),
        unit.gain("Total P&L", outcome.total_pnl, "headline"),
        unit.gain("Avg Win", outcome.avg_win, coloured=False),
        unit.gain("Avg Loss", outcome.avg_loss, coloured=False),
        unit.size("Max DD", outcome.marked_drawdown, unless_capital),
        figure("Recovery", f"{recovery:.2f}", recovery),
        unit.finer.gain("Expectancy", outcome.expectancy, per_trade, coloured=False),
        unit.size("Open DD", outcome.open_drawdown),
    ]
    money = Unit.fitting(True, run.ledger)
    if metrics.total_pnl_money is not None and not unit.in_money:
        items.append(money.gain("Money", metrics.total_pnl_money))
        items.append(money.size("Money DD", metrics.marked_drawdown_money or 0, in_money))
    if metrics.worst_day_money is not None:
        items.append(
            money.gain("Worst Day", metrics.worst_day_money, unless_capital, coloured=False)
        )
    items += on_capital
    items.append(figure("Exposure", percent(metrics.exposure_pct), metrics.exposure_pct))
    return [*items, unit.size("Costs", equity.costs)] if equity.costs else items


def _on_capital(run: Run) -> list[Metric]:
    m, yearly = run.metrics, years_of(run.ledger) >= _YEARS_TO_ANNUALIZE

    def gain(label: str, value: float | None, rank: Rank = "detail") -> Metric | None:
        return None if value is None else figure(label, percent(value, signed=True), value, rank)

    def size(label: str, value: float | None, rank: Rank = "detail") -> Metric | None:
        return None if value is None else figure(label, percent(value), value, rank)

    def number(label: str, value: float | None, rank: Rank = "detail") -> Metric | None:
        return None if value is None else figure(label, f"{value:.2f}", value, rank)

    returned = gain("Return", m.return_pct)
    if returned:
        returned.color = colour_of(m.return_pct or 0)
    items = [
        returned,
        gain("CAGR", m.cagr_pct, "main") if yearly else None,
        size("Account DD", m.max_drawdown_pct, "main"),
        number("Sharpe", m.sharpe, "main"),
        number("Sortino", m.sortino),
        gain("Buy & Hold", m.benchmark_return_pct),
        gain("Hold CAGR", m.benchmark_cagr_pct, "main") if yearly else None,
        size("Hold DD", m.benchmark_max_drawdown_pct, "main"),
    ]
    return [item for item in items if item]


def curve_chart(run: Run, unit: Unit, most_rows: int) -> AreaChart:
    ledger, equity = run.ledger, unit.equity(run.ledger)
    days = np.concatenate([ledger.exit_day, ledger.days])[ledger.curve_order]
    days, values = np.append(days[0], days), np.append(0, equity.tidy(equity.curve))
    curve = pd.DataFrame(
        {
            "date": days.astype("datetime64[D]").astype(str),
            "equity": values,
            "drawdown": equity.tidy(-drawdowns(values)),
        }
    )
    series = [
        Series(key="equity", label="Equity"),
        Series(key="drawdown", label="Drawdown", style="area", color="red"),
    ]
    if run.held_instead is not None:
        held = run.held_instead[ledger.days.searchsorted(days[1:])]
        curve["benchmark"] = np.append(0, held.round(unit.decimals))
        series.append(Series(key="benchmark", label="Buy and hold", quiet=True))
    curve = curve[(curve != curve.shift()).any(axis=1)]  # a day's close often repeats its exit
    if len(curve) > most_rows:  # keep the start, and each day's extremes and end
        by_day = curve.groupby("date")
        extremes = {*by_day["equity"].idxmax(), *by_day["drawdown"].idxmin()}
        curve = curve.loc[sorted({0, *extremes, *by_day.tail(1).index})]
    measures = {line.key: unit.measure(line.label) for line in series}
    return AreaChart.model_construct(
        x_key="date", series=series, data=records(curve), measures=measures
    )
