"""A strategy's prices and distances, worked out on each of its signal bars."""

import math
import re

import numpy as np

from barb.backtest import fills
from barb.backtest.signals import Signals
from barb.backtest.strategy import MAX_AMOUNT, Strategy
from barb.errors import BarbError, in_field
from barb.expressions.at_open import read_from_bar_before
from barb.expressions.kinds import Kind
from barb.expressions.nodes import Constant, Node
from barb.expressions.registry import NUMBER
from barb.market.bars import Floats, Ints

_DISTANCES = {
    "stop": "stop_loss",
    "target": "take_profit",
    "trail": "trailing_stop",
    "breakeven": "breakeven_after",
}
_WITH_UNIT = re.compile(r"\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*([%Rr])\s*")
_SUSPECT_SHARE = 0.75  # of the price: a level this far off was likely put in the wrong field
_ADVICE = "Distances go in stop_loss and take_profit, and prices in stop_price and exit_target."

Level = Floats | float


def is_exit_condition(strategy: Strategy, signals: Signals) -> bool:
    """Whether `exit_target` holds a condition rather than a price."""
    target = strategy.exit_target
    if not isinstance(target, str) or _WITH_UNIT.fullmatch(target):
        return False
    with in_field("exit_target"):
        return signals.checked(target, None).kind is Kind.CONDITION


class Levels:
    """`values` and `units` are keyed by the fields of an order. Prices are signed."""

    def __init__(self, signals: Signals, strategy: Strategy, rows: Ints, at_open: bool) -> None:
        self._signals, self._strategy, self._rows, self._at_open = signals, strategy, rows, at_open
        self._opens = signals.view.rows.open[rows]
        self.units: dict[str, int] = {}
        self.unknown = np.zeros(len(rows), dtype=bool)
        self.unknown_fields: list[str] = []
        self.read_early: list[str] = []  # the parts that come from the bar before
        self.notes: list[str] = []
        resting = "entry_limit" if strategy.entry_stop is None else "entry_stop"
        by_condition = is_exit_condition(strategy, signals)
        self.values = {
            "price": self._price(resting, unset=0),
            "stop_price": self._price("stop_price", unset=-math.inf),
            "target_price": math.inf if by_condition else self._price("exit_target", math.inf),
            **{name: self._distance(name, field) for name, field in _DISTANCES.items()},
        }

    def _price(self, field: str, unset: float) -> Level:
        given = getattr(self._strategy, field)
        if given is None:
            return unset
        with in_field(field):
            if _WITH_UNIT.fullmatch(str(given)):
                raise BarbError(f"'{given}' is a distance, and this is a price. {_ADVICE}")
            price = self._on_signal_bars(field, self._signals.checked(str(given), NUMBER))
        self._warn_if_far(field, price - self._opens, "a price, not a distance")
        return self._strategy.sign * price

    def _distance(self, name: str, field: str) -> Level:
        given = getattr(self._strategy, field)
        if given is None:
            return math.inf
        with in_field(field):
            if with_unit := _WITH_UNIT.fullmatch(str(given)):
                in_risks = with_unit[2] != "%"
                if in_risks and not (name in ("target", "breakeven") and self._strategy.has_stop):
                    raise BarbError("R is for take_profit and breakeven_after, and needs a stop.")
                self.units[name] = fills.RISKS if in_risks else fills.PERCENT
                given = float(with_unit[1])
            node = self._signals.checked(str(given), NUMBER)
            if isinstance(node, Constant) and not 0 < node.value <= MAX_AMOUNT:
                raise BarbError(f"A distance is above 0 in either direction, up to {MAX_AMOUNT:g}.")
            if node.kind is Kind.PRICE:
                raise BarbError(f"'{node.text}' is a price, and this is a distance. {_ADVICE}")
            distance = self._on_signal_bars(field, node)
        if not with_unit:
            self._warn_if_far(field, distance, "a distance in points, not a price or pips")
        return distance

    def _on_signal_bars(self, field: str, node: Node) -> Level:
        if isinstance(node, Constant):
            return node.value
        if self._at_open:
            self.read_early += [part.text for part in read_from_bar_before(node)]
        values = self._signals.at(node, self._rows, before_close=self._at_open).array
        if (unknown := np.isnan(values)).any():
            self.unknown |= unknown
            self.unknown_fields.append(field)
        return values

    def _warn_if_far(self, field: str, away: Level, meaning: str) -> None:
        if 2 * np.sum(np.abs(away) > _SUSPECT_SHARE * np.abs(self._opens)) > len(self._rows):
            self.notes.append(f"Check {field}: it is far from the market. It takes {meaning}.")
