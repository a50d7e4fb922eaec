"""What a query's card shows, and what Claude is told of it."""

import json

import numpy as np
import pandas as pd
import pytest

from barb.tools import ToolContext, run_tool
from barb.tools.query import styles
from tests.bars import candles, futures_hours, jumpy_walk, market_of

# Monday 1 to Tuesday 9 January 2024. Gaps: unknown, +2, -1, +4, 0, -3, +2.
WEEK = candles("10 12 11 15 15 12 14")
UP, DOWN = "10/12/10/12 ", "10/10/8/8 "
# 31 days that open at 20, of which 18 are green; then 69 at 10, of which 36 are.
ODDS = candles("20/22/20/22 " * 18 + "20/20/18/18 " * 13 + UP * 36 + DOWN * 33)
YEAR = jumpy_walk(pd.bdate_range("2023-01-02", periods=260), seed=3)


def asked(frame=WEEK, **query):
    result = run_tool("run_query", {"query": query}, ToolContext(market_of(frame)))
    json.dumps(result.card.to_json(), allow_nan=False)
    return result


def notes(result, kind):
    card = result.card
    return [text for text, its in zip(card.notes, card.note_kinds, strict=True) if its == kind]


def test_odds_come_with_their_range_and_the_usual_figure():
    result = asked(ODDS, where="open > 15", select={"green": "pct(green)"})
    [metric] = result.card.blocks[0].items
    assert (metric.label, metric.value) == ("Green", "58%")
    assert metric.remark == "of 31 days (41 to 74%); 54% on all days"
    assert (metric.doubt.low, metric.doubt.high) == pytest.approx((40.77, 73.58), abs=0.01)
    assert result.card.headline == (
        "Green: 58% of 31 days against 54% on all days, a difference that may be luck."
    )
    assert result.summary.splitlines() == [
        "Result, from 31 of 100 days:",
        "  green = 58.0645%, which is 18 of 31 days; 95% range 41 to 74%; 54% on all days. "
        "The range holds the usual figure, so the difference may be luck.",
    ]
    assert result.card.rules == [
        "Only where the open is above 15.",
        '"green" means: the percent of days on which the day closes above its open.',
    ]
    assert not notes(result, "warning")


def test_a_difference_beyond_the_range_is_not_called_luck():
    result = asked(ODDS, where="close > 15", select="mean(open)")
    assert result.card.headline.endswith("a difference that luck would seldom give.")
    assert result.summary.endswith("The usual figure lies outside the range.")


def test_a_filter_that_keeps_nearly_all_gets_no_verdict():
    result = asked(ODDS, where="date() > '2024-01-03'", select="pct(green)")
    assert "luck" not in result.card.headline + result.summary


def test_the_usual_figure_is_the_periods():
    result = asked(ODDS, period="2024-01-01:2024-02-12", where="high > 21", select="pct(green)")
    assert result.card.blocks[0].items[0].doubt.usual == pytest.approx(100 * 18 / 31, abs=1e-4)


def test_an_estimate_from_few_days_is_a_warning_and_a_count_is_not():
    assert "only 3 days" in notes(asked(where="gap > 0", select="median(gap)"), "warning")[0]
    counted = asked(where="gap > 0", select=["count()", "count(gap > 2)", "max(gap)"])
    assert not notes(counted, "warning")
    assert [(m.label, m.value, m.unit, m.remark) for m in counted.card.blocks[0].items] == [
        ("Days", "3", None, "of 6 (50%)"),
        ("Days where gap > 2", "1", None, "of 3 days (33%)"),
        ("Highest gap", "+4", "pts", None),
    ]


def test_a_size_has_no_sign_though_its_range_reaches_below_zero():
    [metric] = asked(where="open == 15", select="mean(abs(gap))").card.blocks[0].items
    assert metric.doubt.low < 0
    assert (metric.value, metric.color) == ("2.0", None)


def test_odds_never_round_to_never():
    select = {"up": "pct(gap > 0)", "flat": "pct(gap < 1)", "mon": "pct(dayofweek == 0)"}
    result = asked(candles("1 " * 2500 + "2"), select=select)
    assert [m.value for m in result.card.blocks[0].items] == ["0.04%", "99.96%", "20.0%"]
    assert "up = 0.04%, which is 1 of 2,500 days" in result.summary


