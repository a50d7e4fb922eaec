"""Runs each recipe as it is written, on DEMO, and checks it by plain pandas."""

import io
import json
import re
import shlex
import sys
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from barb.market import Market
from barb.market.instruments import BUILT_IN, PROFILES
from barb.market.store import Store
from tests.bars import OHLC, rth_days
from tests.cli.running import barb
from tests.portfolio.funds import adjusted, fund, sessions, stock

PAGE = (Path(__file__).parents[2] / "docs/cookbook.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### (.+?)\n.*?```sh\n(.*?)```", PAGE, flags=re.S | re.M))
PORTFOLIOS = {name: RECIPES.pop(name) for name in [*RECIPES] if "barb portfolio" in RECIPES[name]}


class ByPandas:
    def __init__(self, demo):
        self.minutes = demo.histories[0].bars.to_frame().tz_localize(None)
        noise = np.random.default_rng(0).integers(-8, 9, len(self.minutes)).cumsum() / 4
        self.es = self.minutes.assign(**{name: self.minutes[name] + noise for name in OHLC})
        self.rth = self.minutes.between_time("09:30", "15:59")
        self.days = rth_days(self.minutes)
        self.before = self.days.shift()
        self.gap = self.days.open - self.before.close

    def window(self, start, last):
        bars = self.minutes.between_time(start, last)
        return bars.groupby((bars.index + pd.Timedelta(hours=6)).normalize())

    def span(self, start, last):
        bars = self.window(start, last)
        return (bars.high.max() - bars.low.min()).reindex(self.days.index)

    def gap_fill_odds_by_size_and_side(self):
        gap = self.gap[self.gap.abs() > 0]
        filled = self.before.close.between(self.days.low, self.days.high)[gap.index]
        return 100 * filled.groupby([gap > 0, (gap.abs() // 25).clip(upper=4)]).mean()

    def how_often_yesterday_s_high_breaks(self):
        return [
            100 * (self.days.high > self.before.high)[self.days.open <= self.before.high].mean()
        ]

    def initial_balance_size_and_breaks(self):
        first_hour = self.window("09:30", "10:29")
        up, down = self.days.high > first_hour.high.max(), self.days.low < first_hour.low.min()
        return [
            self.span("09:30", "10:29").mean(),
            *(100 * x.mean() for x in (up, down, up & down)),
        ]

    def overnight_range(self):
        night = self.span("18:00", "09:29")
        return [night.mean(), night.median(), night.quantile(0.9)]

    def price_against_the_overnight_vwap(self):
        vwap = self.window("18:00", "09:29").apply(
            lambda night: np.average(
                (night.high + night.low + night.close) / 3, weights=night.volume
            )
        )
        below = self.days.open <= vwap[self.days.index]
        return 100 * (self.days.close > self.days.open).groupby(below).mean()

    def the_hour_of_the_day_s_high(self):
        return self.window("09:30", "15:59").high.idxmax().dt.hour.value_counts().sort_index()

    def high_or_low_in_the_first_30_minutes(self):
        early = self.window("09:30", "09:59")
        return [
            100 * ((early.high.max() == self.days.high) | (early.low.min() == self.days.low)).mean()
        ]

    def last_hour_range(self):
        return [self.span("15:00", "15:59").mean()]

    def leaving_out_given_dates_and_half_days(self):
        days = self.days[self.span("15:00", "15:59").notna()]
        days = days.drop(pd.to_datetime(["2024-08-05", "2024-12-18"]))
        return [len(days), (days.high - days.low).mean()]

    def the_day_after_an_inside_day(self):
        inside = (self.days.high < self.before.high) & (self.days.low > self.before.low)
        after = inside.shift(fill_value=False)
        broke = self.days.high > self.before.high
        return [(self.days.high - self.days.low)[after].mean(), 100 * broke[after].mean()]

    def green_after_three_red_days(self):
        body = self.days.close - self.days.open
        return [100 * (body > 0)[(body < 0).rolling(3).sum().shift() == 3].mean()]

    def bars(self, size, minutes=None):
        """RTH bars of that size, and the same grouped by day."""
        hours = self.rth if minutes is None else minutes.between_time("09:30", "15:59")
        how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
        bars = hours.resample(size).agg(how).dropna()
        return bars, bars.groupby(bars.index.normalize())

    @staticmethod
    def value_area(day):
        prices = np.arange(day.low.min(), day.high.max() + 0.1, 0.25)
        traded = (day.low.values[:, None] <= prices) & (prices <= day.high.values[:, None])
        volume = (traded * (day.volume.values / traded.sum(1))[:, None]).sum(0)
        low = high = volume.argmax()
        padded, inside, wanted = [*volume, -1], volume[low], 0.7 * volume.sum()
        while inside < wanted:
            above, below = padded[high + 1], padded[low - 1]
            low, high = (low, high + 1) if above >= below else (low - 1, high)
            inside += max(above, below)
        return prices[low], prices[high]

    def the_80_value_area_rule(self):
        crossed = []
        for date, day in self.bars("30min", self.minutes["2024":])[1]:
            before = self.days.index[self.days.index < date][-1]
            low, high = self.value_area(self.rth.loc[str(before.date())])
            inside = day.close.between(low, high).to_numpy()
            [twice] = np.nonzero(inside[:-1] & inside[1:])
            opened = day.open.iloc[0]
            if not low <= opened <= high and len(twice) and len(rest := day[twice[0] + 2 :]):
                crossed.append(rest.low.min() <= low if opened > high else rest.high.max() >= high)
        return [100 * np.mean(crossed)]

    def range_by_weekday_and_hour(self):
        hours = self.minutes.resample("h").agg({"high": "max", "low": "min"}).dropna()
        shifted = hours.index + pd.Timedelta(hours=6)
        return (hours.high - hours.low).groupby([shifted.day_of_week, shifted.hour]).mean()

    def relative_volume_at_10_00(self):
        traded = self.window("09:30", "09:59").volume.sum()
        return (traded / traded.shift().rolling(20).mean()).dropna()

    def how_often_monday_holds_the_week_s_high_or_low(self):
        weeks = self.days.groupby(self.days.index.to_period("W"))
        holds = (self.days.high == weeks.high.transform("max")) | (
            self.days.low == weeks.low.transform("min")
        )
        holds = holds[:-1] if holds.iloc[-1] else holds  # the last week may not be over
        return 100 * holds.groupby(holds.index.day_of_week).mean()

    def the_turn_of_the_month(self):
        months = self.days.groupby(self.days.index.to_period("M"))
        turn = (months.cumcount() < 3) | (months.cumcount(ascending=False) == 0)
        return [100 * self.days.close.pct_change()[turn].mean()]

    def the_range_on_cpi_days_against_other_days(self):
        events = pd.read_csv(files("barb.market") / "us_events.csv", parse_dates=["date"])
        span = self.span("18:00", "16:59")
        return span.groupby(span.index.isin(events.date[events.event == "CPI"])).mean()

    def the_first_fair_value_gap_between_10_00_and_11_00(self):
        filled = {False: [], True: []}
        for _, day in self.bars("5min")[1]:
            high, low = day.high.to_numpy(), day.low.to_numpy()
            for bar in range(6, 18):
                if low[bar] > high[bar - 2]:
                    filled[True].append(low[bar + 1 :].min() <= high[bar - 2])
                    break
                if high[bar] < low[bar - 2]:
                    filled[False].append(high[bar + 1 :].max() >= low[bar - 2])
                    break
        return [100 * np.mean(side) for side in filled.values()]

    def a_new_low_of_the_day_that_es_doesn_t_make(self):
        def new_low(minutes):
            bars, days = self.bars("15min", minutes)
            return bars.low < days.low.cummin().groupby(bars.index.normalize()).shift()

        bars, days = self.bars("15min")
        to_close = (days.close.transform("last") - bars.close)[days.cumcount(ascending=False) > 0]
        return [to_close[new_low(self.minutes) & ~new_low(self.es)].mean()]

    def held(self, bars, sign, fill, stop, target=np.inf):
        """The P&L and exit time of a trade entered on the first bar. Prices are signed."""
        for time, *prices in bars[["open", "high", "low"]].itertuples():
            opened, *ends = (sign * price for price in prices)
            opened = fill if time == bars.index[0] else opened
            if opened >= target or min(ends) <= stop:
                return (opened if opened >= target else min(opened, stop)) - fill, time
            if max(ends) >= target:
                return target - fill, time
        return sign * bars.close.iloc[-1] - fill, time

    def the_gap_fade(self):
        free = pd.Timestamp("2024")
        for day in self.gap["2024"][self.gap > 50].index:
            if day > free:
                fill, target = -self.days.open[day], -self.before.close[day]
                pnl, free = self.held(
                    self.rth[day : day + pd.Timedelta(days=9)], -1, fill, fill - 20, target
                )
                yield pnl

    def breakouts(self):
        """Each day's bars from its break of the opening range; the side, fill and stop."""
        for _, day in self.rth["2024":].resample("D"):
            top, bottom, rest = day.high[:30].max(), day.low[:30].min(), day[30:]
            rest = rest[((rest.high >= top) | (rest.low <= bottom)).cummax()]
            if len(rest):
                sign, level, stop = (
                    (1, top, bottom) if rest.high.iloc[0] >= top else (-1, -bottom, -top)
                )
                yield rest, sign, max(level, sign * rest.open.iloc[0]), stop

    def opening_range_breakout_both_ways_once_a_day_at_2r(self):
        for rest, sign, fill, stop in self.breakouts():
            yield self.held(rest, sign, fill, stop, fill + 2 * (fill - stop))[0]

    def a_breakout_with_half_off_at_1r_in_mnq_dollars_after_fees(self):
        for rest, sign, touched, stop in self.breakouts():
            fill = touched + 0.25
            half, left = self.held(rest, sign, fill, stop, 2 * fill - stop)
            runner = half
            if half < fill - stop:
                half -= 0.25
            elif len(after := rest[rest.index > left]):
                opened = sign * after.open.iloc[0]
                runner = opened - fill + self.held(after, sign, opened, fill)[0]
            else:
                runner = sign * rest.close.iloc[-1] - fill
            yield 2 * 2 * (half + runner - 0.25) - 4 * 1.24

    def rsi_2_on_qqq_against_buy_and_hold(self):
        close = self.days.close
        ups, downs = (
            (move.clip(lower=0).ewm(alpha=0.5, adjust=False).mean())
            for move in (close.diff(), -close.diff())
        )
        dip = (100 * ups / (ups + downs) < 10) & (close > close.rolling(200).mean())
        strong = close > close.rolling(5).mean()
        equity, shares, paid = 100_000, 0, 0
        for day, price in close.items():
            is_last = day == close.index[-1]
            if shares and (strong[day] or is_last):
                yield shares * (price - paid)
                equity, shares = equity + shares * (price - paid), 0
            if not shares and dip[day] and not is_last:
                shares, paid = equity // price, price

    def connors_scale_in_on_qqq(self):
        close = self.days.close
        ups, downs = (
            move.clip(lower=0).ewm(alpha=0.5, adjust=False).mean()
            for move in (close.diff(), -close.diff())
        )
        rsi = 100 * ups / (ups + downs)
        dip = (rsi < 25) & (rsi.shift() < 25) & (close > close.rolling(200).mean())
        equity, lots = 500_000, []
        for day, price in close.items():
            is_last = day == close.index[-1]
            if lots and (rsi[day] > 70 or is_last):
                yield (pnl := sum(shares * (price - paid) for shares, paid in lots))
                equity, lots = equity + pnl, []
            elif not is_last and (price < lots[-1][1] and len(lots) < 4 if lots else dip[day]):
                lots.append((equity * (len(lots) + 1) / 10 // price, price))

    def the_turtles_long_in_mnq(self):
        tops, floors = self.before.high.rolling(20).max(), self.before.low.rolling(10).min()
        atrs, equity, fills = self.atr(self.days, 20).shift(), 1e6, []
        for day, bars in self.rth.groupby(self.rth.index.normalize()):
            top, floor, entered = tops[day], floors[day], False
            for opened, high, low in zip(bars.open, bars.high, bars.low, strict=True):
                if not (fills or entered) and high >= top:
                    opened, n, stop, entered = max(opened, top), atrs[day], -np.inf, True
                    fills, unit = [opened], 0.01 * equity // (2 * n)
                if not fills:
                    continue
                stop = max(stop, max(fills[-1] - 2 * n, floor) // 0.25 * 0.25)
                for reach in (opened, None, high) if opened > stop else (None,):
                    if reach is None and low <= stop:
                        yield (pnl := 2 * unit * sum(min(opened, stop) - fill for fill in fills))
                        equity, fills = equity + pnl, []
                    while reach and 0 < len(fills) < 4:
                        if (level := np.ceil(4 * (fills[-1] + n / 2)) / 4) > reach:
                            break
                        fills.append(max(level, opened))
        if fills:
            yield 2 * unit * sum(self.days.close.iloc[-1] - fill for fill in fills)

    def buy_at_10_00_and_be_flat_by_the_close(self):
        return self.days.close - self.window("10:00", "10:00").open.first()

    @staticmethod
    def atr(bars, n=14):
        close = bars.close.shift()
        ranges = np.fmax(bars.high, close) - np.fmin(bars.low, close)
        seeded = pd.concat([ranges[:n].expanding().mean()[n - 1 :], ranges[n:]])
        return seeded.ewm(alpha=1 / n, adjust=False).mean().reindex(bars.index)

    def a_20_day_breakout_with_a_trail(self):
        levels = self.before.high.rolling(20).max().to_dict()
        trails = (2 * self.atr(self.days).shift()).to_dict()
        fill = entered = None
        bars = self.minutes[self.rth.index[0] : self.rth.index[-1]]
        days = bars.index.normalize().where(bars.index.isin(self.rth.index))
        for day, opened, high, low in zip(days, bars.open, bars.high, bars.low, strict=True):
            if fill is None and high >= levels.get(day, np.inf) and day != entered:
                fill = best = opened = max(opened, levels[day])
                entered, trail = day, trails[day]
            if fill is not None and low <= (stop := (best - trail) // 0.25 * 0.25):
                yield min(opened, stop) - fill
                fill = None
            elif fill is not None:
                best = max(best, high)
        if fill is not None:
            yield self.days.close.iloc[-1] - fill

    def ema(self, n):
        seeded = pd.concat([self.days.close.rolling(n).mean()[n - 1 : n], self.days.close[n:]])
        return seeded.ewm(span=n, adjust=False).mean()

    def a_sweep_of_yesterday_s_low_over_the_daily_20_ema(self):
        uptrend = (self.days.close - self.ema(20)).shift() > 0
        for date, day in self.bars("5min", self.minutes["2024":])[1]:
            level, day = self.before.low[date], day.between_time("09:30", "14:55")
            swept = day[(day.low < level) & (day.open > level) & (day.close > level)]
            if uptrend[date] and len(swept):
                rest = self.rth[swept.index[0] + pd.Timedelta("5min") : date + pd.Timedelta("1D")]
                fill, stop = rest.open.iloc[0], swept.low.iloc[0] - 2
                yield self.held(rest, 1, fill, stop, fill + 2 * (fill - stop))[0]

    def an_ema_cross_in_and_out(self):
        turns = np.sign(self.ema(9) - self.ema(21)).diff().shift().dropna()
        ins, outs = turns.index[turns > 0], turns.index[turns < 0]
        leave = [*self.days.open[outs[outs > ins[0]]], self.days.close.iloc[-1]]
        return np.subtract(leave[: len(ins)], self.days.open[ins])

    def a_limit_at_vwap_with_an_atr_stop(self):
        how = {"high": "max", "low": "min", "close": "last"}
        atr = self.atr(self.rth.resample("15min").agg(how).dropna())
        for _, day in self.rth["2024":].resample("D"):
            vwap = (
                (day.high + day.low + day.close) / 3 * day.volume
            ).cumsum() / day.volume.cumsum()
            for end in range(45, len(day), 15):
                limit = vwap.iloc[end - 1] // 0.25 * 0.25
                touches = np.flatnonzero(day.low[end : end + 15] <= limit)
                if day.close.iloc[end - 1] > vwap.iloc[end - 1] and len(touches):
                    rest = day[end + touches[0] :].copy()
                    fill = min(limit, rest.open.iloc[0])
                    if fill < rest.open.iloc[0]:
                        rest.iloc[0, 1] = rest.close.iloc[0]  # its high may have come first
                    stop = (fill - atr[day.index[end - 15]]) // 0.25 * 0.25
                    yield self.held(rest, 1, fill, stop, fill + 2 * (fill - stop))[0]
                    break

    def buy_the_close_and_sell_the_open(self):
        return self.gap[1:]

    def the_hour_to_buy_walked_forward(self):
        opens = {at: self.window(at, "15:59").open.first() for at in ("10:00", "12:00", "14:00")}
        pnl = pd.DataFrame(opens).rsub(self.days.close, axis=0).loc["2024"].fillna(0)
        seen = int(0.4 * len(pnl))
        cuts = [seen + (len(pnl) - seen) * part // 3 for part in range(4)]
        return [pnl[a:b].sum()[pnl[:a].sum().idxmax()] for a, b in pairwise(cuts)]

    def passing_an_evaluation(self):
        held = self.window("10:00", "15:59")
        lows, gains = (
            20 * (price - held.open.first())["2024"].to_numpy()
            for price in (held.low.min(), held.close.last())
        )
        ends = [0, 0, 0]
        for start in range(len(gains)):
            closes = np.append(0, gains[start:].cumsum())
            floors = np.minimum(np.maximum.accumulate(closes) - 6000, 0)
            failed, passed = (closes[:-1] + lows[start:] <= floors[:-1]), closes[1:] >= 9000
            last = (failed | passed).argmax()
            ends[1 if failed[last] else 0 if passed[last] else 2] += 1
        return ends


@pytest.fixture(scope="module")
def by_pandas(demo):
    return ByPandas(demo)


def figures(result, in_money):
    if "starts" in result:
        return list(result["starts"].values())
    if "walk_forward" in result:
        return [part["unseen_pnl"] for part in result["walk_forward"]["parts"]]
    if "trades" in result:
        return [trade["pnl_money" if in_money else "pnl"] for trade in result["trades"]]
    if result["chart"]:
        return [row[result["chart"]["value"]] for row in result["table"]]
    if result["table"]:
        return [row["relative"] for row in result["table"] if row["relative"] is not None]
    return list(result["summary"].get("values", {}).values()) or [result["summary"]["value"]]


@pytest.mark.parametrize("name", RECIPES)
def test_recipe(name, demo, by_pandas, capsys, monkeypatch):
    command, _, request = RECIPES[name].replace("\\\n", " ").partition("<<'JSON'")
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(request.removesuffix("JSON\n").encode()))
    )
    if "QQQ" in command:
        qqq = Market.from_frame(by_pandas.days, PROFILES["stock"])
        monkeypatch.setattr(Store, "load", lambda _, symbol: qqq)
    if "'ES'" in command:
        es = Market.from_frame(by_pandas.es.tz_localize(demo.instrument.timezone), BUILT_IN["ES"])
        monkeypatch.setattr(Store, "load", lambda _, symbol: es if symbol == "ES" else demo)
    result = json.loads(barb(capsys, *shlex.split(command)[1:], "--json").out)
    expected = list(getattr(by_pandas, "_".join(re.findall(r"\w+", name.lower())))())
    assert expected
    assert figures(result, "MNQ" in command or "QQQ" in command) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("name", PORTFOLIOS)
def test_portfolio_recipe(name, capsys, monkeypatch):
    days, symbols = sessions("2021-01-01", "2023-12-31"), ["SPY", "QQQ", "IWM", "TLT", "GLD"]
    funds = {symbol: fund(days, seed) for seed, symbol in enumerate(symbols)}
    monkeypatch.setattr(Store, "load", lambda _, symbol: stock(symbol, funds[symbol]))
    closes = pd.DataFrame({symbol: adjusted(f) for symbol, f in funds.items()})
    opens = closes * pd.DataFrame({symbol: f.open / f.close for symbol, f in funds.items()})
    closes, opens = closes.resample("MS").last(), opens.resample("MS").first()
    gains = opens.shift(-1).fillna(closes) / opens - 1  # from each month's open to the next's
    momentum = (closes / closes.shift(6)).rank(axis=1, ascending=False)
    weights, equity, deposit = {
        "60/40, rebalanced monthly": (0 * closes + [0.6, 0, 0, 0.4, 0], 100_000, 0),
        "The best two of five by momentum": (0.5 * (momentum <= 2), 100_000, 0),
        "Each fund above its 10-month average": (
            0.2 * (closes > closes.rolling(10).mean()),
            100_000,
            0,
        ),
        "$1,000 a month": (0 * closes + [1, 0, 0, 0, 0], 0, 1000),
    }[name]
    for gain in (weights.shift() * gains).sum(axis=1)[1:]:
        equity = (equity + deposit) * (1 + gain)
    words = shlex.split(PORTFOLIOS[name].replace("\\\n", " "))[1:]
    result = json.loads(barb(capsys, *words, "--json").out)
    assert result["metrics"]["final_equity"] == pytest.approx(equity)
