"""The one list of tools. Each is the package `barb.tools.<command>`, whose `tool.py` has a `TOOL`.

It imports none of them, so that `barb --help` is quick.
"""

TOOL_SUMMARIES = {
    "today": "See the trading day's levels, events, odds and orders.",
    "report": "Run a ready-made report, such as gap fill.",
    "query": "Filter, group and aggregate the bars.",
    "backtest": "Backtest a strategy.",
    "compare": "Put 2 to 8 strategies side by side.",
    "sweep": "Try a grid of settings, and check the best on unseen days.",
    "stress": "Test whether a backtest is an edge or luck.",
    "challenge": "Find the chance of passing a funded-account evaluation.",
    "scan": "Run one backtest on many symbols, each alone.",
    "review": "Review the trades that you really made.",
    "portfolio": "Backtest several holdings in one account, by weights.",
    "playbook": "Watch saved strategies on days that they have never seen.",
}
