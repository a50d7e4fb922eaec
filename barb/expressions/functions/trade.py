"""What a strategy may know of its own trade and account.

Only the fill loop has these values (see backtest/programs.py), so on whole arrays they are unknown.
"""

import numpy as np

from barb.expressions.registry import Anything, Number, Price, Reads, function
from barb.expressions.scope import Scope

of_trade = function("The trade, in a strategy's exits, levels and adds", reads=Reads.TRADE)
of_levels = function(
    "The trade, in a strategy's exits, levels and adds", role="pointwise", reads=Reads.TRADE
)
of_account = function("The account, in a strategy's entries and sizes too", reads=Reads.ACCOUNT)


def _unknown(scope: Scope) -> Number:
    return np.broadcast_to(np.nan, scope.size)


@of_trade
def entry_price(scope: Scope) -> Price:
    """The trade's average price."""
    return _unknown(scope)


@of_trade
def last_fill(scope: Scope) -> Price:
    """The price of its entry or latest add."""
    return _unknown(scope)


@of_trade
def best_price(scope: Scope) -> Price:
    """The best price since the entry."""
    return _unknown(scope)


@of_trade
def bars_held(scope: Scope) -> Number:
    """Signal bars held; the entry's is 1."""
    return _unknown(scope)


@of_levels
def follow(x: Anything) -> Anything:
    """In a level: x on the last finished bar, so that the level moves."""
    return x


@of_levels
def at_entry(x: Anything) -> Anything:
    """x as it was at the signal, even if it is a line."""
    return x


@of_account
def equity(scope: Scope) -> Number:
    """The capital plus the P&L of closed trades."""
    return _unknown(scope)


@of_account
def day_pnl(scope: Scope) -> Number:
    """Money made by the trades closed today."""
    return _unknown(scope)


@of_account
def last_pnl(scope: Scope) -> Number:
    """Money made by the last closed trade; 0 before the first."""
    return _unknown(scope)


@of_account
def trades_today(scope: Scope) -> Number:
    """Trades closed today."""
    return _unknown(scope)


@of_account
def losses_today(scope: Scope) -> Number:
    """Trades closed today at a loss."""
    return _unknown(scope)
