import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.journal.commands import COMMANDS
from barb.market import Market
from barb.market.instruments import BUILT_IN
from barb.market.store import Store
from barb.settings import load_settings
from barb.tools import ToolContext, run_tool
from barb.tools.review.request import Reviewed, ReviewRequest
from tests.assistant.fixtures import api, backend, chat

__all__ = ["api", "backend", "chat"]

HEADER = "time,symbol,side,quantity,price,fee,account,effect"


class Trader:
    """Imports and reviews in an empty home. `markets` stand in for stored bars."""

    def __init__(self, folder, demo):
        self.folder, self.demo, self.markets = folder, demo, {}

    def run(self, *words):
        return run_data_command([str(word) for word in words], load_settings(), None, COMMANDS)

    def bring(self, text, *flags, name="fills.csv"):
        path = self.folder / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.run("import", path, *flags)

    def fills(self, *rows, name="fills.csv", symbol="NQH4"):
        """From `03-04 09:30:00 +2 100`, in New York in 2024; then the fee, account and effect."""
        lines = []
        for row in rows:
            day, clock, quantity, price, *rest = row.split()
            side = "sell" if quantity[0] == "-" else "buy"
            rest = ",".join([*rest, "", "", ""][:3])
            lines.append(f"2024-{day} {clock},{symbol},{side},{quantity[1:]},{price},{rest}")
        return self.bring("\n".join([HEADER, *lines]), "--tz", "America/New_York", name=name)

    def bars(self, *candles, start="2024-03-04 09:30"):
        """NQ's minutes, each an open, a high, a low and a close."""
        times = pd.date_range(start, periods=len(candles), freq="min", tz="America/New_York")
        frame = pd.DataFrame(candles, times, ["open", "high", "low", "close"], dtype=float)
        self.markets["NQ"] = Market.from_frame(frame.assign(volume=1.0), BUILT_IN["NQ"])

    def market(self, symbol):
        return self.markets.get(symbol) or Store(load_settings()).load(symbol)

    def tool(self, name="review_trades", tried=frozenset(), **given):
        return run_tool(name, given, ToolContext(self.demo, tried=tried, others=self.market))

    def ledger(self, **given):
        context = ToolContext(self.demo, others=self.market)
        return Reviewed(ReviewRequest(**given), context).trading.ledger

    def trades(self, *columns, **given):
        rows = self.tool(**given).details()["trades"]
        return [
            tuple(row[name] for name in columns) if columns[1:] else row[columns[0]] for row in rows
        ]


@pytest.fixture
def trader(tmp_path, demo):
    return Trader(tmp_path, demo)
