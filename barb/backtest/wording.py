"""A backtest's request in plain sentences, so that a trader can check what Claude wrote."""

from collections.abc import Iterator

from barb.amounts import in_currency
from barb.backtest.legs import PlannedLeg
from barb.backtest.plan import Plan
from barb.backtest.rules import WITH_UNIT, untold_parts
from barb.backtest.strategy import RESTING, AddStep
from barb.expressions.english import English, bar_name
from barb.expressions.nodes import Constant, Node
from barb.market.sessions import WHOLE_DAY
from barb.notes import counted

_HELD = {"stock": "share", "crypto": "coin", "fx": "lot"}
_MOMENTS = {"open": "open of", "next_open": "next open after", "close": "close of"}
_TRAILS = {"fixed": "fixed at the entry", "rolling": "worked out afresh"}
_GROUPS = {"direction": "side", "exit_reason": "exit reason"}


def rules(plan: Plan) -> list[str]:
    """Of several strategies, each one's own rules come first, and then those that they share."""
    names = plan.spec.map
    english = English(bar_name(plan.view.rows.size), names)
    each = [list(_LegRules(plan, leg, english)) for leg in plan.legs]
    shared = [rule for rule in each[0] if all(rule in own for own in each)]
    sides = [strategy.direction.capitalize() for strategy in plan.spec.strategies]
    if len(set(sides)) < len(sides):
        sides = [f"Strategy {n}" for n in range(1, len(sides) + 1)]
    told = [
        f"{side}: {' '.join(apart)}"
        for side, own in zip(sides, each, strict=True)
        if (apart := [rule for rule in own if rule not in shared])
    ]
    defined = [english.definition(name, text) for name, text in names.items()]
    return [*told, *shared, *_account(plan), *defined]


def groups_in_words(plan: Plan) -> str:
    english = English(bar_name(plan.view.rows.size), plan.spec.map)
    words = (_GROUPS.get(key.strip()) or english(key) for key in plan.spec.group_keys)
    return " and ".join(each.removeprefix("the ").strip('"') for each in words)


def _money(amount: float, plan: Plan) -> str:
    written = f"{amount:,.2f}" if round(amount, 2) == amount else f"{amount:,.10g}"
    return in_currency(written.removesuffix(".00"), plan.contract.currency)


def _account(plan: Plan) -> Iterator[str]:
    account, size = plan.spec, plan.view.rows.size
    if size.intraday:
        session = "whole day" if plan.view.session == WHOLE_DAY else f"{plan.view.session} session"
        yield f"Signals are read on {size} bars of the {session}."
    levels = (WITH_UNIT.fullmatch(text) for s in plan.spec.strategies for text in s.expressions)
    if any(level and level[2] in "Rr" for level in levels):
        yield "1R is the distance from the entry to the first stop."
    if account.reverse:
        yield "An entry of the other side closes the trade, and opens its own at the same price."
    if account.capital is not None:
        yield f"The account starts with {_money(account.capital, plan)}."
    if account.daily_loss_limit is not None:
        limit = _money(account.daily_loss_limit, plan)
        yield f"Once a day has lost {limit}, it leaves and stops for that day."
    if not any(leg.levels.keys() - RESTING for leg in plan.legs):
        return
    if len(plan.timeline.tape.outside):
        yield "Stops and targets also work outside the session."
    elif account.orders_work == "session" and plan.view.session:
        yield "Stops and targets work only in the session."


