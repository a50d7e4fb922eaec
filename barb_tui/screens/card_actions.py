"""The keys of a card, in the chat and full screen: edit, export, and those its tool declares."""

from collections.abc import Callable, Sequence
from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode

from barb.contract.backend import BackendError, Feature, RowAction
from barb.contract.cards import CardRequest, Row
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.sheet import RawRow
from barb_tui.screens.base import session_of
from barb_tui.screens.candles import CandleScreen, TradeScreen
from barb_tui.screens.compare import CompareScreen, comparable
from barb_tui.screens.dialogs import SaveScreen
from barb_tui.screens.export import ExportScreen, ShownRows
from barb_tui.screens.form import RequestForm
from barb_tui.screens.trade_or_day import TRADE_COLUMNS
from barb_tui.widgets.controls import Hint

CARD_BINDINGS = [
    Binding("e", "with_card('e')", "Edit its request and run it again"),
    Binding("x", "with_card('x')", "Export or copy it"),
]
_NEEDS: dict[str, Feature] = {"keep": "playbook", "fetch": "data"}  # other kinds need "tools"


class CardActions:
    """An action that can't be done raises BackendError, which `press` and `open_row` show."""

    def __init__(self, owner: DOMNode, card: ShownCard) -> None:
        self._owner, self._card, self._session = owner, card, session_of(owner)
        self._catalog = self._session.catalog
        self._tool = tool = self._catalog.tool_of(card.request)
        self._actions = {each.key: each for each in tool.actions} if tool else {}
        self._row_action = tool.row_action if tool else None
        self._row_columns: list[str] = []  # those that it reads; with none it is off
        if self._row_action and card.request:
            self._row_columns = self._row_action.columns_in(card.request.input)

    def bind_keys(self) -> None:
        """Binds the keys of every tool, so that one for another kind of card can say so."""
        for key in dict.fromkeys(a.key for tool in self._catalog.tools for a in tool.actions):
            about = self._actions[key].help if key in self._actions else ""
            self._owner._bindings.bind(key, f"with_card({key!r})", about)

    def hints(self) -> list[Hint]:
        """Only the keys that will work. The others say why not when pressed."""
        keys = {"e": "edit"} if self._card.request and not self._catalog.why_not("tools") else {}
        keys["x"] = "export"
        for key, action in self._actions.items():
            if not self._catalog.why_not(_NEEDS.get(action.kind, "tools")):
                keys[key] = action.label
        return [Hint(key, label, f"with_card({key!r})") for key, label in keys.items()]

    def table_hints(self, columns: Sequence[str]) -> list[Hint]:
        hints = [Hint("←→", "column", "focused.shift(1)"), Hint("o", "sort", "focused.order")]
        noun = "trade" if set(columns) >= TRADE_COLUMNS else "day" if "date" in columns else ""
        rows = (t.rows[0] for t in self._card.tables if t.rows and set(t.columns) == set(columns))
        keys = set(columns).union(*rows)  # a row may have more than are shown
        if self._row_action and self._row_columns and keys >= set(self._row_columns):
            hints.insert(0, Hint("enter", self._row_action.label, "focused.choose"))
        elif noun and self._card.request and not self._catalog.why_not("bars"):
            hints.insert(0, Hint("enter", f"see {noun}", "focused.choose"))
        return hints

    def press(self, key: str, in_view: ShownRows | None = None) -> None:
        try:
            if key == "x":
                self._owner.app.push_screen(ExportScreen(self._card, in_view))
            else:
                self._run(key)
        except BackendError as why:
            self._owner.app.notify(str(why), severity="warning", markup=False)

    def _run(self, key: str) -> None:
        session, show, action = self._session, self._owner.app.push_screen, self._actions.get(key)
        request, given = self._request(_NEEDS.get(action.kind, "tools") if action else "tools")
        name = action.tool if action and action.tool else request.tool
        tool = self._catalog.tool_named(name)
        if action and action.adds:
            given |= action.adds
        if action is None and key != "e":
            if given.get("trades"):
                raise BackendError("That works on a strategy, and these are real trades.")
            able = [t.command for t in self._catalog.tools if any(a.key == key for a in t.actions)]
            raise BackendError(f"That works on a {' or '.join(able)} card only.")
        if tool is None:
            raise BackendError(f"The tool {name} isn't available here.")
        if action is None:
            show(RequestForm(tool, given))
        elif action.kind == "keep":
            show(SaveScreen(request))
        elif action.kind == "fetch":
            session.start(self._fetch_and_run, request, given)
        elif action.kind == "form":
            show(RequestForm(tool, given | session.remembered(tool)))
        elif action.kind == "run":
            session.start(session.chat.run_tool, tool.name, given)
        elif len(comparable(session, tool)) > 1:
            show(CompareScreen(tool, self._card.json))
        else:
            raise BackendError("This chat has no other backtest. Press e to make a variant.")

    async def _fetch_and_run(self, request: CardRequest, given: dict[str, Any]) -> None:
        chat = self._session.chat
        if await chat.run_data_command(["fetch", "--all", "--symbol", request.symbol]):
            await chat.run_tool(request.tool, given)

    def open_row(self, rows: Sequence[RawRow], index: int, follow: Callable[[int], None]) -> None:
        """Runs the tool's action on a row, or charts it. `follow` is told where a chart ended."""
        values = {name: rows[index].get(name) for name in self._row_columns}
        try:
            if values and None not in values.values():
                self._session.start(self._run_row, self._row_action, values)
            else:
                chart = self._chart(rows, index)
                self._owner.app.push_screen(chart, lambda _: follow(chart.index))
        except BackendError as why:
            self._owner.app.notify(str(why), severity="warning", markup=False)

    async def _run_row(self, action: RowAction, values: Row) -> None:
        request, given = self._request("tools")
        made = await self._session.backend.row_input(request.tool, given, values)
        await self._session.chat.run_tool(made.pop("tool", action.tool), made)

    def _chart(self, rows: Sequence[RawRow], index: int) -> CandleScreen:
        is_trade = rows[index].keys() >= TRADE_COLUMNS
        if not is_trade and "date" not in rows[index]:
            raise BackendError("This row is neither a trade nor a day, so it has no chart.")
        request, _ = self._request("bars")
        if not is_trade:
            return CandleScreen(request.symbol, rows, index, request)
        measures = (table.measures or {} for table in self._card.tables)
        money = next((each["pnl_money"] for each in measures if "pnl_money" in each), None)
        return TradeScreen(rows, index, request, money)

    def _request(self, feature: Feature) -> tuple[CardRequest, dict[str, Any]]:
        """The card's request, and its input as this chat must give it."""
        request = self._card.request
        if why := self._catalog.why_not(feature):
            raise BackendError(why)
        if request is None and feature == "bars":
            raise BackendError("This card doesn't say which bars it was made from.")
        if request is None:
            raise BackendError("This card doesn't carry its request, so it can't be run again.")
        is_elsewhere = request.symbol != self._session.chat.instrument.symbol
        if is_elsewhere and self._tool and self._tool.symbol_picks == "bars":
            return request, request.input | {"symbol": request.symbol}
        return request, dict(request.input)
