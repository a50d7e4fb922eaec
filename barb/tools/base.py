"""What a tool is, what it may use, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from threading import Event
from typing import Any

import pandas as pd
from pydantic import Field

from barb.catalog import TOOL_SUMMARIES
from barb.contract.backend import CardAction, RowAction
from barb.contract.cards import Block, Card, CardRequest
from barb.errors import Cancelled
from barb.expressions.scope import Others, no_others
from barb.market import Market
from barb.market.instruments import normalize_symbol
from barb.market.store import Store
from barb.notes import Note, in_order, texts
from barb.requests import Request

MAX_RESPONSE_CHARACTERS = 12_000

_WITHHELD = "Withheld for size: {} of the lines. The card has them."

# The card actions that tools share. A tool lists those that suit its cards.
KEEP = CardAction(
    key="k", label="keep", kind="keep", help="Keep it in the playbook, to watch it on new days"
)
STRESS = CardAction(
    key="s",
    label="stress",
    kind="run",
    tool="stress_backtest",
    help="Stress it: is it an edge or luck?",
)
CHALLENGE = CardAction(
    key="p",
    label="pass",
    kind="form",
    tool="challenge_backtest",
    help="Would it pass a funded-account evaluation?",
)
COMPARE = CardAction(
    key="c",
    label="compare",
    kind="compare",
    tool="compare_backtests",
    help="Compare it with other backtests in the chat",
    leaves_out=["title", "group_by"],
)


class Titled(Request):
    title: str = Field(default="", max_length=200, description="A short title for the card.")


@dataclass(frozen=True)
class ToolContext:
    market: Market
    cancel: Event = field(default_factory=Event)
    progress: Callable[[int, int], None] | None = None  # called from the tool's thread
    tried: frozenset[str] = frozenset()  # the strategy variants that the conversation has run
    others: Others = no_others  # the bars of other symbols, for `of`
    store: Store | None = None  # for work on many symbols: nothing read through it is kept
    currency_signs: Mapping[str, str] = field(default_factory=dict)  # of the request's amounts

    def market_of(self, symbol: object) -> Market:
        """The context's own, unless another is named."""
        name = normalize_symbol(str(symbol)) if symbol else self.market.instrument.symbol
        return self.market if name == self.market.instrument.symbol else self.others(name)

    def check(self) -> None:
        if self.cancel.is_set():
            raise Cancelled

    def report(self, done: int, total: int) -> None:
        """Called between chunks of long work: shows progress, and stops if asked to."""
        self.check()
        if self.progress:
            self.progress(done, total)


@dataclass
class ToolResult:
    """A card, and its summary for the model. A tool starts one, and adds to it as it goes."""

    subject: str
    blocks: list[Block] = field(default_factory=list)
    notes: list[Note | str] = field(default_factory=list)
    _: KW_ONLY
    extent: str = ""  # ends the title, as "95 trades" does
    headline: str | None = None
    rules: list[str] | None = None
    lines: list[str] = field(default_factory=list)  # of the summary
    details: Callable[[], dict[str, Any]] = dict  # what `--json` prints beside the card
    all_rows: Callable[[], pd.DataFrame] = pd.DataFrame  # what `--output` writes, past any cap
    tried: frozenset[str] = frozenset()  # the variants that this call ran
    stands_for: tuple[str, dict[str, Any]] | None = None  # the tool and input that its card edits
    request: CardRequest | None = None

    def add(self, *blocks: Block, line: str = "", detail: bool = False) -> None:
        """Blocks, and their gist for the model. A detail shows only on the full screen."""
        self.blocks += [b.model_copy(update={"detail": True}) if detail else b for b in blocks]
        if line:
            self.lines.append(line)

    @property
    def card(self) -> Card:
        notes = in_order(self.notes)
        return Card(
            title=f"{self.subject} · {self.extent}" if self.extent else self.subject,
            subject=self.subject,
            headline=self.headline,
            blocks=self.blocks,
            notes=texts(notes),
            note_kinds=[note.kind for note in notes],
            rules=self.rules,
            request=self.request,
        )

    @property
    def summary(self) -> str:
        return "\n".join(self.lines)

    @property
    def model_response(self) -> str:
        """All that the model sees of the result. Of too long a one, the warnings are kept first."""
        told = (f"{'Warning' if n.warns else 'Note'}: {n.text}" for n in in_order(self.notes))
        lines = [*self.summary.split("\n"), *told]
        room, kept = MAX_RESPONSE_CHARACTERS - len(_WITHHELD.format(len(lines))), set()
        for n in sorted(range(len(lines)), key=lambda n: not lines[n].startswith("Warning: ")):
            if len(lines[n]) < room:
                room -= len(lines[n]) + 1
                kept.add(n)
        withheld = [_WITHHELD.format(len(lines) - len(kept))] if len(kept) < len(lines) else []
        return "\n".join([*(lines[n] for n in sorted(kept)), *withheld])


@dataclass(frozen=True)
class Tool:
    name: str
    command: str
    guidance: str  # for the model, after the summary
    request: type[Request]
    run: Callable[[Any, ToolContext], ToolResult]
    examples: Mapping[str, dict[str, Any]]  # a trader's question: the input that answers it
    on_one_market: bool = True  # so that its card can say which bars it was made from
    takes_symbol: bool = True
    # What a front end offers on its cards. `ToolSchema` says what each means.
    actions: Sequence[CardAction] = ()
    row_action: RowAction | None = None
    row_input: Callable[[Any, Any], dict[str, Any]] | None = None  # from the input and a row
    explains_trades: bool = False
    remembered: str | None = None
    runs_bare: bool = False
    bars_in: Sequence[str] = ()
    choices: Mapping[str, str] = field(default_factory=dict)
    of_trades: tuple[type[Request], Callable[[Any, ToolContext], ToolResult]] | None = None

    def given(self, tool_input: Mapping[str, Any]) -> "Tool":
        """With `trades`, it takes another request and runs on the trader's real trades."""
        if not (self.of_trades and tool_input.get("trades")):
            return self
        return replace(self, request=self.of_trades[0], run=self.of_trades[1], takes_symbol=False)

    @property
    def summary(self) -> str:
        return TOOL_SUMMARIES[self.command]
