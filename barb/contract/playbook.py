"""The playbook, as a front end sees it."""

from typing import Any

from barb.contract.cards import Model
from barb.contract.events import CardJson


class SavedStrategy(Model):
    """What its file says, with nothing worked out."""

    name: str
    symbol: str = ""
    tool: str = "run_backtest"  # whose form edits it
    input: dict[str, Any] = {}
    problem: str | None = None  # why the file can't be read


class Standing(Model):
    """How a strategy has done since it was saved, and where it stands. All is written out."""

    trades: int
    result: str  # signed, and with its unit
    verdict: str  # not started, too early, can't tell, no range, below, inside or above
    headline: str
    state: str  # a few words
    state_in_words: str
    age: str  # of its bars, in a few words
    age_in_words: str
    stale: bool  # the market has moved on since the state
    warnings: list[str] = []


class Watched(Model):
    standing: Standing
    card: CardJson


class Saving(Model):
    name: str
    symbol: str
    input: dict[str, Any]
    conversation_id: str | None = None  # whose variants count as tried
    replace: bool = False
