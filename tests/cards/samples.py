"""Small synthetic cards, and the synthetic bars that their trades were taken on."""

import random
from collections import Counter
from datetime import date, datetime, timedelta
from functools import cache
from itertools import accumulate

from barb.contract.backend import BackendError, Candle, Candles
from barb.tools import run_tool
from barb.tools.base import ToolContext
from tests.bars import futures_hours, jumpy_walk, market_of

MINUTES = {"1m": 1, "5m": 5, "15m": 15, "30m": 30, "1h": 60, "daily": 390}
DAYS = [day for n in range(364) if (day := date(2024, 1, 2) + timedelta(n)).weekday() < 5]
REVISION = "r1"


def _tick(price):
    return round(price * 4) / 4


@cache
def minute_bars(day):
    """390 one-minute bars from 09:30, as (time, open, high, low, close)."""
    rng = random.Random(day.toordinal())
    price = 17_000 + 4 * DAYS.index(day) + _tick(rng.uniform(-40, 40))
    start = datetime.fromisoformat(f"{day}T09:30:00-05:00")
    bars = []
    for minute in range(390):
        close = price + _tick(rng.uniform(-6, 6))
        high, low = (
            max(price, close) + _tick(rng.random() * 3),
            min(price, close) - _tick(rng.random() * 3),
        )
        bars.append(((start + timedelta(minutes=minute)).isoformat(), price, high, low, close))
        price = close
    return bars


