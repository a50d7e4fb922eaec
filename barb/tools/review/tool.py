"""review_trades: the trades that the trader really made, and the card that shows them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import (
    AreaChart,
    Cell,
    Heatmap,
    Measure,
    Metric,
    MetricsGrid,
    Row,
    Series,
    Table,
)
from barb.errors import in_field
from barb.expressions.kinds import WEEKDAYS
from barb.journal.contracts import rows_by
from barb.journal.entries import UNKNOWN
from barb.journal.trading import Trading
from barb.ledger.breakdowns import Tally, group_keys
from barb.ledger.excursions import ExcursionBounds, excursion_bounds
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.market.bars import Ints, day_date
from barb.market.timeframes import NANOS
from barb.notes import Note, counted, finding, in_order, texts
from barb.studies.contrast import MIN_DAYS, clearest_contrast, mean_interval
from barb.tools.base import CHALLENGE, STRESS, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import MAX_CARD_ROWS, curves, listing, measured, records, table
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.trades import add_groups, trade_rows, trades_table
from barb.tools.cards.units import PnlUnit
from barb.tools.review.request import Reviewed, ReviewRequest, tried_on_trades

_FEW = 3  # trades on which a total may rest
_MOST_FILLS = 100  # of one trade, on its chart
_MOST_GROUPS = 12  # in the table of how trades were held
_PERCENTILES = {"Median": 50, "75%": 75, "Most": 100}


def run(request: ReviewRequest, context: ToolContext) -> ToolResult:
    reviewed = Reviewed(request, context)
    trading, statement = reviewed.trading, Statement(reviewed.trading.ledger)
    unit, actual = statement.unit, Statement(reviewed.actual.ledger, statement.unit)
    result = ToolResult(reviewed.subject, extent=counted(len(trading.trades), "trade"))
    items, curve = _figures(statement), statement.curve()
    result.headline = _headline(statement, trading)
    if request.what_if:
        result.tried |= {request.variant}
        variants = len(tried_on_trades(context, request.variant))
        result.headline, how_sure = _what_if(reviewed, unit, variants)
        result.notes.append(how_sure)
        items.append(unit.gain("As Traded", actual.equity.total, "main"))
        curve = _both_curves(reviewed.actual, trading, unit)
    result.lines.append(f"Review: {result.headline}")
    result.add(MetricsGrid(items=items), line=figures_line(items))
    if split := _split(reviewed, context):
        result.tried |= {request.split, request.variant} if request.where else {request.split}
        result.notes.append(split.note(unit))
    members: Mapping[str, Ints] = {}
    if split and group_keys(request.group_by):
        members = split.members
        result.headline = result.headline if request.what_if else split.headline(unit)
        result.lines.append(split.headline(unit))
        add_groups(result, split.groups, unit, split.heading)
    result.add(curve)
    _add_calendar(result, trading, unit, detail=bool(members or request.what_if))
    known = trading.trades["on_bars"].to_numpy()
    bounds = ExcursionBounds(*np.where(known, excursion_bounds(trading.ledger), np.nan))
    _add_trades(result, trading, bounds, unit)
    _add_small_table(result, _habits(trading, members, unit), "How trades were held")
    result.notes += [reviewed.description, *reviewed.notes()]
    notes = texts(in_order(result.notes))
    result.all_rows = lambda: _rows(trading, bounds)
    result.details = lambda: {
        "trades": records(_rows(trading, bounds)),
        "metrics": metrics_json(statement.metrics),
        "fees": statement.equity.costs,
        "as_traded": metrics_json(actual.metrics) if request.what_if else None,
        "groups": [{**asdict(g), "win_rate": g.win_rate} for g in split.groups] if split else [],
        "contrast": split and split.contrast and split.contrast._asdict(),
        "splits_tried": split.tried if split else 0,
        "notes": notes,
    }
    return result


def _headline(statement: Statement, trading: Trading) -> str:
    """The result, and the plainest thing about how it came."""
    equity, figures, total = statement.equity, statement.figures, statement.equity.total

    def outcome(pnl: float) -> str:
        amount = statement.unit.unsigned(_rounded(abs(equity.figure(pnl))))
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


def _rounded(amount: float) -> float:
    """A headline leaves out the cents of all but a small amount."""
    return round(amount) if abs(amount) >= 10 else amount


def _figures(statement: Statement) -> list[Metric]:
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


def _what_if(reviewed: Reviewed, unit: PnlUnit, tried: int) -> tuple[str, Note]:
    """The headline, and how sure the difference is."""
    actual, signed = reviewed.actual, unit.signed
    trades, real = actual.trades, actual.ledger.money.total
    total = reviewed.trading.ledger.money.total
    change = reviewed.trading.trades["pnl"].reindex(trades.index).fillna(0) - trades["pnl"]
    span = mean_interval(change[~actual.copies].groupby(trades["day"]).sum().to_numpy(), tried)
    variants = f"{counted(tried, 'variant')} tried"
    about = f"It changes fewer than {MIN_DAYS} days, too few for a 95% range ({variants})."
    luck = "; too few days to rule out luck"
    if span:
        low, high = span
        about = (
            f"It changes the average day by {signed((low + high) / 2)}. The 95% range, allowing "
            f"for {variants}, is {signed(low)} to {signed(high)}."
        )
        luck = f"; the difference {'may be' if low <= 0 <= high else 'is more than'} luck"
    made = f"{signed(_rounded(total))}{luck}" if total != real else "the same"
    if ends := reviewed.unsettled:
        made = "between " + " and ".join(signed(_rounded(end)) for end in ends)
    return f"Your {signed(_rounded(real))} would have been {made}.", finding(about)


def _both_curves(actual: Trading, other: Trading, unit: PnlUnit) -> AreaChart:
    """After each real trade, so that the two stay in step."""
    trades = actual.trades
    lines = {"equity": other.trades["pnl"].reindex(trades.index).fillna(0), "actual": trades["pnl"]}
    curve = pd.DataFrame({key: np.append(0, pnl.cumsum()) for key, pnl in lines.items()})
    curve.index = pd.Index(np.append(trades["day"].iloc[0], trades["exit_day"]))
    if len(curve) > MAX_CARD_ROWS:
        curve = pd.concat([curve[:1], curve.groupby(level=0).tail(1)])
    as_traded = Series(key="actual", label="As traded", quiet=True)
    series = [Series(key="equity", label="What if"), as_traded]
    return curves(curve.round(unit.decimals), series, unit.measure)


class _Split:
    """The trades in groups, and the group that differs most from the rest."""

    def __init__(
        self, heading: str, trading: Trading, members: Mapping[str, Ints], tried: int
    ) -> None:
        self.heading, self.members, self.tried = heading, members, tried
        self.groups = _tallies(trading, members)
        evidence = {n: own[~trading.copies[own]] for n, own in members.items() if n != UNKNOWN}
        pnl, days = (trading.trades[name].to_numpy() for name in ("pnl", "day"))
        self.contrast = clearest_contrast(pnl, days, evidence, tried)

    def headline(self, unit: PnlUnit) -> str:
        if len(self.groups) < 2:
            return f"All the trades are in one group by {self.heading}: {self.groups[0].label}."
        if (contrast := self.contrast) is None:
            return f"Too few days to tell whether {self.heading} matters."
        if not contrast.stands_out:
            return f"No evidence that {self.heading} matters: the difference could be luck."
        side = "more" if contrast.difference > 0 else "less"
        each = unit.unsigned(_rounded(abs(contrast.difference)))
        return f"Where {self._where}, a trade made {each} {side} than the rest: more than luck."

    @property
    def _where(self) -> str:
        label = self.contrast.label if self.contrast else ""
        return {"true": self.heading, "false": f"not ({self.heading})"}.get(
            label, f"{self.heading} is {label}"
        )

    def note(self, unit: PnlUnit) -> Note:
        signed, tried = unit.signed, f"{counted(self.tried, 'split')} tried"
        if (contrast := self.contrast) is None:
            need = f"A group and the rest must each trade on {MIN_DAYS} days to be compared"
            return finding(f"{need} ({tried}).")
        among = f"{len(self.groups)} groups and " if len(self.groups) > 2 else ""
        return finding(
            f"Where {self._where}, the average trade differs from the rest by "
            f"{signed(contrast.difference)}. The 95% range, allowing for {among}{tried}, is "
            f"{signed(contrast.low)} to {signed(contrast.high)}."
        )


def _split(reviewed: Reviewed, context: ToolContext) -> _Split | None:
    """By `group_by`, or else the trades that `where` kept against those that it did not."""
    request, kept = reviewed.request, reviewed.kept
    tried = len(tried_on_trades(context, request.split, splits=True))
    if keys := group_keys(request.group_by):
        with in_field("group_by"):
            members = reviewed.at_entry.groups(reviewed.trading, keys)
        return _Split(", ".join(keys), reviewed.trading, members, tried)
    if request.where and not request.what_if and (kept == 0).any():
        members = {"true": np.flatnonzero(kept == 1), "false": np.flatnonzero(kept == 0)}
        return _Split(request.where, reviewed.before_where, members, tried)
    return None


def _tallies(trading: Trading, groups: Mapping[str, Ints]) -> list[Tally]:
    return [Tally.of(label, trading.ledger, trades) for label, trades in groups.items()]


def _add_trades(
    result: ToolResult, trading: Trading, bounds: ExcursionBounds, unit: PnlUnit
) -> None:
    """Their list; and for the full screen, their P&L by kind and how far they went."""
    trades = trading.trades
    result.add(_trade_listing(trading, bounds, unit))
    if (~trading.copies).sum() < FEW_TRADES:
        result.notes.append(finding(TOO_FEW_TO_TRUST.text))
    if len(trades) > MAX_CARD_ROWS:
        listed = f"Only the first {MAX_CARD_ROWS:,} trades are listed"
        result.notes.append(f"{listed}; the figures cover all.")
    keys = {
        "side": np.where(trades["sign"] > 0, "long", "short"),
        "symbol": trades["symbol"].to_numpy(),
        "account": "account " + trades["account"].astype(str),
    }
    for name, key in keys.items():
        if len(groups := _tallies(trading, rows_by(trades, key))) > 1:
            add_groups(result, groups, unit, name, detail=True)
    how_far = _excursions(trading, bounds, unit)
    _add_small_table(result, how_far, "How far trades went; bars give only a range")


def _add_calendar(result: ToolResult, trading: Trading, unit: PnlUnit, *, detail: bool) -> None:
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
    result.add(heatmap, twin, line=f"Days: {counts} | Best {best} | Worst {worst}", detail=detail)


def _add_small_table(result: ToolResult, rows: list[Row], title: str) -> None:
    """Its first column names the rows."""
    if rows:
        name, *keys = rows[0]
        told = (f"{row[name]}: " + ", ".join(f"{key} {row[key]}" for key in keys) for row in rows)
        shown = listing({key: key for key in rows[0]}, rows, title, unfolded=True)
        result.add(shown, line=" | ".join(told), detail=True)


def _habits(trading: Trading, groups: Mapping[str, Ints], unit: PnlUnit) -> list[Row]:
    """How long and how large the winners, the losers and any few groups were held."""
    trades, pnl = trading.trades, trading.trades["pnl"].to_numpy()
    # A micro and a mini are each one contract, so only the value compares them.
    minutes, size, value = (trades[name].to_numpy() for name in ("minutes_held", "size", "value"))
    kinds = {"Winners": np.flatnonzero(pnl > 0), "Losers": np.flatnonzero(pnl < 0)}
    return [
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


def _excursions(trading: Trading, bounds: ExcursionBounds, unit: PnlUnit) -> list[Row]:
    pnl, known = trading.trades["pnl"].to_numpy(), trading.trades["on_bars"].to_numpy()
    sides = {
        "Winners went against (MAE)": np.array(bounds[:2])[:, known & (pnl > 0)],
        "Losers went ahead (MFE)": np.array(bounds[2:])[:, known & (pnl < 0)],
    }
    return [
        {"Trades": name}
        | {
            key: _span(np.percentile(ends, share, axis=1).round(), unit)
            for key, share in _PERCENTILES.items()
        }
        for name, ends in sides.items()
        if ends.size
    ]


def _span(ends: Iterable[float], unit: PnlUnit) -> Cell:
    least, most = ends
    if np.isnan(least):
        return None
    return unit.unsigned(least) + ("" if least == most else f" to {unit.unsigned(most)}")


def _rows(trading: Trading, bounds: ExcursionBounds, limit: int | None = None) -> pd.DataFrame:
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


def _trade_listing(trading: Trading, bounds: ExcursionBounds, unit: PnlUnit) -> Table:
    frame, like = _rows(trading, bounds, MAX_CARD_ROWS), trades_table(trading.ledger, 1)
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


_OF_TRADES = {"adds": {"trades": True}}

TOOL = Tool(
    name="review_trades",
    command="review",
    actions=(STRESS.model_copy(update=_OF_TRADES), CHALLENGE.model_copy(update=_OF_TRADES)),
    takes_symbol=False,
    runs_bare=True,
    guidance=(
        "Covers all imported accounts and symbols. where and group_by are read as known at each "
        "entry, and may also use direction, symbol, account, entry_size, entry_value (in money), "
        "size (at its most), minutes_held, day_pnl, last_pnl, trades_today and losses_today. "
        "A difference is no lesson unless the result says that it is more than luck."
    ),
    request=ReviewRequest,
    run=run,
    examples={
        "Do I trade worse after two losers?": {
            "title": "After two losers",
            "group_by": "losses_today >= 2",
        },
        "What if I had used a 20-point stop?": {
            "title": "A 20-point stop",
            "what_if": {"stop_loss": 20},
        },
    },
)
