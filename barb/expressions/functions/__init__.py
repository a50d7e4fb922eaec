"""Every function of the language. Importing a module here registers its functions."""

# isort: off
# In the order of the reference.
from barb.expressions.functions import basic, bar, calendar, events, windows, patterns  # noqa: F401
from barb.expressions.functions import averages, oscillators  # noqa: F401
from barb.expressions.functions import volatility, trend, aggregates, profile, trade  # noqa: F401
from barb.expressions.registry import FUNCTIONS

__all__ = ["FUNCTIONS"]