def candles(request, revision=REVISION):
    size = MINUTES[request.timeframe or "1m"]
    places = [n for n, day in enumerate(DAYS) if request.first_day <= str(day) <= request.last_day]
    if not places:
        raise BackendError(f"SYNTH has no bars on {request.first_day}.")
    extra = min(30, -(-request.margin * size // 390))
    found = []
    for day in DAYS[max(0, places[0] - extra) : places[-1] + extra + 1]:
        for start in range(0, 390, size):
            times, opens, highs, lows, closes = zip(
                *minute_bars(day)[start : start + size], strict=True
            )
            found.append(
                Candle(
                    time=times[0] if size < 390 else str(day),
                    day=str(day),
                    open=opens[0],
                    high=max(highs),
                    low=min(lows),
                    close=closes[-1],
                    volume=round(250 * (max(highs) - min(lows))),
                )
            )
    return Candles(
        timeframe=request.timeframe or "1m",
        timeframes=list(MINUTES),
        session="RTH",
        tick=0.25,
        data_revision=revision,
        candles=found,
    )


@cache
def market():
    """Five days of synthetic minutes, nights included, for the real engine."""
    bars = jumpy_walk(futures_hours(5, "1min"), seed=4, start=17_000)
    return market_of(bars, tick=0.25, point_value=20)


def engine_trade():
    """A card whose one table holds trades that the real engine can explain."""
    strategy = {
        "entry": "close > vwap and crossover(close, ema(close, 9))",
        "direction": "long",
        "trailing_stop": 8,
        "contracts": 2,
        "scale_out": [{"percent": 50, "take_profit": "1R"}],
    }
    tool_input = {"strategy": strategy, "timeframe": "5m"}
    made = run_tool("run_backtest", tool_input, ToolContext(market())).card.to_json()
    trades = made["blocks"][3]
    trades["rows"] = [row for row in trades["rows"] if "," in row["exits"]]
    return card(trades, request=made["request"])


def _short_from_the_open(day):
    bars = minute_bars(day)
    entry = bars[0][1]
    stop, target = entry + 20, entry - 35
    time, price, reason = bars[-1][0], bars[-1][4], "timeout"
    for moment, _, high, low, _ in reversed(bars):
        if high >= stop or low <= target:
            time, price, reason = (
                (moment, stop, "stop") if high >= stop else (moment, target, "target")
            )
    return {
        "entry_date": str(day),
        "exit_date": str(day),
        "direction": "short",
        "entry_price": float(entry),
        "exit_price": float(price),
        "pnl": float(entry - price),
        "exit_reason": reason,
        "bars_held": 1,
        "entry_time": bars[0][0],
        "exit_time": time,
        "stop": float(stop),
        "target": float(target),
    }


@cache
def trades():
    return [_short_from_the_open(day) for day in DAYS[5::6]]


def request(tool, tool_input, symbol="SYNTH"):
    return {"tool": tool, "symbol": symbol, "input": tool_input, "data_revision": REVISION}


def table(rows, title=None):
    return {"type": "table", "columns": list(rows[0]), "rows": rows, "title": title}


def card(*blocks, title="Synthetic", **rest):
    return {"title": title, "blocks": list(blocks), **rest}


def metrics():
    pnls = [trade["pnl"] for trade in trades()]
    won, lost = [p for p in pnls if p > 0], [p for p in pnls if p < 0]
    drawdown = -min(row["drawdown"] for row in equity()["data"])
    figures = {
        "Trades": f"{len(pnls)}",
        "Win Rate": f"{len(won) / len(pnls):.1%}",
        "PF": f"{sum(won) / -sum(lost):.2f}",
        "Total P&L": f"{sum(pnls):+,.1f}",
        "Avg Win": f"{sum(won) / len(won):+.1f}",
        "Avg Loss": f"{sum(lost) / len(lost):+.1f}",
        "Max DD": f"{drawdown:.1f}",
        "Recovery": f"{sum(pnls) / drawdown:.2f}",
        "Expectancy": f"{sum(pnls) / len(pnls):+.1f}",
        "Total $": f"{20 * sum(pnls):+,.0f}",
    }
    items = [{"label": label, "value": value} for label, value in figures.items()]
    items[3]["color"] = "green" if sum(pnls) > 0 else "red"
    return {"type": "metrics-grid", "items": items}


def equity():
    totals = list(accumulate(trade["pnl"] for trade in trades()))
    return {
        "type": "area-chart",
        "x_key": "date",
        "series": [
            {"key": "equity", "label": "Equity", "style": "line"},
            {"key": "drawdown", "label": "Drawdown", "style": "area", "color": "red"},
        ],
        "data": [
            {"date": trade["exit_date"], "equity": total, "drawdown": total - max(0, peak)}
            for trade, total, peak in zip(trades(), totals, accumulate(totals, max), strict=True)
        ],
    }


def exits():
    items = []
    for reason in sorted({trade["exit_reason"] for trade in trades()}):
        pnls = [trade["pnl"] for trade in trades() if trade["exit_reason"] == reason]
        detail = f"{len(pnls)} trades (W:{sum(p > 0 for p in pnls)} L:{sum(p < 0 for p in pnls)})"
        items.append({"label": reason.title(), "value": sum(pnls), "detail": detail})
    return {"type": "horizontal-bar", "items": sorted(items, key=lambda item: -item["value"])}


def old_backtest(title="Synthetic fade", **changes):
    """Without the typed keys, as the first release saved it."""
    strategy = {"entry": "gap > 50", "direction": "short", "stop_loss": 20, "take_profit": 35}
    tool_input = {"strategy": strategy | changes, "title": title, "period": "2024"}
    return card(
        metrics(),
        equity(),
        exits(),
        table(trades(), "trades"),
        title=f"{title} · {len(trades())} trades",
        notes=[
            "Daily RTH bars of synthetic data, filled on 1m bars.",
            "Entered at the signal day's open.",
            "No costs were charged.",
        ],
        request=request("run_backtest", tool_input),
    )


def measure(label, unit=None, decimals=None, *, gain=False):
    return {"label": label, "unit": unit, "decimals": decimals, "gain": gain}


PNL = measure("P&L", "pts", 2, gain=True)
IN_R = measure("result", "R", gain=True)
WARNING = "One minute later the entry makes +12.5 pts, not +154.2: don't count on the very open."
RULES = [
    "Sells short at the day's open when it gaps up by more than 50 points.",
    "The stop is 20 points above the entry, and the target 35 points below it.",
    "It trades one contract, with no slippage and no commission.",
]


def _ranked_figures():
    grid = metrics()
    more = {"Best Trade": "+35.0", "Worst Trade": "-20.0", "Worst Day": "-20.0", "Sharpe": "0.91"}
    grid["items"] += [{"label": label, "value": value} for label, value in more.items()]
    for item in grid["items"]:
        label = item["label"]
        main = label in ("Trades", "Win Rate", "PF", "Max DD", "Expectancy")
        item["rank"] = "headline" if label == "Total P&L" else "main" if main else "detail"
        if label not in ("Trades", "Win Rate", "PF", "Recovery", "Total $", "Sharpe"):
            item["unit"] = "pts"
    return grid


def _months():
    totals = Counter()
    for trade in trades():
        totals[date.fromisoformat(trade["exit_date"]).strftime("%b")] += trade["pnl"]
    rows = [{"year": 2024, "month": month, "pnl": pnl} for month, pnl in totals.items()]
    shown = {"detail": True, "measures": {"pnl": PNL}}
    keys = {"x_key": "month", "y_key": "year", "value_key": "pnl"}
    return [{"type": "heatmap", **keys, "rows": rows, **shown}, table(rows, "months") | shown]


def backtest(title="Synthetic fade", **changes):
    old, curve = old_backtest(title, **changes), equity()
    curve["series"].append({"key": "held", "label": "Buy and hold", "quiet": True})
    curve["measures"] = {series["key"]: PNL for series in curve["series"]}
    for row, trade in zip(curve["data"], trades(), strict=True):
        row["held"] = (trade["exit_price"] - trades()[0]["entry_price"]) / 4
    bars = exits() | {"measures": {"value": PNL}}
    for item in bars["items"]:
        item["detail"] = item["detail"].replace("1 trades", "1 trade")
    names = {"entry_time": "Entered", "direction": "Side", "exit_reason": "Exit"}
    listed = table(trades(), "trades") | {
        "leading": ["entry_time", "direction", "pnl", "exit_reason", "entry_price", "exit_price"],
        "measures": {"pnl": PNL} | {key: measure(label) for key, label in names.items()},
    }
    in_r = Counter(trade["pnl"] // 10 / 2 for trade in trades())
    spread = histogram({n / 2: in_r[n / 2] for n in range(-2, 4)}, 0.5, -1, IN_R)
    return old | {
        "blocks": [_ranked_figures(), curve, bars, listed, *_months(), spread | {"detail": True}],
        "subject": title,
        "headline": "Made +154.2 pts in 43 trades, and fell 80.0 pts at worst.",
        "notes": [WARNING, *old["notes"]],
        "note_kinds": ["warning", "assumption", "assumption", "assumption"],
        "rules": RULES,
    }


def histogram(counts, width, median, of):
    return bars_by("bin", counts, "count") | {
        "bin_width": width,
        "mark": {"label": "median", "value": median},
        "measures": {"bin": of, "count": measure("count")},
    }


def ranges():
    counts = [2, 14, 41, 66, 52, 31, 18, 9, 4, 0, 0, 1, 0, 2]
    bins = {50 + 25 * n: count for n, count in enumerate(counts)}
    return histogram(bins, 25, 148.25, measure("range", "pts"))


def sizes(hours=range(9, 16)):
    """A statistic with no sign, by weekday and hour. Friday's last hour is thin."""
    rows = [
        {"dow": day, "hour": h, "mean_range": 20 + 3.1 * n + 110 / (1 + abs(h - 10)), "thin": False}
        for n, day in enumerate(["Mon", "Tue", "Wed", "Thu", "Fri"])
        for h in hours
    ]
    rows[-1] |= {"mean_range": 410, "thin": True}
    keys = {"x_key": "hour", "y_key": "dow", "value_key": "mean_range", "thin_key": "thin"}
    measures = {"mean_range": measure("mean range", "pts", 1), "dow": measure("day")}
    return {"type": "heatmap", **keys, "rows": rows, "measures": measures}


def statistic(usual=54):
    item = {"label": "gap_filled", "value": "58%", "number": 58}
    item["remark"] = f"of 31 (41 to 74%); {usual}% on all days"
    item["doubt"] = {"low": 41, "high": 74, "usual": usual}
    return {"type": "metrics-grid", "items": [item]}


def odds_by_day():
    figures = [("Mon", 61.5, 48, 74), ("Tue", 44, 31, 58), ("Wed", 90, 60, 98)]
    rows = [dict(zip(("dow", "up", "low", "high"), row, strict=True)) for row in figures]
    rows[-1]["thin"] = True
    shown = {"thin_key": "thin", "measures": {"up": measure("closed up", "%", 1)}}
    keys = {"category_key": "dow", "value_key": "up", "low_key": "low", "high_key": "high"}
    chart = {"type": "bar-chart", **keys, "rows": rows}
    return [chart | shown, table(rows) | shown]


def over_time():
    rows = [
        {"date": time[:16].replace("T", " "), "close": close}
        for day in DAYS[:6]
        for time, *_, close in minute_bars(day)[::15]
    ]
    series, measures = [{"key": "close", "label": "close"}], {"close": measure("close")}
    keys = {"x_key": "date", "series": series, "measures": measures}
    return {"type": "area-chart", **keys, "data": rows}


def _account(series, rows):
    measures = {each["key"]: measure(each["label"], "$", 0, gain=True) for each in series}
    keys = {"x_key": "day", "series": series, "measures": measures}
    return {"type": "area-chart", **keys, "data": rows}


def _walk(seed):
    rng = random.Random(seed)
    return list(accumulate((round(rng.gauss(45, 260)) for _ in range(40)), initial=0))


def paths():
    walks = {f"p{n}": _walk(n) for n in range(6)}
    series = [{"key": key, "label": "attempts", "quiet": True} for key in walks]
    rows = [{"day": n, "floor": -2000} | {k: w[n] for k, w in walks.items()} for n in range(41)]
    return _account([*series, {"key": "floor", "label": "floor", "color": "red"}], rows)


def cone():
    rows = [
        {"day": n, "low": 45 * n - 420 * n**0.5, "high": 45 * n + 420 * n**0.5, "real": real}
        for n, real in enumerate(_walk(3))
    ]
    band = {"key": "high", "low_key": "low", "label": "9 in 10", "style": "area"}
    return _account([{"key": "real", "label": "so far"}, band], rows)


def bars_by(key, values, value_key="mean_gap"):
    rows = [{key: name, value_key: value} for name, value in values.items()]
    return {"type": "bar-chart", "category_key": key, "value_key": value_key, "rows": rows}


def weekdays():
    return bars_by("dow", {"Mon": 12.4311, "Tue": 3.25, "Wed": -6.8, "Thu": 8.1, "Fri": -1.05})


def hours():
    return bars_by(
        "hour", {h: 900 + 40 * h + 9000 / (1 + abs(h - 10)) for h in range(24)}, "volume"
    )


def days():
    rows = []
    for n, day in enumerate(DAYS[:6]):
        bars = minute_bars(day)
        note = ["", "гэп вверх", "窓開け", "[bold]as typed", None, "=1+1"][n]
        prices = {"open": float(bars[0][1]), "close": bars[-1][4]}
        rows.append({"date": str(day), "note": note, "up": bars[-1][4] > bars[0][1], **prices})
    return card(table(rows), request=request("run_query", {"query": {"session": "RTH"}}))


def lines(count):
    walks = [
        list(accumulate(rng.uniform(-40, 44) + 2 * (3 - n) for _ in DAYS[::2]))
        for n, rng in enumerate(map(random.Random, range(count)))
    ]
    return {
        "type": "area-chart",
        "x_key": "date",
        "series": [{"key": f"s{n}", "label": f"stop {10 * n + 10}"} for n in range(count)],
        "data": [
            {"date": str(day), **{f"s{n}": round(walk[row], 2) for n, walk in enumerate(walks)}}
            for row, day in enumerate(DAYS[::2])
        ],
    }


def heatmap(stops=(10, 20, 30, 40, 50, 60), targets=(20, 40, 60, 80, 100)):
    rows = [
        {
            "stop": stop,
            "target": target,
            "pnl": 1250.5 - 31 * abs(stop - 30) - 22 * abs(target - 60),
        }
        for stop in stops
        for target in targets
    ]
    rows[0]["pnl"] = None
    keys = {"x_key": "stop", "y_key": "target", "value_key": "pnl"}
    marked = {"stop": 30, "target": 60}
    return {"type": "heatmap", **keys, "rows": rows, "marked": marked, "title": "P&L in points"}
