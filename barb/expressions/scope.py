"""The rows that an expression is evaluated on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from barb.errors import BarbError
from barb.expressions.kinds import Kind, Values
from barb.market.bars import COLUMNS, PRICES, Bars, Ints
from barb.market.market import View
from barb.market.sessions import TradingHours, Window

Check = Callable[[], None]  # called between computations; it raises to stop them


def never_stop() -> None:
    pass


@dataclass(frozen=True, eq=False)
class Scope:
    view: View
    size: int
    check: Check
    names: dict[str, Values] = field(default_factory=dict)
    kept: Ints | None = None  # which of the view's rows these are; None for all of them
    grouped: bool = False  # the rows are groups, and have only their names
    texts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, view: View, check: Check = never_stop) -> "Scope":
        return cls(view, len(view.rows), check)

    @cached_property
    def bars(self) -> Bars:
        if self.grouped:
            raise BarbError(
                f"These rows are groups, with only the columns {', '.join(self.names)}."
            )
        return self.view.rows if self.kept is None else self.view.rows.take(self.kept)

    @property
    def hours(self) -> TradingHours:
        return self.view.instrument.hours

    @property
    def last_base_bars(self) -> Ints:
        """The last of the session's base bars in each row."""
        ends = self.view.starts[1:]
        return (ends if self.kept is None else ends[self.kept]) - 1

    @cached_property
    def tolerance(self) -> float:
        """Differences this small are float noise: 2000.4 - 2000.1 must equal 0.3."""
        return 1e-14 * float(self.view.rows.high.max(initial=0))

    def column(self, name: str) -> Values | None:
        """A name made in `map`, or one of the bars' own columns."""
        if name in self.names:
            return self.names[name]
        if name in COLUMNS and not self.grouped:
            return Values(getattr(self.bars, name), Kind.PRICE if name in PRICES else Kind.NUMBER)
        return None

    def text_code(self, text: str) -> float:
        if text not in self.texts:
            self.texts.append(text)
        return self.texts.index(text)

    def note(self, *sentences: str) -> None:
        self.notes.extend(sentence for sentence in sentences if sentence not in self.notes)

    def take(self, rows: Ints) -> "Scope":
        names = {name: Values(v.array[rows], v.kind) for name, v in self.names.items()}
        kept = rows if self.kept is None else self.kept[rows]
        return replace(self, size=len(rows), names=names, kept=kept)

    def of_groups(self, names: dict[str, Values], size: int) -> "Scope":
        return replace(self, size=size, names=names, kept=None, grouped=True)

    def of_base_bars(self, window: Window) -> "Scope":
        """Every stored bar, in or out of the session, as `during` sees them."""
        bars = self.view.history.bars
        starts = np.arange(len(bars) + 1)
        view = replace(self.view, window=window, base=bars, rows=bars, starts=starts)
        return Scope(view, len(bars), self.check, texts=self.texts, notes=self.notes)