@pytest.mark.parametrize("shape", [{}, {"select": "mean(gap)"}, {"group_by": "bin(gap, 1)"}])
def test_no_rows(shape):
    assert asked(where="false", **shape).card.headline == "No day matches."


@pytest.mark.parametrize(
    ("text", "unit", "gain"),
    [
        ("high - low", "pts", False),
        ("prev(high) - atr(2)", None, False),
        ("abs(gap)", "pts", False),
        ("body", "pts", True),
        ("change_pct(close)", "%", True),
        ("100 * range / open", "%", False),
        ("(high / low - 1) * 100", "%", False),
        ("bbands_width(close, 3)", "%", False),
        ("kc_width(3, 3)", "%", False),
        ("100 * range / greatest(body, range)", "%", False),
        ("range / atr(2)", None, False),
        ("100 * range / volume", None, False),
        ("100 * volume / close", None, False),
        ("volume / close * 100", None, False),
        ("100 * rsi(close) / close", None, False),
        ("100 * gap_pct / atr(2)", None, False),
        ("100 * (20 * range) / open", None, False),
        ("100 * 100 * range / open * 100", None, False),
        ("100 * volume / volume_sma(5)", "%", False),
        ("100 * rolling_count(green, 5) / rolling_count(high > low, 5)", "%", False),
        ("20 * range", None, False),
        ("abs(change(volume))", None, False),
        ("date() - prev(date())", "days", False),
    ],
)
def test_a_unit_is_given_only_where_it_is_certain(text, unit, gain):
    measure = asked(YEAR, map={"x": text, "y": "x"}).card.blocks[-1].measures["y"]
    assert (measure.unit, measure.gain) == (unit, gain)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("100 * count(green) / count()", "%"),
        ("100 * sum(range) / sum(close)", "%"),
        ("sum(range) / count()", "pts"),
        ("100 * sum(range) / count()", None),
        ("sum(range) / count() * 100", None),
        ("100 * count(green) / mean(close)", None),
    ],
)
def test_a_quotient_is_a_percent_only_if_its_units_cancel(text, unit):
    table = asked(YEAR, group_by="green", select={"x": text}).card.blocks[-1]
    assert table.measures["x"].unit == unit


@pytest.mark.parametrize(
    ("select", "headline"),
    [
        ("round(mean(close))", "Mean close: 13 over 7 days."),
        ("mean(change(close))", "Mean change: +0.667 pts over 6 days."),
        ("pct(event(['CPI', 'NFP']))", "How often CPI or NFP: 14% of 7 days."),
        ({"ib_size": "max(range)"}, "IB size: 0 pts over 7 days."),
    ],
)
def test_figures_are_named_in_words(select, headline):
    assert asked(select=select).card.headline == headline


def test_groups_have_their_counts_and_ranges_and_thin_ones_are_marked():
    side = "if(open > 15, if(green, 'high up', 'high down'), 'low')"
    result = asked(ODDS, map={"side": side}, group_by="side", select="mean(body)")
    chart, table = result.card.blocks
    assert [(row["side"], row["days"], row["thin"]) for row in table.rows] == [
        ("high down", 13, True),
        ("high up", 18, True),
        ("low", 69, False),
    ]
    body = np.array([2] * 36 + [-2] * 33)
    margin = 1.9955 * body.std(ddof=1) / np.sqrt(69)
    assert chart.rows[2][chart.high_key] == pytest.approx(body.mean() + margin, abs=1e-3)
    assert chart.thin_key == table.thin_key == "thin"
    assert [table.measures[name].label for name in table.columns] == [
        *("Side", "Mean body", "Days", "95% from", "95% to")
    ]
    assert list(result.all_rows()) == ["side", "mean_body"]


def test_a_thin_group_is_not_named_the_highest():
    key = "if(date() < '2024-01-08', 'first', if(open > 15, 'high', 'low'))"
    card = asked(ODDS, map={"part": key}, group_by="part", select={"up": "pct(green)"}).card
    assert card.headline.startswith("Up: highest for low (52%), lowest for high (50%), thin groups")
    assert card.notes[0].startswith("Together, 100 days give 54%.")


def test_a_thin_group_far_above_the_rest_is_still_named():
    key = "if(date() < '2024-01-22', 'first', if(date() < '2024-03-25', 'middle', 'last'))"
    card = asked(ODDS, map={"part": key}, group_by="part", select={"up": "pct(green)"}).card
    assert card.headline.endswith("thin groups aside; first is higher (100%), on only 15 days.")


