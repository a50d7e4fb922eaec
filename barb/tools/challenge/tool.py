"""challenge_backtest: would a strategy, or the trader's own trading, pass a funded-account test?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from barb.backtest.engine import Backtest
from barb.backtest.strategy import field_path
from barb.contract.cards import (
    AreaChart,
    BarItem,
    HorizontalBar,
    Measure,
    Metric,
    MetricsGrid,
    Series,
)
from barb.errors import BarbError, FieldError, in_field
from barb.ledger.fills import CLOSE, ENTRY, OPEN
from barb.ledger.ledger import Ledger
from barb.market.bars import day_date
from barb.market.calendar import is_weekend
from barb.notes import Note, counted, finding, texts, warning
from barb.requests import Request
from barb.studies.challenge import (
    FAILED,
    MIN_IN_A_ROW,
    MIN_TRADED_DAYS,
    OUTCOMES,
    PASSED,
    UNFINISHED,
    Challenge,
    DailyPaths,
)
from barb.studies.evaluation import Breach, Evaluation, contracts_held, named_evaluation
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import curves, listing, records
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.trades import group_bars
from barb.tools.cards.units import PnlUnit, count_item, figure
from barb.tools.cards.verdicts import chosen_warning, tried_note
from barb.tools.review.request import Reviewed, TradesRequest, tried_on_trades
from barb.tools.strategies import BacktestRequest, all_tried, backtest, chosen_until

_MATTERS = 5  # points of chance
_MORE_DAYS = "Give a longer period."
_ATTEMPTS_DRAWN = 6
_HOLDS_OPEN = {"best_day_percent": "the best-day rule", "min_days": "the minimum of days"}
_FLOOR_FOLLOWS = {
    "never": "the start",
    "close": "the best day's close",
    "peak": "the peak, open profit included",
}
_ENDS = {
    "passed": "passed",
    "drawdown": "hit the floor",
    "daily_loss": "hit the daily loss",
    "max_days": "ran out of time",
    "unfinished": "unfinished",
}


class _Ruled(Request):
    rules: Evaluation | str = Field(
        description="The evaluation's rules in money, or the name of a set in the settings."
    )

    @field_validator("rules", mode="before")
    @classmethod
    def _by_name_or_in_full(cls, rules: Any) -> Evaluation:
        return named_evaluation(rules) if isinstance(rules, str) else Evaluation.parse(rules)


class ChallengeRequest(BacktestRequest, _Ruled):
    pass


class _TradesRequest(TradesRequest, _Ruled):
    pass


class SizeOdds(NamedTuple):
    """The figures are None where that size breaks a rule, or too few attempts finish."""

    label: str
    as_tested: bool
    chance_pct: float | None = None
    no_edge_pct: float | None = None
    days_to_pass: int | None = None
    breaks_a_rule: bool = False


def run(request: ChallengeRequest, context: ToolContext) -> ToolResult:
    rules = Evaluation.parse(request.rules)
    tested = backtest(request.at_starting_capital(context.market.instrument), context)
    _check(request, rules, tested)
    card = ChallengeCard(tested.ledger, rules, context)
    challenge, statement = card.challenge, card.statement
    to_try = tested.other_sizes() if tested.ledger and challenge.settled else []
    for done, (label, resized) in enumerate(to_try):
        context.report(done, len(to_try) + 1)
        card.add_size(label, challenge.on(resized()) if resized else challenge)
    context.report(len(to_try), len(to_try) + 1)

    chosen = chosen_until(context, request, tested.view)
    ran = frozenset([request.fingerprint(tested.view)])
    notes = [] if chosen is None else [chosen_warning(chosen, "Run it on later days.")]
    notes += [*_cautions(tested, challenge), *statement.notes()]
    notes += card.notes(all_tried(context, ran))
    if request.capital and any(strategy.goes_by_equity for strategy in request.strategies):
        capital = card.unit.unsigned(request.capital)
        notes.append(Note(f"Sizes that go by equity stay as at the starting {capital}."))
    result = card.result(request.subject, card.verdict(swept=chosen is not None), notes)
    if tested.groups:
        result.add(group_bars(tested.groups, card.unit, ", ".join(request.group_keys)))
    return replace(result, rules=[*card.rules_in_words(), *tested.rules()], tried=ran)


def _check(request: ChallengeRequest, rules: Evaluation, tested: Backtest) -> None:
    contract, strategies = tested.ledger.contract, request.strategies
    for place, strategy in enumerate(strategies):
        with in_field(f"{field_path(place, len(strategies))}.contracts"):
            if strategy.size is None and contract.point_value is None:
                raise BarbError(
                    f"The rules are in money, and the worth of a point of {contract.symbol} is "
                    f"unknown. Set point_value under [instruments.{contract.symbol}] in the "
                    "settings, or size by risk_per_trade or position."
                )
            if contract.profile == "stock" and (strategy.size or strategy.contracts) is None:
                raise BarbError(
                    "The rules are in money, so the strategy needs a size. Give a number of "
                    "shares here, or risk_per_trade or position."
                )
    if request.capital and rules.drawdown > request.capital:
        problem = "This is more than the capital. Give the room to lose."
        raise FieldError({"rules.drawdown": problem})


def _cautions(tested: Backtest, challenge: Challenge) -> Iterator[Note]:
    """The floor's own assumptions, priced in chance."""
    limit, rules = tested.spec.daily_loss_limit, challenge.rules
    if limit and rules.daily_loss_fails and limit >= rules.daily_loss_fails:
        yield warning(
            "The firm fails the account before your daily_loss_limit stops the day's trading. "
            "Set it under daily_loss_fails."
        )
    if rules.trails == "peak" and challenge.can_tell:
        chance, other = challenge.chance, replace(challenge, high_first=True).chance
        if moved := abs(round(other) - round(chance)):
            text = (
                f"A {tested.view.base.size} bar can't tell if its peak or its low came first: "
                f"peak first, {chance:.0f}% becomes {other:.0f}%."
            )
            yield warning(f"{text} Count on the lower.") if moved >= _MATTERS else Note(text)


