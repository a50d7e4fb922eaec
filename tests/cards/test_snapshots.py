import pandas as pd
import pytest

from barb.contract.backend import BackendError
from barb.tools import ToolContext, run_tool, tool_schemas
from barb_tui.screens.candles import DayScreen
from barb_tui.screens.form import RequestForm
from tests.bars import jumpy_walk, market_of
from tests.cards import samples
from tests.cards.stage import LOOKS, Stage, click_on, press, settle
from tests.tools.test_scan import DAYS, DIP, ran, stored

SIZES = pytest.mark.parametrize("size", [(80, 24), (120, 40)], ids=["80x24", "120x40"])

BLOCKS = {
    "metrics-grid": lambda: [samples.metrics(), samples.statistic(), samples.statistic(usual=30)],
    "area-chart": lambda: [samples.over_time(), samples.lines(4)],
    "paths-and-band": lambda: [samples.paths(), samples.cone()],
    "horizontal-bar": lambda: [samples.exits(), *samples.odds_by_day()],
    "bar-chart": lambda: [samples.weekdays(), samples.hours()],
    "histogram": lambda: [samples.ranges(), samples.sizes()],
    "table": lambda: [*samples.days()["blocks"], samples.table(samples.trades(), "trades")],
    "heatmap": lambda: [samples.heatmap(), samples.sizes(range(24))],
}
SCREENS = {
    "backtest": [],
    "overview": ["enter", ["left"] * 9],
    "trades": ["enter", "tab", ["/", *"pnl>0", "enter", "right", "o", "o"], "down"],
    "details": ["enter", "tab", "tab"],
    "rules": ["r"],
}
SMALL_SCREENS = {
    "unfolded": ["t", "down"],
    "trade-on-signal-bars": ["t", "end", "enter", "z"],
    "export": ["x"],
    "compare": ["c"],
}


@pytest.fixture
def looks_as_before(snap_compare, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the export dialog suggests a name that is free here

    def compare(cards, keys=(), size=(80, 24), screen=None, **options):
        async def drive(pilot):
            if screen:
                await pilot.app.push_screen(screen)
            await settle(pilot)
            await press(pilot, *keys)

        return snap_compare(Stage(*cards, **options), terminal_size=size, run_before=drive)

    return compare


@SIZES
@pytest.mark.parametrize("kind", BLOCKS)
def test_block(looks_as_before, kind, size):
    assert looks_as_before([samples.card(block) for block in BLOCKS[kind]()], size=size)


@LOOKS
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(looks_as_before, screen, size, theme):
    assert looks_as_before([samples.backtest()], SCREENS[screen], size, theme=theme)


@pytest.mark.parametrize("screen", SMALL_SCREENS)
def test_small_screen(looks_as_before, screen):
    cards = [samples.backtest(), samples.backtest("Synthetic rerun")]
    assert looks_as_before(cards if screen == "compare" else cards[:1], SMALL_SCREENS[screen])


@LOOKS
def test_a_day_with_lines_levels_and_its_night(looks_as_before, size, theme):
    draw = ["vwap", "ema(close, 20)", *["rsi(close)"] * (theme == "light")]
    screen = DayScreen("SYNTH", "2024-01-10", draw, levels=True)
    assert looks_as_before([], ["o"], size, screen, theme=theme, market=samples.market())


@LOOKS
def test_a_trade_with_its_reasons_its_parts_and_its_trailing_stop(looks_as_before, size, theme):
    cards = [samples.engine_trade()]
    assert looks_as_before(cards, ["t", "enter"], size, theme=theme, market=samples.market())


def test_one_of_eight_lines_singled_out(looks_as_before):
    assert looks_as_before([samples.card(samples.lines(8))], ["enter", ["l", "l", "l", "home"]])


def test_a_tall_card_with_its_assumptions_open(looks_as_before):
    assert looks_as_before([samples.backtest()], ["a"], (140, 45))


def test_an_old_card_in_the_light_theme_at_60_columns(looks_as_before):
    assert looks_as_before([samples.old_backtest()], size=(60, 24), theme="light")


def test_ascii_in_the_terminals_own_colours(looks_as_before):
    cards = [
        samples.backtest(),
        samples.card(samples.weekdays(), samples.heatmap(), samples.cone()),
    ]
    assert looks_as_before(cards, size=(80, 90), theme="terminal", ascii_only=True)


def test_candles_without_colour(looks_as_before, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_as_before([samples.backtest()], ["t", "down", "enter"], theme="terminal")


BACKTEST = next(tool for tool in tool_schemas() if tool.command == "backtest")
RSI_DIP = {"entry": "rsi(close, 2) < 10", "direction": "long", "stop_price": "prev(low) - 2"}


@LOOKS
def test_form(snap_compare, size, theme):
    """Small, a name is being typed. Large, a mirror was added and refused."""

    async def drive(pilot):
        await pilot.app.push_screen(RequestForm(BACKTEST, {"strategy": RSI_DIP, "period": "2024"}))
        await settle(pilot)
        if size == (80, 24):
            await press(pilot, [*" and close > rolling_m"])
            return
        problem = "This takes a whole number, not 'two'."
        pilot.app.refusal = BackendError("", {"strategy.1.exit_bars": problem})
        await click_on(pilot, "+ add to strategy")
        await press(pilot, ["down"] * 6 + [*"two"], "enter")

    assert snap_compare(Stage(theme=theme), terminal_size=size, run_before=drive)


RED_DIP = {"entry": "red", "direction": "long", "exit_bars": 1, "commission": 2}
SWEEP = {
    "title": "Synthetic dip",
    "strategy": RED_DIP | {"entry": "streak(red) >= {days}", "exit_bars": "{hold}"},
    "params": {"hold": [1, 2, 3, 5], "days": [1, 2, 3]},
}
RULES = {"target": 3000, "drawdown": 2000, "locks_at": 0}
CARDS = {
    "challenge": (
        "challenge_backtest",
        {"title": "Synthetic dip", "strategy": RED_DIP | {"contracts": 8}, "rules": RULES},
    ),
    "sweep": ("sweep_backtest", SWEEP),
    "walk-forward": ("sweep_backtest", SWEEP | {"walk_forward": 3}),
}


@pytest.mark.parametrize("name", CARDS)
def test_card(snap_compare, name):
    market = market_of(jumpy_walk(pd.bdate_range("2023-01-02", periods=500), 4), point_value=50)
    card = run_tool(*CARDS[name], ToolContext(market)).card.model_copy(update={"request": None})
    assert snap_compare(Stage(card.to_json()), terminal_size=(80, 24), run_before=settle)


REQUESTS = {
    5: {"strategy": DIP | {"position": "100%", "entry": "red"}, "capital": 100_000},
    40: {"strategy": DIP | {"stop_loss": "2 * atr(14)", "entry": "red"}},
}


@pytest.mark.parametrize("count", REQUESTS)
def test_scan(snap_compare, count):
    days = [DAYS] * (count - 1) + [DAYS[-60:] if count == 5 else DAYS]
    store = stored(**{f"SYN{n}": jumpy_walk(days[n], n, start=100) for n in range(count)})
    card = ran(store, title="Synthetic dip", **REQUESTS[count]).card
    shown = card.model_copy(update={"request": None}).to_json()
    assert snap_compare(Stage(shown), terminal_size=(80, 24), run_before=settle)