def test_among_several_figures_the_range_names_its_own():
    select = {"up": "pct(green)", "size": "mean(range)"}
    table = asked(ODDS, group_by="open", select=select).card.blocks[-1]
    assert table.measures["low_95"].label == "Up: 95% from"


def test_groups_say_whether_their_difference_may_be_luck():
    card = asked(ODDS, map={"dear": "open > 15"}, group_by="dear", select={"up": "pct(green)"}).card
    assert card.headline == "Up: 58% for dear, 52% for not dear; the difference may be luck."
    card = asked(ODDS, map={"up": "prev(green)"}, group_by="up", select="mean(body)").card
    assert card.headline == "Mean body: +1.85 pts for up, -1.91 pts for not up."  # 100/54, -86/45
    assert card.notes[0].endswith("Luck would seldom set the two groups so far apart.")


def test_the_best_few_groups_are_judged_among_all_that_were_tried():
    query = {"group_by": "day_of_month()", "select": {"m": "mean(body)"}, "sort": "m desc"}
    assert " of 31 groups; by luck alone" in asked(YEAR, **query, limit=1).card.notes[0]


def test_long_labels_do_not_swell_a_card():
    bars = jumpy_walk(futures_hours(8, "min"), seed=2)
    labels = {f"c{n}": f"'{'long ' * 300}'" for n in range(50)}
    assert len(asked(bars, **{"from": "1m"}, map=labels).card.model_dump_json()) < 6e6


def test_counts_come_with_their_shares_of_every_group():
    result = asked(group_by="dayofweek()", limit=3)
    assert result.summary.splitlines() == [
        "Result: 3 groups by dayofweek, from 7 days.",
        "Most often Mon and 1 more: 2 of 7 days (29%), among the 3 listed.",
        "dayofweek | count | count_share (%)",
        "Mon | 2 | 28.5714",
        "Tue | 2 | 28.5714",
        "Wed | 1 | 14.2857",
    ]


def test_the_rarest_groups_are_not_called_the_most_frequent():
    headline = asked(group_by="dayofweek()", sort="count asc", limit=2).card.headline
    assert headline == "Days: 1 for every group, among the 2 listed."


def test_a_counts_share_says_what_it_is_a_share_of():
    table = asked(ODDS, group_by="open", select={"up": "count(green)"}).card.blocks[-1]
    assert table.measures["up_share"].label == "Share of the 54"


def test_a_total_of_percent_moves_says_that_it_is_not_compounded():
    said = "sum(gap_pct) adds the percents up, and does not compound them."
    assert notes(asked(select="sum(gap_pct)"), "finding") == [said]
    assert not notes(asked(select="sum(gap)"), "finding")


def test_an_unknown_value_is_neither_the_highest_nor_the_lowest():
    top = {"sort": "x desc", "limit": 5}
    card = asked(map={"x": "sma(close, 50)"}, **top).card
    assert card.headline == "No day has a known x to sort by."
    result = asked(map={"x": "sma(close, 6)"}, **top)
    assert result.card.headline == "The 2 of 7 days with the highest x."
    assert notes(result, "finding") == ["Left out 5 of 7 rows on which x is unknown."]
    card = asked(map={"x": "sma(close, 6)"}, select="mean(open)", **top).card
    assert card.headline == "Mean open: 13.0000 over 2 days."  # of 12 and 14
    card = asked(group_by="green", select={"x": "mean(sma(close, 50))"}, **top).card
    assert card.headline == "X is unknown."


def test_labels_have_no_highest():
    card = asked(map={"side": "if(gap > 0, 'up', 'down')"}, sort="side desc", limit=2).card
    assert card.headline == "The first 2 of 7 days."


def test_bins_make_a_histogram_with_the_empty_ones_and_the_median():
    card = asked(map={"size": "bin(gap, 1.5)"}, where="gap != 0", group_by="size").card
    chart = card.blocks[0]
    assert [tuple(row.values()) for row in chart.rows] == [
        *((-3, 1), (-1.5, 1), (0, 0), (1.5, 2), (3, 1))
    ]
    assert (chart.bin_width, chart.mark.value) == (1.5, 2)
    assert card.headline.startswith("The median size is +2.00 pts, and half of 5 days lie from -1")


