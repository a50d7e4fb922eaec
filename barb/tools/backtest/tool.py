"""run_backtest: one strategy's trades and figures."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from barb.backtest.state import EndState
from barb.contract.cards import Block, Metric, MetricsGrid
from barb.ledger.breakdowns import by_exit
from barb.notes import Note, counted, finding, in_order, texts
from barb.tools.backtest.insights import insights
from barb.tools.base import CHALLENGE, COMPARE, KEEP, STRESS, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import MAX_CARD_ROWS
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.trades import (
    group_bars,
    groups_line,
    tally_bars,
    trade_rows,
    trades_json,
    trades_table,
)
from barb.tools.playbook.now import signal_in_words, trade_in_words
from barb.tools.strategies import BacktestRequest, backtest


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    result = backtest(request, context)
    ledger, statement, state = (
        result.ledger,
        Statement(result.ledger, check=context.check),
        result.end_state(),
    )
    sensitivity, unit = statement, statement.unit
    notes = in_order([*sensitivity.notes(), *_state_notes(state)])
    if len(ledger) > MAX_CARD_ROWS:
        listed = f"Only the first {MAX_CARD_ROWS:,} trades are listed; the figures cover all."
        notes.append(Note(listed))
    if ledger.why_empty:
        blocks: list[Block] = [MetricsGrid(items=[Metric(label="Trades", value="0")])]
        extent, verdict = "", f"No trades: {ledger.why_empty}"
        lines = [f"Backtest: 0 trades — {ledger.why_empty}"]
        notes = [note for note in notes if note.text[1:] not in ledger.why_empty]
    else:
        extent, verdict = counted(len(ledger), "trade"), sensitivity.headline()
        blocks, lines = _blocks(sensitivity), _summary(statement)
        if sensitivity.undecided or ledger.wiped_out_on:
            lines.insert(0, verdict)
        sides = {strategy.direction for strategy in request.strategies}
        looks = insights(ledger, unit, two_sided=len(sides) > 1)
        lines += [insight.gist for insight in looks]
        if heading := ", ".join(request.group_keys):
            blocks.append(group_bars(result.groups, unit, result.groups_in_words()))
            lines.append(groups_line(result.groups, unit, heading))
        blocks += [block for insight in looks for block in insight.blocks]
    told: list[Note | str] = [ledger.description, *notes]
    return replace(
        ToolResult(
            request.subject, blocks, told, extent=extent, headline=verdict, rules=result.rules()
        ),
        lines=lines,
        details=lambda: {
            "trades": trades_json(ledger),
            "metrics": metrics_json(statement.metrics),
            "notes": texts(notes),
            "groups": [{**asdict(group), "win_rate": group.win_rate} for group in result.groups],
            "state": asdict(state),
            "readings": sensitivity.scenarios_json(),
        },
        all_rows=lambda: trade_rows(ledger),
        tried=frozenset([result.fingerprint]),
    )


def _blocks(sensitivity: Statement) -> list[Block]:
    """The four with which the contract starts a backtest's card."""
    statement = sensitivity
    ledger, unit = statement.ledger, statement.unit
    exits = tally_bars(sorted(by_exit(ledger), key=unit.pnl, reverse=True), unit)
    for item in exits.items:
        item.label = item.label.replace("_", " ").title()
    grid = MetricsGrid(items=sensitivity.items())
    return [grid, statement.curve(), exits, trades_table(ledger, MAX_CARD_ROWS)]


def _summary(statement: Statement) -> list[str]:
    ledger, metrics, figures = statement.ledger, statement.metrics, statement.figures
    unit, equity, told = statement.unit, statement.equity, statement.unit.told
    exits = (
        f"{e.label} {told(unit.pnl(e))} ({counted(e.trades, 'trade')}: {e.wins} W, {e.losses} L)"
        for e in by_exit(ledger)
    )
    top = equity.figure(np.sort(equity.pnl)[-3:].sum())
    share = "the total is not a profit"
    if equity.total > 0:
        share = f"{100 * top / equity.total:.1f}% of total PnL"
    sizes = " to ".join(f"{n:.6g}" for n in np.unique(np.sort(ledger.quantity)[[0, -1]]))
    return [
        f"Backtest: {statement.main_figures()}",
        f"Avg win: {told(figures['avg_win'])} | Avg loss: {told(figures['avg_loss'])} | "
        f"Best trade: {told(equity.pnl.max())} | Worst trade: {told(equity.pnl.min())} | "
        f"Avg bars held: {metrics.avg_bars_held:.1f} | "
        f"Recovery factor: {figures['marked_recovery']:.2f} | "
        f"Most wins in a row: {metrics.max_consecutive_wins} | "
        f"Most losses in a row: {metrics.max_consecutive_losses} | "
        f"{statement.told('green_days', 'red_days', 'final_equity')}",
        statement.years_line(),
        f"Exits: {' | '.join(exits)}",
        f"Top 3 trades: {told(top)} ({share})",
        f"Size: {sizes} | {figures_line(statement.items()[8:])}",
    ]


def _state_notes(state: EndState) -> Iterator[Note]:
    if trade := state.open_trade:
        yield finding(f"Still open, and counted at the last close. {trade_in_words(trade)}")
    for signal in state.signals:
        yield finding(f"The last bar has a signal. {signal_in_words(signal)}")


_OPENING_RANGE = {
    "entry": "time() >= '10:00'",
    "take_profit": "2R",
    "flat_at": "close",
    "max_trades_per_day": 1,
}

TOOL = Tool(
    name="run_backtest",
    command="backtest",
    actions=(KEEP, STRESS, CHALLENGE, COMPARE),
    explains_trades=True,
    guidance=(
        "One position at a time; a list of strategies shares it, as for long and short. stop_loss "
        "and take_profit are distances; stop_price and exit_target are prices. Clock conditions "
        "need an intraday timeframe. With no exit a trade runs to the period's end."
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
