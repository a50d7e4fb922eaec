"""run_backtest: one strategy's trades and figures."""

from dataclasses import asdict

import numpy as np

from barb.contract.cards import Heatmap, Measure, Metric, MetricsGrid, Row
from barb.expressions.kinds import MONTHS
from barb.ledger.breakdowns import Tally, by_exit, by_month
from barb.ledger.ledger import Ledger
from barb.notes import Note, counted, finding, in_order, texts
from barb.tools.base import CHALLENGE, COMPARE, KEEP, STRESS, Tool, ToolContext, ToolResult
from barb.tools.cards import trades
from barb.tools.cards.blocks import MAX_CARD_ROWS, histogram, listing, measured
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.units import PnlUnit
from barb.tools.playbook.now import signal_in_words, trade_in_words
from barb.tools.strategies import BacktestRequest, backtest

_PERCENTILES = {"p25": 25, "median": 50, "p75": 75, "p90": 90, "most": 100}
_MOST_BINS = 24


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    tested = backtest(request, context)
    ledger, groups, state = tested.ledger, tested.groups, tested.end_state()
    statement = Statement(ledger, check=context.check)
    notes, unit = statement.notes(), statement.unit
    if trade := state.open_trade:
        notes.append(finding(f"Still open, and counted at the last close. {trade_in_words(trade)}"))
    notes += [finding(f"The last bar has a signal. {signal_in_words(s)}") for s in state.signals]
    if len(ledger) > MAX_CARD_ROWS:
        listed = f"Only the first {MAX_CARD_ROWS:,} trades are listed; the figures cover all."
        notes.append(Note(listed))

    result = ToolResult(request.subject, rules=tested.rules())
    result.tried = frozenset([tested.fingerprint])
    if why := ledger.why_empty:
        result.headline = f"No trades: {why}"
        grid = MetricsGrid(items=[Metric(label="Trades", value="0")])
        result.add(grid, line=f"Backtest: 0 trades — {why}")
        notes = [note for note in notes if note.text[1:] not in why]
    else:
        _add_statement(result, statement)
        if groups:
            result.add(trades.group_bars(groups, unit, tested.groups_in_words()))
        if len({strategy.direction for strategy in request.strategies}) > 1:
            long = ledger.sign > 0
            sides = [Tally.of("long", ledger, long), Tally.of("short", ledger, ~long)]
            trades.add_groups(result, sides, unit, "side", detail=True)
        _add_months(result, statement)
        _add_r_multiples(result, ledger)
        _add_excursions(result, ledger)
        if groups:
            result.add(line=trades.groups_line(groups, unit, ", ".join(request.group_keys)))
    result.notes = [ledger.description, *notes]
    result.all_rows = lambda: trades.trade_rows(ledger)
    result.details = lambda: {
        "trades": trades.trades_json(ledger),
        "metrics": metrics_json(statement.metrics),
        "notes": texts(in_order(notes)),
        "groups": [{**asdict(group), "win_rate": group.win_rate} for group in groups],
        "state": asdict(state),
        "readings": statement.scenarios_json(),
    }
    return result


def _add_statement(result: ToolResult, statement: Statement) -> None:
    """The four blocks with which the contract starts a backtest's card, and their summary."""
    ledger, metrics, figures = statement.ledger, statement.metrics, statement.figures
    unit, pnl, told = statement.unit, statement.equity.pnl, statement.unit.told
    result.extent, result.headline = counted(len(ledger), "trade"), statement.headline()
    items, exits = statement.items(), by_exit(ledger)
    bars = trades.tally_bars(sorted(exits, key=unit.pnl, reverse=True), unit)
    for bar in bars.items:
        bar.label = bar.label.replace("_", " ").title()
    table = trades.trades_table(ledger, MAX_CARD_ROWS)
    result.add(MetricsGrid(items=items), statement.curve(), bars, table)

    if statement.undecided or ledger.wiped_out_on:
        result.add(line=result.headline)
    each_exit = (
        f"{e.label} {told(unit.pnl(e))} ({counted(e.trades, 'trade')}: {e.wins} W, {e.losses} L)"
        for e in exits
    )
    top, share = statement.equity.figure(np.sort(pnl)[-3:].sum()), "the total is not a profit"
    if statement.total > 0:
        share = f"{100 * top / statement.total:.1f}% of total PnL"
    sizes = " to ".join(f"{n:.6g}" for n in np.unique(np.sort(ledger.quantity)[[0, -1]]))
    result.lines += [
        f"Backtest: {statement.main_figures()}",
        f"Avg win: {told(figures['avg_win'])} | Avg loss: {told(figures['avg_loss'])} | "
        f"Best trade: {told(pnl.max())} | Worst trade: {told(pnl.min())} | "
        f"Avg bars held: {metrics.avg_bars_held:.1f} | "
        f"Recovery factor: {figures['marked_recovery']:.2f} | "
        f"Most wins in a row: {metrics.max_consecutive_wins} | "
        f"Most losses in a row: {metrics.max_consecutive_losses} | "
        f"{statement.told('green_days', 'red_days', 'final_equity')}",
        statement.years_line(),
        f"Exits: {' | '.join(each_exit)}",
        f"Top 3 trades: {told(top)} ({share})",
        f"Size: {sizes} | {figures_line(items[8:])}",
    ]


