"""Small synthetic bars, and short ways to import them and read them back."""

from pathlib import Path

import pandas as pd

from barb.data.commands import run_data_command
from barb.market.bars import day_date
from barb.market.demo import demo_market
from barb.market.store import Store
from barb.market.timeframes import DAILY
from barb.notes import texts
from barb.settings import Settings

NEW_YORK = "America/New_York"
REPORTS = Path(__file__).parent / "reports"


def run(*words, progress=None):
    return run_data_command([str(word) for word in words], Settings(), progress)


def import_text(folder, text, *flags, symbol="X", name="bars.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return run("import", path, "--symbol", symbol, *flags)


def import_frame(folder, frame, *flags, **options):
    return import_text(folder, frame.to_csv(), *flags, **options)


def history(symbol="X", size=None, **settings):
    histories = Store(Settings(**settings)).load(symbol).histories
    return next(one for one in histories if size in (None, str(one.bars.size)))


def notes(symbol="X", period=None, session=None, **settings):
    """What a daily card of this period would say of the bars."""
    return texts(Store(Settings(**settings)).load(symbol).view(DAILY, session, period).notes)


def stored(symbol="X", size=None, **settings):
    return history(symbol, size, **settings).bars.to_frame()


def rows(frame):
    """Bars as plain values, which compare exactly and fail readably."""
    values = frame.astype(object).where(frame.notna(), None)
    return [(time.isoformat(), *bar) for time, *bar in values.itertuples()]


def demo_bars(first, last, size="1min"):
    """DEMO's bars between two New York times, the last left out."""
    bars = demo_market().histories[0].bars
    first, last = (pd.Timestamp(time, tz=NEW_YORK).value for time in (first, last))
    frame = bars.take(slice(*bars.time.searchsorted([first, last]))).to_frame()
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    return frame.resample(size).agg(how).dropna()


def steps(times, start=100.0, volume=10.0):
    """Bars that open one point higher each time."""
    index = pd.DatetimeIndex(times, name="time")
    opens = pd.Series(range(len(index)), index, float) + start
    prices = {"open": opens, "high": opens + 1.5, "low": opens - 0.25, "close": opens + 0.75}
    return pd.DataFrame({**prices, "volume": volume})


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def paid(symbol="X", size=None):
    """The cash a share by ex-date, for the stored bars of one size."""
    market = Store(Settings()).load(symbol)
    history = next(one for one in market.histories if size in (None, str(one.bars.size)))
    found = market.dividends(history)
    return {str(day_date(day)): cash for day, cash in zip(found.days, found.cash, strict=True)}


def import_report(name, *flags, symbol="X"):
    """One of the small files made after bug reports about other testers."""
    return run("import", REPORTS / f"{name}.csv", "--symbol", symbol, *flags)
