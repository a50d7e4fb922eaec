"""Instruments, their bars, and the calendar that every tool shares."""

from barb.market.instruments import Instrument
from barb.market.market import Market
from barb.market.store import load_market

__all__ = ["Instrument", "Market", "load_market"]
