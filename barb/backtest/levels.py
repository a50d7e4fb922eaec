"""A strategy's prices and distances, worked out on each of its signal bars."""

import math
import re
from functools import cached_property

import numpy as np

from barb.amounts import MAX_AMOUNT, in_points
from barb.backtest.loop import codes
from barb.backtest.programs import frozen_part, moves
from barb.backtest.signals import Signals, Timing
from barb.backtest.strategy import ScaleOut, Strategy
from barb.errors import BarbError, in_field
from barb.expressions.at_open import read_from_bar_before
from barb.expressions.kinds import Kind, Values
from barb.expressions.nodes import Constant, Node
from barb.expressions.registry import NUMBER, Reads
from barb.market.bars import Floats, Ints
from barb.notes import Note, warning

DISTANCES = {
    "stop": "stop_loss",
    "target": "take_profit",
    "trail": "trailing_stop",
    "breakeven": "breakeven_after",
}
WITH_UNIT = re.compile(r"\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*([%r]|ticks?|t)\s*", re.I)
_SUSPECT_SHARE = 0.75  # of the price: a level this far off was likely put in the wrong field
_ADVICE = "Distances go in stop_loss and take_profit, and prices in stop_price and exit_target."
OWN = Reads.TRADE | Reads.ACCOUNT

Level = Floats | float
Given = float | str | None


def is_exit_condition(strategy: Strategy, signals: Signals) -> bool:
    """Whether `exit_target` holds a condition rather than a price."""
    target = strategy.exit_target
    if not isinstance(target, str) or WITH_UNIT.fullmatch(target):
        return False
    with in_field("exit_target"):
        return signals.checked(target, None, OWN).kind is Kind.CONDITION


