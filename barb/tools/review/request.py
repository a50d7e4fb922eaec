"""What a review, a stress test or a challenge of real trades is asked, and the trades it gets."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import Field

from barb.errors import in_field
from barb.journal.selection import OF_TRADES, Choice, Selection, select
from barb.journal.trading import Trading
from barb.journal.what_if import WhatIf, replayed
from barb.ledger.breakdowns import group_keys
from barb.ledger.ledger import Ledger
from barb.notes import Note, counted, finding, warning
from barb.requests import COMMON, EXPRESSION
from barb.settings import load_settings
from barb.tools.base import Titled, ToolContext
from barb.tools.cards.units import PnlUnit

SPLIT = f"{OF_TRADES}split "
_MATTERS = 0.25  # of the difference that a what-if makes


class ReviewRequest(Choice, Titled):
    group_by: Annotated[str | list[str] | None, COMMON, EXPRESSION] = Field(
        default=None, description="Split the P&L by expressions at the entry."
    )
    what_if: Annotated[WhatIf | None, COMMON] = Field(
        default=None, description="The same entries and sizes, with other exits or a daily rule."
    )

    @property
    def group_keys(self) -> list[str]:
        return group_keys(self.group_by)

    @property
    def variant(self) -> str:
        return OF_TRADES + self.fingerprint("what_if")

    @property
    def split(self) -> str:
        return SPLIT + self.fingerprint("what_if", "group_by")


class TradesRequest(ReviewRequest):
    """For a tool that otherwise takes a strategy."""

    trades: bool = Field(description="Use the real, imported trades in place of a strategy.")


@dataclass(frozen=True, eq=False)
class Reviewed:
    request: ReviewRequest
    selection: Selection
    trading: Trading  # after any what-if
    doubtful: dict[str, Trading]  # as in Replayed
    remarks: list[Note]

    @classmethod
    def of(cls, request: ReviewRequest, context: ToolContext) -> Self:
        settings = context.store.settings if context.store else load_settings()
        selection = select(request, settings, context.market_of, context.check)
        if request.what_if is None:
            return cls(request, selection, selection.trading, {}, [])
        with in_field("what_if"):
            other = replayed(selection.trading, request.what_if, selection.at_entry)
        return cls(request, selection, *other)

    @property
    def subject(self) -> str:
        request = self.request
        whose = "Synthetic trades" if self.selection.synthetic else "Your trades"
        where = f" where {request.where}" if request.where else ""
        what_if = f", what if: {request.what_if.describe()}" if request.what_if else ""
        return request.title or f"{whose}{where}{what_if}"[:200]

    @property
    def unsettled(self) -> tuple[float, float] | None:
        """The least and the most, if what the bars can't tell is much of a what-if's difference."""
        real, total = self.selection.trading.ledger.money.total, self.trading.ledger.money.total
        totals = [total, *(each.ledger.money.total for each in self.doubtful.values())]
        least, most = min(totals), max(totals)
        return (least, most) if most - least > _MATTERS * abs(total - real) else None

    def notes(self) -> list[Note]:
        notes = [*self.selection.notes(self.selection.trading), *self.remarks]
        for level, other in self.doubtful.items():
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
        about, *notes = self.notes()
        ledger = self.trading.only(~self.trading.copies).ledger
        return replace(ledger, description=about.text, notes=notes)


def tried_on_trades(context: ToolContext, ran: str, *, splits: bool = False) -> frozenset[str]:
    """The conversation's splits or variants of the real trades, with this one."""
    own = (name for name in context.tried if name.startswith(OF_TRADES))
    return frozenset([ran, *(name for name in own if name.startswith(SPLIT) == splits)])
