"""One strategy's part of the book: when its orders work, and what they say."""

import numpy as np

from barb.amounts import money_in, share_in
from barb.backtest import loop
from barb.backtest.levels import Levels, is_exit_condition
from barb.backtest.records import Leg, Order, PartRule
from barb.backtest.signals import Signals, Timing
from barb.backtest.strategy import Strategy
from barb.backtest.timeline import Timeline
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.kinds import Known
from barb.expressions.nodes import Node
from barb.expressions.registry import CONDITION
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.market.sessions import DAY, on_exchange_clock
from barb.records import Records, blank

MAX_SIGNALS = 4_000_000
_FRACTIONAL = ("crypto", "fx")


class PlannedLeg:
    def __init__(
        self, signals: Signals, timeline: Timeline, strategy: Strategy, fired_before: int
    ) -> None:
        """`fired_before` counts the signals of the strategies before it in the list."""
        self.signals, self.timeline, self.strategy = signals, timeline, strategy
        self.view = timeline.view
        with in_field("entry"):
            self.entry = signals.checked(strategy.entry, CONDITION)
        self.timing = self._timing()
        with in_field("entry"):
            fired = signals.rows_where(self.entry, self.timing)
        self.delay = int(self.timing == "next_open")
        first_row, last_row = timeline.period_rows
        start, stop, end = fired.searchsorted(
            [first_row - self.delay, last_row - self.delay + 1, last_row + 1]
        )
        self.fired = int(end - start)  # in the period, with one that would enter after it
        if (in_all := fired_before + self.fired) > MAX_SIGNALS:
            problem = f"This makes {in_all:,} signals, and a backtest may have {MAX_SIGNALS:,}."
            raise FieldError({"entry": f"{problem} {loop.NARROW}"})
        self.fired_last = bool(end and fired[end - 1] == last_row)
        self.signal_rows = self._in_time(fired[start:stop])
        self.lapsed = int(stop - start) - len(self.signal_rows)
        self.levels = Levels(signals, strategy, self.signal_rows, self.timing)
        self.exit_conditions = self._exit_conditions()
        with in_field("flat_at"):
            self.flat_clock = self._flat_clock()

    def _timing(self) -> Timing:
        asked, late = self.strategy.entry_at, self.entry.known == Known.CLOSE
        if asked == "open" and late:
            culprit = f"'{self.entry.latest_part().text}' is known only at the close"
            raise FieldError(
                {"entry_at": f"Can't enter at the open: {culprit}. Use auto, or prev()."}
            )
        return asked if asked != "auto" else "next_open" if late else "open"

    @property
    def lapses(self) -> bool:
        """Whether a signal ends with its day, as a day trader's does."""
        return self.strategy.flat_at is not None and self.view.rows.size.intraday

    @property
    def enters_at_own_close(self) -> bool:
        """Whether the entry fills at a close that it reads. Others can be sent ahead of it."""
        return self.timing == "close" and self.entry.known == Known.CLOSE

    @property
    def exits_at_own_close(self) -> bool:
        reads_close = any(node.known == Known.CLOSE for node in self.exit_conditions.values())
        return self.strategy.exit_at == "close" and reads_close

    def _in_time(self, rows: Ints) -> Ints:
        day = self.view.rows.day
        return rows[day[rows] == day[rows + self.delay]] if self.lapses else rows

    def _exit_conditions(self) -> dict[str, Node]:
        texts = {"exit_when": self.strategy.exit_when}
        if is_exit_condition(self.strategy, self.signals):
            texts["exit_target"] = str(self.strategy.exit_target)
        nodes = {}
        for field, text in texts.items():
            if text is not None:
                with in_field(field):
                    nodes[field] = self.signals.checked(text, CONDITION)
        if self.strategy.exit_at == "close" and not nodes:
            raise FieldError(
                {"exit_at": "This times exit_when. To leave at the bar's close, use exit_bars 1."}
            )
        return nodes

    def _flat_clock(self) -> Ints | None:
        """For each day of the base bars."""
        flat_at, view = self.strategy.flat_at, self.view
        if flat_at is None:
            return None
        if flat_at.strip().lower() == "close":
            return np.full(len(view.base.days), DAY)
        if not view.base.size.intraday:
            raise BarbError(
                f"A time needs intraday bars, and these are {view.base.size}. Use close."
            )
        time, days = view.instrument.hours.time(flat_at, ends=True), view.base.days
        clock, (opens, closes) = time.on(days), view.window.edges(days)
        if (clock <= opens).all():
            raise BarbError(f"{flat_at} is not after the open of {view.session}.")
        if time.zones:
            self.signals.scope.note(on_exchange_clock(str(time), view.days, time))
        return np.where(clock < closes, clock, DAY)

    def record(self, contract: Instrument) -> Records[Leg]:
        strategy, point_value = self.strategy, contract.point_value or 1
        records = blank(Leg, 1)
        leg = records[0]
        leg.sign, leg.style = strategy.sign, loop.MARKET
        if strategy.resting_price is not None:
            leg.style = loop.LIMIT_ORDER if strategy.entry_stop is None else loop.STOP_ORDER
        elif self.timing == "close":
            leg.style = loop.AT_CLOSE
        for name, unit in self.levels.units.items():
            records[f"{name}_unit"] = unit
        leg.exit_bars = strategy.exit_bars or loop.NEVER
        leg.max_per_day = strategy.max_trades_per_day or loop.NEVER
        leg.slippage, leg.parts = strategy.slippage or 0, len(strategy.parts)
        leg.rolling = strategy.trailing_mode == "rolling"
        rate, size = share_in(strategy.commission), strategy.size
        leg.commission_rate, leg.commission = rate, money_in(strategy.commission) / 2 / point_value
        leg.amount, leg.of_equity = strategy.contracts or 1, isinstance(size, str)
        if size is not None:
            leg.sizing = loop.BY_RISK if strategy.position is None else loop.BY_VALUE
            leg.amount = share_in(size) or money_in(size) / point_value
        sized = size is not None or strategy.contracts is not None
        leg.whole = sized and contract.profile not in _FRACTIONAL
        return records

    def parts(self) -> Records[PartRule]:
        parts = blank(PartRule, loop.MAX_PARTS)
        for place, (_, unit) in enumerate(self.levels.parts):
            parts[place].share, parts[place].unit = self.strategy.parts[place].percent / 100, unit
        return parts

    def orders(self, place: int, width: int) -> tuple[Records[Order], Floats]:
        """An order for each signal whose levels are known, and the levels of its parts."""
        orders, levels = blank(Order, len(self.signal_rows)), self.levels
        orders["signal_row"], orders["leg"] = self.signal_rows, place
        orders["row"] = self.signal_rows + self.delay
        for name, level in levels.values.items():
            orders[name] = level
        part_levels = np.zeros((len(orders), width))
        for n, (level, _) in enumerate(levels.parts):
            part_levels[:, n] = level
        if levels.unknown_fields:
            return orders[~levels.unknown], part_levels[~levels.unknown]
        return orders, part_levels

    def exits(self) -> Ints:
        """The moments at which a condition closes the trade."""
        tape, moments = self.timeline.tape, np.empty(0, dtype=np.int64)
        for field, node in self.exit_conditions.items():
            at_close = self.strategy.exit_at == "close"
            with in_field(field):
                rows = self.signals.rows_where(node, "close" if at_close else None)
            if at_close:
                moments = np.append(moments, 2 * tape.ends[rows[rows < len(tape.ends)]] - 1)
            else:
                rows = rows + (node.known == Known.CLOSE)
                moments = np.append(moments, 2 * tape.starts[rows[rows < len(tape.starts)]])
        return np.sort(moments, kind="stable")

    def flat_bar(self) -> Ints:
        """For each day since the first, the last base bar that closes by flat_at."""
        view, day, clock = self.view, self.timeline.bars.day, self.flat_clock
        by_day = np.full(day[-1] - day[0] + 1, loop.NEVER)
        if clock is None:
            return by_day
        base = view.base
        starts, ends = base.day_starts[:-1], base.day_starts[1:]
        if (clock < DAY).any():
            last_open = np.where(clock < DAY, clock - base.size.seconds, DAY)
            in_time = base.clock <= last_open.astype(np.int32).repeat(ends - starts)
            ends = starts + np.add.reduceat(in_time, starts, dtype=np.int64)
        by_day[base.days - day[0]] = np.where(ends > starts, self.timeline.place(ends - 1), -1)
        if view.day_unfinished and base.clock[-1] + 2 * base.size.seconds <= clock[-1]:
            by_day[base.day[-1] - day[0]] = loop.NEVER
        return by_day

    def trails(self) -> Floats | None:
        """A rolling trail's distance at each signal bar's close, if it is an expression."""
        node = self.levels.nodes.get("trailing_stop")
        if node is None or self.strategy.trailing_mode != "rolling":
            return None
        with in_field("trailing_stop"):
            rows = np.arange(len(self.view.rows))
            return self.signals.at(node, rows, before_close=False, fill="close").array
