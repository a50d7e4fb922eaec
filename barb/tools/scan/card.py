"""A scan's card and summary. They lead with the typical symbol, since the best is partly luck."""

import math
from collections.abc import Iterator

import numpy as np

from barb.amounts import money_in
from barb.contract.cards import BarChart, Block, Measure, Metric, MetricsGrid, Row, Table
from barb.ledger.metrics import FEW_TRADES, FIGURES, TOO_FEW_TO_TRUST
from barb.notes import Note, counted, finding, some_of, warning
from barb.tools.cards.blocks import histogram, listing
from barb.tools.cards.statement import figures_line
from barb.tools.cards.units import PnlUnit, colour_of, count_item, figure, percent
from barb.tools.cards.verdicts import unlike_days
from barb.tools.scan.results import ON_CAPITAL, Scan, Scanned, first_sentence
from barb.tools.strategies import BacktestRequest
from barb.tools.variants import tried_item

_SHORT_LIST = 12  # symbols; more get a histogram, and their table folds
_ANY = PnlUnit(None, 1)  # for columns that are not P&L
_MOST_BINS = 16
_MOST_TOLD = 30
_MOST_OWN_WARNINGS = 3
_UNLIKE_PRICES = 2  # times


def headline(scan: Scan) -> str:
    if not scan.traded:
        return f"No symbol traded. {scan.ranked[0].symbol}: {scan.ranked[0].why_empty}"
    among = counted(len(scan.traded), "symbol")
    among += " that traded" if scan.traded != scan.ranked else ""
    costs = "after" if all(one.after_costs for one in scan.traded) else "before"
    if scan.doubtful == len(scan.traded):
        return f"The bars can't tell gain from loss on {among}."
    told = f"{scan.winners} of {among} made money, {costs} costs"
    if scan.doubtful:
        told += f", and for {scan.doubtful} the bars can't tell"
    if ruined := sum(one.wiped_out for one in scan.traded):
        return f"{told}; {ruined} wiped the account out."
    median = "" if scan.undecided else f"; the median is {scan.ranked_by.written(scan.median)}"
    return f"{told}{median}."


def blocks(scan: Scan, tried: frozenset[str]) -> list[Block]:
    made: list[Block] = [MetricsGrid(items=[*_figures(scan), tried_item(tried)])]
    if len(scan.traded) > _SHORT_LIST:
        made.append(_histogram(scan))
    made.append(_ranking(scan))
    if len(scan.failed) > 1:  # a warning gives the first
        rows: list[Row] = [
            {"left_out": s, "reason": first_sentence(why)} for s, why in scan.failed.items()
        ]
        made.append(listing({"left_out": "Symbol", "reason": "Reason"}, rows, "left out"))
    return made


def summary(scan: Scan) -> str:
    figures = figures_line(_figures(scan))
    lines = [f"{place}. {_line(scan, one)}" for place, one in enumerate(scan.ranked, start=1)]
    if len(lines) > _MOST_TOLD:
        lines[10:-10] = [f"({len(lines) - 20} symbols are withheld here; the card lists them.)"]
    return "\n".join([f"Scan: {headline(scan)}", figures, *lines])


def _line(scan: Scan, one: Scanned) -> str:
    if one.why_empty:
        return f"{one.symbol}: 0 trades — {one.why_empty}"
    metrics = one.metrics
    line = (
        f"{one.symbol}: {scan.ranked_by.written(one.result)} | {counted(one.trades, 'trade')} | "
        f"{FIGURES['win_rate'].label} {percent(metrics.win_rate)} | {one.days[0]} to {one.days[1]}"
    )
    if one.undecided:
        line += " | the bars can't tell gain from loss"
    if scan.ranked_by is ON_CAPITAL:
        line += f" | {FIGURES['max_drawdown_pct'].label} {percent(metrics.max_drawdown_pct or 0)}"
    if scan.held and metrics.benchmark_return_pct is not None:
        line += f" | {FIGURES['benchmark_return_pct'].label} "
        line += percent(metrics.benchmark_return_pct, signed=True)
    return line


def _figures(scan: Scan) -> list[Metric]:
    trades, written = sum(one.trades for one in scan.traded), scan.ranked_by.written
    in_all = count_item("Trades", trades, "detail" if trades else "main")
    if not trades:
        return [in_all]
    median = figure(f"Median {scan.ranked_by.label}", written(scan.median), scan.median, "main")
    median.color = None if scan.undecided else colour_of(scan.median)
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
    measures = {
        "result": scan.ranked_by.measure(scan.ranked_by.label),
        "symbols": Measure(label="Symbols"),
    }
    title = "Symbols by result" + (f"; {far} more beyond this range" if far else "")
    return histogram(results, width, round(scan.median, 1), measures, title)


