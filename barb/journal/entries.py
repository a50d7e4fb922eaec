"""Expressions as they were known at each real entry.

The market's parts are worked out on its bars. What joins them, the clock and the trade's own
values are then worked out on one row for each trade, which needs no bars.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from barb.errors import BarbError, in_field
from barb.expressions.compiler import compile_expression, define
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import ends, known_at, opens
from barb.expressions.kinds import Kind, Known, Values
from barb.expressions.needs import needs_of
from barb.expressions.nodes import Call, ColumnRef, Constant, Node, Wrapper, as_at_open
from barb.expressions.output import cells, sort_key
from barb.expressions.registry import CONDITION, Accepts, Reads
from barb.expressions.scope import Check, Others, Scope
from barb.journal.contracts import rows_by
from barb.journal.trading import Traded, Trading, minutes_of
from barb.ledger.breakdowns import MAX_GROUPS
from barb.market import Market
from barb.market.bars import Flags, Floats, Ints, day_date
from barb.market.market import History
from barb.market.sessions import WHOLE_DAY
from barb.market.timeframes import MINUTE
from barb.notes import Note, counted, finding

UNKNOWN = "unknown"
OWN_VALUES = (
    *("direction", "symbol", "account", "size", "entry_size", "entry_value", "minutes_held"),
    *("equity", "day_pnl", "last_pnl", "trades_today", "losses_today"),
)
_TEXTS = ("direction", "symbol")


def with_own_values(trades: pd.DataFrame, taken: Flags | None = None) -> pd.DataFrame:
    """With what an expression may know of each trade, and of its account's closed trades."""
    taken = np.ones(len(trades), dtype=bool) if taken is None else taken
    names = ["equity", "day_pnl", "trades_today", "losses_today", "last_pnl"]
    values = np.empty((len(trades), len(names)))
    in_order = np.lexsort((trades.index, trades["entered"], trades["left"]))
    for places in trades.iloc[in_order].groupby("account").indices.values():
        rows = in_order[places]
        own, counts = trades.iloc[rows], taken[rows]
        pnl = own["pnl"].to_numpy() * counts
        closed = own["left"].to_numpy().searchsorted(own["entered"].to_numpy(), "right")
        closed = np.minimum(closed, np.arange(len(own)))  # one of no duration is not its own past
        before_today = np.maximum.accumulate(own["exit_day"].to_numpy()).searchsorted(own["day"])
        totals = np.pad(np.cumsum([pnl, counts, pnl < 0], axis=1), ((0, 0), (1, 0)))
        last = np.append(0, pnl[counts])[totals[1, closed].astype(int)]
        today = totals[:, closed] - totals[:, np.minimum(before_today, closed)]
        values[rows] = np.column_stack([totals[0, closed], *today, last])
    return trades.assign(
        **dict(zip(names, values.round(6).T, strict=True)),
        direction=np.where(trades["sign"] > 0, "long", "short"),
    )


@dataclass
class AtEntry:
    """`own` has each trade's values, by its number, from before any trades were left out."""

    own: pd.DataFrame
    timeframe: str
    session: str | None
    names: Mapping[str, str]
    check: Check
    others: Others
    notes: list[Note] = field(default_factory=list)
    hindsight: set[str] = field(default_factory=set)  # the names read that no entry knew

    def holds(self, trading: Trading, text: str) -> Floats:
        """1, 0 or NaN for each trade."""
        return np.asarray(self._read(trading, text, CONDITION)["key"], dtype=float)

    def groups(self, trading: Trading, texts: Sequence[str]) -> dict[str, Ints]:
        """The places of the trades in each, in their natural order, and then the unknown ones."""
        keys = [self._read(trading, text, None) for text in texts]
        known = np.all([key["key"].notna() for key in keys], axis=0)
        order = np.lexsort([key["key"] for key in keys[::-1]])
        labels = np.array([*map(" · ".join, zip(*(key["label"] for key in keys), strict=True))])
        groups = pd.Series(order).groupby(labels[order], sort=False)
        found = {str(label): rows.to_numpy() for label, rows in groups if known[rows.iloc[0]]}
        if len(found) > MAX_GROUPS:
            raise BarbError(
                f"This makes over {MAX_GROUPS:,} groups. Bucket it, as in gap // 25 * 25."
            )
        return found | ({} if known.all() else {UNKNOWN: np.flatnonzero(~known)})

    def _read(self, trading: Trading, text: str, wanted: Accepts | None) -> pd.DataFrame:
        """Each market has its own hours, so values are put together by their labels."""
        trades, parts, failed = self.own.loc[trading.trades.index], [], {}
        for market, rows in rows_by(trades, "market").items():
            traded, own = trading.traded[market], trades.iloc[rows]
            try:
                values, scope = _MarketExpression(self, traded, own, text).values(wanted)
            except BarbError as error:
                failed[traded.instrument.symbol] = error
                continue
            labels = [str(cell) for cell in cells(values, scope, as_labels=True)]
            if values.kind is Kind.CONDITION:
                labels = [label.lower() for label in labels]
            part = pd.DataFrame({"key": sort_key(values, scope), "label": labels}, own.index)
            parts.append(part.assign(key=part["key"] * 0) if values.kind is Kind.TEXT else part)
        if not parts:
            raise next(iter(failed.values()))
        self.notes += [
            finding(f"'{text}' is unknown on {name}: {why}") for name, why in failed.items()
        ]
        found = pd.concat(parts).reindex(trades.index).fillna({"label": UNKNOWN})
        if found["key"].nunique() == 1 and wanted is None:  # text, which goes by the alphabet
            found["key"] += found["label"].rank(method="dense")
        return found


