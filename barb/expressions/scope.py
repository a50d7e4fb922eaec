"""The rows that an expression is evaluated on."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import get_ident
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import pandas as pd

from barb.errors import BarbError
from barb.expressions.kinds import Kind, Values
from barb.expressions.nodes import Node
from barb.market.bars import COLUMNS, PRICES, Bars, Floats, Ints
from barb.market.market import Market, View
from barb.market.sessions import TradingHours, Window
from barb.market.timeframes import DAILY
from barb.notes import Note, as_note

MAX_OTHER_BARS = 20_000_000

_ALL = slice(0, None)
Check = Callable[[], None]  # called between computations; it raises to stop them
Others = Callable[[str], Market]  # another symbol's bars; it raises BarbError if there are none


def never_stop() -> None:
    pass


def no_others(symbol: str) -> Market:
    raise BarbError(f"No bars were given for {symbol}. Pass them as others={{'{symbol}': bars}}.")


def others_among(given: Mapping[str, pd.DataFrame | Market] | None, like: Market) -> Others:
    """Looks symbols up in `given`. A DataFrame is taken to keep the hours of `like`."""
    markets = {
        symbol.strip().upper(): bars
        if isinstance(bars, Market)
        else Market.from_frame(bars, replace(like.instrument, symbol=symbol.strip().upper()))
        for symbol, bars in (given or {}).items()
    }
    return lambda symbol: markets.get(symbol) or no_others(symbol)


@dataclass(frozen=True)
class Definition:
    """The text of a name made in `map`, kept to compile it again on other bars."""

    text: str
    depth: int


@dataclass(frozen=True, eq=False)
class Scope:
    view: View
    size: int
    check: Check
    others: Others = no_others
    places: Callable[[str], Floats] | None = None  # among a portfolio's symbols, by an expression
    names: dict[str, Values] = field(default_factory=dict)
    kept: Ints | slice = field(default_factory=lambda: _ALL)  # which of the view's rows these are
    grouped: bool = False  # the rows are groups, and have only their names
    session: str | None = None  # the one asked for; inside `during` the view's is the window
    hindsight: bool = False  # as in a query: an unscheduled event marks the whole of its day
    of_portfolio: bool = False  # it decides as each row ends, so `on` reads up to then
    of_strategy: bool = False  # there is a trade and an account to read
    shift: float = 0  # taken off the back-adjusted prices, to give one contract's
    scale: float = 1  # and likewise one share count's
    read_at_open: bool = False  # a row is of its first bar's contract, not its last's
    texts: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)
    # The scopes on other bars, shared so that each works a name out only once.
    opened: "WeakValueDictionary[Any, Scope]" = field(default_factory=WeakValueDictionary)
    # Caches for these rows, which a changed copy must not inherit.
    shared: dict[int, dict[Hashable, Floats]] = field(default_factory=dict, init=False)  # by thread
    named: dict[str, Node] = field(default_factory=dict, init=False)
    computed: WeakKeyDictionary[Node, Floats] = field(default_factory=WeakKeyDictionary, init=False)
    ready: WeakKeyDictionary[Node, int] = field(default_factory=WeakKeyDictionary, init=False)
    instants: WeakKeyDictionary[Node, Ints] = field(default_factory=WeakKeyDictionary, init=False)
    slopes: WeakKeyDictionary[Node, float | None] = field(
        default_factory=WeakKeyDictionary, init=False
    )

    @classmethod
    def of(
        cls, view: View, check: Check = never_stop, others: Others = no_others, **fields: Any
    ) -> "Scope":
        return cls(view, len(view.rows), check, others, session=view.session, **fields)

    def require_bars(self) -> None:
        if self.grouped:
            columns = ", ".join(self.names)
            raise BarbError(f"These rows are groups, with only the columns {columns}.")

    @cached_property
    def bars(self) -> Bars:
        self.require_bars()
        bars = self.view.rows if self.kept is _ALL else self.view.rows.take(self.kept)
        return bars.less(self.shift).times(self.scale)

    @cached_property
    def rolled(self) -> bool:
        """Whether the rows are bars of a back-adjusted series."""
        return bool(self.view.history.closed_gaps) and not self.grouped

    @cached_property
    def split(self) -> bool:
        """Whether the rows are bars of a stock that has split."""
        return bool(self.view.history.splits) and not self.grouped

    @cached_property
    def adjusted(self) -> bool:
        return self.rolled or self.split

    @property
    def read_bars(self) -> Ints:
        """For each row, the base bar whose contract it shows."""
        return self.view.starts[:-1][self.kept] if self.read_at_open else self.last_base_bars

    @cached_property
    def shifts(self) -> Floats:
        """What later rolls added to each row's prices."""
        if not self.rolled:
            return np.broadcast_to(0.0, self.size)
        return self.view.row_shifts(at_open=self.read_at_open)[self.kept]

    @cached_property
    def scales(self) -> Floats:
        """What later splits divided each row's prices by."""
        if not self.split:
            return np.broadcast_to(1.0, self.size)
        return self.view.history.scale_on(self.view.base.day[self.read_bars])

    def traded(self, values: Values, rows: Ints | slice = slice(None)) -> Floats:
        """Adjusted values of these rows, each in its own row's contract or share count."""
        if self.split:
            return values.traded(0, self.scales[rows])
        return values.traded(self.shifts[rows], 1) if values.slope else values.array

    @cached_property
    def at_open(self) -> "Scope | None":
        """These rows as read at their opens; None if that is the same, or they have hindsight."""
        differs = self.view.rows.size > DAILY or self.view.rolls_inside_a_row
        return replace(self, read_at_open=True) if differs and not self.hindsight else None

    @property
    def hours(self) -> TradingHours:
        return self.view.instrument.hours

    @property
    def last_base_bars(self) -> Ints:
        """The last of the session's base bars in each row."""
        return self.view.starts[1:][self.kept] - 1

    @cached_property
    def tolerance(self) -> float:
        """Differences this small are float noise: 2000.4 - 2000.1 must equal 0.3."""
        return 1e-14 * self.view.rows.highest * float(self.view.history.scales.max())

    def column(self, name: str) -> Values | None:
        """A name made in `map`, or one of the bars' own columns. Prices are back-adjusted."""
        if name in self.names:
            return self.names[name]
        if name in PRICES and not self.grouped:
            return Values(getattr(self.bars, name), Kind.PRICE, int(self.adjusted))
        if name in COLUMNS and not self.grouped:
            return Values(getattr(self.bars, name), Kind.NUMBER, -int(self.split))
        return None

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Keeps the latest indicators meanwhile: an entry's averages come again in its exit."""
        self.shared[get_ident()] = {}
        try:
            yield
        finally:
            del self.shared[get_ident()]

    def text_code(self, text: str) -> float:
        if text not in self.texts:
            self.texts.append(text)
        return self.texts.index(text)

    def note(self, *notes: Note | str) -> None:
        self.notes.extend(note for note in map(as_note, notes) if note not in self.notes)

    def take(self, rows: Ints) -> "Scope":
        names = {name: replace(v, array=v.array[rows]) for name, v in self.names.items()}
        return self._next_step(size=len(rows), names=names, kept=self.view_rows(rows))

    def stretch(self, start: int, stop: int, shift: float = 0, scale: float = 1) -> "Scope":
        """Consecutive rows, at one contract's prices, for a function to compute on."""
        rows = slice(start, stop)
        kept = self.kept[rows] if isinstance(self.kept, np.ndarray) else rows
        return replace(self, size=stop - start, kept=kept, shift=shift, scale=scale, names={})

    def view_rows(self, rows: Ints) -> Ints:
        """Where these rows lie among the view's."""
        return rows + int(self.kept.start) if isinstance(self.kept, slice) else self.kept[rows]

    def of_groups(self, names: dict[str, Values], size: int) -> "Scope":
        return self._next_step(size=size, names=names, kept=_ALL, grouped=True)

    def _next_step(self, **changes: Any) -> "Scope":
        """The scope of a query's next step, in which the names so far are plain columns."""
        return replace(self, definitions={}, opened=WeakValueDictionary(), **changes)

    def of_view(self, view: View) -> "Scope":
        """Other bars, as `on` and `of` see them."""
        key = view.history, view.window, view.rows.size, int(view.rows.time[-1])
        held = {view.base, *(scope.view.base for scope in self.opened.values())}
        if sum(map(len, held - {self.view.base, self.view.history.bars})) > MAX_OTHER_BARS:
            raise BarbError(
                f"on and of may open {MAX_OTHER_BARS:,} bars in all. Use fewer symbols or sessions."
            )
        return self.opened.setdefault(key, self._on(view, view.session))

    def of_base_bars(self, window: Window) -> "Scope":
        """Every stored bar, in or out of the session, as `during` sees them."""
        history = self.view.history
        if not (scope := self.opened.get(key := (history, window, self.session))):
            bars = history.bars
            alike = [s.view.starts for s in self.opened.values() if s.view.rows is bars]
            starts = alike[0] if alike else np.arange(len(bars) + 1)
            view = replace(self.view, window=window, base=bars, rows=bars, starts=starts)
            scope = self.opened[key] = self._on(view, self.session)
        return scope

    def _on(self, view: View, session: str | None) -> "Scope":
        rows: dict[str, Any] = {"view": view, "size": len(view.rows), "session": session}
        return replace(self, **rows, names={}, kept=_ALL, places=None)