def _ranking(scan: Scan) -> Table:
    ranked_by = scan.ranked_by
    beside = {"a_trade": ranked_by.measure("A trade", 2)}
    if ranked_by is ON_CAPITAL:
        beside = {key: _ANY.column(key) for key in ("benchmark_return_pct", "max_drawdown_pct")}
    beside |= {key: _ANY.column(key) for key in ("total_trades", "win_rate")}
    result = ranked_by.measure(ranked_by.label)
    measures: dict[str, Measure | str] = {
        "symbol": "Symbol",
        "result": result,
        **beside,
        "from": "From",
        "to": "To",
    }
    rows: list[Row] = []
    for one in scan.ranked:
        row = one.row | {"result": None, "total_trades": 0}
        if one.trades:
            figures = vars(one.metrics) | {"result": one.result, "a_trade": one.result / one.trades}
            row |= {n: round(v, 3) for n in measures if (v := figures.get(n)) is not None}
        rows.append(dict.fromkeys(measures) | row | {"thin": 0 < one.trades < FEW_TRADES})
    unfolded = len(rows) <= _SHORT_LIST or None
    return listing(measures, rows, "symbols", thin_key="thin", unfolded=unfolded)


def scan_notes(scan: Scan, request: BacktestRequest) -> Iterator[Note | str]:
    """What would mislead in a ranking of symbols."""
    if scan.failed:
        symbol, why = next(iter(scan.failed.items()))
        which = f"{symbol}: " if len(scan.failed) > 1 else ""
        yield warning(f"Left out: {some_of(scan.failed)}. {which}{first_sentence(why)}")
    if made_up := some_of(one.instrument.label for one in scan.ranked if one.instrument.synthetic):
        yield warning(f"{made_up} says nothing of real markets.")
    yield from _in_points(scan, request)
    yield from _each_symbol(scan)
    yield from unlike_days({one.symbol: one.days for one in scan.traded})
    if thin := some_of(one.symbol for one in scan.traded if one.trades < FEW_TRADES):
        yield warning(f"{thin}: fewer than {FEW_TRADES} trades, too few to trust.")
    if scan.traded and (idle := [one for one in scan.ranked if not one.trades]):
        names = some_of(one.symbol for one in idle)
        yield finding(f"No trades on {names}. {idle[0].symbol}: {idle[0].why_empty}")
    yield f"A symbol's result is {scan.ranked_by.meaning}."
    if scan.ranked_by is not ON_CAPITAL:
        yield "Give capital and a position or risk_per_trade to see buy and hold beside it."
    if scan.ranked[1:]:
        yield (
            "Symbols that move together are not separate evidence, and a list of today's "
            "stocks leaves out those that failed."
        )
    if request.group_by:
        yield "A scan leaves group_by out. Open a symbol's own backtest to see its groups."


def _in_points(scan: Scan, request: BacktestRequest) -> Iterator[Note]:
    low = min(one.prices[0] for one in scan.ranked)
    high = max(one.prices[1] for one in scan.ranked)
    if scan.in_points and scan.ranked[1:] and high > _UNLIKE_PRICES * low:
        verb = "are" if scan.in_points[1:] else "is"
        yield warning(
            f"{some_of(scan.in_points)} {verb} in points, but prices here run from {low:,.5g} to "
            f"{high:,.0f}. Use percents or atr(), and a commission such as 0.05% for costs."
        )
    kinds = {one.instrument.profile for one in scan.ranked}
    if len(kinds) > 1 and any(money_in(s.commission) for s in request.strategies):
        yield warning(
            "commission is charged on each share, contract or coin alike. Give a percent, such as "
            "0.05%, or scan each kind of market apart."
        )


def _each_symbol(scan: Scan) -> Iterator[Note]:
    """What holds for all, and the most common of the warnings that only some have."""
    named: dict[Note, list[str]] = {}
    for one in scan.traded:
        for note in one.notes:
            named.setdefault(note, []).append(one.symbol)
    named.pop(TOO_FEW_TO_TRUST, None)
    yield from (note for note, names in named.items() if len(names) == len(scan.traded))
    own = [t for t, n in named.items() if t.warns and len(n) < len(scan.traded)]
    own.sort(key=lambda note: -len(named[note]))
    yield from (note.about(some_of(named[note])) for note in own[:_MOST_OWN_WARNINGS])
    if rest := own[_MOST_OWN_WARNINGS:]:
        names = some_of(name for note in rest for name in named[note])
        yield warning(f"{counted(len(rest), 'more warning')}, on {names}: open their backtests.")