def _add_months(result: ToolResult, statement: Statement) -> None:
    unit, (months, pnl) = statement.unit, by_month(statement.equity)
    found = dict(zip(months.tolist(), pnl.tolist(), strict=True))
    grid: list[Row] = [
        {"year": 1970 + month // 12, "month": MONTHS[month % 12][:3], "pnl": found.get(month)}
        for month in range(months[0] // 12 * 12, months[-1] // 12 * 12 + 12)
    ]
    measures = measured({"year": "Year", "month": "Month", "pnl": unit.measure("P&L")})
    heatmap = Heatmap(
        x_key="month", y_key="year", value_key="pnl", rows=grid, title="By month", measures=measures
    )
    twin = listing(measures, [row for row in grid if row["pnl"] is not None], "months")
    best, worst = (
        f"{np.datetime64(int(months[place]), 'M')} {unit.bare(pnl[place])}"
        for place in (pnl.argmax(), pnl.argmin())
    )
    counts = f"{(pnl > 0).sum()} up, {(pnl < 0).sum()} down, of {len(pnl)}"
    line = f"Months: {counts} | Best {best} | Worst {worst}"
    result.add(heatmap, twin, line=line, detail=True)


def _add_r_multiples(result: ToolResult, ledger: Ledger) -> None:
    r = ledger.r[~np.isnan(ledger.r)]
    if len(r) == 0:
        return
    width = 0.25
    while np.ptp(r) / width > _MOST_BINS:
        width *= 2
    median = round(float(np.median(r)), 2)
    measures = measured({"r": Measure(label="Result", unit="R", gain=True), "trades": "Trades"})
    chart = histogram(r, width, median, measures, "Trades by result; 1R is the first risk")
    figures = {"mean": r.mean(), "median": median, "best": r.max(), "worst": r.min()}
    told = " | ".join(f"{name} {value:+.2f}" for name, value in figures.items())
    result.add(chart, line=f"In R: {told}", detail=True)


def _add_excursions(result: ToolResult, ledger: Ledger) -> None:
    """In points whatever the size, since they are how a stop is chosen."""
    points, pnl = PnlUnit.fitting(False, ledger), ledger.points.pnl
    sides = {
        "Winners went against (MAE)": ledger.mae[pnl > 0],
        "Losers went ahead (MFE)": ledger.mfe[pnl < 0],
    }
    rows, lines = list[Row](), []
    for name, distances in sides.items():
        if len(distances):
            found = np.percentile(distances, list(_PERCENTILES.values())).round(points.decimals + 1)
            figures = dict(zip(_PERCENTILES, found.tolist(), strict=True))
            rows.append({"excursion": name, **figures})
            told = (f"{key} {points.unsigned(value, '')}" for key, value in figures.items())
            lines.append(f"{name}, pts: {', '.join(told)}")
    labels = {"p25": "25%", "median": "Median", "p75": "75%", "p90": "90%", "most": "Most"}
    columns = {key: Measure(label=name, decimals=points.decimals) for key, name in labels.items()}
    title = "How far trades went before they ended, in points"
    if rows:
        table = listing({"excursion": "Trades", **columns}, rows, title, unfolded=True)
        result.add(table, line=" | ".join(lines), detail=True)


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
