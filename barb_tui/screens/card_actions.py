"""The keys of a card, in the chat and full screen: edit, export, and those its tool declares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode

from barb.contract.backend import CardAction, Feature, RowAction, ToolSchema
from barb.contract.cards import CardRequest
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.sheet import RawRow
from barb_tui.host import Host, actions_of, host_of, tool_of
from barb_tui.screens.candles import DatedRowScreen, TradeScreen
from barb_tui.screens.compare import CompareScreen, comparable
from barb_tui.screens.export import ExportScreen, ShownRows
from barb_tui.screens.form import RequestForm
from barb_tui.screens.naming import SaveScreen
from barb_tui.screens.trade_or_day import TRADE_COLUMNS
from barb_tui.widgets.hints import Hint

CARD_BINDINGS = [
    Binding("e", "with_card('e')", "Edit its request and run it again"),
    Binding("x", "with_card('x')", "Export or copy it"),
]


class ActionUnavailable(Exception):
    """Why an action is switched off, in a line."""


class CardActions:
    def __init__(
        self,
        owner: DOMNode,
        card: ShownCard,
        rows_in_view: Callable[[], ShownRows | None] = lambda: None,
    ) -> None:
        self._owner, self._card, self._rows_in_view = owner, card, rows_in_view

    @property
    def _host(self) -> Host:
        return host_of(self._owner)

    def bind_keys(self) -> None:
        """Binds the keys of every tool, so that one for another kind of card can say so."""
        every = [action for tool in self._host.tools for action in tool.actions]
        own = actions_of(self._host, self._card.request)
        about = {action.key: "" for action in every} | {action.key: action.help for action in own}
        for key, description in about.items():
            self._owner._bindings.bind(key, f"with_card({key!r})", description)

    def hints(self) -> list[Hint]:
        """Only the keys that will work. The others say why not when pressed."""
        host, request = self._host, self._card.request
        keys = {"e": "edit"} if request and not host.why_not("tools") else {}
        keys["x"] = "export"
        for action in actions_of(host, request):
            if not host.why_not(_feature(action)):
                keys[action.key] = action.label
        return [Hint(key, label, f"with_card({key!r})") for key, label in keys.items()]

    def table_hints(self, columns: Sequence[str]) -> list[Hint]:
        hints = [Hint("←→", "column", "focused.shift(1)"), Hint("o", "sort", "focused.order")]
        noun = "trade" if set(columns) >= TRADE_COLUMNS else "day" if "date" in columns else ""
        action, needed = self._row_action()
        rows = (t.rows[0] for t in self._card.tables if t.rows and set(t.columns) == set(columns))
        if action and set(needed) <= set(columns).union(*rows):  # a row may have unshown keys
            hints.insert(0, Hint("enter", action.label, "focused.choose"))
        elif noun and self._card.request and not self._host.why_not("bars"):
            hints.insert(0, Hint("enter", f"see {noun}", "focused.choose"))
        return hints

    def press(self, key: str) -> None:
        with self._saying_why_not():
            if key == "x":
                self._owner.app.push_screen(ExportScreen(self._card, self._rows_in_view()))
            elif key == "e":
                request, given = self._request("tools")
                self._owner.app.push_screen(RequestForm(self._tool(request.tool), given))
            else:
                self._run(self._action(key))

    def open_row(self, rows: Sequence[RawRow], index: int, follow: Callable[[int], None]) -> None:
        """Runs the tool's action on a row, or charts it. `follow` is told where a chart ended."""
        action, needed = self._row_action()
        values = {name: rows[index].get(name) for name in needed}
        with self._saying_why_not():
            if action and None not in values.values():
                request, given = self._request("tools")
                self._host.start_row(action, request.tool, given, values)
            else:
                self._owner.app.push_screen(
                    self._chart(rows, index), lambda last: follow(index if last is None else last)
                )

    def _row_action(self) -> tuple[RowAction | None, list[str]]:
        """What Enter does on a row, and the columns that it reads."""
        request = self._card.request
        tool = tool_of(self._host, request)
        if not (request and tool and tool.row_action):
            return None, []
        columns = tool.row_action.columns_in(request.input)
        return tool.row_action if columns else None, columns

    def _chart(self, rows: Sequence[RawRow], index: int) -> TradeScreen | DatedRowScreen:
        is_trade = rows[index].keys() >= TRADE_COLUMNS
        if not is_trade and "date" not in rows[index]:
            raise ActionUnavailable("This row is neither a trade nor a day, so it has no chart.")
        request, _ = self._request("bars")
        if not is_trade:
            return DatedRowScreen(request.symbol, rows, index, request)
        measures = (table.measures or {} for table in self._card.tables)
        money = next((each["pnl_money"] for each in measures if "pnl_money" in each), None)
        return TradeScreen(rows, index, request, money)

    def _action(self, key: str) -> CardAction:
        request, _ = self._request("tools")
        for action in actions_of(self._host, request):
            if action.key == key:
                return action
        able = [t.command for t in self._host.tools if any(a.key == key for a in t.actions)]
        raise ActionUnavailable(f"That works on a {' or '.join(able)} card only.")

    def _run(self, action: CardAction) -> None:
        host, show = self._host, self._owner.app.push_screen
        request, given = self._request(_feature(action))
        if action.kind == "keep":
            show(SaveScreen(request))
            return
        if action.kind == "fetch":
            host.start_fetch(request, given)
            return
        tool, given = self._tool(action.tool), given | (action.adds or {})
        if action.kind == "form":
            show(RequestForm(tool, given | host.remembered(tool)))
        elif action.kind == "run":
            host.start_tool(tool.name, given)
        elif len(cards := comparable(host, tool)) > 1:
            show(CompareScreen(tool, cards, self._card.json))
        else:
            raise ActionUnavailable(
                "There is no other backtest in this chat. Press e to make a variant."
            )

    def _request(self, feature: Feature) -> tuple[CardRequest, dict[str, Any]]:
        """The card's request, and its input as this chat must give it."""
        if why := self._host.why_not(feature):
            raise ActionUnavailable(why)
        request = self._card.request
        if request is None and feature == "bars":
            raise ActionUnavailable("This card doesn't say which bars it was made from.")
        if request is None:
            raise ActionUnavailable(
                "This card doesn't carry its request, so it can't be run again."
            )
        elsewhere = {} if request.symbol == self._host.symbol else {"symbol": request.symbol}
        return request, request.input | elsewhere

    def _tool(self, name: str) -> ToolSchema:
        for tool in self._host.tools:
            if tool.name == name:
                return tool
        raise ActionUnavailable(f"The tool {name} isn't available here.")

    @contextmanager
    def _saying_why_not(self) -> Iterator[None]:
        try:
            yield
        except ActionUnavailable as why:
            self._owner.app.notify(str(why), severity="warning", markup=False)


def _feature(action: CardAction) -> Feature:
    features: dict[str, Feature] = {"keep": "playbook", "fetch": "data"}
    return features.get(action.kind, "tools")
