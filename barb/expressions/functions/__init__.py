"""Every function of the language. Importing a module here registers its functions."""

# isort: off
# In the order of the reference.
from barb.expressions.functions import basic, bar, calendar, events, windows  # noqa: F401
from barb.expressions.functions import averages, indicators, aggregates, profile, trade  # noqa: F401
from barb.expressions.registry import FUNCTIONS

__all__ = ["FUNCTIONS"]
