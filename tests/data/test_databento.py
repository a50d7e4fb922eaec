"""Databento's real client against a stand-in on loopback, and its files."""

import base64
import json
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import click
import databento_dbn as dbn
import pandas as pd
import pyarrow as pa
import pytest

from barb.credentials import key_in, saved_keys, without_secrets
from barb.data.downloads import databento
from barb.errors import BarbError
from barb.market import load_market
from tests.cli.running import barb

KEY = "db-" + "Ab3" * 9 + "Zz"
FETCH = ("data", "fetch", "NQ", "--source", "databento")
PRICES = {"NQH4": 18_000, "NQM4": 18_250, "NQH4-NQM4": 250}
ROLL = pd.Timestamp("2024-03-11", tz="UTC")  # from this day on, June trades more


def encoded(start, end, schema=dbn.Schema.OHLCV_1M):
    """Synthetic: three minutes of each weekday, on two contracts and their spread."""
    days = {"start_date": date(2024, 1, 1), "end_date": date(2025, 1, 1)}
    mappings = [
        SimpleNamespace(raw_symbol=name, intervals=[SimpleNamespace(**days, symbol=str(number))])
        for number, name in enumerate(PRICES, 1)
    ]
    kinds = dbn.SType.PARENT, dbn.SType.INSTRUMENT_ID, schema
    parts = [dbn.Metadata("GLBX.MDP3", start.value, *kinds, ["NQ.FUT"], [], [], mappings)]
    for day in pd.bdate_range(start.normalize(), end):
        for time in pd.date_range(day + pd.Timedelta(hours=15), periods=3, freq="min"):
            for number, price in enumerate(PRICES.values(), 1):
                volume = 900 if number == 1 + (time >= ROLL) else 10
                ohlc = [(price + step) * 10**9 for step in (0, 2, -1, 1)]
                if start <= time < end:
                    parts.append(dbn.OHLCVMsg(33, 1, number, time.value, *ohlc, volume))
    return b"".join(map(bytes, parts))


