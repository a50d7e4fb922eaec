"""What a strategy may know of its own trade and account.

Only the fill loop has these values (see backtest/programs.py), so on whole arrays they are unknown.
"""

import numpy as np

from barb.expressions.registry import Anything, Function, Number, Price, Reads
from barb.expressions.scope import Scope

_TRADE = "The trade, in a strategy's exits, levels and adds"
_ACCOUNT = "The account, in a strategy's entries and sizes too"


def _number(scope: Scope) -> Number:
    return np.broadcast_to(np.nan, scope.size)


def _price(scope: Scope) -> Price:
    return _number(scope)


for name, compute, phrase, description in [
    ("entry_price", _price, "the entry price", "The trade's average price."),
    ("last_fill", _price, "the last fill", "The price of its entry or latest add."),
    ("best_price", _price, "the best price since the entry", "The best price since the entry."),
    ("bars_held", _number, "the number of bars held", "Signal bars held; the entry's is 1."),
]:
    Function(_TRADE, phrase, reads=Reads.TRADE, name=name, description=description)(compute)


@Function(_TRADE, "{x} (on the last finished {bar})", role="pointwise", reads=Reads.TRADE)
def follow(x: Anything) -> Anything:
    """In a level: x on the last finished bar, so that the level moves."""
    return x


@Function(_TRADE, "{x} (as at the entry)", role="pointwise", reads=Reads.TRADE)
def at_entry(x: Anything) -> Anything:
    """x as it was at the signal, even if it is a line."""
    return x


for name, phrase, description in [
    ("equity", "the account's equity", "The capital plus the P&L of closed trades."),
    ("day_pnl", "the day's closed P&L", "Money made by the trades closed today."),
    (
        "last_pnl",
        "the last trade's P&L",
        "Money made by the last closed trade; 0 before the first.",
    ),
    ("trades_today", "the number of trades closed today", "Trades closed today."),
    ("losses_today", "the number of losses today", "Trades closed today at a loss."),
]:
    Function(_ACCOUNT, phrase, reads=Reads.ACCOUNT, name=name, description=description)(_number)
