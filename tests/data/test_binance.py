"""Downloads against a stand-in on loopback. Binance itself is never reached."""

import pandas as pd
import pytest
from click.testing import CliRunner

from barb.cli.data import data
from barb.data.downloads import binance as client
from barb.data.downloads import fetch
from barb.errors import BarbError, Cancelled
from tests.data.samples import rows, run, steps, stored
from tests.data.services import Binance

BARS = steps(pd.date_range("2024-11-20", "2025-02-10", freq="5min", tz="UTC"), 90_000)


@pytest.fixture
def binance(monkeypatch):
    service = Binance()
    service.bars = BARS
    monkeypatch.setenv("BARB_BINANCE_URL", service.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(client, "ARCHIVE", service.url)
    monkeypatch.setattr(fetch, "_now", lambda: service.now)
    yield service
    service.close()


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(client._Downloader, "_wait", lambda self, seconds: waits.append(seconds))
    return waits


def fetch_at(binance, time, *words, ticker="btc/usdt", **options):
    binance.now = pd.Timestamp(time, tz="UTC")
    binance.requests.clear()
    return run("fetch", ticker, "--source", "binance", "--interval", "5m", *words, **options)


def assert_stored_until(last):
    pd.testing.assert_frame_equal(
        stored("BTCUSDT").reset_index(drop=True), BARS[:last].reset_index(drop=True)
    )
    assert (stored("BTCUSDT").index == BARS[:last].index).all()


def test_months_come_from_the_archive_and_the_rest_from_the_api(binance):
    binance.archived = ["2024-11", "2024-12", "2025-01"]
    report = fetch_at(binance, "2025-02-05 12:02")
    assert "crypto profile" in report
    assert "1 row not finished yet" in report
    assert_stored_until("2025-02-05 11:55")
    assert len(binance.requests) == 1 + 3 + 2


def test_a_month_not_yet_archived_is_paged_through(binance, waits):
    binance.archived = ["2024-11", "2024-12"]
    fetch_at(binance, "2025-02-01 00:07")
    assert_stored_until("2025-02-01 00:00")


def test_the_next_fetch_asks_only_for_what_is_new(binance):
    fetch_at(binance, "2024-11-21 12:02")
    fetch_at(binance, "2024-11-22 12:02")
    assert_stored_until("2024-11-22 11:55")
    [(_, query)] = binance.requests
    assert int(query["startTime"]) == pd.Timestamp("2024-11-21 11:30Z").timestamp() * 1000


def test_since_reaches_back_before_the_stored_bars(binance):
    fetch_at(binance, "2024-11-22 12:02", "--since", "2024-11-22")
    assert len(stored("BTCUSDT")) == 12 * 12
    fetch_at(binance, "2024-11-22 12:02", "--since", "2024")
    assert_stored_until("2024-11-22 11:55")


def test_retry_after_is_waited_out(binance, waits):
    binance.script = [(429, {"Retry-After": "7"}, b""), (429, {"Retry-After": "11"}, b"")]
    fetch_at(binance, "2024-11-21 12:02")
    assert waits == [7, 11]
    assert_stored_until("2024-11-21 11:55")


def test_a_wait_can_be_cancelled(binance):
    def cancel(done, total):
        if binance.requests:
            raise Cancelled

    binance.script = [(429, {"Retry-After": "100"}, b"")]
    with pytest.raises(Cancelled):
        fetch_at(binance, "2024-11-21 12:02", progress=cancel)
    assert len(binance.requests) == 1


def test_a_failure_midway_keeps_what_came_and_the_next_fetch_goes_on(binance, waits):
    binance.script = [None, (418, {"Retry-After": "3600"}, b"")]
    assert "Try again in 3600 seconds" in fetch_at(binance, "2024-11-28 12:02")
    assert len(binance.requests) == 2
    assert len(stored("BTCUSDT")) == 1_000
    fetch_at(binance, "2024-11-28 12:02")
    assert_stored_until("2024-11-28 11:55")


def test_where_the_api_is_blocked_the_archive_still_gives_whole_months(binance):
    binance.blocked, binance.archived = True, ["2024-11", "2024-12"]
    assert "BARB_BINANCE_URL" in fetch_at(binance, "2025-01-15", "--since", "2024-09")
    assert_stored_until("2024-12-31 23:55")


@pytest.mark.parametrize(
    ("ticker", "script", "message"),
    [
        ("NOPE", [], "doesn't know NOPE"),
        ("../x", [], "can't be a ticker"),
        ("BTCUSDT", [(429, {"Retry-After": "1"}, b"")] * 4, "throttling"),
        ("BTCUSDT", [(503, {}, b"")], "HTTP 503"),
        ("BTCUSDT", [(200, {}, b"<html>")], "made no sense"),
        ("BTCUSDT", [(200, {}, [])], "has no 5m bars"),
        ("BTCUSDT", None, "Can't reach Binance"),
    ],
)
def test_failures_are_one_line(binance, waits, ticker, script, message):
    binance.script = script
    if script is None:
        binance.close()
    with pytest.raises(BarbError, match=message):
        fetch_at(binance, "2024-11-21", ticker=ticker)


def test_the_recorded_body(binance, shared):
    binance.script = [(200, {}, (shared / "market/api/binance_klines_1m.json").read_bytes())]
    fetch_at(binance, "2024-11-17", "--interval", "1m", ticker="ADAUSDT")
    bars = rows(stored("ADAUSDT"))
    assert len(bars) == 500
    assert bars[0] == ("2024-11-16T09:07:00+00:00", 0.7227, 0.7256, 0.7227, 0.7244, 574761.5)


def test_a_403_is_a_limit_and_not_a_place(binance):
    binance.script = [(403, {}, b"")]
    with pytest.raises(BarbError, match="firewall is limiting"):
        fetch_at(binance, "2024-11-21", "--since", "2024-11-20")
    assert len(binance.requests) == 1


def test_a_partly_failed_fetch_prints_its_reports_and_exits_with_1(binance):
    binance.now = pd.Timestamp("2024-11-21", tz="UTC")
    words = ["fetch", "NOPE", "BTCUSDT", "--source", "binance", "--interval", "5m"]
    result = CliRunner().invoke(data, words)
    assert result.exit_code == 1
    assert result.stdout.startswith("Fetched 287 5m bars as BTCUSDT.")
    assert "Failed: NOPE: Binance doesn't know NOPE" in result.stdout
