"""Made-up files, in `files/`, that look like a vendor's and are easy to misread."""

from pathlib import Path

import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.data.importing.symbols import contract_in_name, parse_contract
from barb.errors import BarbError
from barb.market.store import Store
from barb.settings import InstrumentSettings, Settings
from tests.data.samples import import_frame, import_text, notes, rows, run, steps, stored

FILES = Path(__file__).parent / "files"
DAYS = pd.bdate_range("2024-03-11", periods=5)
MINUTES = pd.date_range("2024-01-09 10:00", periods=40, freq="min")


def test_a_bars_own_volume_wins_over_the_running_total():
    run("import", FILES / "iqfeed_total_and_period_volume.csv", "--symbol", "NQ")
    assert stored("NQ")["volume"].tolist() == [100] * 5


@pytest.mark.parametrize("heading", ["TotalVolume", "Cum. Volume"])
def test_a_running_total_alone_gives_its_rises(tmp_path, heading):
    times = [*MINUTES[:5], *(MINUTES[:4] + pd.Timedelta(days=1))]
    bars = steps(times, volume=[500, 510, 530, 560, 600, 7, 12, 20, 21])
    report = import_frame(tmp_path, bars.rename(columns={"volume": heading}))
    assert "running total" in report
    assert [bar[-1] for bar in rows(stored())] == [None, 10, 20, 30, 40, 7, 5, 8, 1]


def test_a_total_of_buys_and_sells_is_no_running_total(tmp_path):
    volumes = [5, 9, 7, 8, 12, 6, 7, 9]
    import_frame(
        tmp_path, steps(MINUTES[:8], volume=volumes).rename(columns={"volume": "TotalVolume"})
    )
    assert stored()["volume"].tolist() == volumes


def test_plain_volume_that_only_grows_is_kept_and_the_advice_works(tmp_path):
    bars = steps(MINUTES, volume=range(100, 500, 10))
    assert "head it TotalVolume" in import_frame(tmp_path, bars)
    assert stored()["volume"].iloc[-1] == 490
    import_frame(tmp_path, bars.rename(columns={"volume": "TotalVolume"}), "--replace")
    assert stored()["volume"].iloc[-1] == 10


@pytest.mark.parametrize("symbol", ["NQ", "MINE"])
def test_sierra_charts_file_names_give_the_contracts(symbol):
    report = run("import", FILES / "NQ*_BarData.txt", "--symbol", symbol)
    assert "NQH4 to NQM4 for 2024-03-14, gap +250.00" in report
    assert len(stored(symbol)) == 5


@pytest.mark.parametrize(
    "name",
    [
        "NQ{}24_FUT_CME.scid_BarData.txt",
        "nq{}24_daily_historical-data-03-15-2024.csv",
        "CME_MINI_NQ{}2024, 1D.csv",
        "NQ{}24-1day.csv",
        "NQ{}4-2024-03-15.csv",
        "F.US.ENQ{}24.csv",
        "@NQ{}24.csv",
        "NQ_{}24_1day.txt",
        "NQ-{}24.csv",
        "NQ2024{}.txt",
        "NQ-2024{}.csv",
    ],
)
@pytest.mark.parametrize("symbol", ["NQ", "MINE"])
def test_a_contract_in_any_vendors_file_name(name, symbol):
    for month in "HM":
        contract = parse_contract(contract_in_name(name.format(month), symbol))
        assert contract in {("NQ", month, year) for year in ("4", "24", "2024")}


@pytest.mark.parametrize(
    "name", ["NQH24-NQM24.csv", "NQH4-M4.csv", "ESH24.csv", "NQ_25M.csv", "NQ_03-24-2024.csv"]
)
def test_file_names_that_are_no_contract_of_the_symbol(tmp_path, name):
    assert "Rolls" not in import_frame(tmp_path, steps(DAYS), symbol="NQ", name=name)


def test_tickers_under_the_heading_name():
    report = run("import", FILES / "many_tickers_name_column.csv", "--symbol", "BBB")
    assert "10 rows of other instruments" in report
    assert (len(stored("BBB")), stored("BBB")["open"].iloc[0]) == (10, 180)


@pytest.mark.parametrize(
    ("heading", "tickers", "symbol"),
    [
        ("Wertpapier", ["SAP", "BMW"], "BMW"),
        ("code", ["6758", "7203"], "7203"),
        ("series", ["^DJI", "^GSPC"], "GSPC"),
        ("what", ["NYSE:IBM", "NASDAQ:AAPL"], "AAPL"),
        ("company", ["Big Oil", "Acme & Co"], "ACMECO"),
    ],
)
def test_tickers_under_any_heading_and_the_advice_works(tmp_path, heading, tickers, symbol):
    days = pd.bdate_range("2023-01-02", periods=250)  # the second starts after the sampled rows
    parts = [
        steps(days, 100 * n).assign(sector="Tech", **{heading: t}) for n, t in enumerate(tickers, 1)
    ]
    with pytest.raises(BarbError, match=f"several instruments: .*{symbol}"):
        import_frame(tmp_path, pd.concat(parts))
    import_frame(tmp_path, pd.concat(parts), symbol=symbol)
    assert stored(symbol)["open"].tolist() == list(range(200, 450))


