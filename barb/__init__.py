"""Barb: queries and backtests on a trader's own bars, and an assistant that calls them."""