class Levels:
    """`values` and `units` are keyed by the fields of an order. Prices are signed, and
    back-adjusted."""

    def __init__(
        self, signals: Signals, strategy: Strategy, rows: Ints, timing: Timing, tick: float | None
    ) -> None:
        self._tick = tick
        self._signals, self._strategy, self._rows, self._timing = signals, strategy, rows, timing
        self.nodes: dict[str, Node] = {}  # the expressions, by field
        self.in_loop: dict[str, Node] = {}  # those of them that the loop works out
        self.unknown = np.zeros(len(rows), dtype=bool)
        self.unknown_fields: list[str] = []
        self.read_early: list[Node] = []  # the parts that come from the bar before
        self.notes: list[Note] = []
        resting = "entry_limit" if strategy.entry_stop is None else "entry_stop"
        target = None if is_exit_condition(strategy, signals) else strategy.exit_target
        self.values = {
            "price": self._price(resting, strategy.resting_price, unset=0, of_entry=True),
            "stop_price": self._price("stop_price", strategy.stop_price, unset=-math.inf),
            "target_price": self._price("exit_target", target, unset=math.inf),
        }
        self.units: dict[str, int] = {}
        for name, field in DISTANCES.items():
            self.values[name], self.units[name] = self._distance(field, getattr(strategy, field))
        self.parts = [self._part(n, part) for n, part in enumerate(strategy.parts)]

    @cached_property
    def _opens(self) -> Floats:
        opens = Values(self._signals.view.rows.open[self._rows], Kind.PRICE, 1)
        return self._signals.scope.traded(opens, self._rows)

    def _part(self, place: int, part: ScaleOut) -> tuple[Level, int]:
        if part.take_profit is None:
            return self._price(f"scale_out.{place}.exit_target", part.exit_target, 0), codes.PRICE
        return self._distance(f"scale_out.{place}.take_profit", part.take_profit)

    def _price(self, field: str, given: Given, unset: float, *, of_entry: bool = False) -> Level:
        if given is None:
            return unset
        with in_field(field):
            if WITH_UNIT.fullmatch(str(given)):
                raise BarbError(f"'{given}' is a distance, and this is a price. {_ADVICE}")
            node = self._signals.checked(str(given), NUMBER, Reads.ROW if of_entry else OWN).plain
            if (fixed := frozen_part(node)) is not None:
                node = fixed
            elif not of_entry and (node.reads_own or moves(node)):
                self._leave_to_loop(field, node)
                return unset
            price = self._on_signal_bars(field, node)
        self._warn_if_far(field, price - self._opens, "a price, not a distance")
        at_open = self._timing == "open"
        price = self._signals.adjusted(node, np.asarray(price), 1, self._rows, before_close=at_open)
        return self._strategy.sign * price

    def _distance(self, field: str, given: Given) -> tuple[Level, int]:
        unit = codes.POINTS
        if given is None:
            return math.inf, unit
        with in_field(field):
            if (with_unit := WITH_UNIT.fullmatch(str(given))) and with_unit[2][0] in "tT":
                given = in_points(f"{with_unit[1]} ticks", self._tick)
            elif with_unit:
                unit = codes.PERCENT if with_unit[2] == "%" else codes.RISKS
                is_stop = field in ("stop_loss", "trailing_stop")
                if unit == codes.RISKS and (is_stop or not self._strategy.has_stop):
                    raise BarbError("R is a multiple of the stop, so it needs a stop, not in R.")
                given = float(with_unit[1])
            elif str(given).lstrip().startswith("$"):
                raise BarbError("A distance is in points. To fix the money, use risk_per_trade.")
            node = self._signals.checked(str(given), NUMBER, OWN).plain
            if isinstance(node, Constant) and not 0 < node.value <= MAX_AMOUNT:
                raise BarbError(
                    f"A distance is above 0, for a short too, and up to {MAX_AMOUNT:g}."
                )
            if node.kind is Kind.PRICE:
                raise BarbError(f"'{node.text}' is a price, and this is a distance. {_ADVICE}")
            if node.reads_own:
                rolls = field == "trailing_stop" and self._strategy.trailing_mode == "rolling"
                if rolls or any(part.calls("follow") for part in node.walk()):
                    raise BarbError("A distance stays fixed. For a level that moves, give a price.")
                self._leave_to_loop(field, node)
                return math.inf, unit
            distance = self._on_signal_bars(field, node)
        if not with_unit:
            self._warn_if_far(field, distance, "a distance in points, not a price or pips")
        if unit == codes.POINTS:
            early = self._timing == "open"
            distance = self._signals.distances(
                node, np.asarray(distance), self._rows, before_close=early
            )
        return distance, unit

    def _leave_to_loop(self, field: str, node: Node) -> None:
        self.nodes[field] = self.in_loop[field] = node
        if self._timing != "open":
            return
        early = [part for each in node.market_parts() for part in read_from_bar_before(each)]
        fixed = set(node.walk(into=lambda part: not part.calls("follow")))
        self.read_early += [part for part in early if part in fixed and not part.is_line]
        for part in filter(lambda part: part.resets, early):  # yesterday's can't stand in for it
            self._mark_unknown(field, self._signals.at(part, self._rows, before_close=True).array)

    def _mark_unknown(self, field: str, values: Floats) -> None:
        if (unknown := np.isnan(values)).any():
            self.unknown |= unknown
            self.unknown_fields.append(field)

    def _on_signal_bars(self, field: str, node: Node) -> Level:
        if isinstance(node, Constant):
            return node.value
        self.nodes[field], at_open = node, self._timing == "open"
        if at_open:
            self.read_early += read_from_bar_before(node)
        values = self._signals.at(node, self._rows, before_close=at_open, fill=self._timing).array
        self._mark_unknown(field, values)
        return values

    def _warn_if_far(self, field: str, away: Level, meaning: str) -> None:
        if 2 * np.sum(np.abs(away) > _SUSPECT_SHARE * np.abs(self._opens)) > len(self._rows):
            self.notes.append(
                warning(f"Check {field}: it is far from the market. It takes {meaning}.")
            )
