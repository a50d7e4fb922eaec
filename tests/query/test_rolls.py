"""A query over likely rolls gives its figure without them, and warns if that is far off."""

import pytest

from barb.market import Market
from barb.market.instruments import BUILT_IN
from barb.market.market import History
from barb.market.rolls import LikelyRoll
from barb.tools import ToolContext, run_tool
from tests.bars import candles

# Gaps from Tuesday 5 March 2024: -2, -4, +10 (of which the roll is 9), -1 and +3.
BARS = Market.from_frame(candles("100 98 94 104 103 106", "2024-03-04"), BUILT_IN["NQ"])


def said_of_rolls(**query):
    bars = BARS.histories[0].bars
    roll = LikelyRoll(int(bars.time[3]), int(bars.day[3]), 9)
    market = Market(BUILT_IN["NQ"], [History(bars, likely_rolls=(roll,))])
    card = run_tool("run_query", {"query": query}, ToolContext(market)).card
    notes = zip(card.note_kinds, card.notes, strict=True)
    return [(kind, text) for kind, text in notes if "roll" in text]


def test_a_change_of_sign_is_one_warning_with_both_figures():
    assert said_of_rolls(select=["count()", "sum(gap)"]) == [
        (
            "warning",
            "Without the jump at 1 likely contract roll, total gap is -3 pts, not +6 pts: "
            "`barb data rolls NQ --accept` takes it out.",
        )
    ]


@pytest.mark.parametrize(
    ("query", "kind", "words"),
    [
        ({"select": "last(close) - first(open)"}, "warning", "is -3 pts, not 6 pts"),
        ({"from": "weekly", "select": "max(range)"}, "warning", "is 6 pts, not 10 pts"),
        ({"group_by": "dayofweek()", "select": "sum(gap)"}, "warning", "for Thu is +1 pts, not"),
        ({"where": "gap > 2"}, "warning", "1 of these 2 days would not be listed"),
        ({"select": "count(gap < 5)"}, "assumption", "is 5, not 4."),
    ],
)
def test_the_other_figure(query, kind, words):
    [(its_kind, text)] = said_of_rolls(**query)
    assert its_kind == kind
    assert words in text


@pytest.mark.parametrize(
    "query",
    [
        {"select": "mean(range)"},
        {"select": "pct(gap > 0)"},
        {"select": "mean(prev(close))"},
        {"select": "sum(gap)", "period": "2024-03-08:"},
    ],
)
def test_nothing_is_said_where_the_roll_changes_nothing(query):
    assert said_of_rolls(**query) == []
