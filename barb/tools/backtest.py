"""run_backtest: one strategy's trades and figures."""

from dataclasses import asdict
from typing import Any

import numpy as np

from barb.backtest.breakdowns import by_exit
from barb.backtest.engine import Run
from barb.backtest.metrics import Outcome, ratio
from barb.backtest.state import EndState, end_state
from barb.contract.cards import Block, Metric, MetricsGrid
from barb.notes import counted, finding, in_order
from barb.tools.assumptions import Priced
from barb.tools.backtest_card import curve_chart, figures, headline
from barb.tools.base import Tool, ToolContext, ToolResult, make_card
from barb.tools.figures import MAX_CARD_ROWS
from barb.tools.fingerprints import fingerprint
from barb.tools.insights import insights
from barb.tools.rules import groups_in_words, rules
from barb.tools.runs import (
    bars_note,
    group_bars,
    groups_line,
    heading_of,
    main_figures,
    metrics_json,
    tally_bars,
    unit_of,
    years_line,
)
from barb.tools.strategies import BacktestRequest, describe
from barb.tools.trade_rows import trade_rows, trades_json, trades_table
from barb.tools.units import Unit


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    result = request.simulate(context)
    trades, unit, state = len(result.ledger), unit_of(result), end_state(result)
    subject = request.title or describe(request.strategies)
    priced = Priced.of(result, unit, request, context)
    notes = in_order([*priced.notes(), *_state_notes(state)])
    if trades > MAX_CARD_ROWS:
        notes.append(f"Only the first {MAX_CARD_ROWS:,} trades are listed; the figures cover all.")
    if result.why_empty:
        blocks: list[Block] = [MetricsGrid(items=[Metric(label="Trades", value="0")])]
        extent, verdict = "", f"No trades: {result.why_empty}"
        lines = [f"Backtest: 0 trades — {result.why_empty}"]
        notes = [note for note in notes if note[1:] not in result.why_empty]
    else:
        extent, verdict = counted(trades, "trade"), headline(result, unit)
        blocks, lines = _blocks(result, unit), _summary(result, unit)
        looks = insights(result, unit)
        lines += [insight.gist for insight in looks]
        if heading := heading_of(request.group_by):
            in_words = groups_in_words(request.group_by, result.plan, request.map)
            blocks.append(group_bars(result.groups, unit, in_words))
            lines.append(groups_line(result.groups, unit, heading))
        blocks += [block for insight in looks for block in insight.blocks]
    told, ruled = [bars_note(result), *notes], rules(result.plan, request.map)
    card = make_card(subject, blocks, told, extent=extent, headline=verdict, rules=ruled)
    return ToolResult(
        card=card,
        summary="\n".join(lines),
        details=lambda: _details(result, state, notes) | {"readings": priced.as_json()},
        all_rows=lambda: trade_rows(result),
        tried=frozenset([fingerprint(request.strategies, request, result.view)]),
    )


def _blocks(result: Run, unit: Unit) -> list[Block]:
    """The four with which the contract starts a backtest's card."""
    by_reason = by_exit(result.ledger)
    exits = tally_bars(sorted(by_reason, key=unit.pnl, reverse=True), unit)
    for item in exits.items:
        item.label = item.label.replace("_", " ").title()
    return [
        MetricsGrid(items=figures(result, unit)),
        curve_chart(result, unit, MAX_CARD_ROWS),
        exits,
        trades_table(result, MAX_CARD_ROWS),
    ]