@pytest.fixture
def service(monkeypatch):
    """It quotes 10 cents a day. `cut` says how to break off the part that starts in a month."""
    state = SimpleNamespace(billed=[], cut={}, end="2024-04-10T00:00:00Z", quotes=True, says=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            minutes = {"start": "2024-02-01T00:00:00Z", "end": state.end}
            whole = minutes | {"end": "2024-12-31T00:00:00Z"}
            self.reply(whole | {"schema": {"ohlcv-1m": minutes}})

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            start, end = pd.Timestamp(form["start"]), pd.Timestamp(form["end"])
            if self.path.endswith("get_cost"):
                refusal = ({"detail": "No such symbol"}, 422)
                self.reply(*([(end - start).days / 10] if state.quotes else refusal))
                return
            state.billed.append(f"{start:%m-%d}:{end:%m-%d}")
            body = pa.compress(encoded(start, end), "zstd", asbytes=True)
            cut = state.cut.pop(start.month, None)
            self.reply(body[:-40] if cut else body, length=len(body) if cut == "broken" else None)

        def reply(self, body, status=200, length=None):
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(f"{KEY}:".encode()).decode()
            ):
                body, status = {"detail": "Authentication failed"}, 401
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.send_header(
                "X-Warning", json.dumps(state.says if "get_range" in self.path else [])
            )
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(databento, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr("databento.historical.client.validate_gateway", str)  # it forces https
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DATABENTO_API_KEY", KEY)
    yield state
    server.shutdown()
    server.server_close()


def at_a_terminal(monkeypatch, *, agrees, key=KEY):
    asked = []
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr(click, "confirm", lambda question, **_: asked.append(question) or agrees)
    monkeypatch.setattr(click, "prompt", lambda *_, **__: key)
    return asked


def test_nothing_is_bought_until_the_quote_is_agreed(service, capsys, monkeypatch):
    assert "fetch again with --max-cost 6.90" in barb(capsys, *FETCH).err
    assert "more than --max-cost" in barb(capsys, *FETCH, "--max-cost", "6.89").err
    asked = at_a_terminal(monkeypatch, agrees=False)
    assert "Nothing was bought" in barb(capsys, *FETCH).err
    assert asked == [
        "Databento quotes $6.90 for NQ's minutes from 2024-02-01 to 2024-04-10. Buy them?"
    ]
    service.quotes = False
    assert "No such symbol. Nothing was bought." in barb(capsys, *FETCH, "--max-cost", "99").err
    assert service.billed == []


def test_one_budget_serves_all_the_tickers_of_a_command(service, capsys):
    ran = barb(capsys, *FETCH, "MNQ", "--max-cost", "10")
    assert (ran.code, len(service.billed)) == (1, 3)
    assert "MNQ: Databento quotes $6.90" in ran.out


def test_rolls_have_their_true_gap_and_a_second_run_buys_only_what_is_new(service, capsys):
    assert "$6.90 as quoted" in barb(capsys, *FETCH, "--max-cost", "6.90").out
    [history] = load_market("NQ").histories
    assert [gap for _, gap in history.closed_gaps] == [250]
    assert (len(history.bars), set(history.bars.close)) == (3 * 49, {18_251})
    assert "up to date" in barb(capsys, *FETCH).out
    service.end = "2024-04-12T00:00:00Z"
    assert "Fetched 6 1m bars" in barb(capsys, "data", "fetch", "--all", "--max-cost", "0.2").out
    barb(capsys, "data", "remove", "NQ")
    assert "Fetched 153 1m bars" in barb(capsys, *FETCH).out
    assert service.billed == ["02-01:03-01", "03-01:04-01", "04-01:04-10", "04-10:04-12"]


def test_what_was_paid_for_is_stored_though_a_file_gave_some_of_it(service, capsys, tmp_path):
    barb(capsys, *FETCH, "--since", "2024-04", "--max-cost", "1")
    days = pd.date_range("2024-04-10", periods=2, tz="UTC")
    (tmp_path / "day.dbn").write_bytes(encoded(*days))
    barb(capsys, "data", "import", str(tmp_path / "day.dbn"))
    service.end, service.says = "2024-04-13T00:00:00Z", ["Warning: 2024-04-11 is degraded."]
    ran = barb(capsys, *FETCH, "--max-cost", "1")
    assert "Databento says: 2024-04-11 is degraded." in ran.out
    assert len(load_market("NQ").histories[0].bars) == 3 * 10
    service.end = "2024-04-14T12:00:00Z"  # a weekend, whose part is empty
    assert "up to date" in barb(capsys, *FETCH, "--max-cost", "1").out
    assert "no bars since 2190" in barb(capsys, *FETCH, "--since", "2190").err


@pytest.mark.parametrize("how", ["broken", "short"])
def test_a_cut_stream_costs_one_part_and_is_not_asked_for_again_unasked(service, capsys, how):
    service.cut = {3: how}
    assert "1 of 3 parts came and are kept" in barb(capsys, *FETCH, "--max-cost", "7").err
    assert service.billed == ["02-01:03-01", "03-01:04-01"]
    assert "Fetched 147 1m bars" in barb(capsys, *FETCH, "--max-cost", "4").out
    assert service.billed[2:] == ["03-01:04-01", "04-01:04-10"]


@pytest.mark.parametrize("left", [0, 30, -40])
def test_a_damaged_part_is_named_before_anything_more_is_bought(service, capsys, home, left):
    barb(capsys, *FETCH, "--since", "2024-04", "--max-cost", "1")
    [part] = (home / "databento/NQ").glob("*.zst")
    part.write_bytes(part.read_bytes()[:left])
    service.end = "2024-04-12T00:00:00Z"
    assert f"{part} is damaged" in barb(capsys, *FETCH, "--max-cost", "1").err
    assert service.billed == ["04-01:04-10"]
    part.unlink()
    ran = barb(capsys, *FETCH, "--since", "2024-04", "--max-cost", "2")
    assert f"Fetched {3 * 9} 1m bars" in ran.out  # April 1 to 11


def test_a_key_is_saved_once_it_works_and_is_never_shown(service, capsys, monkeypatch):
    wrong = KEY[:-1] + "x"
    monkeypatch.setenv("DATABENTO_API_KEY", wrong)
    assert "refused the key in DATABENTO_API_KEY" in barb(capsys, *FETCH).err
    monkeypatch.delenv("DATABENTO_API_KEY")
    assert "needs your key" in barb(capsys, *FETCH).err
    for key, why in [(wrong, "refused the key"), ("sk-ant-api03-abc", "not a Databento key")]:
        at_a_terminal(monkeypatch, agrees=True, key=key)
        assert why in barb(capsys, *FETCH).err
    assert (saved_keys(), service.billed) == ({}, [])
    at_a_terminal(monkeypatch, agrees=True)
    assert barb(capsys, *FETCH).code == 0
    assert saved_keys() == {databento.ADDRESS: KEY}
    assert without_secrets(f"Use {wrong}.") == "Use [secret]."
    with pytest.raises(BarbError, match="Databento's"):
        key_in(wrong)  # or it would go to Claude's address


def test_a_dbn_file_imports_unless_it_is_cut_or_holds_no_bars(capsys, tmp_path):
    span, path = (ROLL, ROLL + pd.Timedelta(days=2)), tmp_path / "glbx.dbn"
    for content, why in [
        (encoded(*span)[:-5], "cut short"),
        (encoded(*span)[:30], "cut short"),
        (encoded(*span, dbn.Schema.TRADES), "holds trades, not bars"),
        (encoded(*span), "The symbol NQ is from the file's symbol column"),
    ]:
        path.write_bytes(content)
        assert why in "".join(barb(capsys, "data", "import", str(path))[1:])
    assert set(load_market("NQ").histories[0].bars.high) == {18_252}


def test_a_real_dbn_file(shared, capsys):
    barb(capsys, "data", "import", str(shared / "market/api/databento_es_ohlcv_1m.dbn.zst"))
    bars = load_market("ES").histories[0].bars.to_frame()
    assert (len(bars), str(bars.index[0])) == (4, "2020-12-27 19:00:00-05:00")
    assert list(bars.iloc[0]) == [3702.75, 3704.75, 3702.5, 3704.75, 306]
