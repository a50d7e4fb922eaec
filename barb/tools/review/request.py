"""What a review, a stress test or a challenge of real trades is asked, and the trades it gets."""

import hashlib
from dataclasses import replace
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from barb.errors import BarbError, FieldError, in_field
from barb.journal import store
from barb.journal.contracts import family_of, span_of
from barb.journal.demo import demo_fills
from barb.journal.entries import AtEntry, with_own_values
from barb.journal.grouping import Unfinished, grouped
from barb.journal.trading import Trading
from barb.journal.what_if import WhatIf, replayed
from barb.ledger.ledger import Ledger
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
)
from barb.settings import Settings, load_settings
from barb.tools.base import Titled, ToolContext
from barb.tools.cards.units import PnlUnit

_OF_TRADES, _SPLIT = "trades:", "trades:split "  # how the fingerprints start
_MATTERS = 0.25  # of the difference that a what-if makes
_MOST_NAMED = 5
_HINDSIGHT = {
    "minutes_held": "minutes_held isn't known at the entry, so this is hindsight, and not a rule.",
    "size": "size counts what you added later, so this is hindsight. entry_size doesn't.",
}


class ReviewRequest(Titled):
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
    group_by: Annotated[str | list[str] | None, COMMON, EXPRESSION] = Field(
        default=None, description="Split the P&L by expressions at the entry."
    )
    what_if: Annotated[WhatIf | None, COMMON] = Field(
        default=None, description="The same entries and sizes, with other exits or a daily rule."
    )

    @property
    def variant(self) -> str:
        return _OF_TRADES + self._fingerprint("group_by")

    @property
    def split(self) -> str:
        return _SPLIT + self._fingerprint()

    def _fingerprint(self, *left_out: str) -> str:
        fields = ReviewRequest.model_fields.keys() - {"title", *left_out}
        given = self.model_dump(include=fields, exclude_defaults=True)
        text = repr(sorted(given.items())).replace(" ", "")
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


class TradesRequest(ReviewRequest):
    """For a tool that otherwise takes a strategy."""

    trades: bool = Field(description="Use the real, imported trades in place of a strategy.")


