"""One strategy's part of the book: when its orders work, and what they say."""

from functools import cached_property

import numpy as np

from barb.amounts import in_points, money_in, share_in
from barb.backtest import loop
from barb.backtest.levels import OWN, WITH_UNIT, Levels, is_exit_condition
from barb.backtest.loop import codes
from barb.backtest.loop.records import Leg, Order, PartRule, Step
from barb.backtest.programs import Mode, Programs, moves, split
from barb.backtest.signals import Signals, Timing, first_open
from barb.backtest.strategy import MAX_LEVERAGE, AddStep, Strategy, is_capped
from barb.backtest.timeline import Timeline
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.kinds import Known
from barb.expressions.nodes import Node
from barb.expressions.registry import CONDITION, NUMBER, Reads
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.market.sessions import DAY, on_exchange_clock
from barb.records import Records, blank

MAX_SIGNALS = 4_000_000
_FRACTIONAL = ("crypto", "fx")


def _step_field(place: int, name: str) -> str:
    return f"add.{place - 1}.{name}" if place else name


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
        self._steps: list[Strategy | AddStep] = [strategy, *strategy.steps]  # the entry, then adds
        with in_field("entry"):
            self.entry = signals.checked(strategy.entry, CONDITION, Reads.ACCOUNT)
        market_part, self.account_part = split(self.entry)
        self.timing = self._timing()
        with in_field("entry"):
            fired = signals.rows_where(market_part, self.timing)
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
        self.levels = Levels(signals, strategy, self.signal_rows, self.timing, contract.tick)
        self.exit_conditions = self._exit_conditions()
        with in_field("flat_at"):
            self.flat_clock = self._flat_clock()

    def _timing(self) -> Timing:
        asked = self.strategy.entry_at
        if asked == "open" and self.entry.known == Known.CLOSE:
            culprit = f"'{self.entry.latest_part().text}' is known only at the close"
            raise FieldError(
                {"entry_at": f"Can't enter at the open: {culprit}. Use auto, or prev()."}
            )
        return asked if asked != "auto" else first_open(self.entry)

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
                may_read = OWN if field == "exit_when" else Reads.ROW
                with in_field(field):
                    nodes[field] = self.signals.checked(text, CONDITION, may_read)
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

    @cached_property
    def of_steps(self) -> list[dict[str, Node]]:
        """The expressions of the entry's size and of each add, by field."""
        found = []
        for place, step in enumerate(self._steps):
            names = ("contracts", "when", "entry_stop", "entry_limit") if place else ("contracts",)
            given = {name: vars(step)[name] for name in names if vars(step)[name] is not None}
            nodes, may_read = {}, OWN if place else Reads.ACCOUNT
            for name, text in given.items():
                with in_field(_step_field(place, name)):
                    if WITH_UNIT.fullmatch(str(text)):
                        raise BarbError(
                            f"'{text}' is a distance. Give a price, such as last_fill + 10."
                        )
                    if name != "contracts" or isinstance(text, str):
                        wanted = CONDITION if name == "when" else NUMBER
                        nodes[name] = self.signals.checked(str(text), wanted, may_read)
            found.append(nodes)
        return found

    @property
    def nodes(self) -> dict[str, Node]:
        """Every expression, by field."""
        steps = {
            _step_field(n, k): v for n, own in enumerate(self.of_steps) for k, v in own.items()
        }
        return {"entry": self.entry, **self.levels.nodes, **self.exit_conditions, **steps}

    def reads(self, name: str, *fields: str) -> list[str]:
        """The fields, of those that end so, that read this value of the trade or the account."""
        return [
            field
            for field, node in self.nodes.items()
            if node.reads_own
            and field.endswith(fields or "")
            and any(part.calls(name) for part in node.walk())
        ]

    @property
    def moving(self) -> list[str]:
        """The fields whose levels move."""
        prices = ("stop_price", "exit_target")
        return [f for f, node in self.levels.in_loop.items() if f.endswith(prices) and moves(node)]

    def programs(self, programs: Programs) -> Ints:
        """Where that of each slot starts."""
        starts, timing = np.full(len(codes.SLOTS) + codes.MAX_PARTS, -1), self.timing
        if self.account_part:
            with in_field("entry"):
                starts[codes.ENTRY_SLOT] = programs.add(self.account_part, "each", timing)
        if (leaves := self.exit_conditions.get("exit_when")) and leaves.reads_own:
            with in_field("exit_when"):
                fill = self._exit_timing(leaves)
                starts[codes.EXIT_SLOT] = programs.add(leaves, "each", timing, fill)
        for field, node in self.levels.in_loop.items():
            name, *part = field.split(".")
            slot = len(codes.SLOTS) + int(part[0]) if part else codes.SLOTS.index(name)
            with in_field(field):
                mode: Mode = "level" if field in self.moving else "frozen"
                starts[slot] = programs.add(node, mode, timing)
        return starts

    def _exit_timing(self, node: Node) -> Timing:
        return "close" if self.strategy.exit_at == "close" else first_open(node)

    def steps(self, programs: Programs) -> Records[Step]:
        records, point_value = blank(Step, 1 + codes.MAX_STEPS), self.contract.point_value or 1
        for place, (given, nodes) in enumerate(zip(self._steps, self.of_steps, strict=True)):
            step, risk, value = records[place], given.risk_per_trade, given.position
            step.risk = share_in(risk) or money_in(risk) / point_value or np.inf
            step.value = share_in(value) or money_in(value) / point_value or np.inf
            sizing = given if given.contracts or risk or value else self.strategy
            step.leverage = MAX_LEVERAGE if is_capped(sizing, self.contract) else np.inf
            step.risk_of_equity = isinstance(risk, str)
            step.value_of_equity = isinstance(value, str)
            unsized = np.inf if place or risk or value else 1
            step.contracts = 1 if isinstance(given.contracts, str) else given.contracts or unsized
            step.size_program, step.times = -1, getattr(given, "times", 1)
            for name, node in nodes.items():
                with in_field(_step_field(place, name)):
                    self._program_step(step, name, node, programs)
        return records

    def _program_step(self, step: Step, name: str, node: Node, programs: Programs) -> None:
        if name == "contracts":
            step.size_program = programs.add(node, "frozen", self.timing)
        elif name == "when":
            fill = self.add_timing(node)
            step.style = codes.AT_CLOSE if fill == "close" else codes.MARKET
            step.program = programs.add(node, "each", self.timing, fill)
            step.lag, step.reads_trade = fill == "next_open", Reads.TRADE in node.reads_own
        else:
            step.style = codes.STOP_ORDER if name == "entry_stop" else codes.LIMIT_ORDER
            step.program = programs.add(node, "level", self.timing)

    def add_timing(self, when: Node) -> Timing:
        """As the entry's, but never before the condition is known."""
        if self.strategy.entry_at in ("close", "next_open"):
            return self.timing
        return first_open(when)

    def record(self) -> Records[Leg]:
        strategy, contract = self.strategy, self.contract
        point_value = contract.point_value or 1
        records = blank(Leg, 1)
        leg = records[0]
        leg.sign, leg.style, leg.waits = strategy.sign, codes.MARKET, self.delay
        if strategy.resting_price is not None:
            leg.style = codes.LIMIT_ORDER if strategy.entry_stop is None else codes.STOP_ORDER
        elif self.timing == "close":
            leg.style = codes.AT_CLOSE
        for name, unit in self.levels.units.items():
            records[f"{name}_unit"] = unit
        leg.exit_bars = strategy.exit_bars or codes.NEVER
        leg.max_per_day = strategy.max_trades_per_day or codes.NEVER
        with in_field("slippage"):
            leg.slippage = in_points(strategy.slippage or 0, contract.tick)
        leg.parts, leg.steps = len(strategy.parts), len(strategy.steps)
        leg.rolling = strategy.trailing_mode == "rolling"
        rate = share_in(strategy.commission)
        leg.commission_rate, leg.commission = rate, money_in(strategy.commission) / 2 / point_value
        sized = any(s.contracts or s.risk_per_trade or s.position for s in self._steps)
        leg.whole = sized and contract.profile not in _FRACTIONAL
        if (leaves := self.exit_conditions.get("exit_when")) and leaves.reads_own:
            fill = self._exit_timing(leaves)
            leg.exits_at_close, leg.exit_lag = fill == "close", fill == "next_open"
            leg.dynamic = True
        leg.computes = bool(self.levels.in_loop)
        leg.dynamic |= bool(self.moving or strategy.steps)
        prices = "stop_price", "exit_target", "entry_stop", "entry_limit"
        leg.reads_best = bool(self.reads("best_price", *prices))
        return records

    def parts(self) -> Records[PartRule]:
        parts = blank(PartRule, codes.MAX_PARTS)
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
            orders, part_levels = orders[~levels.unknown], part_levels[~levels.unknown]
        if self.strategy.good_for is None:
            return orders, part_levels
        bars = self._bars_working(orders["row"])
        each = np.repeat(np.arange(len(orders)), bars)
        orders = orders.take(each)
        orders["row"] += np.arange(len(each)) - (bars.cumsum() - bars)[each]
        return orders, part_levels[each]

    def _bars_working(self, rows: Ints) -> Ints:
        """For how many signal bars each order rests. A newer one takes its place."""
        good_for, day = self.strategy.good_for, self.view.rows.day
        ends = np.append(rows[1:], self.timeline.period_rows[1] + 1)[: len(rows)]
        if good_for == "session" or self.lapses:
            ends = np.minimum(ends, day.searchsorted(day[rows], "right"))
        most = good_for if isinstance(good_for, int) else len(day)
        return np.asarray(np.minimum(ends - rows, most))

    def exits(self) -> Ints:
        """The moments at which a condition closes the trade."""
        tape, moments = self.timeline.tape, np.empty(0, dtype=np.int64)
        for field, node in self.exit_conditions.items():
            if node.reads_own:
                continue
            fill = self._exit_timing(node)
            with in_field(field):
                rows = self.signals.rows_where(node, fill) + (fill == "next_open")
            edges = tape.ends if fill == "close" else tape.starts
            moments = np.append(moments, 2 * edges[rows[rows < len(edges)]] - (fill == "close"))
        return np.sort(moments, kind="stable")

    def flat_bar(self) -> Ints:
        """For each day since the first, the last base bar that closes by flat_at."""
        view, day, clock = self.view, self.timeline.bars.day, self.flat_clock
        by_day = np.full(day[-1] - day[0] + 1, codes.NEVER)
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
            by_day[base.day[-1] - day[0]] = codes.NEVER
        return by_day

    def trails(self) -> Floats | None:
        """A rolling trail's distance at each signal bar's close, if it is an expression."""
        node = self.levels.nodes.get("trailing_stop")
        if node is None or self.strategy.trailing_mode != "rolling":
            return None
        with in_field("trailing_stop"):
            rows = np.arange(len(self.view.rows))
            trails = self.signals.at(node, rows, before_close=False, fill="close").array
        return self.signals.distances(node, trails, rows, before_close=False)
