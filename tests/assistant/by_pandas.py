"""The benchmark questions' figures, worked out with plain pandas and none of Barb's engine."""

from collections import Counter
from importlib.resources import files

import numpy as np
import pandas as pd

OHLCV = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def daily(minutes, start, end):
    """A bar for each trading day from the minutes between two times. Evenings go to the next."""
    part = minutes.between_time(start, end)
    return part.groupby((part.index + pd.Timedelta(hours=6)).normalize()).agg(OHLCV)


def query_figures(minutes):
    days = daily(minutes, "09:30", "15:59")
    span, before = days.high - days.low, days.close.shift()
    gap, move = days.open - before, (days.close / before - 1) * 100
    green, red = days.close > days.open, days.close < days.open
    night = daily(minutes, "18:00", "09:29")
    first_half_hour = daily(minutes, "09:30", "09:59")
    session = minutes.loc["2024"].between_time("09:30", "15:59")
    time_of_high = session.high.groupby(session.index.normalize()).idxmax()
    whole = daily(minutes, "18:00", "16:59")
    months = days.resample("MS").agg(OHLCV).loc["2023"]
    return {
        "mean-range": [span.loc["2023"].mean()],
        "gaps-up": [(gap.loc["2024"] > 100).sum()],
        "gap-down-fills": [(days.high >= before)[gap < -30].mean() * 100],
        "volume-by-weekday": list(days.volume.groupby(days.index.day_of_week).mean()),
        "best-days": list(move.nlargest(3)),
        "after-two-red": [green.shift(-1)[red & red.shift(fill_value=False)].dropna().mean() * 100],
        "above-average": [(days.close > days.close.rolling(50).mean()).loc["2024"].sum()],
        "overnight-range": [(night.high - night.low).loc["2024"].median()],
        "opening-range": [(first_half_hour.high - first_half_hour.low).loc["2023"].mean()],
        "early-high": [(time_of_high.dt.strftime("%H:%M") < "10:30").mean() * 100],
        "range-by-year": list(span.groupby(span.index.year).mean()),
        "range-and-volume": [span.corr(days.volume)],
        "range-percentile": [span.loc["2022"].quantile(0.9)],
        "inside-days": [((days.high < days.high.shift()) & (days.low > days.low.shift())).sum()],
        "whole-day-high": [whole.high.loc["2024-03"].max()],
        "widest-month": [(months.high - months.low).max()],
    }


class Tester:
    """Trades that enter at a day's open, one at a time, walked through day and night."""

    def __init__(self, minutes):
        self.minutes, self.days = minutes, daily(minutes, "09:30", "15:59")
        by_day = pd.Series(range(len(minutes)), minutes.index).between_time("09:30", "15:59")
        by_day = by_day.groupby(by_day.index.date)
        self.starts, self.ends = by_day.min().to_numpy(), by_day.max().to_numpy() + 1

    def run(self, enters, side, period=slice(None), *, stop=None, target=None, hold=None):
        """The count and total of the trades. `target` has a price for each day."""
        opens, highs, lows, closes = (self.minutes[name].to_numpy() for name in list(OHLCV)[:4])
        worst, best = (lows, highs) if side > 0 else (highs, lows)
        chosen = self.days.index.get_indexer(self.days.loc[period].index)
        results, free_from = [], 0
        for day in chosen[enters.to_numpy(bool)[chosen]]:
            first = self.starts[day]
            if first < free_from:
                continue
            end = self.ends[min(day + (hold or len(self.days)) - 1, chosen[-1])]
            entry = opens[first]
            floor = -(stop or np.inf)
            ceiling = np.inf if target is None else side * (target.iloc[day] - entry)
            at_open, down, up = (side * (p[first:end] - entry) for p in (opens, worst, best))
            touched = np.flatnonzero((down <= floor) | (up >= ceiling))
            if len(touched) == 0:
                bar, result = end - 1 - first, side * (closes[end - 1] - entry)
            elif not floor < at_open[bar := touched[0]] < ceiling:
                result = at_open[bar]
            else:
                result = floor if down[bar] <= floor else ceiling
            results.append(result)
            free_from = first + bar + 1
        return [len(results), sum(results)]


