"""One strategy's part of the book: when its orders work, and what they say."""

import numpy as np

from barb.amounts import in_points, money_in, share_in
from barb.backtest import loop
from barb.backtest.loop import codes
from barb.backtest.loop.records import Leg, Order, Slot, Step
from barb.backtest.programs import Programs, split
from barb.backtest.rules import Rule, rules_of
from barb.backtest.signals import Signals
from barb.backtest.strategy import DISTANCES, MAX_LEVERAGE, PRICES, RESTING, Strategy, is_capped
from barb.backtest.timeline import Timeline
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.kinds import Known
from barb.expressions.nodes import Constant, Node
from barb.expressions.registry import Reads
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.market.sessions import DAY, on_exchange_clock
from barb.records import Records, blank

MAX_SIGNALS = 4_000_000
_FRACTIONAL = ("crypto", "fx")
_STYLES = {"open": codes.MARKET, "next_open": codes.AT_NEXT_OPEN, "close": codes.AT_CLOSE}
_RESTING_STYLES = {"stop": codes.STOP_ORDER, "limit": codes.LIMIT_ORDER}


class PlannedLeg:
    def __init__(
        self,
        signals: Signals,
        timeline: Timeline,
        strategy: Strategy,
        contract: Instrument,
        fired_before: int,
    ) -> None:
        """`fired_before` counts the signals of the strategies before it in the list."""
        self.signals, self.timeline, self.strategy = signals, timeline, strategy
        self.view, self.contract = timeline.view, contract
        self.rules = rules = rules_of(strategy, signals, contract.tick)
        self.entry, self.timing = rules["entry"].node, rules["entry"].timing
        self.levels = {field: rule for field, rule in rules.items() if rule.unit is not None}
        self.resting = self.levels.get(f"entry_{strategy.order}")
        exits = [field for field in ("exit_when", "exit_target") if field not in self.levels]
        self.exits = {field: rules[field] for field in exits if field in rules}
        if strategy.exit_at == "close" and not self.exits:
            why = "This times exit_when. To leave at the bar's close, use exit_bars 1."
            raise FieldError({"exit_at": why})
        self.moving = [field for field, rule in self.levels.items() if rule.mode == "level"]
        # A day trader's signal ends with its day.
        self.lapses = strategy.flat_at is not None and self.view.rows.size.intraday
        self.delay = int(self.timing == "next_open")
        self._find_signals(fired_before)
        self.values: dict[str, Floats] = {}  # on each signal, of the fixed levels
        self.unknown: list[str] = []  # the levels that some signals lack
        self.skipped = np.zeros(len(self.signal_rows), dtype=bool)  # and those signals
        for field, rule in self.levels.items():
            with in_field(field):
                self._read_level(field, rule)

    def _find_signals(self, fired_before: int) -> None:
        with in_field("entry"):
            fired = self.signals.entries(split(self.entry)[0], self.timing)
        first, last = self.timeline.first_row, self.timeline.last_row
        delay, day = self.delay, self.view.rows.day
        start, stop, end = fired.searchsorted([first - delay, last - delay + 1, last + 1])
        self.fired = int(end - start)  # in the period, with one that would enter after it
        if (in_all := fired_before + self.fired) > MAX_SIGNALS:
            problem = f"This makes {in_all:,} signals, and a backtest may have {MAX_SIGNALS:,}."
            raise FieldError({"entry": f"{problem} {loop.NARROW}"})
        self.fired_last = bool(end and fired[end - 1] == last)
        rows = fired[start:stop]
        self.signal_rows = rows[day[rows] == day[rows + delay]] if self.lapses else rows
        self.lapsed = len(rows) - len(self.signal_rows)

    def _read_level(self, field: str, rule: Rule) -> None:
        if rule.mode is None:
            self.values[field] = self.read(rule.node, self.signal_rows)
            needed = [self.values[field]]
        else:  # yesterday's vwap can't stand in for today's
            parts = (part for part in rule.read_early if part.resets)
            needed = [self.read(part, self.signal_rows) for part in parts]
        if (unknown := np.isnan(sum(needed))).any():
            self.skipped |= unknown
            self.unknown.append(field)

    def read(self, node: Node, rows: Ints) -> Floats:
        """On these signal bars, as it is known at the entry. A constant is one value."""
        if isinstance(node, Constant):
            return np.asarray(node.value)
        return self.signals.at(node, rows, self.timing)

    @property
    def enters_at_own_close(self) -> bool:
        """Whether the entry fills at a close that it reads. Others can be sent ahead of it."""
        return self.timing == "close" and self.entry.known == Known.CLOSE

    @property
    def exits_at_own_close(self) -> bool:
        return any(r.timing == "close" and r.node.known == Known.CLOSE for r in self.exits.values())

    def fields_reading(self, name: str) -> list[str]:
        """Those that read this value of the trade or the account."""
        own = {field: rule.node for field, rule in self.rules.items() if rule.node.reads_own}
        return [field for field in own if any(part.calls(name) for part in own[field].walk())]

    @property
    def on_equity(self) -> list[str]:
        """The fields that go by equity."""
        percents = [
            at + name
            for at, step in self.strategy.sized.items()
            for name in ("risk_per_trade", "position")
            if isinstance(vars(step)[name], str)
        ]
        return percents + self.fields_reading("equity")

    def write(
        self, leg: Leg, slots: Records[Slot], steps: Records[Step], programs: Programs
    ) -> None:
        """Fills in its records of the book."""
        starts = {}  # of the programs, by field
        for field, rule in self.rules.items():
            if rule.mode is not None:
                node = split(rule.node)[1] if field == "entry" else rule.node
                with in_field(field):
                    starts[field] = programs.add(node, rule.mode, self.timing, rule.timing)
        self._write_leg(leg, starts)
        self._write_steps(steps, starts)
        slots["program"] = -1
        slots["share"][codes.PARTS :][: leg.parts] = [p.percent / 100 for p in self.strategy.parts]
        for field, rule in self.levels.items():
            if field not in RESTING and rule.unit is not None:
                slot = slots[_slot_of(field)]
                slot.unit, slot.program = rule.unit, starts.get(field, -1)

    def _write_leg(self, leg: Leg, starts: dict[str, int]) -> None:
        strategy, contract = self.strategy, self.contract
        at_market = codes.AT_CLOSE if self.timing == "close" else codes.MARKET
        leg.sign, leg.style = strategy.sign, _RESTING_STYLES.get(strategy.order, at_market)
        leg.waits, leg.parts, leg.steps = self.delay, len(strategy.parts), len(strategy.steps)
        leg.entry_program, leg.exit_program = starts.get("entry", -1), starts.get("exit_when", -1)
        leaves = "exit_when" in starts
        leg.exit_style = _STYLES[self.exits["exit_when"].timing] if leaves else codes.NONE
        leg.exit_bars = strategy.exit_bars or codes.NEVER
        leg.max_per_day = strategy.max_trades_per_day or codes.NEVER
        with in_field("slippage"):
            leg.slippage = in_points(strategy.slippage or 0, contract.tick)
        leg.commission = money_in(strategy.commission) / 2 / (contract.point_value or 1)
        leg.commission_rate = share_in(strategy.commission)
        sized = any(s.contracts or s.risk_per_trade or s.position for s in strategy.sized.values())
        leg.whole = sized and contract.profile not in _FRACTIONAL
        leg.rolling = strategy.trailing_mode == "rolling"
        leg.dynamic = bool(leaves or self.moving or strategy.steps)
        best_in = self.fields_reading("best_price")
        leg.reads_best = any(field.endswith(RESTING + PRICES) for field in best_in)

    def _write_steps(self, steps: Records[Step], starts: dict[str, int]) -> None:
        point_value = self.contract.point_value or 1
        for step, (at, given) in zip(steps, self.strategy.sized.items(), strict=False):
            risk, value = given.risk_per_trade, given.position
            step.risk = share_in(risk) or money_in(risk) / point_value or np.inf
            step.value = share_in(value) or money_in(value) / point_value or np.inf
            step.risk_of_equity = isinstance(risk, str)
            step.value_of_equity = isinstance(value, str)
            sizing = given if given.contracts or risk or value else self.strategy
            step.leverage = MAX_LEVERAGE if is_capped(sizing, self.contract) else np.inf
            unsized = np.inf if at or risk or value else 1
            step.contracts = 1 if isinstance(given.contracts, str) else given.contracts or unsized
            step.size_program = starts.get(f"{at}contracts", -1)
            step.times = getattr(given, "times", 1)
            if when := self.rules.get(f"{at}when"):
                step.style, step.program = _STYLES[when.timing], starts[f"{at}when"]
                step.reads_trade = Reads.TRADE in when.node.reads_own
            elif at:
                step.style = _RESTING_STYLES[given.order]
                step.program = starts[f"{at}entry_{given.order}"]

    def on_tape(self, level: Rule, values: Floats, rows: Ints) -> Floats:
        """A fixed level's values on these signal bars, as the loop holds them."""
        node, unit = level.node, level.unit
        if unit == codes.PRICE:
            return self.strategy.sign * self.signals.adjusted(node, values, 1, rows, self.timing)
        in_splits = unit == codes.POINTS and self.signals.scope.split  # a roll changes no distance
        return self.signals.adjusted(node, values, in_splits, rows, self.timing)

    def orders(self, place: int, parts: int) -> tuple[Records[Order], Floats]:
        """An order for each signal whose levels are known, and those levels."""
        rows = self.signal_rows
        orders, levels = blank(Order, len(rows)), np.full((len(rows), codes.PARTS + parts), np.inf)
        orders["signal_row"], orders["row"], orders["leg"] = rows, rows + self.delay, place
        levels[:, codes.STOP_PRICE] = -np.inf
        for field, values in self.values.items():
            column = orders["price"] if field in RESTING else levels[:, _slot_of(field)]
            column[:] = self.on_tape(self.levels[field], values, rows)
        if self.unknown:
            orders, levels = orders[~self.skipped], levels[~self.skipped]
        if self.strategy.good_for is None:
            return orders, levels
        bars = self._bars_working(orders["row"])
        each = np.repeat(np.arange(len(orders)), bars)
        orders = orders.take(each)
        orders["row"] += np.arange(len(each)) - (bars.cumsum() - bars)[each]
        return orders, levels[each]

    def _bars_working(self, rows: Ints) -> Ints:
        """For how many signal bars each order rests. A newer one takes its place."""
        good_for, day = self.strategy.good_for, self.view.rows.day
        ends = np.append(rows[1:], self.timeline.last_row + 1)[: len(rows)]
        if good_for == "session" or self.lapses:
            ends = np.minimum(ends, day.searchsorted(day[rows], "right"))
        most = good_for if isinstance(good_for, int) else len(day)
        return np.asarray(np.minimum(ends - rows, most))

    def exit_moments(self) -> Ints:
        """Those at which a condition on the market alone closes the trade."""
        tape, moments = self.timeline.tape, np.empty(0, dtype=np.int64)
        for field, (node, fill, mode, _) in self.exits.items():
            if mode is None:
                with in_field(field):
                    rows = self.signals.rows_where(node, fill) + (fill == "next_open")
                edges = tape.ends if fill == "close" else tape.starts
                moments = np.append(moments, 2 * edges[rows[rows < len(edges)]] - (fill == "close"))
        return np.sort(moments, kind="stable")

    def flat_bars(self) -> Ints:
        """For each day since the first, the last base bar that closes by flat_at."""
        base, day = self.view.base, self.timeline.tape.day
        by_day = np.full(day[-1] - day[0] + 1, codes.NEVER)
        if self.strategy.flat_at is None:
            return by_day
        with in_field("flat_at"):
            clock = self._flat_clock(self.strategy.flat_at)
        starts, ends = base.day_starts[:-1], base.day_starts[1:]
        if (clock < DAY).any():
            last_open = np.where(clock < DAY, clock - base.size.seconds, DAY)
            in_time = base.clock <= last_open.astype(np.int32).repeat(ends - starts)
            ends = starts + np.add.reduceat(in_time, starts, dtype=np.int64)
        by_day[base.days - day[0]] = np.where(ends > starts, self.timeline.place(ends - 1), -1)
        if self.view.day_unfinished and base.clock[-1] + 2 * base.size.seconds <= clock[-1]:
            by_day[base.day[-1] - day[0]] = codes.NEVER
        return by_day

    def _flat_clock(self, flat_at: str) -> Ints:
        """For each day of the base bars."""
        view, size, days = self.view, self.view.base.size, self.view.base.days
        if flat_at.strip().lower() == "close":
            return np.full(len(days), DAY)
        if not size.intraday:
            raise BarbError(f"A time needs intraday bars, and these are {size}. Use close.")
        time = view.instrument.hours.time(flat_at, ends=True)
        clock, (opens, closes) = time.on(days), view.window.edges(days)
        if (clock <= opens).all():
            raise BarbError(f"{flat_at} is not after the open of {view.session}.")
        if time.zones:
            self.signals.scope.note(on_exchange_clock(str(time), view.days, time))
        return np.where(clock < closes, clock, DAY)

    def trails(self) -> Floats:
        """A rolling trail's distance at each signal bar's close, if it is an expression."""
        if self.strategy.trailing_mode != "rolling" or not self.levels["trailing_stop"].varies:
            return np.empty(0)
        node, signals, every = self.levels["trailing_stop"].node, self.signals, slice(None)
        with in_field("trailing_stop"):
            trails = signals.at(node, every, "close")
        return signals.adjusted(node, trails, signals.scope.split, every, "close")


def _slot_of(field: str) -> int:
    name, *part = field.split(".")
    return codes.PARTS + int(part[0]) if part else (PRICES + DISTANCES).index(name)
