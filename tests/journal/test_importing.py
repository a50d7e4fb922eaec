import json
import stat

import pytest

from barb.data.commands import run_data_command
from barb.errors import BarbError
from barb.journal import store
from barb.journal.grouping import grouped
from barb.settings import Settings

NEW_YORK = ("--tz", "America/New_York")
WIN = ("03-04 09:30:05 +1 100 2", "03-04 09:31:05 -1 110 2")
LOTS = (
    "symbol,buyFillId,sellFillId,qty,buyPrice,sellPrice,pnl,boughtTimestamp,soldTimestamp\n"
    "{},11,12,1,{},{},{},{day} 09:30:05,{day} 09:31:05\n"
)


def closed():
    """Each trade's gross P&L and fees."""
    fills, _ = grouped(store.read().fills, Settings())
    fills["gross"] = -fills["quantity"] * fills["price"] * fills["point_value"]
    return [
        tuple(row) for row in fills.groupby("trade")[["gross", "fee"]].sum().round(6).to_numpy()
    ]


def test_real_exports_give_their_figures(trader, shared):
    expected = json.loads((shared / "trades/expected.json").read_text())
    for name, figures in list(expected.items())[1:]:
        report = trader.run("import", shared / "trades" / name, *NEW_YORK)
        gross, fees = zip(*closed(), strict=True)
        right = figures["trades"], figures["gross"], figures["fees"] or 0
        assert (len(gross), sum(gross), sum(fees)) == pytest.approx(right, abs=0.006), name
        assert "Warning" not in report
        (store.folder() / store.CURRENT).unlink()


def test_three_real_reports_of_one_account_are_one_record(trader, shared):
    trader.run("import", shared / "trades/tradovate_one_account_*", "--tz", "Asia/Tokyo")
    assert [sum(column) for column in zip(*closed(), strict=True)] == pytest.approx([136.25, 6.08])
    assert "Account 2" not in trader.run("list")


def test_a_fill_that_crosses_zero_is_split_with_its_fee(trader):
    trader.fills("03-04 09:30:05 +1 100 2", "03-04 09:31:05 -3 110 6", "03-04 09:32:05 +2 104 4")
    assert closed() == [(200, 4), (240, 8)]


def test_a_reversal_marked_as_an_exit_is_still_a_reversal(trader):
    trader.fills(
        f"{WIN[0]} A", "03-04 09:31:05 -2 110 4 A close", "03-04 09:32:05 +1 104 2 A close"
    )
    assert closed() == [(200, 4), (120, 4)]


@pytest.mark.parametrize(
    "before",
    [
        ["03-04 09:00:05 -2 90 2 A close"],
        [
            "03-04 09:00:05 +1 90 2 A",
            "03-04 09:01:05 -1 95 2 A close",
            "03-04 09:02:05 -1 95 2 A close",
        ],
        ["03-01 09:00:05 -2 90 2 A"],  # unmarked, but it would mean being short every night
    ],
)
def test_a_position_from_before_the_file_is_named_and_left_out(trader, before):
    report = trader.fills(*before, *(f"{row} A" for row in WIN))
    assert "a position in NQH4 that was open before the export starts" in report
    assert closed() == [(200, 4)]


def test_an_open_position_is_left_out_until_a_later_file_closes_it(trader):
    assert "still open, short 2 NQH4 since 2024-03-05" in trader.fills(
        *WIN, "03-05 09:30:05 -2 120 4"
    )
    assert closed() == [(200, 4)]
    trader.fills("03-06 09:30:05 +2 119 4", name="later.csv")
    assert closed() == [(200, 4), (40, 8)]


def test_equal_rows_are_real_and_the_same_file_twice_changes_nothing(trader):
    rows = WIN[0], WIN[0], "03-04 09:31:05 -2 110 4"
    trader.fills(*rows)
    assert "New         0 of the fills" in trader.fills(*rows, name="copy.csv")
    assert "New         2 of the fills" in trader.fills(
        *rows, "03-05 09:30:05 -1 9 0", "03-05 09:31:05 +1 8 0"
    )
    assert closed() == [(400, 8), (20, 0)]


@pytest.mark.parametrize(
    ("row", "gross"),
    [
        (("ZNM4", "110 040", "110 045", "$15.62"), 15.625),
        (("ZFM4", "107'002", "107'017", "$46.88"), 46.875),
        (("ZCN4", "450 2", "451 6", "$75.00"), 75),
        (("FDXMH4", "17000", "17010", "$50.00"), 50),  # unknown, so by the file's own P&L
    ],
)
def test_fractions_and_unknown_contracts(trader, row, gross):
    assert "Warning" not in trader.bring(LOTS.format(*row, day="03/14/2024"), *NEW_YORK)
    assert closed() == [(gross, 0)]