def backtest_figures(minutes):
    tester = Tester(minutes)
    run, days = tester.run, tester.days
    before = days.close.shift()
    gap, red = days.open - before, days.close < days.open
    year = {y: slice(str(y), str(y)) for y in (2022, 2023, 2024)}
    fast, slow = days.close.rolling(10).mean(), days.close.rolling(30).mean()
    crossed = (fast > slow) & (fast.shift() <= slow.shift())
    monday, friday = (pd.Series(days.index.day_of_week == n, days.index) for n in (0, 4))
    week_up = days.open / days.close.shift(5) > 1.02

    def next_day(signal):
        return signal.shift(fill_value=False)

    mondays = run(monday, 1, year[2023], hold=1)
    last_seen = days.index[int(len(days) * 0.7) - 1]
    seen, unseen = slice(None, last_seen), slice(last_seen + pd.Timedelta(days=1), None)
    best_stop = max((20, 40, 60, 80), key=lambda s: run(gap < -50, 1, seen, stop=s, hold=1)[1])
    return {
        "gap-fade": run(gap > 50, -1, year[2024], stop=20, target=before),
        "gap-down-buy": run(gap < -40, 1, year[2023], stop=30, target=days.open + 60),
        "two-red-days": run(next_day(red & next_day(red)), 1, hold=3),
        "friday-itself": run(friday & week_up, -1, hold=1),
        "average-cross": run(next_day(crossed), 1, hold=10),
        "two-r": run(gap > 30, 1, year[2022], stop=40, target=days.open + 80),
        "with-costs": [mondays[0], mondays[1] - mondays[0] * (2 * 0.5 + 5 / 20)],
        "two-stops": [run(gap > 50, -1, stop=s, hold=1)[1] for s in (25, 75)],
        "two-years": [run(friday, 1, year[y], hold=1)[1] for y in (2023, 2024)],
        "best-stop": run(gap < -50, 1, unseen, stop=best_stop, hold=1),
        "edge-or-luck": run(next_day(days.close / before < 0.98), 1, hold=2),
    }


def other_bars_figures(minutes):
    days = daily(minutes, "09:30", "15:59")
    span = days.high - days.low
    events = pd.read_csv(files("barb.market") / "us_events.csv", parse_dates=["date"])
    weeks = days.index.to_period("W")
    last_weeks_high = days.high.groupby(weeks).max().shift().reindex(weeks).set_axis(days.index)
    opening = daily(minutes, "09:30", "09:59").volume
    morning, later = daily(minutes, "09:30", "10:59"), daily(minutes, "11:00", "15:59")
    uptrend = (days.close > days.close.rolling(20).mean()).shift(fill_value=False)
    from_eleven = (later.close - later.open)[uptrend].loc["2024"]
    return {
        "cpi-range": [span[days.index.isin(events.date[events.event == "CPI"])].mean()],
        "last-weeks-high": [(days.close > last_weeks_high).loc["2024"].sum()],
        "month-end": [span.groupby(days.index.to_period("M")).last().mean()],
        "relative-volume": [(opening > 1.2 * opening.shift().rolling(20).mean()).loc["2024"].sum()],
        "high-after-eleven": [(later.high > morning.high).loc["2023"].mean() * 100],
        "daily-filter": [len(from_eleven), from_eleven.sum()],
    }


def account_figures(minutes):
    tester = Tester(minutes)
    days, year = tester.days, slice("2023", "2023")
    monday = pd.Series(days.index.day_of_week == 0, days.index)
    count, points = tester.run(monday, 1, year, hold=1)
    halves = [
        tester.run(monday, 1, year, stop=40, target=t, hold=1) for t in (days.open + 40, None)
    ]
    lows, closes = (20 * (days[end] - days.open).loc[year].to_numpy() for end in ("low", "close"))
    ends = Counter()
    for start in range(len(closes)):
        after = closes[start:].cumsum()
        failed = after - closes[start:] + lows[start:] <= -6000
        if len(over := np.flatnonzero(failed | (after >= 9000))):
            ends["failed" if failed[over[0]] else "passed"] += 1
    return {
        "micros": [count, 3 * (2 * points - 1.24 * count)],
        "half-off": [count, (halves[0][1] + halves[1][1]) / 2],
        "evaluation": [ends["passed"], ends["failed"]],
    }


def figures(minutes):
    """`minutes` has OHLCV columns on New York's clock, without a zone."""
    parts = query_figures, backtest_figures, other_bars_figures, account_figures
    return {name: found for part in parts for name, found in part(minutes).items()}
