"""The rules of a funded-account evaluation, and those that trading breaks whatever it earns."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from barb.amounts import Money, Share, SignedMoney, not_a_switch
from barb.errors import BarbError, FieldError, did_you_mean
from barb.ledger.fills import OPEN
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market.bars import Days, Flags
from barb.market.sessions import DAY, format_clock, parse_clock
from barb.requests import Request, in_any_case
from barb.settings import load_settings

NOISE = 1e-6  # amounts this close are equal

DayCount = Annotated[int, Field(ge=1, le=10_000), BeforeValidator(not_a_switch)]
ContractCount = Annotated[int, Field(ge=1, le=1_000_000), BeforeValidator(not_a_switch)]


class Evaluation(Request):
    target: Money = Field(description="The profit that passes, at a day's close.")
    drawdown: Money = Field(description="The room down to the floor. Open equity counts.")
    trails: Literal["never", "close", "peak"] = Field(
        default="close",
        description="The floor follows the best day's close, the peak with open profit, or never.",
    )
    locks_at: SignedMoney | None = Field(
        default=None, description="The floor rises no higher than this; 0 is the start."
    )
    daily_loss_fails: Money | None = Field(
        default=None, description="Losing this much in a day fails."
    )
    best_day_percent: Share | None = Field(
        default=None, description="No pass while the best day is over this percent of the profit."
    )
    best_day_of: Literal["profit", "winning_days"] = Field(
        default="profit", description="winning_days measures it against their sum."
    )
    min_days: DayCount | None = Field(default=None, description="The fewest days with a trade.")
    max_days: DayCount | None = Field(default=None, description="The most calendar days.")
    max_contracts: ContractCount | None = Field(default=None, description="The most held at once.")
    flat_by: str | None = Field(default=None, description="Flat each day by 16:10, or by close.")

    @field_validator("target", "drawdown", "daily_loss_fails")
    @classmethod
    def _above_zero(cls, amount: float | None) -> float | None:
        if amount == 0:
            raise BarbError("Give an amount above 0.")
        return amount

    _any_case = field_validator("trails", "best_day_of", "flat_by", mode="before")(in_any_case)

    @field_validator("flat_by")
    @classmethod
    def _a_time(cls, text: str | None) -> str | None:
        return text if text is None or text == "close" else format_clock(parse_clock(text))

    @field_validator("best_day_percent")
    @classmethod
    def _not_a_fraction(cls, percent: float | None) -> float | None:
        if percent is not None and percent < 1:
            raise BarbError(f"This is in percent: for {percent:.0%}, write {100 * percent:g}.")
        return percent

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.locks_at is not None and self.trails == "never":
            why = "A floor that never trails has nothing to lock. Leave this out, or change trails."
            raise FieldError({"locks_at": why})
        if self.locks_at is not None and self.locks_at < -self.drawdown:
            why = f"The floor starts at {-self.drawdown:,.10g}, above this. For the start, give 0."
            raise FieldError({"locks_at": why})
        if self.best_day_of != "profit" and self.best_day_percent is None:
            raise FieldError({"best_day_of": "This needs a best_day_percent."})
        self.check_time(days_a_week=7)
        return self

    def check_time(self, days_a_week: int) -> None:
        """Refuses rules under which a pass needs more trading days than max_days can hold."""
        if self.max_days is None:
            return
        weeks, rest = divmod(self.max_days, 7)
        room = weeks * days_a_week + min(rest, days_a_week)
        needs = {
            "min_days": self.min_days or 1,
            "best_day_percent": math.ceil(100 / (self.best_day_percent or 100) - 1e-9),
        }
        for rule, days in needs.items():
            if days > room:
                why = f"{rule} needs {days:,} trading days, and this allows {room:,}"
                raise FieldError({"max_days": f"No attempt could pass: {why}."})


def named_evaluation(name: str) -> Evaluation:
    """A set of rules from the settings, read afresh so that a new one needs no restart."""
    sets = {known.casefold(): rules for known, rules in load_settings().challenges.items()}
    if (rules := sets.get(name.strip().casefold())) is None:
        known = f" They have {', '.join(sets)}." if sets else " Give a target and a drawdown."
        advice = did_you_mean(name, sets) or known
        raise BarbError(f"The settings have no [challenges.{name[:60]}].{advice}")
    try:
        return Evaluation.parse(rules)
    except FieldError as error:
        raise BarbError(f"In the settings, under [challenges.{name}]: {error}") from None


class Breach(NamedTuple):
    rule: Literal["max_contracts", "flat_by"]
    days: Days  # on which a fill passed the cap, or a trade was held too late


def breaches(ledger: Ledger, rules: Evaluation) -> list[Breach]:
    found = []
    if rules.max_contracts:
        days, held = contracts_held(ledger)
        found.append(Breach("max_contracts", np.unique(days[held > rules.max_contracts + NOISE])))
    if rules.flat_by:
        late = [_late_days(position, rules.flat_by) for position in ledger.positions]
        found.append(Breach("flat_by", np.unique(np.concatenate(late))))
    return [breach for breach in found if len(breach.days)]


def contracts_held(ledger: Ledger) -> tuple[Days, np.ndarray]:
    """After each fill that opens or adds: its day, and the contracts held in all the symbols."""
    positions = ledger.positions
    moments = (
        np.maximum.accumulate(p.moments(p.fills["bar"], p.fills["phase"])) for p in positions
    )
    # At one moment, a position that only shrinks makes room for the others first.
    columns = (
        (
            at,
            np.isin(at, at[p.opening > 0]),
            np.diff(np.abs(p.postings["held"]), prepend=0),
            p.prices.bars.day[p.fills["bar"]],
        )
        for p, at in zip(positions, moments, strict=True)
    )
    at, grows, change, days = map(np.concatenate, zip(*columns, strict=True))
    order = np.lexsort((grows, at))
    adds = change[order] > 0
    return days[order][adds], change[order].cumsum()[adds]


def _late_days(position: Position, flat_by: str) -> Days:
    """Each day that a trade outlasts, and its last if it leaves too late on that."""
    days = position.prices.days
    opened = position.entry_day.searchsorted(days, "right")
    overnight = opened > position.exit_day.searchsorted(days, "right")
    return np.append(days[overnight], position.exit_day[_leaves_late(position, flat_by)])


def _leaves_late(position: Position, flat_by: str) -> Flags:
    """An exit inside a bar may have come as late as its end, or the session's if that is sooner."""
    bars, hours = position.prices.bars, position.prices.instrument.hours
    limit, session = DAY if flat_by == "close" else hours.clock(flat_by) or DAY, hours.window(None)
    opens = np.full(len(position), session.start)
    if bars.size.intraday:
        opens = bars.clock[position.exit_bar]
    ends = np.minimum(opens + bars.size.seconds, np.where(opens < session.end, session.end, DAY))
    return np.asarray(
        np.where(position.fills["phase"][position.exits] == OPEN, opens, ends) > limit
    )