def run_on_trades(request: _TradesRequest, context: ToolContext) -> ToolResult:
    rules, reviewed = Evaluation.parse(request.rules), Reviewed(request, context)
    ledger, trades = reviewed.evidence(), reviewed.trading.trades
    card = ChallengeCard(ledger, rules, context)
    challenge, notes = card.challenge, []
    if (accounts := trades["account"].nunique()) > 1:
        notes.append(warning(f"This plays {accounts} accounts as one. Give account to choose."))
    if lacking := int((~trades["on_bars"]).sum()):
        unseen = f"Without bars, the open losses of {counted(lacking, 'trade')} are unseen"
        notes.append(warning(f"{unseen}, so the chance may be lower.", when=challenge.can_tell))
    text = "In the bar of a fill, the position is taken to have seen the whole range"
    if challenge.can_tell and (kinder := challenge.on(_outside_their_bars(ledger))).can_tell:
        text += f"; if it saw none of it, the chance is {kinder.chance:.0f}%"
        notes.append(warning(f"{text}.", when=abs(kinder.chance - challenge.chance) >= _MATTERS))
    else:
        notes.append(Note(f"{text}."))
    notes += [*ledger.notes, *card.notes(tried_on_trades(context, request.variant))]
    notes = [note for note in notes if note.text != _MORE_DAYS]
    verdict = card.verdict(swept=False)
    if not (challenge.can_tell or challenge.breaches) and challenge.count(PASSED, *FAILED):
        ended = counted(challenge.count(PASSED, *FAILED), "start")
        verdict += f" So far {challenge.count(PASSED):,} of the {ended} that ended passed."
    result = card.result(reviewed.subject, verdict, notes)
    return replace(result, rules=list(card.rules_in_words()), tried=frozenset([request.variant]))


def _outside_their_bars(ledger: Ledger) -> Ledger:
    """As if each entry had come at its bar's close, and each exit at the open."""
    positions = [replace(each, fills=each.fills.copy()) for each in ledger.positions]
    for position in positions:
        position.fills["phase"] = np.where(position.fills["reason"] == ENTRY, CLOSE, OPEN)
    return replace(ledger, positions=positions)


