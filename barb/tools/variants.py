"""The variants that a conversation has run, by fingerprint, so that none is counted twice."""

from dataclasses import replace

from barb.backtest.spec import Spec
from barb.contract.cards import Metric
from barb.market.bars import day_date
from barb.market.market import View
from barb.notes import Note, finding, warning
from barb.portfolio.spec import Portfolio
from barb.tools.base import ToolContext
from barb.tools.cards.units import count_item

_CHOSEN = " chosen as "


def all_tried(context: ToolContext, ran: frozenset[str]) -> frozenset[str]:
    """Those of the conversation and these. One saved without a symbol is of the chat's own."""
    symbol = context.market.instrument.symbol
    names = (name.split(_CHOSEN)[0] for name in context.tried)
    return ran.union(name if ":" in name else f"{symbol}:{name}" for name in names)


def as_chosen(spec: Spec | Portfolio, view: View, last_seen: int) -> str:
    """A sweep's winner, with the days of the view that chose it. It counts as its fingerprint."""
    return f"{spec.fingerprint(view)}{_CHOSEN}{_idea(spec, view)} {view.first_day} {last_seen}"


def chosen_until(context: ToolContext, spec: Spec, view: View) -> int | None:
    """The last day on which a sweep chose these rules, if it chose on any day of the view."""
    idea = f"{_CHOSEN}{_idea(spec, view)} "
    spans = (map(int, name.split(idea)[1].split()) for name in context.tried if idea in name)
    shared_days = (
        last for first, last in spans if first <= view.last_day and last >= view.first_day
    )
    return max(shared_days, default=None)


def _idea(spec: Spec | Portfolio, view: View) -> str:
    """The same for any period, costs, size and account: none makes the seen days unseen."""
    return spec.idea.fingerprint(replace(view, first_day=0, last_day=0))


def chosen_warning(last_seen: int, advice: str) -> Note:
    days = f"the days to {day_date(last_seen)}"
    return warning(f"A sweep chose these rules on {days}, which flatter them. {advice}")


def tried_item(tried: frozenset[str]) -> Metric:
    return count_item("Variants Tried", len(tried))


def tried_note(tried: frozenset[str]) -> Note:
    if len(tried) == 1:
        return Note("1 variant has been tried in this conversation or command.")
    return finding(
        f"{len(tried):,} variants have been tried in this conversation or command. "
        "The more are tried, the better the best looks by luck alone."
    )
