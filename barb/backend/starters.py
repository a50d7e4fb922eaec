"""What an empty chat suggests, in order: bars, then a report, then the trader's own trades."""

from barb.contract.backend import Starter

# The levels suit DEMO's prices.
_ON_DEMO = {
    "Does fading a gap up of over 50 points pay?": (
        '/backtest short "gap > 50" --stop-loss 20 --exit-target "prev(close)" --period 2024'
        ' --title "Gap fade"'
    ),
    "Which weekday has the widest range?": (
        '/query --map dow="dayofweek()" --group-by dow --select "mean(range)"'
        ' --title "Range by weekday"'
    ),
    "Which were the ten worst days?": (
        '/query --map change="change_pct(close)" --sort change --limit 10 --title "Ten worst days"'
    ),
    "Is buying after two red days an edge, or luck?": (
        '/stress long "streak(red) >= 2" --exit-bars 1 --title "After two red days"'
    ),
}
_ON_REAL_BARS = {
    "What are today's levels, events and odds?": "/today",
    "How often does yesterday's high or low break?": "/report yesterday",
    "Pick another ready-made report": "/report",
}
_TRADES = "bring your own trades, and /review them"

STARTERS = [
    *(Starter(kind="synthetic", line=line, about=about) for about, line in _ON_DEMO.items()),
    *(Starter(kind="real", line=line, about=about) for about, line in _ON_REAL_BARS.items()),
    Starter(kind="tip", line="/report", about="then pick a statistic, such as gap fill"),
    Starter(kind="tip", line="/trades FILE", about=_TRADES, needs="data"),
    Starter(kind="tip", line="/backtest", about="fill in a strategy and run it"),
]
