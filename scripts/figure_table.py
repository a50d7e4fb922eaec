"""Writes docs/figures.md from the table of figures."""

from barb.ledger.metrics import FIGURES

HEAD = """\
# Figures

What each figure on a card means, and its key under `metrics` in `--json`. `make docs` writes this
page.

The account is marked at each trading day's last close. The curve starts at zero, and has a point at
each mark and at each exit that leaves the account flat. P&L by day, month and year goes by the
marks.

| On a card | Key | Unit | Meaning |
|---|---|---|---|
"""
FOOT = """
A figure in points is for one contract, after costs. It has a twin in money for all the contracts,
such as `total_pnl_money`, and so do the ratios made from it. With one fixed size and no `capital`,
cards lead with points. Otherwise they show, rank and test in money. A ratio with nothing under it
is infinite if there is a profit, and otherwise 0.

Return and the figures after it need `capital`. A year is 365.25 days. Sharpe and Sortino take every
trading day's return, flat days included, and are scaled by the root of 252, or of 365 for a market
that never shuts. Sharpe divides by the sample deviation, and Sortino by the root mean square of the
losses over all days.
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
