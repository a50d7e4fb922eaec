import pytest

from barb.errors import BarbError
from barb.market.instruments import BUILT_IN, find_instrument, guess_profile, normalize_symbol
from barb.market.store import Store
from barb.settings import Settings, load_settings
from tests.data.samples import demo_bars, history, import_frame, steps


def settings_with(**instruments):
    return Settings.model_validate({"instruments": instruments})


@pytest.mark.parametrize(
    ("symbol", "tick_value"),
    [("NQ", 5), ("MNQ", 0.5), ("ES", 12.5), ("CL", 10), ("GC", 10), ("ZB", 31.25), ("6E", 6.25)],
)
def test_a_tick_is_worth_what_the_exchange_says(symbol, tick_value):
    instrument = find_instrument(symbol.lower(), Settings())
    assert instrument.tick * instrument.point_value == pytest.approx(tick_value)


@pytest.mark.parametrize("symbol", BUILT_IN)
def test_regular_hours_lie_inside_the_trading_day(symbol):
    night, regular, whole = map(BUILT_IN[symbol].hours.window, ("overnight", "RTH", "ETH"))
    assert whole.start == night.start == 0
    assert night.end == regular.start < regular.end <= whole.end


@pytest.mark.parametrize(
    ("profile", "symbols"),
    [
        ("futures", "NQ CL"),
        ("fx", "EURUSD GBP_JPY"),
        ("crypto", "BTCUSDT ETH-USD"),
        ("plain", "AAPL BTC USDT XAUUSD EUR"),
    ],
)
def test_only_an_unmistakable_symbol_gets_a_profile(profile, symbols):
    assert {guess_profile(symbol) for symbol in symbols.split()} == {profile}


@pytest.mark.parametrize("symbol", ["", "../NQ", "a/b", ".hidden", "NQ=F", "X" * 25, "НК"])
def test_a_symbol_is_safe_as_a_folder_name(symbol):
    with pytest.raises(BarbError, match="can't be a symbol"):
        normalize_symbol(symbol)


def test_settings_change_a_built_in_instrument_and_keep_the_rest():
    changes = {"point_value": 2, "sessions": {"rth": "09:30-16:15", "ib": "09:30 - 10:30"}}
    instrument = find_instrument("NQ", settings_with(nq=changes))
    assert (instrument.point_value, instrument.tick) == (2, 0.25)
    assert instrument.sessions["ib"] == ("09:30", "10:30")
    assert instrument.hours.window("RTH").end == instrument.hours.clock("16:15")
    assert "ETH" in instrument.sessions


def test_settings_outrank_the_stored_profile():
    instrument = find_instrument("CL", settings_with(CL={"profile": "stock"}), "futures")
    assert (instrument.profile, instrument.name, instrument.point_value) == ("stock", "", 1)


@pytest.mark.parametrize(
    "changes", [{"timezone": "Mars/Olympus"}, {"sessions": {"RTH": "9am-4pm"}}]
)
def test_a_bad_setting_is_named(changes):
    with pytest.raises(BarbError, match=r"settings\.toml, instruments\.DAX"):
        find_instrument("DAX", settings_with(DAX=changes))


def test_an_instrument_from_the_settings_file(home, tmp_path):
    home.mkdir()
    (home / "settings.toml").write_text(
        '[instruments.FDAX]\ntimezone = "Europe/Berlin"\nsessions = { RTH = "09:00-17:30" }\n'
    )
    import_frame(tmp_path, steps(["2024-01-02 08:00Z", "2024-01-02 08:01Z"]), symbol="FDAX")
    market = Store(load_settings()).load("FDAX")
    assert market.instrument.hours.default_session == "RTH"
    assert market.histories[0].bars.stamps()[0].isoformat() == "2024-01-02T09:00:00+01:00"


def test_an_unknown_symbol_gets_the_plain_profile_and_keeps_its_zone(tmp_path):
    bars = steps(["2024-01-02 10:00", "2024-01-02 10:30", "2024-01-02 11:00"])
    report = import_frame(tmp_path, bars[:2], "--tz", "europe/moscow", symbol="SBER")
    assert "plain profile, Europe/Moscow" in report
    import_frame(tmp_path, bars[1:], symbol="SBER")
    assert history("SBER").bars.stamps()[-1].isoformat() == "2024-01-02T11:00:00+03:00"


def test_a_stock_named_like_a_future_is_told_apart(tmp_path):
    bars = demo_bars("2024-01-02 09:30", "2024-01-02 10:00")
    report = import_frame(tmp_path, bars, symbol="CL")
    assert "WTI crude oil" in report
    assert "--profile stock" in report
    import_frame(tmp_path, bars, "--profile", "stock", symbol="CL")
    import_frame(tmp_path, bars, symbol="CL")
    instrument = Store(Settings()).load("CL").instrument
    assert (instrument.profile, instrument.point_value) == ("stock", 1)
