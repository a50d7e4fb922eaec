"""Instruments, their bars, and the calendar that every tool shares."""

from barb.market.instruments import Instrument
from barb.market.market import Market

__all__ = ["Instrument", "Market"]