class _MarketExpression:
    """One expression, for the trades of one market."""

    def __init__(self, asked: AtEntry, traded: Traded, trades: pd.DataFrame, text: str) -> None:
        self._asked, self._text, self._times = asked, text, trades["entered"].to_numpy()
        instrument, self._stored = traded
        minutes, places = minutes_of(self._times, np.ones(len(trades)), instrument)
        view = Market(instrument, [History(minutes)]).view(MINUTE, WHOLE_DAY)
        self._trades = Scope.of(view, asked.check, asked.others).take(places)
        if self._stored:
            market, days = self._stored.market, trades["day"].agg(["min", "max"]).map(day_date)
            with in_field("timeframe"):
                size = market.timeframe(asked.timeframe)
            period = ":".join(map(str, days)) if self._stored.covers(self._times).any() else None
            view = needs_of([text], asked.names).view(market, size, asked.session, period)
        self._bars = replace(Scope.of(view, asked.check, asked.others), texts=self._trades.texts)
        for name in OWN_VALUES:
            own = trades[name].map(self._trades.text_code) if name in _TEXTS else trades[name]
            kind = Kind.TEXT if name in _TEXTS else Kind.NUMBER
            self._trades.names[name] = Values(own.to_numpy(float), kind)
            self._bars.names[name] = Values(np.broadcast_to(np.nan, self._bars.size), kind)
        self._moved: dict[Node, Node] = {}
        self._symbol = instrument.symbol
        self._added = (trades["size"] > trades["entry_size"]).any()

    def values(self, wanted: Accepts | None) -> tuple[Values, Scope]:
        for name, text in self._asked.names.items():
            with in_field(f"map.{name}"):
                define(name, text, self._bars)
        node = compile_expression(self._text, self._bars, wanted)
        if node.known == Known.FUTURE:
            late = node.latest_part().text
            raise BarbError(f"'{late}' looks into the future, so no entry could have known it.")
        values = Values(evaluate(self._on_trades(node), self._trades), node.kind)
        self._asked.notes += [note for note in self._trades.notes if note.warns]
        self._asked.notes += self._bars.notes if self._stored else []
        return values, self._trades

    def _on_trades(self, node: Node) -> Node:
        if node not in self._moved:
            self._moved[node] = self._move(node)
        return self._moved[node]

    def _move(self, node: Node) -> Node:
        if isinstance(node, Wrapper):
            return self._on_trades(node.inner)
        if isinstance(node, Constant) or _is_own(node):
            if node.text == "minutes_held" or (node.text == "size" and self._added):
                self._asked.hindsight.add(node.text)
            return node
        if isinstance(node, Call) and (node.pointwise or _is_clock(node)):
            moved = (self._on_trades(a) if isinstance(a, Node) else a for a in node.arguments)
            return replace(node, arguments=tuple(moved))
        if own := next(filter(_is_own, node.walk()), None):
            raise BarbError(f"{own.text} is a value of each trade, so {node.text} can't use it.")
        name = f"part {len(self._trades.names)}"
        self._trades.names[name] = Values(self._from_bars(node), node.kind)
        return ColumnRef(node.text, node.kind, Known.OPEN, name)

    def _from_bars(self, node: Node) -> Floats:
        view, times, notes = self._bars.view, self._times, self._asked.notes
        covered = self._stored.covers(times) if self._stored else np.zeros(len(times), dtype=bool)
        if lacking := int((~covered).sum()):
            trades = counted(lacking, f"{self._symbol} trade")
            notes.append(finding(f"The market is unknown for {trades}, for lack of bars."))
        if not covered.any():
            return np.full(len(times), np.nan)
        if node.known != Known.OPEN:
            advice = "" if view.rows.size.intraday else " For the day's own, give timeframe 5m."
            when = f"the last {view.rows.size} bar that had closed before the entry"
            notes.append(finding(f"Closes, highs and lows are of {when}.{advice}", advice))
        early, row = as_at_open(node), opens(view).searchsorted(times, "right") - 1
        inside = (row >= 0) & (times < ends(view)[row])
        if outside := int((covered & ~inside).sum()):
            trades, hours = counted(outside, f"{self._symbol} trade"), view.session or "its hours"
            advice = " Give session all to read every hour." if view.session else ""
            notes.append(
                finding(f"The market is unknown for {trades} begun outside {hours}.{advice}")
            )
        inside &= known_at(early, self._bars)[row] <= times  # another symbol's bar may be later
        return np.where(inside, evaluate(early, self._bars)[row], np.nan)


def _is_own(node: Node) -> bool:
    return isinstance(node, ColumnRef) and node.name in OWN_VALUES


def _is_clock(call: Call) -> bool:
    return call.function.reads == Reads.CALENDAR and call.function.name != "is_roll"