def test_every_open_trade_of_a_strategys_list_is_left_out(trader):
    lines = ["Trade #,Type,Date and time,Signal,Price USD,Size (qty),Size (value),Net P&L USD"]
    for number, (signal, left) in enumerate([("Sell", 35), ("Open", 50), ("Open", 50)], 1):
        lines.append(f"{number},Exit long,2024-03-14 09:{left},{signal},110,1,2000,200")
        lines.append(f"{number},Entry long,2024-03-14 09:{number + 2}0,Buy,100,1,2000,200")
    assert "2 trades still open" in trader.bring("\n".join(lines), *NEW_YORK, name="NQ1!.csv")
    assert closed() == [(200, 0)]


def test_a_total_unlike_the_files_own_is_a_warning(trader):
    report = trader.bring(LOTS.format("NQH4", 100, 110, "$20.00", day="03/14/2024"), *NEW_YORK)
    assert "Warning     The file's own total is +$20.00" in report


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("2024-03-04 09:30:05,NQ,buy,1,1O0", "Line 2: the price '1O0' is not a number"),
        ("2024-03-04 09:30:05,NQ,hold,1,100", "neither buy nor sell"),
        ("2024-03-04 09:30:05,NQ,buy,,100", "the quantity '' is not"),
        ("2024-03-04 09:30:05,NQ,buy,1", "has 4 cells"),
        ("2024-03-04 09:30:05,NQ,buy,1,100,25", "has 6 cells"),
        ("2024-03-04 09:30:05,NQ H4 C18000,buy,1,100", "not a stock or a future"),
        ('2024-03-04 09:30:05,AAPL,buy,"1,000","170,25"', "--decimal comma"),
        ("#VALUE!,NQ,buy,1,100", "'#VALUE!' is not a date"),
        ("soon,NQ,buy,1,100", "not a date and a time"),
        ("2024-03-10 02:30:05,NQ,buy,1,100", "clocks skipped"),
        ("03/04/2024 09:30:05,NQ,buy,1,100", "--date-order"),
        ("2024-03-04 09:30:05,XYH4,buy,1,100", r"point_value under \[instruments.XY\]"),
    ],
)
def test_a_bad_row_stops_the_import(trader, text, problem):
    with pytest.raises(BarbError, match=problem):
        trader.bring(f"time,symbol,side,quantity,price\n{text}\n", *NEW_YORK)
    assert store.read().rows.empty


def test_a_file_saved_again_reads_the_same(trader):
    text = (
        "My trades\r\n\r\nTime;Symbol;Side;Quantity;Price;Fee\r\n"
        "14.03.2024 09:30:05;NQ 03-24;Buy;1;18.000,25;2,00 €\r\n;;;;;\r\n"
        "14.03.2024 09:31:05;NQ MAR24;Sell;1;18.010,25;2,00 €\r\n"
    )
    trader.bring(text.encode("utf-16"), *NEW_YORK)
    assert closed() == [(200, 4)]


def test_a_spreadsheets_days_keep_their_seconds_and_sides_are_never_assumed(trader):
    rows = "time,symbol,quantity,price\n45355.39589,NQ\u00a003-24,1,100\n45355.39659,NQH4,{},110"
    with pytest.raises(BarbError, match="no column headed side"):
        trader.bring(rows.format(1), *NEW_YORK)
    trader.bring(rows.format(-1), *NEW_YORK)
    assert "NQH4,2024-03-04T14:30:05.000Z,buy" in trader.run("export")


@pytest.mark.parametrize("flags", [(), ("--tz", "Asia/Tokyo")])
def test_dates_without_times_need_no_zone_and_none_moves_them(trader, flags):
    rows = "date,symbol,quantity,price\n2024-03-05,NASDAQ:QQQ,10,445\n2024-03-20,NASDAQ:QQQ,-10,441"
    assert "2024-03-05 to 2024-03-20" in trader.bring(rows, *flags)


@pytest.mark.parametrize("bought", ["10,100", "20,50"])
def test_a_stock_held_through_a_split_is_one_trade(trader, bought):
    days = ["2024-03-04,100,100,100,100,0", "2024-03-05,50,50,50,50,2", "2024-03-06,55,55,55,55,0"]
    (trader.folder / "ABC.csv").write_text("\n".join(["date,open,high,low,close,split", *days]))
    run_data_command(["import", str(trader.folder / "ABC.csv"), "--profile", "stock"], Settings())
    trader.bring(f"date,symbol,quantity,price\n2024-03-04,ABC,{bought}\n2024-03-06,ABC,-20,55")
    assert closed() == [(100, 0)]


