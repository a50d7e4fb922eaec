"""Questions about bars: filter, group and aggregate them."""

from barb.query.request import Query
from barb.query.result import QueryResult, execute

__all__ = ["Query", "QueryResult", "execute"]
