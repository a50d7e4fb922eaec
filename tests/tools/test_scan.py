"""A scan and a comparison across symbols, through the command line and a real store."""

import gc
import json
import re
import weakref
from threading import Event

import pandas as pd
import pytest

from barb.data.saving import Destination, writing
from barb.data.series import RawSeries
from barb.errors import Cancelled, FieldError
from barb.market.rolls import Roll
from barb.market.store import Store
from barb.market.timeframes import DAILY
from barb.settings import Settings
from barb.tools import ToolContext, run_tool
from tests.bars import candles, jumpy_walk
from tests.cli.running import barb

EACH_DAY = {"entry": "true", "direction": "long", "exit_bars": 1}
DIP = {"entry": "rsi(close, 2) < 30", "direction": "long", "exit_when": "close > sma(close, 5)"}
DAYS = pd.bdate_range("2023-01-02", periods=300)


def stored(profile="stock", **bars):
    store = Store(Settings())
    for symbol, frame in bars.items():
        with writing(store, symbol):
            series = RawSeries(DAILY, frame.astype(float).rename_axis("time"))
            Destination(store, symbol, profile).save([series])
    return store


@pytest.fixture
def store():
    """DEAR makes the most points, CHEAP the most percent, and DOWN loses."""
    return stored(
        DEAR=candles("1000/1020/1000/1020 1000/1010/1000/1010"),
        CHEAP=candles("10/11/10/11 10/10.5/10/10.5"),
        DOWN=candles("100/100/96/96 100/100/100/100"),
    )


def ran(store, tool="scan_backtest", progress=None, cancel=None, **request):
    market = store.load(store.symbols()[0])
    context = ToolContext(market, cancel or Event(), progress, others=store.load, store=store)
    return run_tool(tool, request, context)


def results(result):
    return [(one["symbol"], one["result"]) for one in result.details()["symbols"]]


def warnings(result):
    card = result.card
    return [n for n, kind in zip(card.notes, card.note_kinds, strict=True) if kind == "warning"]


def as_json(capsys, command, request, *words):
    done = barb(capsys, command, "--request", json.dumps(request), "--json", *words)
    assert done.code == 0, done.err
    return json.loads(done.out)


def assert_equals_single_runs(capsys, request, symbols):
    scanned = as_json(capsys, "scan", request)["symbols"]
    assert {one["symbol"] for one in scanned} == set(symbols)
    for one in scanned:
        alone = as_json(capsys, "backtest", request, "--symbol", one["symbol"])
        assert one["metrics"] == alone["metrics"]
        assert alone["trades"]


@pytest.mark.parametrize(
    "request_",
    [
        {"strategy": DIP | {"position": "100%", "commission": "0.05%"}, "capital": 100_000},
        {"strategy": DIP | {"entry": "of('AAA', red)", "stop_loss": "1%"}, "period": "2023-06:"},
    ],
)
def test_a_scan_equals_the_single_runs(capsys, request_):
    stored(AAA=jumpy_walk(DAYS, 1), BBB=jumpy_walk(DAYS[50:], 2, start=100))
    assert_equals_single_runs(capsys, request_, ["AAA", "BBB"])


def test_a_scan_of_real_markets_equals_the_single_runs(capsys, shared):
    symbols = []
    for path in sorted((shared / "market" / "others").glob("*_*")):
        symbols.append(path.name.split("_")[0].upper())
        how = ["--tz", "UTC"] if path.suffix == ".parquet" else ["--profile", "stock"]
        done = barb(capsys, "data", "import", str(path), "--symbol", symbols[-1], *how)
        assert done.code == 0, done.err
    request = {"strategy": DIP | {"position": "100%"}, "capital": 1_000_000}
    assert_equals_single_runs(capsys, request, set(symbols) - {"VIX"})
    assert len(symbols) == 8


@pytest.mark.parametrize(
    ("rules", "account", "by", "cheap", "dear", "down"),
    [
        ({}, {}, "total_pct", 10 + 5, 2 + 1, -4),
        ({}, {"capital": 5000}, "total_pct", 15, 3, -4),  # one share's return is only points
        ({"stop_loss": "5%"}, {}, "total_r", 2 + 1, 0.4 + 0.2, -0.8),
        # 1,000 shares, then 1,100; 10 shares twice; 100 shares.
        ({"position": "100%"}, {"capital": 10_000}, "return_pct", 15.5, 3, -4),
    ],
)
def test_it_ranks_by_percent_or_r_and_never_by_points(store, rules, account, by, cheap, dear, down):
    result = ran(store, strategy=EACH_DAY | rules, **account)
    assert result.details()["ranked_by"] == by
    assert results(result) == [("CHEAP", cheap), ("DEAR", pytest.approx(dear)), ("DOWN", down)]