def demo_fills(demo, zone, days):
    bars = demo.histories[0].bars
    places = [
        bars.time.searchsorted(1_000_000_000 * (86_400 * d + 15 * 3600)) + 17 * n
        for d in days
        for n in range(6)
    ]
    rows = (
        f"{stamp:%m/%d/%Y %H:%M}:09,DEMO,{(-1) ** n},{bars.close[place]}"
        for n, (place, stamp) in enumerate(
            zip(places, bars.stamps(places).tz_convert(zone), strict=True)
        )
    )
    return "\n".join(["time,symbol,quantity,price", *rows])


def test_the_bars_tell_the_zone_and_the_order_of_the_date(trader, demo):
    text = demo_fills(demo, "Asia/Tokyo", [19_759])  # 2024-02-06, or the 2nd of June
    assert "Asia/Tokyo, found from the bars; 6 of 6 prices" in trader.bring(text)
    with pytest.raises(BarbError, match="fit the bars in Asia/Tokyo, and not in America/New_York"):
        trader.bring(text, *NEW_YORK)


def test_the_zone_is_never_guessed(trader, demo):
    with pytest.raises(BarbError, match=r"no intraday bars of NQ for those days.*--tz"):
        trader.bring(LOTS.format("NQH4", 100, 110, "$200", day="03/14/2024"))
    with pytest.raises(BarbError, match="fit the stored bars in any one zone"):
        trader.bring(LOTS.format("DEMOH4", 100, 110, "$200", day="03/14/2024"))
    # The bars end in winter, and so can't say whether this clock changes for the summer.
    summer = "\n07/15/2025 10:00:09,DEMO,1,100\n07/15/2025 10:01:09,DEMO,-1,100"
    with pytest.raises(BarbError, match="can't tell America/New_York from"):
        trader.bring(demo_fills(demo, "America/New_York", [20_070]) + summer)


def test_bars_and_trades_are_each_sent_to_the_other_command(trader):
    with pytest.raises(BarbError, match="price bars, not trades"):
        trader.bring("time,open,high,low,close\n2024-03-04,1,2,1,2\n")
    trader.fills(*WIN)
    with pytest.raises(BarbError, match="barb trades import"):
        run_data_command(["import", str(trader.folder / "fills.csv"), "--symbol", "NQ"], Settings())


def test_an_export_imports_again_and_a_removal_can_be_undone(trader):
    trader.fills(*(f"{row} =A" for row in WIN), name="a.csv")
    trader.fills("03-05 09:30:05 -1 9 0 B", "03-05 09:31:05 +1 8 0 B", name="b.csv")
    exported = trader.run("export")
    assert "'=A" in exported
    trader.run("remove", "a.csv")
    assert trader.run("list").startswith("Account 2: B, 1 trade")
    trader.run("remove", "--undo")
    assert closed() == [(200, 4), (20, 0)]
    trader.run("remove", "--all")
    trader.bring(exported)
    assert closed() == [(200, 4), (20, 0)]


def test_the_store_is_private_and_versioned_and_knows_damage(trader, monkeypatch):
    trader.fills(*WIN)
    path = store.folder() / store.CURRENT
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path.parent, path)] == [0o700, 0o600]
    monkeypatch.setattr(store, "FORMAT_VERSION", 0)
    with pytest.raises(BarbError, match="newer Barb"):
        store.read()
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(BarbError, match="damaged"):
        trader.fills(*WIN)


def test_a_failed_write_leaves_the_trades_as_they_were(trader, monkeypatch):
    trader.fills(*WIN)

    def full(handle):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(BarbError, match="No space left"):
        trader.fills("03-05 09:30:05 -1 9", "03-05 09:31:05 +1 8")
    assert closed() == [(200, 4)]


@pytest.mark.parametrize(
    "label", ["Trades,Data,Order", "Ｔｒａｄｅｓ,Data,Order", "Trades,Data,Ｏｒｄｅｒ"]
)
def test_a_statements_row_is_kept_however_wide_its_letters(trader, label):
    head = "Trades,Header,DataDiscriminator,Asset Category,Symbol,Date/Time,Quantity,T. Price"
    rows = [
        'Trades,Data,Order,Stocks,ACME,"2024-03-04, 10:00:00",10,100',
        f'{label},Stocks,ACME,"2024-03-04, 11:00:00",-10,103',
    ]
    trader.bring("\n".join([head, *rows]), "--tz", "America/New_York")
    assert trader.trades("pnl_money") == [30]
