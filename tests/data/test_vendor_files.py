"""Real exports, against the values in their manifest."""

import json

import pandas as pd
import pytest

from barb.data.saving import Destination
from barb.errors import BarbError
from barb.market.bars import COLUMNS, day_date
from barb.market.frames import to_bars
from barb.market.store import Store
from barb.settings import Settings
from tests.data.samples import NEW_YORK, history, run, stored

# A part of a file's name: its symbol, and the zone that its times are in if they don't say.
MARKETS = {
    "ninjatrader": ("MNQ", "UTC"),
    "histdata": ("EURUSD", NEW_YORK),
    "mt4": ("EURUSD", "Europe/Berlin"),
    "firstratedata": ("NQ", NEW_YORK),
    "eurusd": ("EURUSD", None),
    "btcusdt": ("BTCUSDT", None),
    "nq": ("NQ", None),
    "es_daily": ("ES", None),
    "": ("X", "UTC"),
}
UNKNOWABLE = {
    "ninjatrader": ["--tz", "UTC", "--stamp", "close"],
    "histdata": ["--tz", NEW_YORK],
    "mt4": ["--tz", "Europe/Berlin"],
}


def pick(choices, name, default=None):
    return next((value for part, value in choices.items() if part in name), default)


def test_every_export_gives_the_manifests_bars(shared, tmp_path, monkeypatch):
    entries = json.loads((shared / "market/manifest.json").read_text())["files"]
    entries = [entry for entry in entries if entry["file"].startswith("formats/")]
    assert len(entries) == len(list((shared / "market/formats").iterdir()))
    for number, entry in enumerate(entries):
        monkeypatch.setenv("BARB_HOME", str(tmp_path / str(number)))
        name, want = entry["file"], entry["expected"]
        (symbol, zone), flags = pick(MARKETS, name), pick(UNKNOWABLE, name, [])
        command = ["import", shared / "market" / name, "--symbol", symbol]
        if flags:
            with pytest.raises(BarbError, match=" ".join(flags)):
                run(*command)
        run(*command, *flags)
        store = Store(Settings())
        (extent,), instrument = store.describe(symbol).extents, store.describe(symbol).instrument
        bars = to_bars(
            Destination.find(store, symbol).stored(extent.size).bars, extent.size, instrument
        ).to_frame()
        if "databento" in name:
            assert len(bars) == max(want["rows_per_symbol"].values()), name
            assert bars["low"].min() > 12_000, name
            continue
        assert len(bars) == want["rows"], name
        assert (bars["volume"] == 0).sum() == (want["zero_volume_rows"] or 0), name
        for bar, end in ((bars.iloc[0], want["first"]), (bars.iloc[-1], want["last"])):
            values = [float("nan") if end[column] is None else end[column] for column in COLUMNS]
            assert bar.tolist() == pytest.approx(values, rel=1e-12, nan_ok=True), name
            time = pd.Timestamp(end["timestamp_parsed"])
            if bars.index.tz is None:
                time = (time.tz_localize(None) + pd.Timedelta(hours=3)).normalize()  # Dukascopy
            elif time.tz is None:
                time = time.tz_localize(zone) - pd.Timedelta(minutes=flags.count("close"))
            if "tradestation" in name:  # stamped at the close of an hour, or of a short last bar
                time = (time - pd.Timedelta("16min")).floor("h") + pd.Timedelta("15min")
            assert bar.name == time, name


def test_two_years_of_nq(shared):
    path = shared / "market/nq_1m_2023_2024.parquet"
    report = run("import", path, "--symbol", "NQ")
    assert "Warning" not in report
    assert "8 in all, the last of them likely on 2024-12-18, gap +304.25" in report
    source, bars = pd.read_parquet(path).set_index("timestamp"), stored("NQ", adjust_rolls=False)
    assert (bars.index == source.index).all()
    assert (bars.to_numpy() == source.to_numpy()).all()


def test_the_march_2024_roll(shared):
    path = shared / "market/nq_1m_all_contracts_2024_03.parquet"
    assert "NQH4 to NQM4 for 2024-03-12, gap +245.00" in run("import", path, "--symbol", "NQ")
    assert [str(day_date(day)) for day in history("NQ").roll_days] == ["2024-03-12"]
    closes = pd.read_parquet(path).pivot(index="ts_event", columns="symbol", values="close")
    close, roll = stored("NQ")["close"], pd.Timestamp("2024-03-11T22:00Z")
    assert (
        close[close.index < roll].tolist()
        == (closes["NQH4"][: roll - roll.resolution] + 245).dropna().tolist()
    )
    assert close[close.index >= roll].tolist() == closes["NQM4"][roll:].dropna().tolist()


def test_ninjatraders_opening_rush_is_at_0930_on_both_sides_of_the_clock_change(shared):
    path = shared / "market/formats/mnq_1m_ninjatrader_2024q1_utc_close_stamped.txt"
    run("import", path, "--symbol", "MNQ", "--tz", "UTC", "--stamp", "close")
    volume = stored("MNQ")["volume"]
    for part in (volume[:"2024-03-09"], volume["2024-03-11":]):
        assert part.at_time("09:30").median() > 3 * part.at_time("09:29").median()
        assert part.at_time("09:30").median() > part.at_time("09:31").median()