def test_it_leads_with_how_many_made_money_and_the_median_of_those_that_traded(store):
    stored(IDLE=candles("5000 5000"))
    result = ran(store, strategy=EACH_DAY | {"entry": "open < 2000"})
    lead = "2 of 3 symbols that traded made money, before costs; the median is +3.0%."
    assert result.card.headline == lead
    assert result.summary.startswith(f"Scan: {lead}")
    assert result.card.blocks[-1].rows[-1]["symbol"] == "IDLE"
    assert result.details()["variants_tried"] == 4


def test_a_symbol_counts_as_the_same_variant_as_its_own_backtest(store):
    alone = ran(store, "run_backtest", strategy=EACH_DAY, symbol="dear")
    assert (alone.card.request.symbol, alone.card.subject) == ("DEAR", "DEAR: Long on any bar")
    assert alone.tried < ran(store, strategy=EACH_DAY).tried


def test_a_symbol_that_fails_is_listed_with_its_reason_and_the_rest_go_on(store):
    next((store.folder / "DEAR").glob("*.parquet")).write_bytes(b"torn")
    stored(OIL=candles("-5 3"))
    result = ran(store, strategy=EACH_DAY, symbols="dear, ../x dwon\nDOWN;down,oil")
    assert results(result) == [("DOWN", -4)]
    reasons = {row["left_out"]: row["reason"] for row in result.card.blocks[-1].rows}
    assert reasons.pop("DEAR").startswith("The stored bars of DEAR are damaged")
    assert reasons == {
        "../X": "'../X' can't be a symbol.",
        "DWON": "No bars are stored for DWON. Did you mean 'DOWN'?",
        "OIL": "A price at or below 0 has no percent.",
    }
    assert [one["symbol"] for one in result.details()["failed"]] == ["DEAR", *reasons]


def test_the_command_goes_on_when_the_default_symbol_is_the_damaged_one(store, capsys):
    (store.folder / "CHEAP" / "manifest.json").write_text("{")
    scanned = as_json(capsys, "scan", {"strategy": EACH_DAY})
    assert [one["symbol"] for one in scanned["symbols"] + scanned["failed"]] == [
        "DEAR",
        "DOWN",
        "CHEAP",
    ]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["gapp > 0"], "strategy.entry: Unknown name 'gapp'"),
        (["true", "--symbols", "X,Y"], "None of the 2 symbols ran. X: No bars are stored"),
        (["true", "--symbols", ",".join(f"S{n}" for n in range(501))], "symbols: .*500"),
    ],
)
def test_a_scan_in_which_nothing_can_run_is_an_error(store, capsys, words, problem):
    done = barb(capsys, "scan", "long", *words)
    assert done.code == 2
    assert re.search(problem, done.err)


def test_all_stored_leaves_out_demo_and_all_may_be_a_ticker(store):
    assert len(results(ran(store, strategy=EACH_DAY, symbols=["all"]))) == 3
    stored(ALL=candles("50 50"))
    assert results(ran(store, strategy=EACH_DAY, symbols=["all"])) == [("ALL", 0)]


@pytest.mark.parametrize(
    ("rules", "blamed"),
    [
        ({"entry": "gap > 0.3"}, "entry is"),
        ({"exit_when": "body > 1"}, "exit_when is"),
        ({"stop_loss": 5, "take_profit": "2R", "slippage": 0.25}, "stop_loss and slippage are"),
        ({"stop_price": "low - 2"}, "stop_price is"),
        ({"scale_out": [{"percent": 50, "take_profit": 1}]}, "scale_out is"),
        ({"stop_loss": "2 * atr(14)", "take_profit": "1%", "entry_limit": "low * 0.999"}, None),
        ({"entry": "gap_pct > 0.01 and close > sma(close, 20)", "stop_price": "low"}, None),
    ],
)
def test_points_across_unlike_prices_get_a_warning(rules, blamed):
    store = stored(AAA=jumpy_walk(DAYS, 1), BBB=jumpy_walk(DAYS, 2, start=100))
    found = [text for text in warnings(ran(store, strategy=DIP | rules)) if "in points" in text]
    assert [text.split(" in points")[0] for text in found] == [blamed] * bool(blamed)


def test_it_warns_of_unlike_spans_few_trades_an_index_and_a_split():
    split = jumpy_walk(DAYS, 3)
    split.iloc[:100] *= 4
    index = jumpy_walk(DAYS, 1).assign(volume=0)
    store = stored(INDEX=index, NEW=jumpy_walk(DAYS[-20:], 2), SPLIT=split)
    left_out, halves, spans, few = warnings(ran(store, strategy=EACH_DAY | {"commission": "0.01%"}))
    assert left_out.startswith("Left out: INDEX. It has no volume")
    assert halves.startswith("SPLIT: The price halves")
    assert spans.endswith("set period 2024-01-29:2024-02-23.")
    assert few.startswith("NEW: fewer than 30 trades")


