"""Small synthetic cards, and the synthetic bars that their trades were taken on."""

import random
from datetime import date, datetime, timedelta
from functools import cache
from itertools import accumulate

from barb.contract.backend import BackendError, Candle, Candles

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
                    volume=1250 * len(times),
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


def backtest(title="Synthetic fade", **changes):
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
