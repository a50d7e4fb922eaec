import pytest

from tests.cards import samples
from tests.cards.stage import Stage, press, settle

SIZES = pytest.mark.parametrize("size", [(80, 24), (120, 40)], ids=["80x24", "120x40"])

BLOCKS = {
    "metrics-grid": lambda: [samples.metrics()],
    "area-chart": lambda: [samples.equity(), samples.lines(4)],
    "horizontal-bar": lambda: [samples.exits()],
    "bar-chart": lambda: [samples.weekdays(), samples.hours()],
    "table": lambda: [*samples.days()["blocks"], samples.table(samples.trades(), "trades")],
    "heatmap": lambda: [samples.heatmap(), samples.heatmap(range(10, 300, 10), range(40, 90, 10))],
}
SCREENS = {
    "backtest": [],
    "overview": ["enter", ["left"] * 9],
    "trades": ["enter", "tab", ["/", *"pnl>0", "enter", "right", "o", "o"], "down"],
    "trade": ["t", "down", "enter"],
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

    def compare(cards, keys=(), size=(80, 24), **options):
        async def drive(pilot):
            await settle(pilot)
            await press(pilot, *keys)

        return snap_compare(Stage(*cards, **options), terminal_size=size, run_before=drive)

    return compare


@SIZES
@pytest.mark.parametrize("kind", BLOCKS)
def test_block(looks_as_before, kind, size):
    assert looks_as_before([samples.card(block) for block in BLOCKS[kind]()], size=size)


@SIZES
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(looks_as_before, screen, size):
    assert looks_as_before([samples.backtest()], SCREENS[screen], size)


@pytest.mark.parametrize("screen", SMALL_SCREENS)
def test_small_screen(looks_as_before, screen):
    cards = [samples.backtest(), samples.backtest("Synthetic rerun")]
    assert looks_as_before(cards if screen == "compare" else cards[:1], SMALL_SCREENS[screen])


def test_day(looks_as_before):
    assert looks_as_before([samples.days()], ["t", "enter", "minus"])


def test_one_of_eight_lines_singled_out(looks_as_before):
    assert looks_as_before([samples.card(samples.lines(8))], ["enter", ["l", "l", "l", "home"]])


def test_light_theme_at_60_columns(looks_as_before):
    assert looks_as_before([samples.backtest()], size=(60, 24), theme="light")


def test_ascii_in_the_terminals_own_colours(looks_as_before):
    cards = [samples.backtest(), samples.card(samples.weekdays(), samples.heatmap())]
    assert looks_as_before(cards, size=(80, 60), theme="terminal", ascii_only=True)


def test_candles_without_colour(looks_as_before, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_as_before([samples.backtest()], ["t", "down", "enter"], theme="terminal")
