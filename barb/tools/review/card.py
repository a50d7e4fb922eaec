"""What a review's card says and draws."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, Block, Cell, Heatmap, Measure, Metric, Row, Series, Table
from barb.expressions.kinds import WEEKDAYS
from barb.journal.contracts import rows_by
from barb.journal.trading import Trading
from barb.ledger.breakdowns import Tally
from barb.ledger.excursions import ExcursionBounds, excursion_bounds
from barb.ledger.ledger import Ledger
from barb.market.bars import Ints, day_date
from barb.market.timeframes import NANOS
from barb.notes import Note, counted, finding
from barb.studies.contrast import MIN_DAYS, Contrast
from barb.tools.cards.blocks import MAX_CARD_ROWS, listing, measured, records, table
from barb.tools.cards.statement import Statement
from barb.tools.cards.trades import group_bars, groups_line, trade_rows, trades_table
from barb.tools.cards.units import PnlUnit

_FEW = 3  # trades on which a total may rest
_MOST_FILLS = 100  # of one trade, on its chart
_MOST_GROUPS = 12  # in the table of how trades were held
_PERCENTILES = {"Median": 50, "75%": 75, "Most": 100}


class Insight(NamedTuple):
    blocks: list[Block]
    gist: str


def headline(statement: Statement, trading: Trading) -> str:
    """The result, and the plainest thing about how it came."""
    equity, figures, total = statement.equity, statement.figures, statement.equity.total

    def outcome(pnl: float) -> str:
        amount = statement.unit.unsigned(rounded(abs(equity.figure(pnl))))
        return f"made {amount}" if pnl > 0 else f"lost {amount}" if pnl else "broke even"

    fees = "after fees" if equity.costs else "with no fees"
    result = f"{outcome(total)} {fees if trading.ledger.after_costs else 'before fees'}"
    result = result[0].upper() + result[1:]
    if copies := trading.copies.sum():
        accounts, trades = trading.trades["account"].nunique(), len(trading.trades)
        return f"{result} in {accounts} accounts; {copies:,} of the {trades:,} trades are copies."
    if total < 0 < total + equity.costs:
        return f"{result}, but {outcome(total + equity.costs)} before them."
    if not figures["winning_trades"] or not figures["losing_trades"]:
        return f"{result}, in {counted(len(trading.trades), 'trade')}."
    won, times = figures["win_rate"], -figures["avg_loss"] / figures["avg_win"]
    ranked = np.sort(equity.pnl)[:: -1 if total > 0 else 1]
    few, rest = ranked[:_FEW], ranked[_FEW:]
    if len(ranked) > 3 * _FEW and rest.sum() * total < 0 and not (total < 0 and won >= 50):
        others = f"the other {len(rest):,} {outcome(rest.sum())}"
        return f"{result}: {_FEW} trades {outcome(few.sum())}, {others}."
    larger, smaller = ("losses", "wins") if times > 1 else ("wins", "losses")
    joint = "but" if (won >= 50) == (times > 1) else "and"
    sizes = f"{larger} average {max(times, 1 / times):.1f} times the {smaller}"
    return f"{result}: {won:.0f}% won, {joint} {sizes}."


def rounded(amount: float) -> float:
    """A headline leaves out the cents of all but a small amount."""
    return round(amount) if abs(amount) >= 10 else amount


def figures(statement: Statement) -> list[Metric]:
    """Those that need a bar for every minute held are left out, and so is a mean of no trades."""
    left_out, leading = {"exposure_pct", "open_drawdown_money"}, {"Fees", "Avg Win", "Avg Loss"}
    if not statement.metrics.winning_trades:
        left_out.add("avg_win_money")
    if not statement.metrics.losing_trades:
        left_out.add("avg_loss_money")
    # The curve has no point at an exit while another trade is open, and may miss a fall there.
    if statement.equity.closed_drawdown > statement.equity.marked_drawdown:
        left_out |= {"marked_drawdown_money", "marked_recovery_money"}
        leading.add("Closed DD")
    items = [item for item in statement.items() if item.key not in left_out]
    for item in items:
        item.label = "Fees" if item.label == "Costs" else item.label
        item.rank = "main" if item.label in leading else item.rank
    return items


class Grouping(NamedTuple):
    """The trades in groups, and the group that differs most from the rest."""

    heading: str
    groups: list[Tally]
    contrast: Contrast | None
    tried: int
    unit: PnlUnit
    members: Mapping[str, Ints]

    def headline(self) -> str:
        if len(self.groups) < 2:
            return f"All the trades are in one group by {self.heading}: {self.groups[0].label}."
        if (contrast := self.contrast) is None:
            return f"Too few days to tell whether {self.heading} matters."
        if not contrast.stands_out:
            return f"No evidence that {self.heading} matters: the difference could be luck."
        side = "more" if contrast.difference > 0 else "less"
        each = self.unit.unsigned(rounded(abs(contrast.difference)))
        return f"Where {self._where}, a trade made {each} {side} than the rest: more than luck."

    @property
    def _where(self) -> str:
        label = self.contrast.label if self.contrast else ""
        return {"true": self.heading, "false": f"not ({self.heading})"}.get(
            label, f"{self.heading} is {label}"
        )

    def note(self) -> Note:
        signed, tried = self.unit.signed, f"{counted(self.tried, 'split')} tried"
        if (contrast := self.contrast) is None:
            need = f"A group and the rest must each trade on {MIN_DAYS} days to be compared"
            return finding(f"{need} ({tried}).")
        among = f"{len(self.groups)} groups and " if len(self.groups) > 2 else ""
        return finding(
            f"Where {self._where}, the average trade differs from the rest by "
            f"{signed(contrast.difference)}. The 95% range, allowing for {among}{tried}, is "
            f"{signed(contrast.low)} to {signed(contrast.high)}."
        )


def tallies(ledger: Ledger, groups: Mapping[str, Ints]) -> list[Tally]:
    return [Tally.of(label, ledger, trades) for label, trades in groups.items()]


def breakdowns(trading: Trading, unit: PnlUnit) -> Iterator[Insight]:
    trades = trading.trades
    keys = {
        "side": np.where(trades["sign"] > 0, "long", "short"),
        "symbol": trades["symbol"].to_numpy(),
        "account": "account " + trades["account"].astype(str),
    }
    for name, key in keys.items():
        if len(groups := tallies(trading.ledger, rows_by(trades, key))) > 1:
            yield Insight([group_bars(groups, unit, name)], groups_line(groups, unit, name))


def calendar(trading: Trading, unit: PnlUnit) -> Insight:
    """Each trade counts on the trading day of its exit."""
    by_day = trading.trades.groupby("exit_day")["pnl"]
    pnl: dict[Any, float] = (by_day.sum().round(unit.decimals) + 0.0).to_dict()
    weekdays = range(max(5, *((day + 3) % 7 + 1 for day in pnl)))
    grid: list[Row] = [
        {"week": str(day_date(monday)), "weekday": WEEKDAYS[n][:3], "pnl": pnl.get(monday + n)}
        for monday in dict.fromkeys(day - (day + 3) % 7 for day in reversed(pnl))
        for n in weekdays
    ]
    heatmap = Heatmap(x_key="weekday", y_key="week", value_key="pnl", rows=grid, title="Calendar")
    heatmap.measures = measured({"week": "Week", "weekday": "Day", "pnl": unit.measure("P&L")})
    if max(map(abs, pnl.values())) >= 100:
        heatmap.measures["pnl"].decimals = 0
    rows: list[Row] = [
        {"day": str(day_date(day)), "trades": count, "pnl": pnl[day]}
        for day, count in zip(pnl, by_day.size().tolist(), strict=True)
    ]
    columns: dict[str, Measure | str] = {"day": "Day", "trades": "Trades"}
    twin = listing(columns | {"pnl": unit.measure("P&L")}, rows, "days", detail=True)
    best, worst = (
        f"{day_date(day)} {unit.bare(pnl[day])}"
        for day in (how(pnl, key=pnl.__getitem__) for how in (max, min))
    )
    counts = f"{(by_day.sum() > 0).sum()} up, {(by_day.sum() < 0).sum()} down, of {len(pnl)}"
    return Insight([heatmap, twin], f"Days: {counts} | Best {best} | Worst {worst}")


def habits(trading: Trading, groups: Mapping[str, Ints], unit: PnlUnit) -> Iterator[Insight]:
    """How long and how large the winners, the losers and any few groups were held."""
    trades, pnl = trading.trades, trading.trades["pnl"].to_numpy()
    # A micro and a mini are each one contract, so only the value compares them.
    minutes, size, value = (trades[name].to_numpy() for name in ("minutes_held", "size", "value"))
    kinds = {"Winners": np.flatnonzero(pnl > 0), "Losers": np.flatnonzero(pnl < 0)}
    rows: list[Row] = [
        {
            "Trades": name,
            "Median minutes": round(float(np.median(minutes[own])), 1),
            "Mean minutes": round(float(minutes[own].mean()), 1),
            "Mean size": round(float(size[own].mean()), 2),
            "Mean value": unit.unsigned(round(value[own].mean())),
        }
        for name, own in (kinds | (dict(groups) if len(groups) <= _MOST_GROUPS else {})).items()
        if len(own)
    ]
    if rows:
        yield _small_table(rows, "How trades were held")


def _small_table(rows: list[Row], title: str) -> Insight:
    """Its first column names the rows."""
    name, *figures = rows[0]
    shown = listing({key: key for key in rows[0]}, rows, title, unfolded=True)
    told = (f"{row[name]}: " + ", ".join(f"{key} {row[key]}" for key in figures) for row in rows)
    return Insight([shown], " | ".join(told))


def bounds_of(trading: Trading) -> ExcursionBounds:
    """NaN for the trades that have no bars."""
    known = trading.trades["on_bars"].to_numpy()
    return ExcursionBounds(*np.where(known, excursion_bounds(trading.ledger), np.nan))


def excursions(trading: Trading, bounds: ExcursionBounds, unit: PnlUnit) -> Iterator[Insight]:
    pnl, known = trading.trades["pnl"].to_numpy(), trading.trades["on_bars"].to_numpy()
    sides = {
        "Winners went against (MAE)": np.array(bounds[:2])[:, known & (pnl > 0)],
        "Losers went ahead (MFE)": np.array(bounds[2:])[:, known & (pnl < 0)],
    }
    rows: list[Row] = [
        {"Trades": name}
        | {
            key: _span(np.percentile(ends, share, axis=1).round(), unit)
            for key, share in _PERCENTILES.items()
        }
        for name, ends in sides.items()
        if ends.size
    ]
    if rows:
        yield _small_table(rows, "How far trades went; bars give only a range")


def _span(ends: Iterable[float], unit: PnlUnit) -> Cell:
    least, most = ends
    if np.isnan(least):
        return None
    return unit.unsigned(least) + ("" if least == most else f" to {unit.unsigned(most)}")


def rows_of(trading: Trading, bounds: ExcursionBounds, limit: int | None = None) -> pd.DataFrame:
    """The ledger's rows, less what only a backtest knows, and with what only real trades have."""
    trades = trading.trades[:limit]
    of_backtests = ["stop", "target", "r", "bars_held", "mae", "mfe", "exits", "contracts"]
    frame = trade_rows(trading.ledger, limit).drop(columns=of_backtests, errors="ignore")
    on = np.array([stored and stored.market.instrument.symbol for _, stored in trading.traded])
    return frame.assign(
        **{name: trades[name].to_numpy() for name in ("symbol", "contract", "account", "size")},
        minutes_held=trades["minutes_held"].round(2).to_numpy(),
        **{name: values[:limit] for name, values in bounds._asdict().items()},
        bars=pd.Series(on[trades["market"]]).where(trades["on_bars"].to_numpy()),
        fills=_fills(trading, trades),
    )


