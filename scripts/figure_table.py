"""Writes docs/figures.md from the table of figures."""

from barb.ledger.metrics import FIGURES

HEAD = """\
# Figures

What each figure on a card means, and its key under `metrics` in [`--json`](scripts.md). `make docs`
writes this page.

| On a card | Key | Unit | Meaning |
|---|---|---|---|
"""
FOOT = """
Points are for one contract, after costs. Each figure in points has a twin in money for all the
contracts, such as `total_pnl_money`. Cards lead with money when sizes vary or you give `capital`.

P&L by day, month and year counts open trades at each day's close.

Return and the figures after it need `capital`. Sharpe and Sortino count every trading day, flat
ones too. Their year has 252 days, or 365 for a market that never shuts. A ratio with nothing
under it is infinite if there is a profit, and otherwise 0.
"""
UNITS = {"pnl": "points", "ratio": "", "count": ""}


def page() -> str:
    rows = (
        f"| {each.label} | `{key}` | {UNITS.get(each.unit, each.unit)} | {each.meaning} |\n"
        for key, each in FIGURES.items()
    )
    return HEAD + "".join(rows) + FOOT


if __name__ == "__main__":
    print(page(), end="")
