"""Every function of the language. Importing a module here registers its functions."""

# isort: off
# In the order of the reference.
from barb.expressions.functions import basic, bar, calendar, windows, patterns  # noqa: F401
from barb.expressions.functions import averages, oscillators, volatility, trend  # noqa: F401
from barb.expressions.functions import aggregates  # noqa: F401
from barb.expressions.registry import FUNCTIONS

__all__ = ["FUNCTIONS"]
