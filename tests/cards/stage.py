"""A stand-in for the app around a card, which records what the card asks of it."""

from contextlib import asynccontextmanager

import pytest
from textual.app import App
from textual.containers import VerticalScroll

from barb.backend.candles import candles
from barb.backend.mirror import mirrored
from barb.contract.backend import InstrumentInfo, ToolSchema
from barb.tools import reference, tool_schemas
from barb_tui.chat.catalog import Catalog
from barb_tui.terminal import AsciiFilter
from barb_tui.themes import THEMES
from barb_tui.widgets.card import CardView
from harness.user import has_workers, screen_text, until
from tests.cards import samples

LOOKS = pytest.mark.parametrize(
    ("size", "theme"),
    [
        pytest.param(size, theme, id=f"{size[0]}x{size[1]}-{theme}")
        for size in ((80, 24), (140, 45))
        for theme in ("dark", "light")
    ],
)


def _field(description, *types, **rest):
    return {
        "anyOf": [{"type": name} for name in (*types, "null")],
        "description": description,
    } | rest


STRATEGY = {
    "type": "object",
    "required": ["entry", "direction"],
    "properties": {
        "entry": {"type": "string", "description": "A condition on the signal bars."},
        "direction": {"type": "string", "enum": ["long", "short"]},
        "stop_loss": _field("A distance from the entry fill.", "number", "string"),
        "take_profit": _field("A distance from the entry fill.", "number", "string"),
        "exit_bars": _field("Leave after this many bars.", "integer"),
        **{name: _field("", "string") for name in ("stop_price", "exit_target", "exit_when")},
        **{name: _field("", "number") for name in ("slippage", "commission", "contracts")},
    },
}
for common in ("stop_loss", "take_profit"):
    STRATEGY["properties"][common]["x-common"] = True
BACKTEST = ToolSchema(
    name="run_backtest",
    command="backtest",
    summary="Test a strategy on the bars.",
    input_schema={
        "required": ["strategy"],
        "properties": {
            "strategy": {"anyOf": [STRATEGY, {"type": "array", "items": STRATEGY}]},
            "title": _field("The card's title.", "string"),
            "period": _field("The days on which trades enter.", "string"),
            "timeframe": {"type": "string", "default": "daily"},
        },
    },
)


SMALL_FORM = {"input_schema": BACKTEST.input_schema}
TOOLS = [t if t.command == "compare" else t.model_copy(update=SMALL_FORM) for t in tool_schemas()]


class StageCatalog(Catalog):
    def __init__(self, stage):
        self._stage, self.functions = stage, reference()

    @property
    def tools(self):
        return [] if self.why_not("tools") else [*TOOLS, *self._stage.more_tools]

    @property
    def instruments(self):
        return [InstrumentInfo(symbol=self._stage.symbol, data_revision=self._stage.known_revision)]

    def why_not(self, feature):
        return f"This server has no {feature}." if feature in self._stage.lacks else None


class Stage(App):
    more_tools = ()
    symbol = "SYNTH"

    def __init__(self, *cards, theme="dark", ascii_only=False, lacks=(), market=None):
        super().__init__(ansi_color=THEMES[theme].ansi or None)
        self.animation_level = "none"
        self.ascii_only = ascii_only
        self.session = self.backend = self.chat = self
        self.catalog, self.instrument = StageCatalog(self), InstrumentInfo(symbol=self.symbol)
        self.revision = self.known_revision = samples.REVISION
        self.refusal, self.market = None, market
        self.ran, self.bar_requests = [], []
        self._cards, self.lacks = list(cards), lacks
        self.register_theme(THEMES[theme])
        self.theme = THEMES[theme].name

    def get_line_filters(self):
        return [*super().get_line_filters(), *([AsciiFilter("ascii")] if self.ascii_only else [])]

    def compose(self):
        yield VerticalScroll(*map(CardView, self._cards), can_focus=False)

    async def instruments(self):
        return [InstrumentInfo(symbol=self.symbol, data_revision=self.revision)]

    def cards(self):
        return self._cards

    def command_line(self, card):
        return 'barb backtest short "gap > 50" --stop-loss 20' if "request" in card else None

    def start(self, work, *arguments):
        self.screen_stack[0].pop_until_active()
        self.run_worker(work(*arguments))

    async def run_tool(self, tool, tool_input):
        self.ran.append((tool, tool_input))

    async def run_form(self, tool, tool_input, progress):
        if self.refusal:
            raise self.refusal
        self.start(self.run_tool, tool.name, tool_input)

    async def row_input(self, tool, given, row):
        return row

    def remembered(self, tool):
        return {tool.remembered: {}}

    async def mirror(self, given):
        return mirrored(given)

    async def bars(self, request):
        self.bar_requests.append(request)
        if self.market:
            return candles(self.market, request)
        return samples.candles(request, self.revision)

    @property
    def said(self):
        return [notification.message for notification in self._notifications]

    @property
    def text(self):
        """What is on the screen."""
        return screen_text(self)


async def settle(pilot):
    """Until no worker is left, those started by other workers included."""
    await until(pilot.app, lambda: not has_workers(pilot.app))


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(*([key] if isinstance(key, str) else key))
        await settle(pilot)


@asynccontextmanager
async def staged(*cards, size=(80, 24), **options):
    app = Stage(*cards, **options)
    async with app.run_test(size=size) as pilot:
        await settle(pilot)
        yield app, pilot


async def click_on(pilot, text):
    """Click the end of the text, where it last stands on the screen."""
    lines = pilot.app.text.splitlines()
    y = max(y for y, line in enumerate(lines) if text in line)
    await pilot.click(offset=(lines[y].rindex(text) + len(text) - 1, y))
    await settle(pilot)
