"""What a strategy may know of its own trade and account.

Only the fill loop has these values (see backtest/programs.py), so on whole arrays they are unknown.
"""

from dataclasses import replace

import numpy as np

from barb.expressions.kinds import Kind
from barb.expressions.registry import FUNCTIONS, Anything, Number, Reads, describe, function
from barb.expressions.scope import Scope

_TRADE = "The trade, in a strategy's exits, levels and adds"
_ACCOUNT = "The account, in a strategy's entries and sizes too"


def _unknown(scope: Scope) -> Number:
    return np.broadcast_to(np.nan, scope.size)


def _value(group: str, name: str, description: str, kind: Kind = Kind.NUMBER) -> None:
    reads = Reads.TRADE if group == _TRADE else Reads.ACCOUNT
    unknown = describe(_unknown, group, role="rowwise", reads=reads)
    FUNCTIONS[name] = replace(unknown, name=name, description=description, result=kind)


_value(_TRADE, "entry_price", "The trade's average price.", Kind.PRICE)
_value(_TRADE, "last_fill", "The price of its entry or latest add.", Kind.PRICE)
_value(_TRADE, "best_price", "The best price since the entry.", Kind.PRICE)
_value(_TRADE, "bars_held", "Signal bars held; the entry's is 1.")


@function(_TRADE, role="pointwise", reads=Reads.TRADE)
def follow(x: Anything) -> Anything:
    """In a level: x on the last finished bar, so that the level moves."""
    return x


@function(_TRADE, role="pointwise", reads=Reads.TRADE)
def at_entry(x: Anything) -> Anything:
    """x as it was at the signal, even if it is a line."""
    return x


_value(_ACCOUNT, "equity", "The capital plus the P&L of closed trades.")
_value(_ACCOUNT, "day_pnl", "Money made by the trades closed today.")
_value(_ACCOUNT, "last_pnl", "Money made by the last closed trade; 0 before the first.")
_value(_ACCOUNT, "trades_today", "Trades closed today.")
_value(_ACCOUNT, "losses_today", "Trades closed today at a loss.")