class Reviewed:
    """The trades that a request chooses: `actual` as they were, and `trading` after any what-if.

    For each trade of `before_where`, `kept` is 1 where `where` held, 0 where it did not, or NaN.
    """

    def __init__(self, request: ReviewRequest, context: ToolContext) -> None:
        self.request, self._remarks = request, list[Note]()
        markets, check = context.market_of, context.check
        settings = context.store.settings if context.store else load_settings()
        with in_field("symbol"):
            symbol = request.symbol and normalize_symbol(request.symbol)
        journal = store.read()
        wants_demo = symbol == DEMO and not (journal.rows["symbol"] == DEMO).any()
        self.synthetic = wants_demo or journal.rows.empty
        closed, unfinished = self._closed_trades(journal, settings)
        check()
        self.actual = Trading.of(closed, settings, markets)
        own = with_own_values(self.actual.trades)
        self.at_entry = AtEntry(
            own, request.timeframe, request.session, request.map, check, markets
        )
        if symbol:
            on_it = [symbol in family_of(instrument) for instrument, _ in self.actual.traded]
            self._keep("symbol", np.array(on_it)[own["market"]], f"is on {symbol}.")
        self._keep_period(unfinished)
        self.before_where = self.actual
        self.kept: Floats = np.ones(len(self.actual.trades))
        if request.where:
            self.kept = self._keep_where(request.where)
        if len(currencies := self.actual.fills["currency"].unique()) > 1:
            raise BarbError(
                f"These trades are in {' and '.join(currencies)}, which Barb doesn't convert. "
                "Choose among them with account, or with where symbol in ['ES', 'NQ']."
            )
        with in_field("what_if"):
            other = replayed(self.actual, request.what_if, self.at_entry)
        self.trading, self._doubtful, self._of_what_if = other

    def _closed_trades(
        self, journal: store.Journal, settings: Settings
    ) -> tuple[pd.DataFrame, list[Unfinished]]:
        """Their fills, with a number for each account's name, and the unfinished positions."""
        fills = demo_fills() if self.synthetic else journal.fills
        numbers = {DEMO: 1} if self.synthetic else journal.numbers
        if self.request.account is not None:
            if (number := store.account_number(self.request.account, numbers)) is None:
                listed = ", ".join(map(str, numbers.values()))
                raise FieldError(
                    {"account": f"Choose one of {listed}. `barb trades list` names them."}
                )
            fills = fills[fills["account"].map(numbers) == number]
        closed, unfinished = grouped(fills, settings)
        if closed.empty:
            raise BarbError("None of these fills make a closed trade. See `barb trades list`.")
        return closed.assign(account=closed["account"].map(numbers)), unfinished

    def _keep(self, field: str, kept: Flags, which: str) -> None:
        if not kept.any():
            days = self.actual.trades["exit_day"]
            raise FieldError(
                {field: f"Of the {counted(len(days), 'trade')} ({span_of(days)}), none {which}"}
            )
        self.actual = self.actual.only(kept)

    def _keep_period(self, unfinished: list[Unfinished]) -> None:
        days = self.actual.trades["exit_day"].to_numpy()
        with in_field("period"):
            first, last = period_bounds(self.request.period, np.unique(days))
        self._keep("period", (days >= first) & (days <= last), "closed in this period.")
        left_out = [each.note() for each in unfinished if each.held or first <= each.day <= last]
        self._remarks += left_out[:_MOST_NAMED]
        if more := len(left_out[_MOST_NAMED:]):
            self._remarks.append(finding(f"Left out: {more:,} more; see `barb trades list`."))

    def _keep_where(self, condition: str) -> Floats:
        with in_field("where"):
            kept = self.at_entry.holds(self.actual, condition)
        unknown = int(np.isnan(kept).sum())
        why = "".join(f" {note.text}" for note in self.at_entry.notes if unknown)
        self._keep("where", kept == 1, f"began while this held.{why}")
        if unknown:
            text = f"Left out: {counted(unknown, 'trade')} for which the condition is unknown."
            self._remarks.append(finding(text))
        return kept

    @property
    def subject(self) -> str:
        request = self.request
        whose = "Synthetic trades" if self.synthetic else "Your trades"
        where = f" where {request.where}" if request.where else ""
        what_if = f", what if: {request.what_if.describe()}" if request.what_if else ""
        return request.title or f"{whose}{where}{what_if}"[:200]

    @property
    def unsettled(self) -> tuple[float, float] | None:
        """The least and the most, if what the bars can't tell is much of a what-if's difference."""
        real, total = self.actual.ledger.money.total, self.trading.ledger.money.total
        totals = [total, *(each.ledger.money.total for each in self._doubtful.values())]
        least, most = min(totals), max(totals)
        return (least, most) if most - least > _MATTERS * abs(total - real) else None

    @property
    def description(self) -> str:
        trading, trades = self.actual, self.actual.trades
        instruments = [trading.traded[n].instrument for n in trades["market"].unique()]
        symbols = list(dict.fromkeys(instrument.label for instrument in instruments))
        listed = ", ".join(symbols) if len(symbols) <= 8 else f"{len(symbols):,} symbols"
        accounts = sorted(trades["account"].unique())
        whose = ("Accounts " if accounts[1:] else "Account ") + ", ".join(map(str, accounts))
        days = span_of(pd.concat([trades["day"], trades["exit_day"]]))
        city = city_of(ZoneInfo(trading.ledger.contract.timezone))
        return f"{whose}: {listed}, {days}, in {city} time."

    def notes(self) -> list[Note]:
        notes = [warning(_HINDSIGHT[name]) for name in sorted(self.at_entry.hindsight)]
        if self.synthetic:
            notes.append(
                warning("These trades are synthetic. Import yours with `barb trades import`.")
            )
        notes += [*self._remarks, *self.at_entry.notes, *self.actual.notes(), *self._of_what_if]
        for level, other in self._doubtful.items():
            change = self.trading.trades["pnl"].sub(other.trades["pnl"], fill_value=0)
            if count := int((change != 0).sum()):
                total = PnlUnit.fitting(True, other.ledger).signed(other.ledger.money.total)
                text = (
                    f"In {counted(count, 'trade')}, the bars can't tell if the {level} was hit "
                    f"while you held. If it was each time, the total is {total}."
                )
                notes.append(warning(text, when=self.unsettled))
        if copies := int(self.trading.copies.sum()):
            once = "which count once as evidence"
            notes.append(finding(f"Other accounts hold {counted(copies, 'copied trade')}, {once}."))
        return notes

    def evidence(self) -> Ledger:
        """Without the copies, and with its notes."""
        ledger = self.trading.only(~self.trading.copies).ledger
        return replace(ledger, description=self.description, notes=self.notes())


def tried_on_trades(context: ToolContext, ran: str, *, splits: bool = False) -> frozenset[str]:
    """The conversation's splits or variants of the real trades, with this one."""
    own = (name for name in context.tried if name.startswith(_OF_TRADES))
    return frozenset([ran, *(name for name in own if name.startswith(_SPLIT) == splits)])
