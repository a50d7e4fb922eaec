import pytest

from barb_tui.screens.candles import DayScreen
from tests.cards import samples
from tests.cards.stage import LOOKS, Stage, press, settle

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
