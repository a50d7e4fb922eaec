"""The same three bars in many layouts, and layouts that must be refused."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from barb.data.importing import files, tables
from barb.errors import BarbError
from tests.data.samples import import_frame, import_text, rows, run, steps, stored

BARS = [
    (1234.5, 1240.25, 1230, 1238.75, 1500),
    (1238.75, 1250, 1236.5, 1249, 22000),
    (1249, 1251.5, 1241, 1242.25, 900),
]
DAYS = pd.date_range("2024-03-13", periods=3)
MINUTES = pd.date_range("2024-03-13 14:30", periods=3, freq="min", tz="UTC")


def expected(times):
    return [(time.isoformat(), *bar) for time, bar in zip(times, BARS, strict=True)]


def written(header, line, times):
    """`line` is a format of t (the time), s and serial (the same as numbers), n and o h l c v."""
    lines = [
        line.format(
            t=time,
            s=int(time.timestamp()),
            n=n,
            serial=45364 + n,
            **dict(zip("ohlcv", bar, strict=True)),
        )
        for n, (time, bar) in enumerate(zip(times, BARS, strict=True))
    ]
    return "\n".join([header, *lines] if header else lines) + "\n"


OHLCV = "{o},{h},{l},{c},{v}"
HEADER = "time,open,high,low,close,volume"
CLEAN = written(HEADER, "{t:%Y-%m-%d}," + OHLCV, DAYS)

MINUTE_LAYOUTS = {
    "Sierra Chart": (
        "Date, Time, Open, High, Low, Last, Volume, NumberOfTrades, BidVolume, AskVolume",
        "{t.year}/{t.month}/{t.day}, {t:%H:%M:%S}.000, {o}, {h}, {l}, {c}, {v}, 7, 3, 4",
    ),
    "Stooq bulk": (
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>",
        "X.US,1,{t:%Y%m%d},{t:%H%M%S}," + OHLCV + ",0",
    ),
    "Finam, short": (
        "<TICKER>;<PER>;<DATE>;<TIME>;<OPEN>;<HIGH>;<LOW>;<CLOSE>;<VOL>",
        "X;1;{t:%y%m%d};{t:%H%M};{o};{h};{l};{c};{v}",
    ),
    "Polygon": (
        "ticker,volume,open,close,high,low,window_start,transactions",
        "X,{v},{o},{c},{h},{l},{s}000000000,12",
    ),
    "one letter": ("v,vw,o,c,h,l,t,n", "{v},1240.1,{o},{c},{h},{l},{s}000,12"),
    "ib_insync": (
        ",date,open,high,low,close,volume,average,barCount",
        "{n},{t:%Y%m%d %H:%M:%S} UTC," + OHLCV + ",1240.1,12",
    ),
    "CryptoDataDownload": (
        "https://example.com\nunix,date,symbol,open,high,low,close,Volume BTC,Volume USD",
        "{s},{t:%Y-%m-%d %H:%M:%S},BTC/USD," + OHLCV + ",99999.5",
    ),
    "Binance futures": (
        "open_time,open,high,low,close,volume,close_time,quote_volume",
        "{s}000," + OHLCV + ",{s}999,5",
    ),
    "Kraken": ("", "{s}," + OHLCV + ",17"),
    "bid and ask": (
        "DateTime,BidOpen,BidHigh,BidLow,BidClose,AskOpen,AskHigh,AskLow,AskClose,Volume",
        "{t:%m/%d/%Y %H:%M:%S}.000,{o},{h},{l},{c},2,3,1,2,{v}",
    ),
    "numbered": ("date,1. open,2. high,3. low,4. close,5. volume", "{t:%FT%TZ}," + OHLCV),
    "twelve hours": (HEADER, "{t.month}/{t.day}/{t:%y} 2:{t:%M} PM," + OHLCV),
    "JavaScript": (HEADER, "{t:%a %b %d %Y} 10:{t:%M:%S} GMT-0400 (Eastern Time)," + OHLCV),
    "zone by name": (HEADER, "{t:%Y%m%d} 10:{t:%M}:00 US/Eastern," + OHLCV),
    "zone by letters": (HEADER, "{t:%F} 09:{t:%M} CDT," + OHLCV),
    "digits only": (HEADER, "{t:%Y%m%d%H%M}," + OHLCV),
    "calendar": (HEADER.replace("time", "Calendar Date"), "{t:%F %T}," + OHLCV),
    "symbol first": ("", "X,{t:%Y%m%d},{t:%H%M}," + OHLCV),
    "spaces": ("Date  Time  Open High Low Close Volume", " {t:%F  %R}  {o} {h}  {l} {c} {v} "),
    "pipes": (HEADER.replace(",", "|"), "{t:%d.%m.%Y %H.%M.%S}|{o}|{h}|{l}|{c}|{v}"),
    "tick volume": (
        "time,open,high,low,close,tick_volume,spread,real_volume",
        "{t:%F %T}," + OHLCV + ",3,0",
    ),
    "a study with prices of its own": (
        "Date,Open,High,Low,Last,Volume,Open,High,Low,Close",
        "{t:%F %T}," + OHLCV + ",1235,1260,1220,1245",
    ),
    "letters in a family": (
        "time,volume,mid.o,mid.h,mid.l,mid.c",
        "{t:%FT%TZ},{v},{o},{h},{l},{c}",
    ),
    "volume beside a family": (
        "time,price_open,price_high,price_low,price_close,volume_traded",
        "{t:%FT%TZ}," + OHLCV,
    ),
    "volume in money first": (
        "unix,open,high,low,close,Volume USD,Volume BTC",
        "{s},{o},{h},{l},{c},99999.5,{v}",
    ),
    "a column of zones": (
        "date,time,tz,open,high,low,close,volume",
        "{t:%F},10:{t:%M},EDT," + OHLCV,
    ),
    "a zone beside Unix time": (HEADER + ",timezone", "{s}," + OHLCV + ",America/New_York"),
    "zone ending a heading": (HEADER.replace("time", "timestamp ET"), "{t:%F} 10:{t:%M}," + OHLCV),
    "no heading over the times": ("open high low close volume", "{t:%F %T} {o} {h} {l} {c} {v}"),
    "no-break spaces": (HEADER, "{t:%F}\u00a0{t:%T}," + OHLCV),
}
DAILY_LAYOUTS = {
    "Yahoo without its header": ("", "{t:%F},{o},{h},{l},{c},1200.{n}1,{v}"),
    "quantmod": ("Index,X.Open,X.High,X.Low,X.Close,X.Volume", "{t:%F}," + OHLCV),
    "Bloomberg": ("Dates,PX_OPEN,PX_HIGH,PX_LOW,PX_LAST,PX_VOLUME", "{t:%d-%b-%y}," + OHLCV),
    "adjusted too": (
        "date,adjOpen,adjHigh,adjLow,adjClose,open,high,low,close,volume",
        "{t:%F}T00:00:00.000Z,2,3,1,2," + OHLCV,
    ),
    "adjusted first": ("Date,Close (adj),Open,High,Low,Close,Volume", "{t:%F},1235," + OHLCV),
    "currency": (
        "Date,Open ($),High ($),Low ($),Close*,Volume",
        '"{t:%B} {t.day}, {t:%Y}","${o:,.2f}","${h:,.2f}","${l:,.2f}","${c:,.2f}","{v:,}"',
    ),
    "two tickers": (
        "Price,Close,Close,High,High,Low,Low,Open,Open,Volume,Volume\n"
        "Ticker,A,X,A,X,A,X,A,X,A,X\nDate,,,,,,,,,,",
        "{t:%F},2,{c},3,{h},1,{l},2,{o},5,{v}",
    ),
    "expiry too": (
        "Expiry,Date,Open Price,High Price,Low Price,Close Price,Settle,Volume",
        "2024-06-21,{t:%d%m%Y},{o},{h},{l},{c},1,{v}",
    ),
    "Russian": ("Дата;Откр.;Макс.;Мин.;Цена;Объём", "{t.day} мар. 2024 г.;{o};{h};{l};{c};{v}"),
    "no heading over the dates": ("Open,High,Low,Close,Volume", "{t:%F}," + OHLCV),
    "a tooltip": (HEADER.replace("close", "Close Close at the bell."), "{t:%F}," + OHLCV),
    "shares and turnover": (
        "Datum,Erster,Hoch,Tief,Schlusskurs,Stuecke,Volumen",
        "{t:%F}," + OHLCV + ",1857000",
    ),
    "serial days": (HEADER, "{serial}," + OHLCV),
    "date as a number": (HEADER, '"20,240,3{t.day}",' + OHLCV),
    "closing time": ("Date,Time,Open,High,Low,Close,Vol", "{t:%m/%d/%Y},17:00," + OHLCV),
    "local midnight": (HEADER, "{t:%F} 00:00:00+09:00," + OHLCV),
}


@pytest.mark.parametrize("name", MINUTE_LAYOUTS)
def test_minute_layouts(tmp_path, name):
    flags = ["--date-order", "ymd"] if name == "Finam, short" else []  # one date can't tell
    import_text(tmp_path, written(*MINUTE_LAYOUTS[name], MINUTES), *flags)
    assert rows(stored()) == expected(MINUTES)


@pytest.mark.parametrize("name", DAILY_LAYOUTS)
def test_daily_layouts(tmp_path, name):
    import_text(tmp_path, written(*DAILY_LAYOUTS[name], DAYS))
    assert rows(stored()) == expected(DAYS)


def european(text, group=""):
    return text.replace(",", ";").replace(".", ",").replace(";12", f";1{group}2")


def below_header(change):
    header, *lines = CLEAN.splitlines()
    return "\n".join([header, *change(lines)])


SAVED = {
    "decimal commas": european(CLEAN),
    "thousands points": european(CLEAN, "."),
    "thousands spaces": european(CLEAN, "\u00a0"),
    "Swiss": CLEAN.replace(",12", ",1'2"),
    "euros": european(CLEAN).replace(",5;", ",50 €;"),
    "K for thousands": CLEAN.replace("1500", "1.5K").replace("22000", "0.022M"),
    "tabs and capitals": CLEAN.replace(",", "\t").upper(),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "titles": "sep=,\nMy bars,,,,,\n,,,,,\nSaved 2024-03-20\n\n" + CLEAN + ",,,,,\nThe end\n",
    "newest first": below_header(reversed),
    "empty rows": below_header(lambda lines: [f"{line}\n\n,,,,," for line in lines]),
    "header repeated": below_header(lambda lines: [f"{line}\n{HEADER}" for line in lines]),
    "a margin": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "ragged ends": below_header(lambda lines: [line + "," * n for n, line in enumerate(lines)]),
    "a note of two lines": CLEAN.replace("\n", ",\n").replace("1500,", '1500,"big\nday"'),
    "a total": CLEAN + "Total,,,,,24400\n",
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_as_a_spreadsheet_saves_it(tmp_path, name, encoding):
    report = import_text(tmp_path, SAVED[name], encoding=encoding)
    assert rows(stored()) == expected(DAYS)
    assert "Left out" not in report


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_encodings(tmp_path, encoding):
    import_text(tmp_path, written(*DAILY_LAYOUTS["Russian"], DAYS), encoding=encoding)
    assert rows(stored()) == expected(DAYS)


@pytest.mark.parametrize("encoding", ["cp1251", "gbk", "cp932"])
def test_words_in_another_code_page_do_no_harm(tmp_path, encoding):
    import_text(tmp_path, f"Котировки\n{CLEAN}", encoding=encoding)
    assert rows(stored()) == expected(DAYS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_currency_sign_in_every_cell(tmp_path, encoding):
    line = "{t:%d.%m.%Y};{o} €;{h} €;{l} €;{c} €;{v}"
    import_text(tmp_path, written(HEADER.replace(",", ";"), line, DAYS), encoding=encoding)
    assert rows(stored()) == expected(DAYS)


def test_files_joined_with_their_byte_order_marks(tmp_path):
    lines = CLEAN.splitlines(keepends=True)[1:]
    import_text(tmp_path, "".join(f"\ufeff{line}" for line in lines))
    assert rows(stored()) == expected(DAYS)


def test_unix_time_may_change_its_unit_midway(tmp_path):
    text = written(HEADER, "{s}," + OHLCV, DAYS).replace("1710460800,", "1710460800000,")
    import_text(tmp_path, text)
    assert rows(stored()) == expected(DAYS)


def test_empty_rows_dont_outvote_the_zone_of_the_times(tmp_path):
    text = written(*MINUTE_LAYOUTS["zone by name"], MINUTES).replace("\n", "\n\n,,,,,\n")
    import_text(tmp_path, text)
    assert rows(stored()) == expected(MINUTES)


def test_hours_without_minutes(tmp_path):
    hours = pd.date_range("2024-03-13 11:00", periods=3, freq="h", tz="UTC")
    import_text(tmp_path, written(HEADER, "{t:%F %I-%p}," + OHLCV, hours))
    assert rows(stored()) == expected(hours)


def test_a_volume_of_minus_one_is_unknown(tmp_path):
    assert "none given, so unknown" in import_frame(tmp_path, steps(DAYS, volume=-1))
    assert stored()["volume"].isna().all()


@pytest.mark.parametrize(("ticker", "warns"), [("AAPL", True), ("MSFT.O", False), ("750", False)])
def test_a_file_that_names_another_instrument_is_warned_of(tmp_path, ticker, warns):
    report = import_frame(tmp_path, steps(DAYS).assign(ticker=ticker), symbol="MSFT")
    assert ("says that these are bars of" in report) == warns


def test_an_odd_line_far_down_a_long_file(tmp_path):
    bars = steps(pd.date_range("2024-01-01", periods=30_000, freq="min"))
    text = bars.to_csv().replace("30098.0,", "oops,") + "Données à jour\n"
    report = import_text(tmp_path, text, encoding="cp1252")
    assert "1 row with an unreadable price (first: line 30,000, 'oops')" in report
    assert stored()["open"].tolist() == [*range(100, 30098), 30099]


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/bars.csv", content)
        archive.writestr("data/bars.txt", "A report on gaps")
        archive.writestr("README.txt", "Thank you")
        archive.writestr("__MACOSX/data/._bars.csv", "\0")
    return packed.getvalue()


def tarred(content):
    packed, member = io.BytesIO(), tarfile.TarInfo("bars.csv")
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd, zipped, tarred]


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files(tmp_path, pack):
    (tmp_path / "bars.bin").write_bytes(pack(CLEAN.encode()))
    run("import", tmp_path / "bars.bin", "--symbol", "X")
    assert rows(stored()) == expected(DAYS)


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_off_download_is_refused(tmp_path, pack):
    packed = pack(CLEAN.encode())
    (tmp_path / "bars.bin").write_bytes(packed[: len(packed) // 2])
    with pytest.raises(BarbError, match=r"bars\.bin: "):
        run("import", tmp_path / "bars.bin", "--symbol", "X")


@pytest.mark.parametrize(
    "times", [MINUTES, MINUTES.tz_convert("Asia/Tokyo"), MINUTES.tz_localize(None), DAYS.date]
)
def test_parquet(tmp_path, times):
    frame = pd.DataFrame(BARS, times, ["Open", "High", "Low", "Close", "Volume"])
    frame.assign(tags=[[1], [], [2]]).to_parquet(tmp_path / "bars.parquet")
    run("import", tmp_path / "bars.parquet", "--symbol", "X")
    assert rows(stored()) == expected(MINUTES if isinstance(times, pd.Index) else DAYS)


def test_single_precision_prices_keep_their_digits(tmp_path):
    steps(DAYS, start=1.1).astype("float32").to_parquet(tmp_path / "bars.parquet")
    run("import", tmp_path / "bars.parquet", "--symbol", "X")
    assert stored()["open"].tolist() == [1.1, 2.1, 3.1]


def test_raw_databento_prices_are_billionths(tmp_path):
    scaled = (pd.DataFrame(BARS) * [1e9, 1e9, 1e9, 1e9, 1]).astype(int)
    scaled.set_axis(MINUTES.as_unit("ns").astype(int).rename("ts_event")).to_csv(
        tmp_path / "raw.csv", header=HEADER.split(",")[1:]
    )
    run("import", tmp_path / "raw.csv", "--symbol", "X")
    assert rows(stored()) == expected(MINUTES)


def test_several_files_and_sizes_at_once(tmp_path):
    minutes = steps(MINUTES)
    for name, part in {"a": minutes[:2], "b": minutes[1:], "c": steps(DAYS)}.items():
        part.to_csv(tmp_path / f"{name}.csv")
    report = run("import", tmp_path / "*.csv", "--symbol", "X")
    assert report.startswith("Imported 3 1m bars and 3 daily bars as X.")
    assert rows(stored(size="1m")) == rows(minutes)


def test_one_instrument_is_picked_from_several(tmp_path):
    both = pd.concat([steps(DAYS).assign(ticker="A"), steps(DAYS, 50).assign(ticker="B")])
    with pytest.raises(BarbError, match=r"several instruments: 'A, B'.*--symbol"):
        import_frame(tmp_path, both)
    assert "3 rows of other instruments" in import_frame(tmp_path, both, symbol="B")
    assert stored("B")["open"].tolist() == [50, 51, 52]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\0".join(CLEAN), "Save it as UTF-8"),
        (HEADER, "a header, but no rows"),
        (HEADER + "\n2024-03-13,10,25,12,50,9,75,11,25,300\n", "4 more cells than its header"),
        ("<!DOCTYPE html><title>Log in</title>", "web page"),
        ("date,close\n2024-03-13,5\n", "four prices"),
        (CLEAN.replace("low", "foo"), "no low column"),
        (CLEAN.replace("close", "Adj Close"), "no close column"),
        (CLEAN.replace("high,low", "low,high"), "don't enclose"),
        (written("", "{t:%F},{o},{c},{h},{l},{v}", DAYS), "Add a header"),
        (written(HEADER, "{t:%F},{o},{h},{l},{c},lots", DAYS), "volume of 3 rows"),
        (written(HEADER, "{t:%F},110'16,110'20,110'08,110'12,{v}", DAYS), "fractions"),
        (written(HEADER, "{t:%F},110'165,110'200,110'080,110'122,{v}", DAYS), "fractions"),
        (written(HEADER, "1.7103E+12," + OHLCV, MINUTES), "lost their last digits"),
        (CLEAN.replace(",1500", ',"1500'), "quote is never closed"),
        (CLEAN.replace("2024-03-14", "14/03/2024").replace("2024-03-15", "03/15/2024"), "mix day"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, home, text, message):
    with pytest.raises(BarbError, match=rf"^bars\.csv: .*{message}"):
        import_text(tmp_path, text)
    assert not list(home.rglob("*.parquet"))


def test_close_before_open_without_a_header_is_refused(tmp_path):
    bars = steps(pd.bdate_range("2024-01-01", periods=30))[["close", "high", "low", "open"]]
    with pytest.raises(BarbError, match="close seems to come before its open"):
        import_text(tmp_path, bars.to_csv(header=False))


@pytest.mark.parametrize(("mark", "price"), [("point", 38.1), ("comma", 38100)])
def test_a_mark_that_could_be_either_needs_the_flag(tmp_path, mark, price):
    text = "date;open;high;low;close\n2024-03-13;38.100;38.250;38.000;38.200\n"
    with pytest.raises(BarbError, match="--decimal"):
        import_text(tmp_path, text)
    import_text(tmp_path, text, "--decimal", mark)
    assert stored()["open"].tolist() == [price]


def test_what_is_not_a_file_of_bars(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("[Content_Types].xml", "")
    for name, message in {"book.xlsx": "as CSV", "gone.csv": "No such file", ".": "folder"}.items():
        with pytest.raises(BarbError, match=message):
            run("import", tmp_path / name, "--symbol", "X")


def test_a_file_past_the_limit_is_refused_before_any_is_read(tmp_path):
    (tmp_path / "a.csv").write_text("not even a table")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(BarbError, match=r"huge\.csv: It holds more than 2 GB"):
        run("import", tmp_path / "a.csv", tmp_path / "huge.csv", "--symbol", "X")


@pytest.mark.parametrize("pack", [gzip.compress, zipped])
def test_the_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10_000)
    (tmp_path / "small.bin").write_bytes(pack(CLEAN.encode() * 1_000))
    with pytest.raises(BarbError, match="the limit for one file"):
        run("import", tmp_path / "small.bin", "--symbol", "X")


def test_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(BarbError, match="more than 2 rows"):
        import_text(tmp_path, CLEAN)
