"""Bars from Yahoo Finance and Binance."""