def test_too_many_bins_leave_the_table_and_name_the_limit():
    result = asked(group_by="bin(gap, 0.001)")
    assert [block.type for block in result.card.blocks] == ["table"]
    assert "at most 500 bars" in result.card.notes[-1]


def test_two_keys_make_a_whole_heatmap_in_order():
    heatmap, table = asked(group_by=["gap > 0", "dayofweek()"], select="sum(gap)").card.blocks
    grid = pd.DataFrame(heatmap.rows)
    assert list(grid[heatmap.y_key]) == ["no"] * 5 + ["yes"] * 5
    assert list(grid[heatmap.x_key]) == ["Mon", "Tue", "Wed", "Thu", "Fri"] * 2
    assert [row[heatmap.value_key] for row in heatmap.rows] == [
        *(-3, None, -1, None, 0, None, 4, None, 4, None)
    ]
    assert len(table.rows) == 5


def test_the_top_of_two_keys_is_bars_that_name_both():
    chart = asked(group_by=["green", "dayofweek()"], sort="count desc", limit=2).card.blocks[0]
    assert [row["green"] for row in chart.rows] == ["not green · Mon", "not green · Tue"]


def test_a_short_last_bar_is_pointed_out_where_hours_are_compared():
    hours = jumpy_walk(futures_hours(3), seed=1)
    said = "The 1h bars count from 09:30, so the 15:30 bar has only 30 min."
    assert said in asked(hours, **{"from": "1h"}, group_by="hour()").card.notes
    assert said not in asked(hours, **{"from": "1h"}, group_by="green").card.notes
    evenings = asked(hours, **{"from": "1h"}, session="ETH", group_by=["dayofweek()", "time()"])
    assert "A day starts the evening before: Monday 18:00 is on Sunday." in evenings.card.notes


def test_mapped_rows_make_a_line_of_those_that_share_a_unit():
    columns = {"top": "high", "wide": "range", "usual": "atr(2)"}
    chart, table = asked(YEAR, map=columns).card.blocks
    assert [series.key for series in chart.series] == ["wide", "usual"]
    assert [row["wide"] for row in chart.data] == list(YEAR.high - YEAR.low)
    assert not table.unfolded
    [table] = asked(YEAR, map=columns, sort="wide", limit=12).card.blocks
    assert table.unfolded


def test_a_long_line_keeps_its_extremes():
    bars = jumpy_walk(futures_hours(10, "min"), seed=2)
    bars.loc["2024-01-10 11:11", "high"] += 99
    chart = asked(bars, **{"from": "1m"}, map={"wide": "range"}).card.blocks[0]
    assert len(chart.data) <= 2_000
    assert max(chart.data, key=lambda row: row["wide"])["date"] == "2024-01-10 11:11"


def test_claude_sees_fifty_groups_and_is_told_of_the_rest():
    lines = asked(YEAR, group_by="date()", select="max(range)").summary.splitlines()
    assert len(lines) == 3 + 50 + 1
    assert lines[-1].startswith("Withheld: 210 groups.")
    assert "Withheld" not in asked(YEAR, limit=50).summary
    assert "Withheld: 41 days." in asked(YEAR, limit=51).summary


@pytest.mark.parametrize("field", ["map", "select"])
def test_a_summary_has_a_cap(field):
    text = "range / 7" if field == "map" else "mean(range / 7)"
    columns = {f"{'long_' * 30}{n}": text for n in range(50)}
    summary = asked(YEAR, where="green", limit=50, **{field: columns}).summary
    assert len(summary) <= styles.MAX_SUMMARY_CHARACTERS
    assert "Withheld" in summary


def test_a_card_is_capped_and_its_figures_and_output_are_not(monkeypatch):
    monkeypatch.setattr(styles, "MAX_CARD_CELLS", 14)
    result = asked(map={"g": "gap"})
    assert len(result.card.blocks[0].rows) == 2
    assert "the first 2 of 7 days: a card holds 10,000 rows or 14 cells" in result.card.notes[-1]
    assert len(result.all_rows()) == len(result.details()["table"]) == 7
    assert "g (pts): min -3, max 4" in result.summary


def test_sort_and_limit_choose_the_rows_of_a_figure():
    card = asked(select="mean(open)", sort="close desc", limit=3).card
    assert card.headline == "Mean open: 14.6667 over 3 days."  # of 15, 15 and 14
    assert (card.rules, "warning" in card.note_kinds) == (["The first 3 by close desc."], False)