def test_it_reports_each_symbol_stops_when_asked_and_keeps_no_bars(store, monkeypatch):
    cancel, seen, loaded, load = Event(), [], [], store.load

    def watched(symbol):
        loaded.append(weakref.ref(market := load(symbol)))
        return market

    def progress(done, total):
        seen.append((done, total))
        if done == 1:
            cancel.set()

    with pytest.raises(Cancelled):
        ran(store, progress=progress, cancel=cancel, strategy=EACH_DAY)
    assert seen == [(0, 3), (1, 3)]
    monkeypatch.setattr(store, "load", watched)
    result = ran(store, strategy=EACH_DAY)
    gc.collect()
    assert len(results(result)) == len(loaded) == 3
    assert not any(market() for market in loaded[1:])


def test_one_far_result_is_kept_out_of_the_histogram_and_in_the_count():
    bars = {f"S{n}": candles(f"100/{100 + n}/100/{100 + n} " * 2) for n in [*range(1, 14), 9000]}
    result = ran(stored(**bars), strategy=EACH_DAY)
    chart = result.card.blocks[1]
    assert [row["symbols"] for row in chart.rows] == [1] * 13
    assert chart.title.endswith("1 more beyond this range")
    assert result.card.headline.startswith("14 of 14")


def contenders(*symbols, **rules):
    return [{"name": s, "symbol": s, "strategy": EACH_DAY | rules} for s in symbols]


def test_a_comparison_across_symbols_goes_by_money(store):
    equal = ran(store, "compare_backtests", strategies=contenders("DEAR", "CHEAP", position=1000))
    assert equal.card.headline == "CHEAP did best: +$150, against +$30 for DEAR."
    assert not any("fixed size" in text for text in warnings(equal))
    one_share = ran(store, "compare_backtests", strategies=contenders("DEAR", "CHEAP"))
    assert warnings(one_share)[0].startswith("A fixed size stakes more on a dearer market")


def test_a_comparison_names_an_unknown_symbol_and_refuses_two_currencies(store):
    stored("fx", EURGBP=candles("0.85 0.86"))
    with pytest.raises(FieldError, match=r"strategies\.1\.symbol: No bars are stored for NOPE"):
        ran(store, "compare_backtests", strategies=contenders("DEAR", "NOPE"))
    with pytest.raises(FieldError, match=r"These trade in \$ and £"):
        ran(store, "compare_backtests", strategies=contenders("DEAR", "EURGBP"))


def test_a_percent_is_of_the_price_that_traded_before_a_roll():
    """10 points on 100 and then 22 on 220, after a roll of 110, are 10% each."""
    bars = candles("100/110/100/110 220/242/220/242").astype(float).rename_axis("time")
    store, roll = Store(Settings()), Roll(bars.index[1], "", "", 110.0)
    with writing(store, "NQ"):
        Destination(store, "NQ", "futures").save([RawSeries(DAILY, bars, rolls=(roll,))])
    assert results(ran(store, strategy=EACH_DAY)) == [("NQ", 20)]


def test_an_index_is_left_out_even_by_name_but_a_stock_without_volume_is_not():
    bars = candles("10/11/10/11 10/11/10/11")
    store = stored(VIX=bars, ACME=bars.assign(volume=0))
    found = ran(store, strategy=EACH_DAY, symbols=["VIX", "ACME"])
    assert results(found) == [("ACME", 20)]
    assert found.details()["failed"][0]["reason"] == "It is an index, which can't be traded."


def test_there_is_no_median_where_the_bars_cannot_tell_its_sign():
    store = stored(EITHER=candles("100/103/97/100"), UP=candles("100/103/100/103"))
    card = ran(store, strategy=EACH_DAY | {"stop_loss": 1, "take_profit": 2}).card
    assert (
        card.headline == "1 of 2 symbols made money, before costs, and for 1 the bars can't tell."
    )


def test_the_headline_counts_the_accounts_that_were_wiped_out(store):
    card = ran(store, strategy=EACH_DAY, capital=3).card
    assert card.headline == "2 of 3 symbols made money, before costs; 1 wiped the account out."


def test_a_scan_says_when_it_beats_buy_and_hold_by_borrowing(store):
    def told(position):
        request = {"strategy": EACH_DAY | {"position": position}, "capital": 10_000}
        return [text for text in warnings(ran(store, **request)) if "leverage" in text]

    assert told("100%") == []
    assert told("300%") == [
        "CHEAP, DEAR and DOWN used up to 3.0× leverage. Buy and hold uses none."
    ]