def test_a_column_of_words_is_no_ticker_where_times_dont_clash(tmp_path):
    bars = steps(DAYS).assign(signal=["buy", "sell", "buy", "sell", "buy"])
    import_frame(tmp_path, pd.concat([bars, bars.assign(signal="none")]))
    assert len(stored()) == 5


def test_repeats_that_differ_by_rounded_volume():
    report = run("import", FILES / "cryptodatadownload_1h_overlap.csv", "--symbol", "BTCUSDT")
    assert "Duplicates  12 rows dropped as repeats with fewer digits" in report
    assert "2020-09-01 00:00 to 2020-09-01 11:00" in report
    assert stored("BTCUSDT")["volume"].tolist() == [1500.123456] * 12


def test_of_rounded_repeats_the_one_with_most_digits_stays(tmp_path):
    full = steps(DAYS, 100.1268, volume=329_356.0)
    short = full.round(2).assign(volume=329_360.0)
    import_frame(tmp_path, pd.concat([full, short]))
    assert "none new" in import_frame(tmp_path, short)
    assert stored()["open"].iloc[0] == 100.1268
    assert stored()["volume"].iloc[0] == 329_356


@pytest.mark.parametrize("change", [{"close": 18_000}, {"volume": 11.0}])
def test_a_tick_or_a_contract_is_not_rounding(tmp_path, change):
    bars = steps(DAYS).assign(open=18_000.5, high=18_002.25, low=17_999, close=18_000.25)
    with pytest.raises(BarbError, match="repeated with other values"):
        import_frame(tmp_path, pd.concat([bars, bars.assign(**change)]))


def test_following_the_advice_on_the_profile_works():
    words = "import", FILES / "stock_5m_new_york.csv", "--symbol", "IBM"
    assert "--profile stock" in run(*words)
    count = len(stored("IBM"))
    assert "moved from UTC to America/New_York" in run(*words, "--profile", "stock")
    assert len(stored("IBM")) == count
    assert stored("IBM").index[0].isoformat() == "2024-01-09T09:30:00-05:00"


def test_the_settings_file_puts_a_short_file_right_and_other_files_are_told_of(tmp_path):
    import_frame(tmp_path, steps(MINUTES[:3] + pd.Timedelta(days=1), 200))
    import_frame(tmp_path, steps(MINUTES[:3]))
    settings = Settings(instruments={"X": InstrumentSettings(timezone="Europe/Berlin")})
    report = run_data_command(["import", str(tmp_path / "bars.csv"), "--symbol", "X"], settings)
    assert "3 other stored bars may have been read as UTC" in report
    assert stored().index.strftime("%d %H").tolist() == ["09 09"] * 3 + ["10 10"] * 3


def test_hourly_bars_say_when_rth_opens_on_import_and_on_cards():
    report = run(
        "import", FILES / "stock_1h_on_the_hour.csv", "--symbol", "SPY", "--profile", "stock"
    )
    assert "Warning     RTH opens at 10:00 on these bars" in report
    assert notes("SPY")[0].startswith("RTH opens at 10:00 on these bars")
    assert notes("SPY", session="all") == []


def test_the_report_shows_the_first_and_last_price(tmp_path):
    report = run("import", FILES / "lean_daily_scaled.csv", "--symbol", "SPY")
    assert "Prices      first 4,700,000, last 4,710,400" in report
    assert "0.0000001, last 0.00000010475" in import_frame(tmp_path, steps(DAYS) * 1e-9)


@pytest.mark.parametrize("before", ["", "time,open,high,low,close\n2024-01-02,1,2,1,2\n"])
def test_an_endless_line_is_refused(tmp_path, before):
    with pytest.raises(BarbError, match="a line of more than 1 MB"):
        import_text(tmp_path, before + "1,2 " * 600_000)


def test_closes_that_copy_the_open_are_warned_of_where_they_are(tmp_path):
    bars = steps(pd.bdate_range("2024-01-01", periods=60))
    bars.loc["2024-02-12":, "close"] = bars["open"] + 0.001
    bars.loc["2024-01-03", "close"] = bars.loc["2024-01-03", "open"]  # a real doji
    assert "On 30 bars the close merely copies the open (first: 2024-02-12)" in import_frame(
        tmp_path, bars
    )
    assert notes(period="2024-01") == []
    assert notes(period="2024-03")[0].startswith("On 16 bars")


@pytest.mark.parametrize("link", ["bars", "bars/NQ"])
def test_bars_on_a_disk_that_is_gone_are_an_error_and_not_demo(home, link):
    (home / link).parent.mkdir(parents=True)
    (home / link).symlink_to(home / "unplugged")
    store = Store(Settings())
    with pytest.raises(BarbError, match="Can't read"):
        store.load(store.symbols()[0])