class _LegRules:
    def __init__(self, plan: Plan, leg: PlannedLeg, english: English) -> None:
        self._plan, self._leg, self._english = plan, leg, english
        self._strategy, self._bar = leg.strategy, english.bar
        self._long = leg.strategy.direction == "long"
        self._ahead, self._behind = ("above", "below") if self._long else ("below", "above")

    def __iter__(self) -> Iterator[str]:
        yield self._entry()
        if most := self._strategy.max_trades_per_day:
            together = ", all strategies together" if self._plan.legs[1:] else ""
            yield f"It takes at most {counted(most, 'trade')} a day{together}."
        yield from self._adds()
        yield from self._stops()
        yield from self._targets()
        yield from self._fixing()
        yield from self._other_exits()
        yield f"{self._size()}, with {self._costs()}."

    def _entry(self) -> str:
        strategy, timing, bar = self._strategy, self._leg.timing, self._bar
        each = f"a {bar} on which {self._english.condition(strategy.entry)}"
        if _is_always(self._leg.entry):
            each = f"any {bar}"
        if strategy.resting_price is None:
            return f"It {'buys' if self._long else 'sells short'} at the {_MOMENTS[timing]} {each}."
        order = f"{'buy' if self._long else 'sell'} {strategy.order}"
        good_for, at_open = strategy.good_for or 1, timing == "open"
        if good_for == 1:
            when = "during" if at_open else f"for one {bar} after"
        else:
            when = f"for {good_for:,} {bar}s" if good_for != "session" else "to the session's end"
            when += " from the open of" if at_open else " after"
        return f"A {order} order rests at {self._price(strategy.resting_price)}, {when} {each}."

    def _adds(self) -> Iterator[str]:
        for place, step in enumerate(self._strategy.steps):
            if step.when is None:
                price = self._price(vars(step)[f"entry_{step.order}"])
                where = f"by a {step.order} order at {price}"
            else:
                moment = _MOMENTS[self._leg.rules[f"add.{place}.when"].timing]
                holds = self._english.condition(step.when)
                where = f"at the {moment} a {self._bar} on which {holds}"
            often = f", up to {step.times} times" if step.times > 1 else ""
            yield f"{'Next it' if place else 'It'} adds {self._added(step)} {where}{often}."

    def _added(self, step: AddStep) -> str:
        if step.contracts is not None:
            return self._contracts(step.contracts)
        ways = [f"what risks {self._amount(step.risk_per_trade)}"] if step.risk_per_trade else []
        ways += [f"{self._amount(step.position)} worth"] if step.position else []
        return ", at most ".join(ways) or "the first size again"

    def _amount(self, size: float | str) -> str:
        return f"{size} of the account" if isinstance(size, str) else _money(size, self._plan)

    def _contracts(self, count: int | str) -> str:
        contract = self._plan.contract
        held = _HELD.get(contract.profile) or f"{contract.symbol} contract".strip()
        if isinstance(count, str):
            return f"({self._english(count)}) {held}s"
        return counted(count, held)

    def _price(self, given: float | str | None) -> str:
        return self._english(str(given))

    def _distance(self, given: float | str) -> str:
        if found := WITH_UNIT.fullmatch(str(given)):
            ticks = " tick" if float(found[1]) == 1 else " ticks"
            return found[1] + (ticks if found[2][0] in "tT" else found[2].upper())
        words = self._price(given)
        return f"{words} point{'' if words == '1' else 's'}" if _is_number(words) else f"({words})"

    def _level(self, distance: float | str | None, price: float | str | None, side: str) -> str:
        ways = [] if distance is None else [f"{self._distance(distance)} {side} the entry"]
        ways += [] if price is None else [f"at {self._price(price)}"]
        return " or ".join(ways) + (", whichever is nearer" if ways[1:] else "")

    def _stops(self) -> Iterator[str]:
        strategy = self._strategy
        if stop := self._level(strategy.stop_loss, strategy.stop_price, self._behind):
            yield f"The stop is {stop}."
        if strategy.trailing_stop is not None:
            distance = self._distance(strategy.trailing_stop)
            how = _TRAILS[strategy.trailing_mode]
            how = "" if distance.endswith(("point", "points")) else f", a distance {how}"
            yield f"A stop trails {distance} {self._behind} the best price so far{how}."
        if not strategy.has_stop:
            yield "It enters with no stop."
        if strategy.breakeven_after is not None:
            ahead = self._distance(strategy.breakeven_after)
            yield f"Once the trade is {ahead} ahead, the stop moves to the entry price."

    def _targets(self) -> Iterator[str]:
        strategy = self._strategy
        for part in strategy.parts:
            level = self._level(part.take_profit, part.exit_target, self._ahead)
            yield f"{part.percent:g}% of the position leaves {level}."
        price = None if "exit_target" in self._leg.exits else strategy.exit_target
        if target := self._level(strategy.take_profit, price, self._ahead):
            yield f"The target{' for the rest' if strategy.parts else ''} is {target}."

    def _fixing(self) -> Iterator[str]:
        """Which levels move, and which don't."""
        moving = self._leg.moving
        if "stop_price" in moving:
            yield f"The stop moves with each finished {self._bar}, and never loosens."
        if any(field.endswith("exit_target") for field in moving):
            which = "The target" if "exit_target" in moving else "A part's target"
            yield f"{which} moves with each finished {self._bar}, either way."
        prices = [rule.node for rule in self._leg.rules.values() if rule.mode == "level"]
        parts = (part for price in prices for part in untold_parts(price))
        read_once = (p.text for p in parts if not (p.pointwise or p.calendar_only or p.is_line))
        if fixed := dict.fromkeys(read_once):
            words = " and ".join(map(self._english, fixed))
            yield f"As the trade goes, it keeps the signal {self._bar}'s value of {words}."
        varying = {field for field, rule in self._leg.levels.items() if rule.varies}
        if varying - {"trailing_stop", *moving}:
            moment = "open" if self._leg.timing == "open" else "close"
            each = "Each other level" if moving else "Each level"
            yield f"{each} is fixed from what is known at the signal {self._bar}'s {moment}."

    def _other_exits(self) -> Iterator[str]:
        strategy, bar = self._strategy, self._bar
        for field, rule in self._leg.exits.items():
            moment = _MOMENTS[rule.timing]
            if _is_always(rule.node):
                yield f"It leaves at the first {moment.removesuffix(' of')} after the entry."
            else:
                holds = self._english.condition(getattr(strategy, field))
                yield f"It leaves at the {moment} a {bar} on which {holds}."
        if count := strategy.exit_bars:
            first = f"the {bar} {'after' if self._leg.timing == 'close' else 'of'} the entry"
            yield f"It leaves by the close of {bar} {count:,}, where {bar} 1 is {first}."
        if flat_at := strategy.flat_at:
            by = "the session's close" if flat_at.strip().lower() == "close" else flat_at.strip()
            yield f"It is flat by {by}."

    def _size(self) -> str:
        strategy, plan = self._strategy, self._plan
        risk, position = strategy.risk_per_trade, strategy.position
        each = "Each trade's first fill" if strategy.steps else "Each trade"
        each += f" in {plan.contract.symbol}" if plan.spec.trade_as else ""
        if risk is None and position is None:
            verb = "starts with" if strategy.steps else "trades"
            return f"It {verb} {self._contracts(strategy.contracts or 1)}"
        if risk is None:
            return f"{each} is worth {self._amount(position or 0)}"
        most = f", and is worth at most {self._amount(position)}" if position else ""
        return f"{each} is sized so that its first stop risks {self._amount(risk)}{most}"

    def _costs(self) -> str:
        slippage, commission = self._strategy.slippage, self._strategy.commission
        costs = []
        if slippage:
            costs.append(f"{self._distance(slippage)} of slippage on each market or stop fill")
        if isinstance(commission, str):
            costs.append(f"a commission of {commission} of each fill's value")
        elif commission:
            held = _HELD.get(self._plan.contract.profile, "contract")
            costs.append(f"a commission of {_money(commission, self._plan)} a {held}, round trip")
        return " and ".join(costs) or "no slippage and no commission"


def _is_always(condition: Node) -> bool:
    return isinstance(condition, Constant) and bool(condition.value)


def _is_number(words: str) -> bool:
    return not words.strip("0123456789.,e-")
