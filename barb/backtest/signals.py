"""A strategy's expressions on the signal bars, refused if they would see the future."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from barb.errors import BarbError, in_field
from barb.expressions.compiler import compile_rule, define
from barb.expressions.evaluator import adjusted, evaluate, first_row, rows_where
from barb.expressions.joins import ALWAYS, ends, known_at, opens, rows_later
from barb.expressions.kinds import Known
from barb.expressions.nodes import Node, as_at_open
from barb.expressions.registry import Accepts, Reads
from barb.expressions.scope import Check, Others, Scope, never_stop, no_others
from barb.market.bars import Floats, Ints
from barb.market.market import View
from barb.notes import counted

Timing = Literal["open", "next_open", "close"]  # of the signal bar

# Holes and half days make another symbol's bar late now and then; other hours make it so always.
_SHARE_THAT_MAY_BE_LATE = 0.1


def first_open(node: Node) -> Timing:
    """The first open at which the node's value is known."""
    return "open" if node.known == Known.OPEN else "next_open"


class Signals:
    """Remembers its latest results, so that the variants of a sweep share them."""

    def __init__(
        self,
        view: View,
        check: Check = never_stop,
        names: Mapping[str, str] | None = None,
        others: Others = no_others,
    ) -> None:
        self.view = view
        self.scope = scope = Scope.of(view, check, others, of_strategy=True)
        for name, text in (names or {}).items():
            with in_field(f"map.{name}"):
                define(name, text, scope)
        self._compiled = lru_cache(maxsize=256)(lambda text: compile_rule(text, scope))
        self._rows = lru_cache(maxsize=16)(lambda node, fill: _rows_in_time(node, fill, scope))
        self._values = lru_cache(maxsize=8)(
            lambda node, fill: _in_time(_as_read(node, fill), fill, scope)
        )

    def checked(self, text: str, wanted: Accepts | None, may_read: Reads = Reads.ROW) -> Node:
        """`may_read` says whether it is used where there is a trade, or an account, to read."""
        node: Node = self._compiled(text)
        if wanted and node.kind not in wanted.kinds:
            compile_rule(text, self.scope, wanted)  # which refuses it in the compiler's words
        for part in node.walk(into=lambda part: bool(part.reads_own)):
            if part.reads_own and part.parts and not part.pointwise:
                raise BarbError(
                    f"In '{part.text}', the trade and the account have no history to look back on. "
                    "Use them in arithmetic and comparisons."
                )
        if unread := node.reads_own & ~may_read:
            [*_, part] = (part for part in node.walk() if part.reads_own & unread)
            where = "exits, levels and adds"
            where = where if Reads.TRADE in unread else f"entries, sizes, {where}"
            raise BarbError(f"'{part.text}' can't be used here. It is for {where}.")
        return node

    def rows_where(self, node: Node, fill: Timing) -> Ints:
        return self._rows(node, fill)

    def entries(self, condition: Node, fill: Timing) -> Ints:
        """The signal bars of an entry. A replay gives real ones instead."""
        return self.rows_where(condition, fill)

    def at(self, node: Node, rows: Ints | slice, fill: Timing) -> Floats:
        """The node on these signal bars, as it is known by that fill."""
        values: Floats = self._values(node, fill)
        return values[rows]

    def adjusted(
        self, node: Node, values: Floats, slope: float, rows: Ints | slice, fill: Timing
    ) -> Floats:
        """What `at` gives, on the adjusted bars, where orders work."""
        if not self.scope.adjusted:
            return values
        return adjusted(_as_read(node, fill), self.scope, values, slope, rows)

    def first_row(self, node: Node) -> int:
        """The signal bar from which every part has had a value; past the last if one never has."""
        return max((first_row(part, self.scope) for part in node.market_parts()), default=0)


def _as_read(node: Node, fill: Timing) -> Node:
    return as_at_open(node) if fill == "open" else node


def _rows_in_time(condition: Node, fill: Timing, scope: Scope) -> Ints:
    if condition.other_symbols:
        return np.flatnonzero(_in_time(condition, fill, scope) == 1)
    return rows_where(condition, scope)


def _in_time(node: Node, fill: Timing, scope: Scope) -> Floats:
    """The node's values, but for those that another symbol had not yet made by the fill."""
    values = evaluate(node, scope)
    if not node.other_symbols:
        return values
    view = scope.view
    due = ends(view) if fill == "close" else opens(view)
    if fill == "next_open":
        due = np.append(due[1:], np.iinfo(np.int64).max)
    at = known_at(node, scope)
    late = at > due
    if not late.any():
        return values
    reads = {part: known_at(part, scope) for part in node.other_symbols}
    culprit = max(reads, key=lambda part: int(np.sum(reads[part] > due)))
    if late.sum() > _SHARE_THAT_MAY_BE_LATE * np.sum(reads[culprit] > ALWAYS) + 1:
        row = int(np.flatnonzero(late)[-1])
        back = next(
            (n for n in range(1, 9) if (rows_later(reads[culprit], n) <= opens(view)).all()), 9
        )
        raise BarbError(
            f"{culprit.text} is not known until {_told(at[row], view)}, and the order fills at "
            f"{_told(due[row], view)}. Write prev({culprit.text}{f', {back}' if back > 1 else ''})."
        )
    if in_period := int(late[view.rows.between(view.first_day, view.last_day)].sum()):
        scope.note(
            f"On {counted(in_period, 'bar')}, {culprit.text} came after the fill, so it is unknown."
        )
    return np.where(late, np.nan, values)


def _told(instant: int, view: View) -> str:
    zone = view.base.zone or view.instrument.timezone
    return f"{pd.Timestamp(instant, tz='UTC').tz_convert(zone):%a %H:%M}"
