"""A scan's card and summary. They lead with the typical symbol, since the best is partly luck."""

import math

import numpy as np

from barb.backtest.notes import FEW_TRADES
from barb.contract.cards import BarChart, Block, Mark, Measure, Metric, MetricsGrid, Row, Table
from barb.notes import counted
from barb.tools.figures import table
from barb.tools.scan_results import ON_CAPITAL, Scan, Scanned, first_sentence
from barb.tools.strategies import BacktestRequest
from barb.tools.units import colour_of, figure, percent
from barb.tools.verdicts import tried_item

_SHORT_LIST = 12  # symbols; more get a histogram, and their table folds
_MOST_BINS = 16
_MOST_TOLD = 30


def headline(scan: Scan, request: BacktestRequest) -> str:
    if not scan.traded:
        return f"No symbol traded. {scan.ranked[0].symbol}: {scan.ranked[0].why_empty}"
    among = counted(len(scan.traded), "symbol") + " that traded" * (scan.traded != scan.ranked)
    costs = "after" if any(strategy.has_costs for strategy in request.strategies) else "before"
    return (
        f"{scan.winners} of {among} made money, {costs} costs; "
        f"the median is {scan.yardstick.written(scan.median)}."
    )


def blocks(scan: Scan, tried: frozenset[str]) -> list[Block]:
    made: list[Block] = [MetricsGrid(items=[*_figures(scan), tried_item(tried)])]
    if len(scan.traded) > _SHORT_LIST:
        made.append(_histogram(scan))
    made.append(_ranking(scan))
    if len(scan.failed) > 1:  # a warning gives the first
        rows: list[Row] = [
            {"left_out": s, "reason": first_sentence(why)} for s, why in scan.failed.items()
        ]
        made.append(table(["left_out", "reason"], rows, "left out"))
        made[-1].measures = {"left_out": Measure(label="Symbol"), "reason": Measure(label="Reason")}
    return made


def summary(scan: Scan, request: BacktestRequest) -> str:
    figures = " | ".join(f"{item.label} {item.value}" for item in _figures(scan))
    lines = [f"{place}. {_line(scan, one)}" for place, one in enumerate(scan.ranked, start=1)]
    if len(lines) > _MOST_TOLD:
        lines[10:-10] = [f"({len(lines) - 20} symbols are withheld here; the card lists them.)"]
    return "\n".join([f"Scan: {headline(scan, request)}", figures, *lines])


def _line(scan: Scan, one: Scanned) -> str:
    if one.why_empty:
        return f"{one.symbol}: 0 trades — {one.why_empty}"
    metrics = one.metrics
    line = (
        f"{one.symbol}: {scan.yardstick.written(one.result)} | {counted(one.trades, 'trade')} | "
        f"Win Rate {percent(metrics.win_rate)} | {one.days[0]} to {one.days[1]}"
    )
    if scan.yardstick is ON_CAPITAL:
        line += f" | Account DD {percent(metrics.max_drawdown_pct or 0)}"
    if scan.held and metrics.benchmark_return_pct is not None:
        line += f" | Buy & Hold {percent(metrics.benchmark_return_pct, signed=True)}"
    return line


def _figures(scan: Scan) -> list[Metric]:
    trades, written = sum(one.trades for one in scan.traded), scan.yardstick.written
    in_all = figure("Trades", f"{trades:,}", trades, "detail" if trades else "main")
    if not trades:
        return [in_all]
    median = figure(f"Median {scan.yardstick.label}", written(scan.median), scan.median, "main")
    median.color = colour_of(scan.median)
    items = [
        figure("Made Money", f"{scan.winners} of {len(scan.traded)}", None, "headline"),
        median,
    ]
    if held := scan.held:
        ahead, usual = sum(r > hold for r, hold in held), float(np.median([h for _, h in held]))
        items.append(figure("Median Buy & Hold", written(usual), usual, "main"))
        items.append(figure("Beat Buy & Hold", f"{ahead} of {len(held)}", None, "main"))
    if len(scan.traded) > _SHORT_LIST:
        low, high = np.percentile([one.result for one in scan.traded], [25, 75])
        items.append(figure("Middle Half", f"{written(low)} to {written(high)}", None, "main"))
    return [*items, in_all]


def _histogram(scan: Scan) -> BarChart:
    """Without the far-off results, beside which all the others would be one bar."""
    results = np.array([one.result for one in scan.traded])
    low, high = np.percentile(results, [25, 75])
    results = results[(results >= low - 3 * (high - low)) & (results <= high + 3 * (high - low))]
    far = len(scan.traded) - len(results)
    least = float(np.ptp(results)) / _MOST_BINS or 1
    power = 10.0 ** math.floor(math.log10(least))
    width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
    bins = np.floor(results / width).astype(int)
    return BarChart(
        category_key="result",
        value_key="symbols",
        rows=[
            {"result": round((int(bins.min()) + place) * width, 9), "symbols": int(count)}
            for place, count in enumerate(np.bincount(bins - bins.min()))
        ],
        title="Symbols by result" + (f"; {far} more beyond this range" if far else ""),
        bin_width=width,
        mark=Mark(label="median", value=round(scan.median, 1)),
        measures={
            "result": Measure(label=scan.yardstick.label, unit=scan.yardstick.unit, gain=True),
            "symbols": Measure(label="Symbols"),
        },
    )


def _ranking(scan: Scan) -> Table:
    yardstick = scan.yardstick
    beside = {"a_trade": yardstick.measure("A trade", 2)}
    if yardstick is ON_CAPITAL:
        beside = {
            "benchmark_return_pct": yardstick.measure("Hold"),
            "max_drawdown_pct": Measure(label="Max DD", unit="%", decimals=1),
        }
    measures = {
        "symbol": Measure(label="Symbol"),
        "result": yardstick.measure(yardstick.label),
        **beside,
        "total_trades": Measure(label="Trades"),
        "win_rate": Measure(label="Won", unit="%", decimals=1),
        "from": Measure(label="From"),
        "to": Measure(label="To"),
    }
    rows: list[Row] = []
    for one in scan.ranked:
        row = one.row | {"result": None, "total_trades": 0}
        if one.trades:
            figures = vars(one.metrics) | {"result": one.result, "a_trade": one.result / one.trades}
            row |= {n: round(v, 3) for n in measures if (v := figures.get(n)) is not None}
        rows.append(dict.fromkeys(measures) | row | {"thin": 0 < one.trades < FEW_TRADES})
    listing = table(list(measures), rows, "symbols")
    listing.measures, listing.thin_key = measures, "thin"
    listing.unfolded = len(rows) <= _SHORT_LIST or None
    return listing