class ChallengeCard:
    """What is said and drawn of a ledger's attempts."""

    def __init__(self, ledger: Ledger, rules: Evaluation, context: ToolContext) -> None:
        weekends = any(is_weekend(each.prices.bars.days).any() for each in ledger.positions)
        with in_field("rules"):
            rules.check_time(days_a_week=7 if weekends else 5)
        self.ledger, self.rules, self.unit = ledger, rules, PnlUnit.fitting(True, ledger)
        self.statement = Statement(ledger, self.unit, context.check)
        paths = DailyPaths(ledger, context.check)
        self.challenge = Challenge(paths, rules, settled=not self.statement.undecided)
        self.sizes: list[SizeOdds] = []

    def add_size(self, label: str, odds: Challenge) -> None:
        size = SizeOdds(label, odds is self.challenge, breaks_a_rule=bool(odds.breaches))
        if odds.can_tell:
            days = taken[1] if (taken := odds.days_taken(PASSED)) else None
            size = SizeOdds(label, size.as_tested, odds.chance, odds.no_edge, days)
        self.sizes.append(size)

    def result(self, subject: str, verdict: str, notes: list[Note]) -> ToolResult:
        challenge, figures, attempts = self.challenge, list(self._figures()), self._attempts()
        result = ToolResult(subject, notes=[*notes], extent="would it pass?", headline=verdict)
        result.add(MetricsGrid(items=figures), line=f"Challenge: {verdict}")
        result.add(line=figures_line(figures))
        played = self.ledger and not challenge.breaches
        if played:
            result.add(self._paths())
        self._add_sizes(result)
        if played:
            labels = {"date": "First day", "result": "Result"}
            labels |= {"trading_days": "Trading days", "last_day": "Last day"}
            result.add(listing(labels, records(attempts), "attempts"))
        result.add(line=f"Rules: {' '.join(self.rules_in_words())}")
        result.add(line=f"Its trades: {self.statement.main_figures()}")
        told = challenge.can_tell
        result.all_rows = lambda: attempts
        result.details = lambda: {
            "broken_rules": [
                {"rule": rule, "days": len(days), "first_day": str(day_date(days[0]))}
                for rule, days in challenge.breaches
            ],
            "starts": None if challenge.breaches else self._starts(),
            "chance_pct": challenge.chance if told else None,
            "range_pct": challenge.range if told else None,
            "no_edge_pct": challenge.no_edge if told else None,
            "outcomes_pct": challenge.shares if told else None,
            "days_to_pass": challenge.days_taken(PASSED) if told else None,
            "days_to_fail": challenge.days_taken(*FAILED) if told else None,
            "sizes": [size._asdict() for size in self.sizes],
            "rules": self.rules.model_dump(),
            "metrics": metrics_json(self.statement.metrics),
            "notes": texts(notes),
        }
        return result

    def verdict(self, *, swept: bool) -> str:
        challenge = self.challenge
        if self.ledger.why_empty:
            return f"No trades: {self.ledger.why_empty}"
        if challenge.breaches:
            return f"Not allowed: it {', and '.join(map(self._broken, challenge.breaches))}."
        if self.statement.undecided:
            return self.statement.undecided
        if challenge.traded_days < MIN_TRADED_DAYS:
            days = counted(challenge.traded_days, "day")
            return f"Too few days to tell: it traded on {days}, and {MIN_TRADED_DAYS} are needed."
        if not challenge.can_tell:
            rules = " and ".join(_HOLDS_OPEN[name] for name in challenge.held_open_by)
            why = f"under {rules}" if rules else "at this size"
            finished = challenge.finished_in_a_row
            ended = f"only {finished} in a row" if finished else "none"
            return (
                f"Can't tell: {why}, attempts last so long that {ended} finished in "
                f"{len(challenge.ledger.days):,} days, and {MIN_IN_A_ROW} are needed."
            )
        luck, share = challenge.no_edge, f"{challenge.chance:.0f}% of attempts pass"
        if round(challenge.chance) <= round(luck):
            return f"{share}, which is no better than luck alone ({luck:.0f}%)."
        if swept:
            return f"{share}, but expect fewer: a sweep chose it on these days."
        if challenge.beats_luck:
            return f"{share}, which beats luck alone ({luck:.0f}%)."
        return f"{share}, but that may be luck: with no edge, {luck:.0f}% would."

    def _broken(self, breach: Breach) -> str:
        days = counted(len(breach.days), "day")
        if breach.rule == "flat_by":
            return f"is not flat by {self._deadline()} on {days}"
        cap, most = self.rules.max_contracts, contracts_held(self.ledger)[1].max()
        return f"goes over the cap of {cap:,} on {days}, holding up to {most:,.10g}"

    def _deadline(self) -> str:
        if self.rules.flat_by == "close":
            return "the day's end"
        zone = self.ledger.positions[0].prices.instrument.timezone
        return f"{self.rules.flat_by} {zone.rpartition('/')[2].replace('_', ' ')} time"

    def _starts(self) -> dict[str, int]:
        ends = {"passed": [PASSED], "failed": FAILED, "unfinished": [UNFINISHED]}
        return {name: self.challenge.count(*outcomes) for name, outcomes in ends.items()}

    def _figures(self) -> Iterator[Metric]:
        challenge = self.challenge
        if challenge.can_tell:
            (low, high), luck = challenge.range, challenge.no_edge
            chance = figure("Chance", f"{challenge.chance:.0f}%", challenge.chance, "headline")
            chance.remark = f"(could be {low:.0f} to {high:.0f}%); {luck:.0f}% with no edge"
            yield chance
        if not challenge.breaches:
            ends = ", ".join(f"{count:,} {end}" for end, count in self._starts().items())
            starts = count_item("Starts", len(self.ledger.days), "main")
            starts.remark = f"days: {ends}"
            yield starts
        if challenge.can_tell and (taken := challenge.days_taken(PASSED)):
            yield _days("A Pass Takes", taken[1], f"half take {taken[0]:,} to {taken[2]:,}")
        if challenge.can_tell and (taken := challenge.days_taken(*FAILED)):
            shares = {_ENDS[OUTCOMES[cause]]: challenge.shares[OUTCOMES[cause]] for cause in FAILED}
            how = ", ".join(f"{share:.0f}% {cause}" for cause, share in shares.items() if share)
            yield _days("A Fail Takes", taken[1], f"of all attempts, {how}")
        yield self.unit.item("total_pnl", self.statement.total)

    def notes(self, tried: frozenset[str]) -> Iterator[Note]:
        challenge = self.challenge
        if challenge.settled:
            yield from self._findings()
        if len(tried) > 1:
            yield tried_note(tried)
        yield Note(self.ledger.description)
        if not challenge.breaches and (waited := int((challenge.paths.carried >= 0).sum())):
            late = f"the {waited:,} that began during a trade waited for the next one"
            text = f"Attempts start flat: {late}. Open profit counts at a close."
            yield finding(text, when=2 * waited > len(self.ledger.days))
        if challenge.can_tell:
            if unfinished := challenge.count(UNFINISHED):
                attempts = counted(unfinished, "unfinished attempt")
                yield Note(f"For the chance, {attempts} played on over resampled days.")
            yield Note(
                "No edge, or luck alone: the same days, resampled, with their mean taken out. "
                "A rising market counts as an edge here."
            )

    def _findings(self) -> Iterator[Note]:
        challenge, ledger, total = self.challenge, self.ledger, self.statement.total
        if ledger.held_overnight and not self.rules.flat_by:
            held = (ledger.entry_day != ledger.exit_day).sum()
            yield warning(
                f"It holds {held:,} of {counted(len(ledger), 'trade')} overnight, which many firms "
                "forbid. If yours does, give flat_by."
            )
        yield from (finding(self._repair(breach)) for breach in challenge.breaches)
        if challenge.can_tell and total < 0:
            yield finding(f"It lost {self.unit.unsigned(-total)} over the period: a pass is luck.")
        if ledger and not (challenge.can_tell or challenge.breaches):
            yield finding(self._why_too_few())

    def _repair(self, breach: Breach) -> str:
        first, flat_at = day_date(breach.days[0]), self.rules.flat_by
        if breach.rule == "max_contracts":
            return f"It first goes over the cap on {first}. Trade a smaller size."
        advice = f"Leave in time, as with flat_at {flat_at}."
        if flat_at != "close" and not self.ledger.positions[0].prices.bars.size.intraday:
            advice = "A daily bar can't tell when in the day a trade left."
        return f"It is first late on {first}. {advice}"

    def _why_too_few(self) -> str:
        challenge, rules, money = self.challenge, self.rules, self.unit.unsigned
        if challenge.traded_days < MIN_TRADED_DAYS:
            return _MORE_DAYS
        if "best_day_percent" in challenge.held_open_by:
            return (
                "Attempts reach the target, and then wait for their best day to be only "
                f"{rules.best_day_percent:g}%. Size doesn't change that share; more even days do."
            )
        if challenge.held_open_by:
            return "Attempts reach the target, and then wait for more days with a trade."
        usual = float(np.abs(self.ledger.money.daily).sum()) / challenge.traded_days
        told = next((size.label for size in self.sizes if size.chance_pct is not None), None)
        return (
            f"It moves about {money(usual)} for each day with a trade, against a target of "
            f"{money(rules.target)} and {money(rules.drawdown)} of room. "
            + (f"At {told} enough attempts finish." if told else _MORE_DAYS)
        )

    def _attempts(self) -> pd.DataFrame:
        """One from each day."""
        if self.challenge.breaches:
            return pd.DataFrame()
        (outcomes, taken), dates = self.challenge.real, self.ledger.days.astype("datetime64[D]")
        frame = pd.DataFrame({"date": dates.astype(str)})
        frame["result"] = [_ENDS[OUTCOMES[outcome]] for outcome in outcomes]
        last_days = dates[np.arange(len(dates)) + taken - 1].astype(str)
        return frame.assign(trading_days=taken, last_day=last_days)

    def _paths(self) -> AreaChart:
        """Attempts one after another, since each has a floor of its own."""
        challenge, rules, unit = self.challenge, self.rules, self.unit
        starts, trails = challenge.in_a_row[-_ATTEMPTS_DRAWN:], []
        for start in starts:
            played = challenge.trace(start).round(unit.decimals)
            days = self.ledger.days[start + np.append(0, np.arange(len(played)))]
            trail = np.vstack([(0, -rules.drawdown), played])
            trails.append(pd.DataFrame(trail, days, ["equity", "floor"]))
        series = [
            Series(key="equity", label="Equity", style="area"),
            Series(key="floor", label="Floor", color="red"),
            Series(key="target", label="Target", quiet=True),
        ]
        passed = (challenge.real.outcome[starts] == PASSED).sum()
        title = f"Last {len(starts)} in a row: {passed} passed"
        if len(starts) == 1:
            title = f"The one attempt: {_ENDS[OUTCOMES[challenge.real.outcome[starts[0]]]]}"
        return curves(pd.concat(trails).assign(target=rules.target), series, unit.measure, title)

    def _add_sizes(self, result: ToolResult) -> None:
        items, told, untold = [], [], dict[str, list[str]]()
        for size in self.sizes:
            if size.chance_pct is None:
                why = "not allowed" if size.breaks_a_rule else "too few finish"
                untold.setdefault(why, []).append(size.label)
                continue
            label = f"{size.label} (yours)" if size.as_tested else size.label
            passes = f", {counted(size.days_to_pass, 'day')} a pass" if size.days_to_pass else ""
            beside = f"{size.no_edge_pct:.0f}% with no edge{passes}"
            items.append(BarItem(label=label, value=size.chance_pct, detail=beside))
            told.append(f"{size.label} {size.chance_pct:.0f}% ({beside})")
        left_out = "; ".join(f"{why} at {', '.join(labels)}" for why, labels in untold.items())
        title = f"Chance by size ({left_out})" if untold else "Chance by size"
        measures = {"value": Measure(label="Chance", unit="%", decimals=0)}
        if items:
            bars = HorizontalBar(items=items, title=title, measures=measures)
            result.add(bars, line=f"By size: {' | '.join(told)}")

    def rules_in_words(self) -> Iterator[str]:
        rules, money = self.rules, self.unit.unsigned
        yield f"Pass at a day's close with {money(rules.target)} of profit."
        floor = f"a floor {money(rules.drawdown)} under {_FLOOR_FOLLOWS[rules.trails]}"
        if rules.locks_at is not None:
            level = self.unit.signed(rules.locks_at) if rules.locks_at else "the starting balance"
            floor += f". The floor stops rising at {level}"
        yield f"Fail if open equity touches {floor}."
        if rules.daily_loss_fails:
            yield f"Fail on losing {money(rules.daily_loss_fails)} in a day."
        if rules.best_day_percent:
            basis = "the profit" if rules.best_day_of == "profit" else "the winning days' sum"
            yield f"No pass while one day made over {rules.best_day_percent:g}% of {basis}."
        if rules.min_days:
            yield f"No pass before {counted(rules.min_days, 'day')} with a trade."
        if rules.max_days:
            yield f"Fail after {counted(rules.max_days, 'calendar day')}."
        if rules.max_contracts:
            yield f"Hold at most {counted(rules.max_contracts, 'contract')} at once."
        if rules.flat_by:
            yield f"Be flat by {self._deadline()}."


def _days(label: str, days: int, remark: str) -> Metric:
    item = figure(label, counted(days, "trading day"), days, "main")
    item.remark = f"({remark})"
    return item


TOOL = Tool(
    name="challenge_backtest",
    command="challenge",
    remembered="rules",
    guidance=(
        "Ask for the firm's numbers; never recall them. "
        "Give the chance with its range and the chance with no edge."
    ),
    request=ChallengeRequest,
    run=run,
    of_trades=(_TradesRequest, run_on_trades),
    examples={
        "Would the gap fade on 2 lots pass? Target 3,000, 2,000 trailing at day's end.": {
            "title": "Gap fade",
            "rules": {"target": 3000, "drawdown": 2000, "trails": "close"},
            "strategy": {
                "entry": "gap > 50",
                "direction": "short",
                "stop_loss": 20,
                "flat_at": "close",
                "contracts": 2,
            },
        }
    },
)
