"""run_backtest: one strategy's trades and figures."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from barb.backtest.breakdowns import by_exit
from barb.backtest.engine import Run
from barb.backtest.metrics import drawdowns, total
from barb.backtest.trades import TradeLog, tidy
from barb.contract.cards import (
    AreaChart,
    Block,
    Card,
    Metric,
    MetricsGrid,
    Series,
)
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.figures import MAX_CARD_ROWS, Points, gain_or_loss, money, records, table
from barb.tools.runs import (
    group_bars,
    groups_line,
    headline,
    metrics_json,
    tally_bars,
    trade_frame,
    years_line,
)
from barb.tools.strategies import BacktestRequest, describe, fingerprint


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    result = request.simulate(context)
    log, points = result.log, Points.fitting(result.log)
    title = request.title or describe(request.strategies)
    notes = [log.view.describe(), *result.notes]
    if result.why_empty:
        blocks: list[Block] = [MetricsGrid(items=[Metric(label="Trades", value="0")])]
        notes += [] if "skipped" in result.why_empty else [f"No trades: {result.why_empty}"]
        summary = f"Backtest: 0 trades — {result.why_empty}"
    else:
        title += f" · {len(log)} trades"
        blocks = _blocks(result, points, request.group_by)
        summary = _summary(result, points, request.group_by)
    if len(log) > MAX_CARD_ROWS:
        notes.append(f"Only the first {MAX_CARD_ROWS:,} trades are listed; the figures cover all.")
    return ToolResult(
        card=Card(title=title, blocks=blocks, notes=notes),
        summary=summary,
        details=lambda: _details(result),
        all_rows=lambda: trade_frame(log),
        tried=frozenset([fingerprint(request.strategies, log.view)]),
    )


def _items(result: Run, points: Points) -> list[Metric]:
    metrics = result.metrics
    items = [
        Metric(label="Trades", value=f"{metrics.total_trades}"),
        Metric(label="Win Rate", value=f"{metrics.win_rate:.1f}%"),
        Metric(label="PF", value=f"{metrics.profit_factor:.2f}"),
        gain_or_loss("Total P&L", metrics.total_pnl, points.signed),
        Metric(label="Avg Win", value=points.signed(metrics.avg_win)),
        Metric(label="Avg Loss", value=points.signed(metrics.avg_loss)),
        Metric(label="Max DD", value=points.unsigned(metrics.max_drawdown)),
        Metric(label="Recovery", value=f"{metrics.recovery_factor:.2f}"),
        Metric(label="Expectancy", value=points.finer.signed(metrics.expectancy)),
        Metric(label="Open DD", value=points.unsigned(metrics.open_drawdown)),
    ]
    if metrics.total_pnl_money is not None:
        figures = _in_money(result)
        items.append(gain_or_loss("Money", metrics.total_pnl_money, lambda _: figures["Total"]))
        items.append(Metric(label="Money DD", value=figures["Max DD"]))
        items.append(Metric(label="Worst Day", value=figures["Worst day"]))
    return items


def _in_money(result: Run) -> dict[str, str]:
    metrics, currency = result.metrics, result.log.view.instrument.currency
    return {
        "Total": money(metrics.total_pnl_money or 0, currency),
        "Max DD": money(metrics.max_drawdown_money or 0, currency, signed=False),
        "Open DD": money(metrics.open_drawdown_money or 0, currency, signed=False),
        "Worst day": money(metrics.worst_day_money or 0, currency),
    }


def _blocks(result: Run, points: Points, group_by: str | None) -> list[Block]:
    log = result.log
    exits = tally_bars(sorted(by_exit(log), key=lambda tally: -tally.pnl))
    for item in exits.items:
        item.label = item.label.replace("_", " ").title()
    listed = trade_frame(TradeLog(log.view, log.records[:MAX_CARD_ROWS]))
    blocks: list[Block] = [
        MetricsGrid(items=_items(result, points)),
        _equity_chart(log),
        exits,
        table(list(listed.columns), records(listed), "trades"),
    ]
    if group_by:
        blocks.append(group_bars(result.groups, group_by))
    return blocks


def _equity_chart(log: TradeLog) -> AreaChart:
    curve = pd.DataFrame(
        {
            "date": log.exit_day.astype("datetime64[D]").astype(str),
            "equity": tidy(np.cumsum(log.pnl)),
            "drawdown": 0 - drawdowns(log.pnl),
        }
    )
    if len(curve) > MAX_CARD_ROWS:  # keep each day's extremes and its end
        days = curve.groupby("date")
        kept = {*days["equity"].idxmax(), *days["drawdown"].idxmin(), *days.tail(1).index}
        curve = curve.loc[sorted(kept)]
    return AreaChart.model_construct(
        x_key="date",
        series=[
            Series(key="equity", label="Equity"),
            Series(key="drawdown", label="Drawdown", style="area", color="red"),
        ],
        data=records(curve),
    )


def _summary(result: Run, points: Points, group_by: str | None) -> str:
    log, metrics, pts = result.log, result.metrics, points.bare
    exits = (f"{e.label} {e.trades} (W:{e.wins} L:{e.losses}, {pts(e.pnl)})" for e in by_exit(log))
    top = total(np.sort(log.pnl)[-3:])
    share = "the total is not a profit"
    if metrics.total_pnl > 0:
        share = f"{100 * top / metrics.total_pnl:.1f}% of total PnL"
    lines = [
        f"Backtest: {headline(metrics, points)}",
        f"Avg win: {pts(metrics.avg_win)} | Avg loss: {pts(metrics.avg_loss)} | "
        f"Best: {pts(log.pnl.max())} | Worst: {pts(log.pnl.min())} | "
        f"Avg bars: {metrics.avg_bars_held:.1f} | Recovery: {metrics.recovery_factor:.2f} | "
        f"Consec W/L: {metrics.max_consecutive_wins}/{metrics.max_consecutive_losses}",
        years_line(log, points),
        f"Exits: {' | '.join(exits)}",
        f"Top 3 trades: {pts(top)} pts ({share})",
    ]
    if group_by:
        lines.append(groups_line(result.groups, points, group_by))
    if metrics.total_pnl_money is not None:
        sizes = " to ".join(
            f"{n:.0f}" for n in np.unique(np.sort(log.records["contracts"])[[0, -1]])
        )
        figures = " | ".join(f"{name} {figure}" for name, figure in _in_money(result).items())
        lines.append(f"Note: In money (contracts: {sizes}): {figures}")
    return "\n".join(lines)


def _details(result: Run) -> dict[str, Any]:
    return {
        "trades": records(trade_frame(result.log)),
        "metrics": metrics_json(result.metrics),
        "notes": result.notes,
        "groups": [{**asdict(group), "win_rate": group.win_rate} for group in result.groups],
    }


_OPENING_RANGE = {
    "entry": "time() >= '10:00'",
    "take_profit": "2R",
    "flat_at": "close",
    "max_trades_per_day": 1,
}
_RANGE_HIGH, _RANGE_LOW = "during('09:30-10:00', max(high))", "during('09:30-10:00', min(low))"

TOOL = Tool(
    name="run_backtest",
    command="backtest",
    summary="Backtest a strategy.",
    guidance=(
        "One position at a time, filled on the finest stored bars. An entry known at the open "
        "fills at the signal bar's open; one that needs the close fills at the next bar's open. "
        "stop_loss and take_profit are distances; stop_price and exit_target are prices. For a "
        "break of a level use entry_stop, and for a touch entry_limit, not a condition on high or "
        "low. Clock conditions need an intraday timeframe. With no exit a trade runs to the "
        "period's end. A list of strategies shares one position."
    ),
    request=BacktestRequest,
    run=run,
    examples={
        "Short gaps up over 50 points, stop 20, take the gap fill. 2024.": {
            "title": "Gap fade",
            "period": "2024",
            "strategy": {
                "entry": "gap > 50",
                "direction": "short",
                "stop_loss": 20,
                "exit_target": "prev(close)",
            },
        },
        "Trade the first half hour's breakout both ways, once a day, at 2R. Which weekday loses?": {
            "title": "Opening range breakout",
            "timeframe": "5m",
            "group_by": "dayofweek()",
            "strategy": [
                {
                    "direction": "long",
                    "entry_stop": _RANGE_HIGH,
                    "stop_price": _RANGE_LOW,
                    **_OPENING_RANGE,
                },
                {
                    "direction": "short",
                    "entry_stop": _RANGE_LOW,
                    "stop_price": _RANGE_HIGH,
                    **_OPENING_RANGE,
                },
            ],
        },
        "Buy RSI(2) under 10, trail two ATRs, out above the 5-day average. 2 lots, $4.50 each.": {
            "title": "RSI dip",
            "strategy": {
                "entry": "rsi(close, 2) < 10",
                "direction": "long",
                "trailing_stop": "2 * atr(14)",
                "exit_when": "close > sma(close, 5)",
                "contracts": 2,
                "commission": 4.5,
            },
        },
    },
)
