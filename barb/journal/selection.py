"""Which of the stored trades a request is about."""

import hashlib
from dataclasses import dataclass
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from barb.errors import BarbError, FieldError, in_field
from barb.expressions.scope import Check, Others
from barb.journal import store
from barb.journal.contracts import family_of, span_of
from barb.journal.demo import demo_fills
from barb.journal.entries import AtEntry, with_own_values
from barb.journal.grouping import grouped
from barb.journal.trading import Trading
from barb.market.bars import Flags, Floats
from barb.market.instruments import DEMO, normalize_symbol
from barb.market.periods import period_bounds
from barb.market.sessions import city_of
from barb.notes import Note, counted, finding, warning
from barb.requests import (
    COMMON,
    CONDITION,
    EXPRESSION,
    PERIOD_HELP,
    SESSION_HELP,
    TIMEFRAME_HELP,
    Definitions,
    Request,
)
from barb.settings import Settings

OF_TRADES = "trades:"  # how the fingerprints of real trades start
_MOST_NAMED = 5
_HINDSIGHT = {
    "minutes_held": "minutes_held isn't known at the entry, so this is hindsight, and not a rule.",
    "size": "size counts what you added later, so this is hindsight. entry_size doesn't.",
}


class Choice(Request):
    where: Annotated[str | None, COMMON, CONDITION] = Field(
        default=None, description="Keep the trades at whose entry this held."
    )
    account: Annotated[str | None, COMMON] = Field(
        default=None, description="An account's number. Default: all."
    )
    period: Annotated[str | None, COMMON] = Field(default=None, description=PERIOD_HELP)
    session: str | None = Field(default=None, description=SESSION_HELP)
    timeframe: str = Field(default="daily", description=f"The signal bars: {TIMEFRAME_HELP}")
    map: Annotated[Definitions, EXPRESSION] = Field(
        default={}, description="Names for expressions, to use in any field."
    )
    symbol: SkipJsonSchema[str | None] = None  # every tool takes one; here it chooses a market

    def fingerprint(self, *fields: str) -> str:
        """Of what was chosen, with these other fields."""
        given = self.model_dump(include={*Choice.model_fields, *fields}, exclude_defaults=True)
        text = repr(sorted(given.items())).replace(" ", "")
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class Selection:
    trading: Trading
    before_where: Trading
    kept: Floats  # of those: 1 where `where` held, 0 where it did not, and NaN
    at_entry: AtEntry
    synthetic: bool
    remarks: list[Note]

    def notes(self, trading: Trading) -> list[Note]:
        trades = trading.trades
        instruments = [trading.traded[n].instrument for n in trades["market"].unique()]
        symbols = list(dict.fromkeys(instrument.label for instrument in instruments))
        listed = ", ".join(symbols) if len(symbols) <= 8 else f"{len(symbols):,} symbols"
        accounts = sorted(trades["account"].unique())
        whose = ("Accounts " if accounts[1:] else "Account ") + ", ".join(map(str, accounts))
        days = span_of(pd.concat([trades["day"], trades["exit_day"]]))
        city = city_of(ZoneInfo(trading.ledger.contract.timezone))
        about = Note(f"{whose}: {listed}, {days}, in {city} time.")
        hindsight = (warning(_HINDSIGHT[name]) for name in sorted(self.at_entry.hindsight))
        return [about, *hindsight, *self.remarks, *self.at_entry.notes, *trading.notes()]


def account_number(name: str, accounts: tuple[str, ...]) -> int | None:
    """By its name, or by the number that stands for it wherever the model could see."""
    known = {str(number): number for number, each in enumerate(accounts, 1) if each}
    known = {each.casefold(): n for n, each in enumerate(accounts, 1) if each} | known
    return known.get(name.strip().casefold())


def select(choice: Choice, settings: Settings, markets: Others, check: Check) -> Selection:
    with in_field("symbol"):
        symbol = choice.symbol and normalize_symbol(choice.symbol)
    journal = store.read()
    wants_demo = symbol == DEMO and not (journal.rows["symbol"] == DEMO).any()
    synthetic = wants_demo or journal.rows.empty
    fills, accounts = (demo_fills(), (DEMO,)) if synthetic else (journal.fills, journal.accounts)
    if choice.account is not None:
        if (number := account_number(choice.account, accounts)) is None:
            numbers = ", ".join(str(n) for n, name in enumerate(accounts, 1) if name)
            raise FieldError(
                {"account": f"Choose one of {numbers}. `barb trades list` names them."}
            )
        fills = fills[fills["account"] == accounts[number - 1]]
    closed, unfinished = grouped(fills, settings)
    if closed.empty:
        raise BarbError("None of these fills make a closed trade. See `barb trades list`.")
    closed["account"] = closed["account"].map({name: n for n, name in enumerate(accounts, 1)})
    check()
    trading = Trading.of(closed, settings, markets)
    own = with_own_values(trading.trades)
    at_entry = AtEntry(own, choice.timeframe, choice.session, choice.map, check, markets)
    if symbol:
        on_it = [symbol in family_of(i) for i, _ in trading.traded]
        with in_field("symbol"):
            trading = _some(trading, np.array(on_it)[own["market"]], f"is on {symbol}")
    with in_field("period"):
        days = trading.trades["exit_day"].to_numpy()
        first, last = period_bounds(choice.period, np.unique(days))
        chosen = trading = _some(trading, (days >= first) & (days <= last), "closed in this period")
    kept: Floats = np.ones(len(trading.trades))
    remarks = [each.note() for each in unfinished if each.held or first <= each.day <= last]
    if more := remarks[_MOST_NAMED:]:
        remarks[_MOST_NAMED:] = [finding(f"Left out: {len(more):,} more; see `barb trades list`.")]
    if choice.where:
        with in_field("where"):
            kept = at_entry.holds(trading, choice.where)
            why = "".join(f" {note.text}" for note in at_entry.notes if np.isnan(kept).any())
            trading = _some(trading, kept == 1, "began while this held", why)
        if unknown := int(np.isnan(kept).sum()):
            lacking = counted(unknown, "trade")
            remarks.append(finding(f"Left out: {lacking} for which the condition is unknown."))
    if len(currencies := trading.fills["currency"].unique()) > 1:
        raise BarbError(
            f"These trades are in {' and '.join(currencies)}, which Barb doesn't convert. Choose "
            "among them with account, or with where symbol in ['ES', 'NQ']."
        )
    if synthetic:
        remarks.append(
            warning("These trades are synthetic. Import yours with `barb trades import`.")
        )
    return Selection(trading, chosen, kept, at_entry, synthetic, remarks)


def _some(trading: Trading, kept: Flags, which: str, why: str = "") -> Trading:
    if not kept.any():
        days = trading.trades["exit_day"]
        raise BarbError(
            f"Of the {counted(len(days), 'trade')} ({span_of(days)}), none {which}.{why}"
        )
    return trading.only(kept)
