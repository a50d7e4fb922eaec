"""Bars from Yahoo Finance, Binance and Databento."""
