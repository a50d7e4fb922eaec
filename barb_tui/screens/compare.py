"""Pick backtests from the chat and run them side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from barb.contract.backend import CardAction, ToolSchema
from barb.contract.events import CardJson
from barb.contract.fields import as_text
from barb.contract.formats import clip, one_line, pad, widest
from barb.contract.labels import figure_text, readable
from barb_tui.blocks.card import ShownCard, request_of, subject_of
from barb_tui.screens.dialogs import Dialog
from barb_tui.widgets.controls import ChoiceList, Hint

if TYPE_CHECKING:
    from barb_tui.session import Session

LONGEST_NAME = 40

Comparable = tuple[CardJson, CardAction]  # a card, and its action that compares it


def comparable(session: "Session", tool: ToolSchema) -> list[Comparable]:
    """The chat's cards that this tool can compare."""
    return [
        (card, action)
        for card in session.cards()
        if (own := session.catalog.tool_of(request_of(card)))
        for action in own.actions
        if (action.kind, action.tool) == ("compare", tool.name)
    ]


def _compared(card: CardJson, action: CardAction) -> dict[str, Any]:
    return {k: v for k, v in card["request"]["input"].items() if k not in action.leaves_out}


def _choices(card: CardJson, action: CardAction) -> dict[str, str]:
    """Its input's values, with those of an object such as the strategy among them."""
    fields: dict[str, Any] = {}
    for name, value in _compared(card, action).items():
        fields |= value if isinstance(value, dict) else {name: value}
    return {key: one_line(as_text(value)) for key, value in fields.items() if value is not None}


def names_for(cards: Sequence[Comparable]) -> list[str]:
    """Each card's title or, where titles repeat, what sets its request apart."""
    names: list[str] = []
    described = [(subject_of(card), _choices(card, action)) for card, action in cards]
    for title, own in described:
        namesakes = [choices for other, choices in described if other == title]
        apart = [
            f"{readable(key)} {value}"
            for key, value in own.items()
            if any(other.get(key) != value for other in namesakes)
        ]
        name = clip(", ".join(apart) or title, LONGEST_NAME - 4)
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    return names


def contenders(chosen: Sequence[Comparable], here: str) -> list[dict[str, Any]]:
    """These cards as the items of the tool's list. `here` is the chat's symbol."""
    items = []
    for name, (card, action) in zip(names_for(chosen), chosen, strict=True):
        symbol, own = card["request"]["symbol"], _compared(card, action)
        own = {action.inside: own} if action.inside else own
        items.append({"name": name} | own | ({} if symbol == here else {"symbol": symbol}))
    return items


def _result(card: CardJson) -> tuple[str, str]:
    """The end of its title, such as `95 trades`, and its headline figure."""
    shown = ShownCard(card)
    extent = shown.title.removeprefix(subject_of(card)).removeprefix(" · ")
    for figure in shown.figures:
        if figure.rank == "headline":
            is_pnl = figure.value.startswith(("+", "-"))  # any other figure needs its name
            return extent, one_line(f"{'' if is_pnl else figure.label} {figure_text(figure)}")
    return extent, ""


def _neighbour_of(place: int, cards: Sequence[CardJson]) -> int:
    """The nearest other card, and if possible an earlier one of the same tool."""
    tools = [card["request"]["tool"] for card in cards]
    others = (n for n in range(len(cards)) if n != place)
    return min(others, key=lambda n: (tools[n] != tools[place], n > place, abs(n - place)))


class CompareScreen(Dialog):
    BINDINGS = [Binding("space", "tick", "Tick or untick")]

    def __init__(self, tool: ToolSchema, current: CardJson | None = None) -> None:
        super().__init__("Compare backtests", Hint("space", "tick", "tick"), verb="compare")
        self._tool, self._cards = tool, comparable(self.session, tool)
        cards = [card for card, _ in self._cards]
        self._names = names_for(self._cards)
        self._results = [_result(card) for card in cards]
        place = next((n for n, card in enumerate(cards) if card is current), len(cards) - 1)
        self._neighbour = _neighbour_of(place, cards)
        self._ticked = {place, self._neighbour}
        self._list = ChoiceList()

    def body(self) -> ComposeResult:
        yield self._list

    def on_mount(self) -> None:
        self._list.add_options(map(self._line, range(len(self._cards))))
        self._list.highlighted = self._neighbour

    def _line(self, place: int) -> Content:
        counts, totals = (widest(column) + 2 for column in zip(*self._results, strict=True))
        room = min(72, self.app.size.width) - 9 - counts - totals
        count, total = self._results[place]
        return Content(
            f"[{'x' if place in self._ticked else ' '}] {pad(self._names[place], max(8, room))}"
            f"{pad(count, counts, right=True)}{pad(total, totals, right=True)}"
        )

    def on_option_list_option_selected(self) -> None:
        self.action_tick()

    def action_tick(self) -> None:
        place = self._list.highlighted or 0
        self._ticked ^= {place}
        self._list.replace_option_prompt_at_index(place, self._line(place))
        self.remark.say("")

    def action_submit(self) -> None:
        listed = next(field for field in self._tool.request.fields if field.required)
        most = listed.forms["array"]["maxItems"]
        if not 2 <= len(self._ticked) <= most:
            self.remark.say(f"Tick from 2 to {most} backtests.")
            return
        cards = [self._cards[place] for place in sorted(self._ticked)]
        chat = self.session.chat
        tool_input = {listed.name: contenders(cards, chat.instrument.symbol)}
        self.session.start(chat.run_tool, self._tool.name, tool_input)
