"""Trade for trade against backtesting.py, on that package's own sample data.

These strategies stay clear of where the two differ on purpose. Unlike Barb, backtesting.py:

- enters at the next open, also on a condition that is known at this one
- fixes a stop or target when the order is placed, and not at a distance from the fill
- enters and then leaves where the open is past a stop or target; Barb skips the signal
- mostly puts off a stop or target on a resting entry's bar, and rests the entry until cancelled
- leaves out a trade that is open at the end, and counts a part that leaves as a trade of its own
- includes the commission in a percent size
- takes Sharpe and Sortino from the compounded mean return, and buy and hold from after warm-up
"""

import warnings

import pytest

from barb.backtest import run_backtest

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import backtesting
    from backtesting.test import EURUSD, GOOG


def mean(prices, n):
    return prices.s.rolling(n).mean().round(10).to_numpy()


class Rule(backtesting.Strategy):
    def init(self):
        close = self.data.Close
        self.fast, self.slow = mean(close, 10), mean(close, 30)
        self.highest = self.data.High.s.rolling(20).max().to_numpy()
        self.lowest = self.data.Low.s.rolling(20).min().to_numpy()

    def next(self):
        for order in self.orders:
            if not order.is_contingent:
                order.cancel()  # Barb's entry orders last one bar
        self.act(len(self.data) - 1, self.data.Close[-1])

    def crossed(self, now, sign):
        before, after = sign * (self.fast - self.slow)[now - 1 : now + 1]
        return before <= 0 < after


class CrossInAndOut(Rule):
    barb = {
        "entry": "crossover(sma(close, 10), sma(close, 30))",
        "direction": "long",
        "exit_when": "crossunder(sma(close, 10), sma(close, 30))",
    }

    def act(self, now, close):
        if self.crossed(now, -1):
            self.position.close()
        elif self.crossed(now, 1) and not self.position:
            self.buy(size=1)


class StopAndReverse(Rule):
    barb = [
        CrossInAndOut.barb,
        {
            "entry": CrossInAndOut.barb["exit_when"],
            "direction": "short",
            "exit_when": CrossInAndOut.barb["entry"],
        },
    ]

    def act(self, now, close):
        for sign, enter in ((1, self.buy), (-1, self.sell)):
            if self.crossed(now, sign):
                self.position.close()
                enter(size=1)


class LongBracket(Rule):
    barb = {
        "entry": CrossInAndOut.barb["entry"],
        "direction": "long",
        "stop_price": "at_entry(donchian_lower(20)) * 0.999",
        "exit_target": "at_entry(close * 2 - donchian_lower(20) * 0.999)",
    }

    def act(self, now, close):
        if self.crossed(now, 1) and not self.position:
            stop = self.lowest[now] * 0.999
            self.buy(size=1, sl=stop, tp=close * 2 - stop)


class ShortBracket(Rule):
    barb = {
        "entry": CrossInAndOut.barb["exit_when"],
        "direction": "short",
        "stop_price": "at_entry(donchian_upper(20)) * 1.001",
        "exit_target": "close * 2 - at_entry(donchian_upper(20)) * 1.001",
    }

    def act(self, now, close):
        if self.crossed(now, -1) and not self.position:
            stop = self.highest[now] * 1.001
            self.sell(size=1, sl=stop, tp=close * 2 - stop)


class BreakoutOnAStopOrder(Rule):
    barb = {
        "entry": "close > sma(close, 10) and sma(close, 30) > 0",
        "direction": "long",
        "entry_stop": "donchian_upper(20)",
        "exit_when": "close <= sma(close, 10)",
    }

    def act(self, now, close):
        if close <= self.fast[now]:
            self.position.close()
        elif self.slow[now] > 0 and not self.position:
            self.buy(size=1, stop=self.highest[now])


class DipOnALimitOrder(Rule):
    barb = {
        "entry": "close < sma(close, 10)",
        "direction": "long",
        "entry_limit": "low",
        "exit_when": "close >= sma(close, 10)",
    }

    def act(self, now, close):
        if close >= self.fast[now]:
            self.position.close()
        elif close < self.fast[now] and not self.position:
            self.buy(size=1, limit=self.data.Low[-1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("bars", "timeframe"), [(GOOG, "daily"), (EURUSD, "1h")], ids=["GOOG", "EURUSD"]
)
@pytest.mark.parametrize("rule", Rule.__subclasses__(), ids=lambda rule: rule.__name__)
def test_the_same_trades(rule, bars, timeframe):
    theirs = backtesting.Backtest(bars, rule, cash=1e9).run()["_trades"]
    ours = run_backtest(bars.rename(columns=str.lower), rule.barb, timeframe=timeframe).trades
    closed = [trade for trade in ours if trade.exit_reason != "end"]
    assert len(closed) >= 10
    assert [(t.entry_time, t.exit_time, t.direction == "long") for t in closed] == list(
        zip(theirs.EntryTime, theirs.ExitTime, theirs.Size > 0, strict=True)
    )
    assert [t.entry_price for t in closed] == pytest.approx(list(theirs.EntryPrice), abs=1e-9)
    assert [t.exit_price for t in closed] == pytest.approx(list(theirs.ExitPrice), abs=1e-9)


class AllIn(backtesting.Strategy):
    """Dips, bought with nearly all the equity."""

    share = 0.95
    barb = {
        "entry": "close < sma(close, 10) * 0.98",
        "direction": "long",
        "entry_at": "close",
        "exit_when": "close > sma(close, 10)",
        "exit_at": "close",
        "position": "95%",
    }

    def init(self):
        self.average = mean(self.data.Close, 10)

    def next(self):
        close, average = self.data.Close[-1], self.average[len(self.data) - 1]
        if close > average:
            self.position.close()
        elif close < average * 0.98 and not self.position:
            self.buy(size=self.share)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("at_close", [True, False], ids=["at the close", "at the next open"])
def test_the_same_compounding(at_close):
    theirs = backtesting.Backtest(GOOG, AllIn, cash=50_000, trade_on_close=at_close).run()
    rules = AllIn.barb | ({} if at_close else {"entry_at": "auto", "exit_at": "open"})
    ours = run_backtest(GOOG.rename(columns=str.lower), rules, capital=50_000)
    trades = theirs["_trades"]
    assert len({trade.quantity for trade in ours.trades}) > 30
    assert [(t.entry_time, t.exit_time, t.quantity) for t in ours.trades] == list(
        zip(trades.EntryTime, trades.ExitTime, trades.Size, strict=True)
    )
    assert [t.pnl_money for t in ours.trades] == pytest.approx(list(trades.PnL), abs=1e-5)
    assert list(50_000 + ours.marks.money) == pytest.approx(list(theirs["_equity_curve"].Equity))
    assert ours.metrics.return_pct == pytest.approx(theirs["Return [%]"])
    assert ours.metrics.max_drawdown_pct == pytest.approx(-theirs["Max. Drawdown [%]"])
