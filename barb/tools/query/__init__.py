"""run_query's cards and summaries, with a file for each shape of result: totals, groups, rows."""

from barb.tools.query.tool import TOOL, QueryRequest

__all__ = ["TOOL", "QueryRequest"]