def _summary(result: Run, unit: Unit) -> list[str]:
    metrics, equity, told = result.metrics, unit.equity(result.ledger), unit.told
    outcome = Outcome.of(equity)
    exits = (
        f"{e.label} {told(unit.pnl(e))} ({counted(e.trades, 'trade')}: {e.wins} W, {e.losses} L)"
        for e in by_exit(result.ledger)
    )
    top = equity.figure(np.sort(equity.pnl)[-3:].sum())
    share = "the total is not a profit"
    if equity.total > 0:
        share = f"{100 * top / equity.total:.1f}% of total PnL"
    sizes = " to ".join(f"{n:.6g}" for n in np.unique(np.sort(result.ledger.quantity)[[0, -1]]))
    beyond_the_eight = (
        f"{item.label} {item.value}{f' {item.unit}' if item.unit else ''}"
        for item in figures(result, unit)[8:]
    )
    return [
        f"Backtest: {main_figures(result, unit)}",
        f"Avg win: {told(outcome.avg_win)} | Avg loss: {told(outcome.avg_loss)} | "
        f"Best trade: {told(equity.pnl.max())} | Worst trade: {told(equity.pnl.min())} | "
        f"Avg bars held: {metrics.avg_bars_held:.1f} | "
        f"Recovery factor: {ratio(equity.total, outcome.marked_drawdown):.2f} | "
        f"Most wins in a row: {metrics.max_consecutive_wins} | "
        f"Most losses in a row: {metrics.max_consecutive_losses}",
        years_line(result, unit),
        f"Exits: {' | '.join(exits)}",
        f"Top 3 trades: {told(top)} ({share})",
        f"Size: {sizes} | {' | '.join(beyond_the_eight)}",
    ]


def _state_notes(state: EndState) -> list[str]:
    notes = []
    if trade := state.open_trade:
        levels = {"stop": trade.stop, "target": trade.target}
        stop, target = (f"no {n}" if p is None else f"{n} {p:,.10g}" for n, p in levels.items())
        leaves = " It leaves at the next open." if trade.leaves_at_next_open else ""
        notes.append(
            f"Still open, and counted at the last close: {trade.direction} from "
            f"{trade.entry_price:,.10g} on {trade.entry_time[:10]}, {stop}, {target}.{leaves}"
        )
    for signal in state.signals:
        when = "at that close" if signal.enters == "close" else "at the next open"
        if signal.price is not None:
            when = f"by a {signal.order} order at {signal.price:,.10g}, from the next open"
        day = f", on {signal.day}" if signal.day else ""
        notes.append(f"The last bar has a signal: it would go {signal.direction} {when}{day}.")
    return [finding(note) for note in notes]


def _details(result: Run, state: EndState, notes: list[str]) -> dict[str, Any]:
    return {
        "trades": trades_json(result),
        "metrics": metrics_json(result.metrics),
        "notes": notes,
        "groups": [{**asdict(group), "win_rate": group.win_rate} for group in result.groups],
        "state": asdict(state),
    }


_OPENING_RANGE = {
    "entry": "time() >= '10:00'",
    "take_profit": "2R",
    "flat_at": "close",
    "max_trades_per_day": 1,
}

TOOL = Tool(
    name="run_backtest",
    command="backtest",
    summary="Backtest a strategy.",
    guidance=(
        "One position at a time; a list of strategies shares it, as for long and short. stop_loss "
        "and take_profit are distances; stop_price and exit_target are prices. For a break of a "
        "level use entry_stop, and for a touch entry_limit. Clock conditions need an intraday "
        "timeframe. With no exit a trade runs to the period's end."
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
            "map": {
                "top": "during('09:30-10:00', max(high))",
                "floor": "during('09:30-10:00', min(low))",
            },
            "strategy": [
                {"direction": "long", "entry_stop": "top", "stop_price": "floor", **_OPENING_RANGE},
                {
                    "direction": "short",
                    "entry_stop": "floor",
                    "stop_price": "top",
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
        (
            "4 micros. Above the daily 20 EMA, buy a 5-minute close back over VWAP, stop at that "
            "bar's low. Half off at 1R, stop to entry, the rest at the close. Quit at $300 down."
        ): {
            "title": "VWAP reclaim",
            "timeframe": "5m",
            "trade_as": "MNQ",
            "daily_loss_limit": 300,
            "map": {"uptrend": "on('daily', close > ema(close, 20))"},
            "strategy": {
                "entry": "uptrend and crossover(close, vwap)",
                "direction": "long",
                "stop_price": "low",
                "contracts": 4,
                "scale_out": [{"percent": 50, "take_profit": "1R"}],
                "breakeven_after": "1R",
                "flat_at": "close",
            },
        },
    },
)
