"""A strategy's prices and distances, worked out on each of its signal bars."""

import math
import re

import numpy as np

from barb.amounts import MAX_AMOUNT
from barb.backtest import loop
from barb.backtest.signals import Signals, Timing
from barb.backtest.strategy import ScaleOut, Strategy
from barb.errors import BarbError, in_field
from barb.expressions.at_open import read_from_bar_before
from barb.expressions.kinds import Kind
from barb.expressions.nodes import Constant, Node
from barb.expressions.registry import NUMBER
from barb.market.bars import Floats, Ints
from barb.notes import Note, warning

DISTANCES = {
    "stop": "stop_loss",
    "target": "take_profit",
    "trail": "trailing_stop",
    "breakeven": "breakeven_after",
}
WITH_UNIT = re.compile(r"\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*([%Rr])\s*")
_SUSPECT_SHARE = 0.75  # of the price: a level this far off was likely put in the wrong field
_ADVICE = "Distances go in stop_loss and take_profit, and prices in stop_price and exit_target."

Level = Floats | float
Given = float | str | None


def is_exit_condition(strategy: Strategy, signals: Signals) -> bool:
    """Whether `exit_target` holds a condition rather than a price."""
    target = strategy.exit_target
    if not isinstance(target, str) or WITH_UNIT.fullmatch(target):
        return False
    with in_field("exit_target"):
        return signals.checked(target, None).kind is Kind.CONDITION


class Levels:
    """`values` and `units` are keyed by the fields of an order. Prices are signed, and
    back-adjusted."""

    def __init__(self, signals: Signals, strategy: Strategy, rows: Ints, timing: Timing) -> None:
        self._signals, self._strategy, self._rows, self._timing = signals, strategy, rows, timing
        self._opens = signals.view.rows.open[rows] - signals.scope.shifts[rows]
        self.nodes: dict[str, Node] = {}  # the expressions, by field
        self.unknown = np.zeros(len(rows), dtype=bool)
        self.unknown_fields: list[str] = []
        self.read_early: list[Node] = []  # the parts that come from the bar before
        self.notes: list[Note] = []
        resting = "entry_limit" if strategy.entry_stop is None else "entry_stop"
        target = None if is_exit_condition(strategy, signals) else strategy.exit_target
        self.values = {
            "price": self._price(resting, strategy.resting_price, unset=0),
            "stop_price": self._price("stop_price", strategy.stop_price, unset=-math.inf),
            "target_price": self._price("exit_target", target, unset=math.inf),
        }
        self.units: dict[str, int] = {}
        for name, field in DISTANCES.items():
            self.values[name], self.units[name] = self._distance(field, getattr(strategy, field))
        self.parts = [self._part(n, part) for n, part in enumerate(strategy.parts)]

    def _part(self, place: int, part: ScaleOut) -> tuple[Level, int]:
        if part.take_profit is None:
            return self._price(f"scale_out.{place}.exit_target", part.exit_target, 0), loop.PRICE
        return self._distance(f"scale_out.{place}.take_profit", part.take_profit)

    def _price(self, field: str, given: Given, unset: float) -> Level:
        if given is None:
            return unset
        with in_field(field):
            if WITH_UNIT.fullmatch(str(given)):
                raise BarbError(f"'{given}' is a distance, and this is a price. {_ADVICE}")
            node = self._signals.checked(str(given), NUMBER).plain
            price = self._on_signal_bars(field, node)
        self._warn_if_far(field, price - self._opens, "a price, not a distance")
        shifts = self._signals.shifts(node, self._rows, before_close=self._timing == "open")
        return self._strategy.sign * (price + shifts)

    def _distance(self, field: str, given: Given) -> tuple[Level, int]:
        unit = loop.POINTS
        if given is None:
            return math.inf, unit
        with in_field(field):
            if with_unit := WITH_UNIT.fullmatch(str(given)):
                unit = loop.PERCENT if with_unit[2] == "%" else loop.RISKS
                is_stop = field in ("stop_loss", "trailing_stop")
                if unit == loop.RISKS and (is_stop or not self._strategy.has_stop):
                    raise BarbError("R is for take_profit and breakeven_after, and needs a stop.")
                given = float(with_unit[1])
            elif str(given).lstrip().startswith("$"):
                raise BarbError("A distance is in points. To fix the money, use risk_per_trade.")
            node = self._signals.checked(str(given), NUMBER).plain
            if isinstance(node, Constant) and not 0 < node.value <= MAX_AMOUNT:
                raise BarbError(f"A distance is above 0 in either direction, up to {MAX_AMOUNT:g}.")
            if node.kind is Kind.PRICE:
                raise BarbError(f"'{node.text}' is a price, and this is a distance. {_ADVICE}")
            distance = self._on_signal_bars(field, node)
        if not with_unit:
            self._warn_if_far(field, distance, "a distance in points, not a price or pips")
        return distance, unit

    def _on_signal_bars(self, field: str, node: Node) -> Level:
        if isinstance(node, Constant):
            return node.value
        self.nodes[field], at_open = node, self._timing == "open"
        if at_open:
            self.read_early += read_from_bar_before(node)
        values = self._signals.at(node, self._rows, before_close=at_open, fill=self._timing).array
        if (unknown := np.isnan(values)).any():
            self.unknown |= unknown
            self.unknown_fields.append(field)
        return values

    def _warn_if_far(self, field: str, away: Level, meaning: str) -> None:
        if 2 * np.sum(np.abs(away) > _SUSPECT_SHARE * np.abs(self._opens)) > len(self._rows):
            self.notes.append(
                warning(f"Check {field}: it is far from the market. It takes {meaning}.")
            )
