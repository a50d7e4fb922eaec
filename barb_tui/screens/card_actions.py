"""What can be done with a card, the same in the chat and full screen."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode

from barb.contract.backend import Feature, ToolSchema
from barb_tui.blocks.card import BACKTEST, ShownCard
from barb_tui.blocks.sheet import RawRow
from barb_tui.host import host_of
from barb_tui.screens.candles import DatedRowScreen, TradeScreen
from barb_tui.screens.compare import COMPARE, CompareScreen, comparable
from barb_tui.screens.export import ExportScreen, ShownRows
from barb_tui.screens.form import RequestForm
from barb_tui.screens.naming import KEEPABLE, SaveScreen
from barb_tui.screens.trade_or_day import TRADE_COLUMNS
from barb_tui.widgets.hints import Hint

STRESS, CHALLENGE, SWEEP = "stress_backtest", "challenge_backtest", "sweep_backtest"
SCAN = "scan_backtest"

CARD_BINDINGS = [
    Binding("e", "with_card('edit')", "Edit its request and run it again"),
    Binding("x", "with_card('export')", "Export or copy it"),
    Binding("s", "with_card('stress')", "Stress a backtest: is it an edge or luck?"),
    Binding("p", "with_card('pass')", "Would a backtest pass a funded-account evaluation?"),
    Binding("c", "with_card('compare')", "Compare it with other backtests in the chat"),
    Binding("k", "with_card('keep')", "Keep a backtest in the playbook, to watch it on new days"),
]


class ActionUnavailable(Exception):
    """Why an action is switched off, in a line."""


class CardActions:
    def __init__(
        self,
        owner: DOMNode,
        card: ShownCard,
        rows_in_view: Callable[[], ShownRows | None] | None = None,
    ) -> None:
        self._owner = owner
        self._card = card
        self._rows_in_view = rows_in_view

    def hints(self) -> list[Hint]:
        """Only the keys that will work. The others say why not when pressed."""
        names = ["export"]
        if self._card.request and not host_of(self._owner).why_not("tools"):
            names = ["edit", "export", *["stress", "pass", "compare"] * self._card.is_backtest]
            if self._card.request.tool in KEEPABLE and not host_of(self._owner).why_not("playbook"):
                names.insert(2, "keep")
        return [Hint("x" if n == "export" else n[0], n, f"with_card('{n}')") for n in names]

    def table_hints(self, columns: Sequence[str]) -> list[Hint]:
        hints = [Hint("←→", "column", "focused.shift(1)"), Hint("o", "sort", "focused.order")]
        noun = "trade" if set(columns) >= TRADE_COLUMNS else "day" if "date" in columns else ""
        if noun and self._card.request and not host_of(self._owner).why_not("bars"):
            hints.insert(0, Hint("enter", f"see {noun}", "focused.choose"))
        elif self._varied_in(columns) and not host_of(self._owner).why_not("tools"):
            hints.insert(0, Hint("enter", "backtest it", "focused.choose"))
        return hints

    def _varied_in(self, columns: Collection[str]) -> list[str]:
        """A sweep's parameters or a scan's symbol, if these columns hold them all."""
        request = self._card.request
        if request and request.tool == SCAN:
            return ["symbol"] * ("symbol" in columns)
        params = request.input.get("params") if request and request.tool == SWEEP else None
        return list(params) if isinstance(params, dict) and params.keys() <= {*columns} else []

    def run(self, name: str) -> None:
        self._attempt(getattr(self, f"_{name}"))

    def open_row(self, rows: Sequence[RawRow], index: int, follow: Callable[[int], None]) -> None:
        """Chart a trade or a day, or run a variant. `follow` is told where a chart left off."""
        swept = {name: rows[index][name] for name in self._varied_in(rows[index])}

        def backtest() -> None:
            host, (tool, given) = host_of(self._owner), self._rerun()
            if tool.name == SCAN:
                host.start_tool(BACKTEST, {k: given[k] for k in given if k != "symbols"} | swept)
            else:
                host.start_variant(given, swept)

        def chart() -> None:
            trade = rows[index].keys() >= TRADE_COLUMNS
            if not trade and "date" not in rows[index]:
                raise ActionUnavailable(
                    "This row is neither a trade nor a day, so it has no chart."
                )
            self._needs("bars")
            request = self._card.request
            if request is None:
                raise ActionUnavailable("This card doesn't say which bars it was made from.")
            measures = (table.measures or {} for table in self._card.tables)
            money = next((each["pnl_money"] for each in measures if "pnl_money" in each), None)
            screen = (
                TradeScreen(rows, index, request, money)
                if trade
                else DatedRowScreen(request.symbol, rows, index, request)
            )
            self._owner.app.push_screen(
                screen, lambda last: follow(index if last is None else last)
            )

        self._attempt(backtest if swept and None not in swept.values() else chart)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except ActionUnavailable as why:
            self._owner.app.notify(str(why), severity="warning", markup=False)

    def _needs(self, feature: Feature) -> None:
        if why := host_of(self._owner).why_not(feature):
            raise ActionUnavailable(why)

    def _rerun(self, tool: str | None = None) -> tuple[ToolSchema, dict[str, Any]]:
        """The tool (by default the card's own) and the input to give it."""
        self._needs("tools")
        host, request = host_of(self._owner), self._card.request
        if request is None:
            raise ActionUnavailable(
                "This card doesn't carry its request, so it can't be run again."
            )
        if tool and not self._card.is_backtest:
            raise ActionUnavailable("That works on a backtest card only.")
        schema = host.tool_schema(tool or request.tool)
        if schema is None:
            raise ActionUnavailable(f"The tool {tool or request.tool} isn't available here.")
        elsewhere = {} if request.symbol == host.symbol else {"symbol": request.symbol}
        return schema, request.input | elsewhere

    def _edit(self) -> None:
        self._owner.app.push_screen(RequestForm(*self._rerun()))

    def _export(self) -> None:
        in_view = self._rows_in_view() if self._rows_in_view else None
        self._owner.app.push_screen(ExportScreen(self._card, in_view))

    def _stress(self) -> None:
        _, tool_input = self._rerun(STRESS)
        host_of(self._owner).start_tool(STRESS, tool_input)

    def _pass(self) -> None:
        schema, tool_input = self._rerun(CHALLENGE)
        rules = {"rules": host_of(self._owner).last_rules() or {}}
        self._owner.app.push_screen(RequestForm(schema, tool_input | rules))

    def _keep(self) -> None:
        self._needs("playbook")
        request = self._card.request
        if request is None or request.tool not in KEEPABLE:
            raise ActionUnavailable("That works on a backtest card only.")
        self._owner.app.push_screen(SaveScreen(request))

    def _compare(self) -> None:
        self._rerun(COMPARE)
        cards = comparable(host_of(self._owner).cards())
        if len(cards) < 2:
            raise ActionUnavailable(
                "There is no other backtest in this chat. Press e to make a variant."
            )
        self._owner.app.push_screen(CompareScreen(cards, self._card.json))
