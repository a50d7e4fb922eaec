"""A strategy's fields as rules: what each says, when it acts, and where it is worked out."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from barb.amounts import MAX_AMOUNT, in_points
from barb.backtest.loop import codes, postfix
from barb.backtest.signals import Signals, Timing, first_open
from barb.backtest.strategy import DISTANCES, RESTING, Strategy
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.kinds import Kind, Known
from barb.expressions.nodes import Constant, Node, read_from_bar_before
from barb.expressions.registry import CONDITION, NUMBER, Reads

WITH_UNIT = re.compile(r"\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*([%r]|ticks?|t)\s*", re.I)
OWN = Reads.TRADE | Reads.ACCOUNT
_ADVICE = "Distances go in stop_loss and take_profit, and prices in stop_price and exit_target."

# How the market's values are read: once at the signal, on the last finished bar, or on each bar.
# In a level, a line is followed and all else is frozen.
Mode = Literal["frozen", "followed", "each", "level"]


class Rule(NamedTuple):
    node: Node
    timing: Timing  # when a condition's order fills; for anything else, the entry's
    mode: Mode | None = None  # how the loop works it out; None where whole arrays do
    unit: int | None = None  # of a level: the price of a resting entry, a stop or a target

    @property
    def varies(self) -> bool:
        return not isinstance(self.node, Constant)

    @property
    def read_early(self) -> list[Node]:
        """The parts that an entry at the open must take from the bar before."""
        market = self.node.market_parts() if self.timing == "open" else []
        return [part for each in market for part in read_from_bar_before(each)]


def rules_of(strategy: Strategy, signals: Signals, tick: float | None) -> dict[str, Rule]:
    """By the path of each field that is set."""
    with in_field("entry"):
        entry = signals.checked(strategy.entry, CONDITION, Reads.ACCOUNT)
    timing = first_open(entry) if strategy.entry_at == "auto" else strategy.entry_at
    if timing == "open" and entry.known == Known.CLOSE:
        culprit = f"'{entry.latest_part().text}' is known only at the close"
        raise FieldError({"entry_at": f"Can't enter at the open: {culprit}. Use auto, or prev()."})
    rules = {"entry": Rule(entry, timing, "each" if entry.reads_own else None)}
    for field, given in strategy.written.items():
        with in_field(field):
            if field.startswith("add.") or field == "contracts":
                rules[field] = _of_a_step(field, str(given), strategy, signals, timing)
            elif field.endswith(DISTANCES):
                rules[field] = _distance(field, str(given), strategy, signals, timing, tick)
            elif field == "exit_when" or _is_exit_condition(field, str(given), signals):
                node = signals.checked(str(given), CONDITION, OWN if "when" in field else Reads.ROW)
                fill = "close" if strategy.exit_at == "close" else first_open(node)
                rules[field] = Rule(node, fill, "each" if node.reads_own else None)
            else:
                rules[field] = _price(field, str(given), signals, timing)
    return rules


def untold_parts(level: Node) -> Iterator[Node]:
    """Those that no `follow` or `at_entry` tells whether to move."""
    return level.walk(into=lambda part: part.pointwise and not part.calls("follow", "at_entry"))


def _is_exit_condition(field: str, text: str, signals: Signals) -> bool:
    """`exit_target` may hold one, in place of a price."""
    may_be = field == "exit_target" and not WITH_UNIT.fullmatch(text)
    return may_be and signals.checked(text, None, OWN).kind is Kind.CONDITION


def _price(field: str, text: str, signals: Signals, timing: Timing) -> Rule:
    if WITH_UNIT.fullmatch(text):
        raise BarbError(f"'{text}' is a distance, and this is a price. {_ADVICE}")
    node = signals.checked(text, NUMBER, Reads.ROW if field in RESTING else OWN).plain
    if node.calls("at_entry") and not node.parts[0].reads_own:
        return Rule(node.parts[0].plain, timing, None, codes.PRICE)
    moves = any(p.is_line or p.calls("follow", *postfix.OWN_VALUES) for p in untold_parts(node))
    if moves and field not in RESTING:
        return Rule(node, timing, "level", codes.PRICE)
    return Rule(node, timing, "frozen" if node.reads_own else None, codes.PRICE)


def _distance(
    field: str, text: str, strategy: Strategy, signals: Signals, timing: Timing, tick: float | None
) -> Rule:
    unit = codes.POINTS
    if (with_unit := WITH_UNIT.fullmatch(text)) and with_unit[2][0] in "tT":
        text = str(in_points(f"{with_unit[1]} ticks", tick))
    elif with_unit:
        text, unit = str(float(with_unit[1])), codes.PERCENT if with_unit[2] == "%" else codes.RISKS
    elif text.lstrip().startswith("$"):
        raise BarbError("A distance is in points. To fix the money, use risk_per_trade.")
    if unit == codes.RISKS and (field in ("stop_loss", "trailing_stop") or not strategy.has_stop):
        raise BarbError("R is a multiple of the stop, so it needs a stop, not in R.")
    node = signals.checked(text, NUMBER, OWN).plain
    if isinstance(node, Constant) and not 0 < node.value <= MAX_AMOUNT:
        raise BarbError(f"A distance is above 0, for a short too, and up to {MAX_AMOUNT:g}.")
    if node.kind is Kind.PRICE:
        raise BarbError(f"'{node.text}' is a price, and this is a distance. {_ADVICE}")
    rolls = field == "trailing_stop" and strategy.trailing_mode == "rolling"
    if node.reads_own and (rolls or any(part.calls("follow") for part in node.walk())):
        raise BarbError("A distance stays fixed. For a level that moves, give a price.")
    return Rule(node, timing, "frozen" if node.reads_own else None, unit)


def _of_a_step(field: str, text: str, strategy: Strategy, signals: Signals, timing: Timing) -> Rule:
    """A size, or what makes an add."""
    if WITH_UNIT.fullmatch(text):
        raise BarbError(f"'{text}' is a distance. Give a price, such as last_fill + 10.")
    if field.endswith("when"):
        node = signals.checked(text, CONDITION, OWN)
        as_the_entry = strategy.entry_at in ("close", "next_open")  # but never before it is known
        return Rule(node, timing if as_the_entry else first_open(node), "each")
    node = signals.checked(text, NUMBER, Reads.ACCOUNT if field == "contracts" else OWN)
    return Rule(node, timing, "level" if field.endswith(RESTING) else "frozen")