def _fills(trading: Trading, trades: pd.DataFrame) -> list[str]:
    """As `+2 at 18000.25 after 65s`, counted from the trade's first."""
    fills = trading.fills[trading.fills["trade"].isin(trades.index)]
    fills = fills.groupby("trade").head(_MOST_FILLS)
    seconds = fills["time"] // NANOS - fills["trade"].map(trades["entered"] // NANOS)
    texts: dict[int, list[str]] = {trade: [] for trade in trades.index}
    for trade, quantity, price, later in zip(
        fills["trade"], fills["quantity"], fills["price"], seconds, strict=True
    ):
        texts[trade].append(f"{quantity:+.10g} at {price:.10g} after {later}s")
    return [", ".join(each) for each in texts.values()]


def trade_listing(trading: Trading, bounds: ExcursionBounds, unit: PnlUnit) -> Table:
    frame, like = rows_of(trading, bounds, MAX_CARD_ROWS), trades_table(trading.ledger, 1)
    for name in ("mae", "mfe"):
        ends = zip(frame.pop(f"{name}_at_least"), frame.pop(f"{name}_at_most"), strict=True)
        frame[name] = [_span(both, unit) for both in ends]
    frame = frame.iloc[trading.trades["entered"][:MAX_CARD_ROWS].argsort(kind="stable")]
    if (frame["exit_reason"] == "closed").all():
        frame["exit_reason"] = None
    found = table(list(frame.columns), records(frame), "trades")
    leading = ["entry_time", "symbol", "direction", "size", "pnl_money", "exit_reason"]
    leading += ["minutes_held", "mae", "mfe", "entry_price", "exit_price", "exit_time", "account"]
    found.leading = [name for name in leading if frame[name].notna().any()]
    titled = {n: n.title() for n in ("symbol", "contract", "account", "size", "bars", "fills")}
    own = {"minutes_held": "Minutes", "mae": "MAE", "mfe": "MFE", "quantity": "Traded"}
    found.measures = (like.measures or {}) | measured(titled | own)
    if frame["symbol"].nunique() > 1:
        for name in ("entry_price", "exit_price"):
            found.measures[name].decimals = None
    return found


def both_curves(actual: Trading, other: Trading, unit: PnlUnit) -> AreaChart:
    """After each real trade, so that the two stay in step."""
    trades = actual.trades
    lines = {"equity": other.trades["pnl"].reindex(trades.index).fillna(0), "actual": trades["pnl"]}
    curve = pd.DataFrame(
        {key: np.append(0, pnl.cumsum()).round(unit.decimals) for key, pnl in lines.items()}
    )
    days = np.append(trades["day"].iloc[0], trades["exit_day"])
    curve.insert(0, "date", days.astype("datetime64[D]").astype(str))
    if len(curve) > MAX_CARD_ROWS:
        curve = pd.concat([curve[:1], curve.groupby("date").tail(1)])
    series = [
        Series(key="equity", label="What if"),
        Series(key="actual", label="As traded", quiet=True),
    ]
    measures = {line.key: unit.measure(line.label) for line in series}
    return AreaChart.model_construct(
        x_key="date", series=series, data=records(curve), measures=measures
    )
