"""The fields of a query, and the four shapes of its result."""

import json

import numpy as np
import pandas as pd
import pytest

from barb.errors import FieldError
from barb.query import execute, pipeline, result
from barb.tools import ToolContext, run_tool
from tests.bars import SESSIONS, candles, jumpy_walk, market_of, minutes

# Monday 1 to Tuesday 9 January 2024. Gaps: unknown, +2, -1, +4, 0, -3, +2.
WEEK = candles("10 12 11 15 15 12 14")
GAP = {"map": {"g": "gap"}}
BY_WEEKDAY = {"map": {"dow": "dayofweek()"}, "group_by": "dow"}


def run(query, frame=WEEK):
    found = execute(query, frame, SESSIONS)
    json.dumps(found, allow_nan=False)
    return found


def column(query, name, frame=WEEK):
    return [row[name] for row in run(query, frame)["table"]]


def test_rows():
    query = {**GAP, "where": "g > 0", "sort": "close desc"}
    found = run(query)
    assert found["summary"] == {
        "type": "table",
        "rows": 3,
        "columns": ["date", "g", "open", "high", "low", "close", "volume"],
        "stats": {
            "g": {"min": 2, "max": 4, "mean": 2.6667},
            "close": {"min": 12, "max": 15, "mean": 13.6667},
        },
        "first": {"date": "2024-01-04", "g": 4},
        "last": {"date": "2024-01-02", "g": 2},
    }
    assert [row["close"] for row in found["table"]] == [15, 14, 12]
    assert (found["source_rows"], found["source_row_count"], found["chart"]) == (None, None, None)
    assert found["query"] == query
    assert found["metadata"] == {
        "rows": 3,
        "session": None,
        "from": "daily",
        "warnings": ["Left out 1 of 7 rows on which the filter is unknown."],
    }


def test_one_row_has_no_last_and_none_has_no_first():
    assert {"first", "last"} & set(run({"limit": 1})["summary"]) == {"first"}
    assert {"first", "last"} & set(run({"where": "false"})["summary"]) == set()


def test_one_aggregate():
    found = run({"where": "gap > 0", "select": "sum(gap)"})
    assert found["summary"] == {"type": "scalar", "value": 8, "rows_scanned": 3}
    assert (found["table"], len(found["source_rows"]), found["source_row_count"]) == (None, 3, 3)


def test_several_aggregates_are_named_for_what_they_compute():
    found = run({"select": ["count()", "mean(gap)", "pct(gap > 0)", "pct(gap < 0)"]})
    assert found["summary"] == {
        "type": "dict",
        "values": {"count": 7, "mean_gap": 0.6667, "pct_gap_gt_0": 50, "pct_gap_lt_0": 33.3333},
        "rows_scanned": 7,
        "pct": {"pct_gap_gt_0": {"count": 3, "of": 6}, "pct_gap_lt_0": {"count": 2, "of": 6}},
    }


def test_groups():
    found = run({**BY_WEEKDAY, "select": {"move": "sum(gap)", "up": "pct(gap > 0)"}})
    monday = {"dow": "Mon", "move": -3, "up": 0, "up_count": 0, "up_of": 1}
    assert [row["dow"] for row in found["table"]] == ["Mon", "Tue", "Wed", "Thu", "Fri"]
    assert found["table"][0] == found["summary"]["min_row"] == monday
    assert found["summary"]["max_row"] == {
        "dow": "Tue",
        "move": 4,
        "up": 100,
        "up_count": 2,
        "up_of": 2,
    }
    assert (found["summary"]["type"], found["summary"]["by"]) == ("grouped", "dow")
    assert found["chart"] == {"category": "dow", "value": "move"}
    assert found["source_row_count"] == 7


def test_groups_without_select_count_and_have_no_source_rows():
    found = run(BY_WEEKDAY)
    assert [row["count"] for row in found["table"]] == [2, 2, 1, 1, 1]
    assert found["source_rows"] is None


def test_groups_by_several_columns_leave_out_unknown_keys_with_a_warning():
    found = run(
        {
            "map": {"side": "if(gap > 0, 'up', 'down')", "big": "abs(gap) > 2"},
            "group_by": ["side", "big"],
        }
    )
    assert [tuple(row.values()) for row in found["table"]] == [
        ("down", False, 2),
        ("down", True, 1),
        ("up", False, 2),
        ("up", True, 1),
    ]
    assert found["metadata"]["warnings"] == ["Left out 1 of 7 rows whose group is unknown."]


def test_months_are_in_calendar_order():
    year = jumpy_walk(pd.bdate_range("2023-11-01", "2024-04-30"), seed=1)
    assert column({"group_by": "month()"}, "month", year) == [
        "Jan",
        "Feb",
        "Mar",
        "Apr",
        "Nov",
        "Dec",
    ]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("count(gap > 0)", 3),
        ("median(gap)", 1),
        ("min(gap)", -3),
        ("max(gap) - min(gap)", 7),
        ("std(gap)", round(np.std([2, -1, 4, 0, -3, 2], ddof=1), 4)),
        ("first(gap)", 2),
        ("last(next(gap))", 2),
        ("percentile(close, 0.9)", 15),
        ("percentile(close, 0.25)", 11.5),
        (
            "correlation(gap, close)",
            round(np.corrcoef([2, -1, 4, 0, -3, 2], [12, 11, 15, 15, 12, 14])[0, 1], 4),
        ),
        ("correlation(close, volume)", None),
        ("time_of_max(close)", "2024-01-04"),
        ("time_of_min(gap)", "2024-01-08"),
        ("round(100 * count(gap > 0) / count(), 1)", 42.9),
        ("mean(gap) > 0", True),
    ],
)
def test_aggregates(select, expected):
    assert run({"select": select})["summary"]["value"] == expected


def test_grouped_aggregates_match_plain_pandas():
    bars = jumpy_walk(pd.bdate_range("2023-01-02", periods=300), seed=2)
    names = ["sum", "mean", "median", "min", "max", "std", "first", "last"]
    found = run({**BY_WEEKDAY, "select": {name: f"{name}(gap)" for name in names}}, bars)["table"]
    expected = (bars.open - bars.close.shift()).groupby(bars.index.day_of_week).agg(names)
    np.testing.assert_allclose(pd.DataFrame(found)[names], expected, atol=1e-4)


def test_times_aggregate_as_times():
    bars = minutes("1 9 1 1", "1 1 1 9")
    query = {"select": "mean(during('RTH', time_of_max(high)))"}
    assert run(query, bars)["summary"]["value"] == "09:32"


def test_no_rows_gives_null_but_a_count_of_zero():
    found = run({"where": "false", "select": ["count()", "sum(gap)", "mean(gap)", "pct(green)"]})
    assert list(found["summary"]["values"].values()) == [0, None, None, None]
    assert run({"where": "false", **BY_WEEKDAY})["table"] == []


def test_history_is_computed_before_rows_are_dropped():
    query = {
        "period": "2024-01-04:",
        "where": "dayofweek() in [0, 3]",
        "select": "sum(prev(close))",
    }
    assert run(query)["summary"]["value"] == 11 + 15


def test_later_names_use_earlier_ones_and_hide_functions():
    query = {
        "map": {"gap": "gap * 10", "twice": "gap * 2", "plain": "gap()"},
        "period": "2024-01-02",
    }
    row = run(query)["table"][0]
    assert (row["gap"], row["twice"], row["plain"]) == (20, 40, 2)


def test_sort_is_stable_and_puts_unknown_last_either_way():
    assert column({**GAP, "sort": "g"}, "g") == [-3, -1, 0, 2, 2, 4, None]
    assert column({**GAP, "sort": "g DESC"}, "close") == [15, 12, 14, 15, 11, 12, 10]
    assert column({**GAP, "sort": "close desc, date desc", "limit": 2}, "g") == [0, 4]
    assert column({**BY_WEEKDAY, "select": "sum(gap)", "sort": "sum(gap) asc"}, "dow")[0] == "Mon"


def test_columns_choose_and_order():
    assert list(run({**GAP, "columns": ["close", "g"]})["table"][0]) == ["close", "g"]


def test_computed_values_are_rounded_and_prices_are_not():
    query = {
        "map": {
            "third": "close / 3",
            "tiny": "close / 3e6",
            "before": "prev(close)",
            "nothing": "close * 3 / 3 - close",
        }
    }
    row = run(query, candles("1.069185 1.069187"))["table"][1]
    assert (row["third"], row["tiny"], row["nothing"]) == (0.3564, 3.564e-07, 0)
    assert (row["before"], row["close"]) == (1.069185, 1.069187)


def test_steps_read_the_rows_of_the_one_before():
    top = [{**GAP, "sort": "g desc", "limit": 2}, {"select": "mean(close + g)"}]
    assert run({"steps": top})["summary"]["value"] == (19 + 14) / 2
    of_groups = [BY_WEEKDAY, {"where": "count > 1 and dow != 'Tue'", "map": {"more": "count + 1"}}]
    assert run({"steps": of_groups})["table"] == [{"dow": "Mon", "count": 2, "more": 3}]


def test_in_a_later_step_the_bar_before_is_the_row_kept_before():
    found = run(
        {"steps": [{"where": "gap > 0"}, {"select": "sum(change(close))", "period": "2024-01-04:"}]}
    )
    assert found["summary"]["value"] == 3 - 1
    assert "In step 2, change saw only the rows kept" in found["metadata"]["warnings"][-1]


def test_a_later_step_warns_of_every_function_that_reads_other_rows():
    steps = [{"map": {"gap": "gap"}}, {"select": ["mean(atr(2) + gap + range)", "pct(inside_bar)"]}]
    assert "atr, inside_bar saw only" in run({"steps": steps})["metadata"]["warnings"][0]


def test_a_week_is_in_the_period_in_which_it_starts_and_the_card_says_which_days():
    request = {"query": {"from": "weekly", "period": "2024-01-03:2024-01-08"}}
    found = run_tool("run_query", request, ToolContext(market_of(WEEK)))
    assert "TEST, weekly bars from daily, 2024-01-08 to 2024-01-09." in found.card.notes
    with pytest.raises(FieldError, match="No weekly bar starts in this period"):
        run({"from": "weekly", "period": "2024-01-03"})


def test_during_works_on_the_kept_rows_of_a_later_step():
    steps = [{"sort": "date desc"}, {"map": {"first": "during('09:30-09:31', last(close))"}}]
    assert column({"steps": steps}, "first", minutes("1 2", "3 4")) == [3, 1]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"map": dict.fromkeys("abcde", "nonsense")}, "hold 28 values.* 4 columns .* not 5"),
        ({"steps": [{"map": dict.fromkeys("ab", "1")}, {"group_by": "a"}]}, "2 columns .* not 3"),
        ({"group_by": "date()"}, "7 groups of 2 columns pass the limit of 10 values"),
    ],
)
def test_too_large_a_query_is_refused_with_its_limit(query, message, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_QUERY_VALUES", 28)
    monkeypatch.setattr(pipeline, "MAX_GROUP_VALUES", 10)
    assert run({"map": dict.fromkeys("abc", "1"), "group_by": "dayofweek()"})["table"]
    with pytest.raises(FieldError, match=message):
        run(query)


def test_caps_cut_the_lists_but_not_the_figures(monkeypatch):
    monkeypatch.setattr(result, "MAX_TABLE_ROWS", 3)
    monkeypatch.setattr(result, "MAX_SOURCE_ROWS", 2)
    listed, counted = run(GAP), run({"select": "count()"})
    assert (len(listed["table"]), listed["summary"]["rows"]) == (3, 7)
    assert listed["summary"]["stats"]["g"]["min"] == -3
    assert listed["metadata"]["warnings"] == ["Only the first 3 of 7 rows are listed."]
    assert (len(counted["source_rows"]), counted["source_row_count"]) == (2, 7)


@pytest.mark.parametrize(
    ("query", "warning"),
    [
        ({"where": "close > mean(close)"}, "mean(close) covers the whole history"),
        ({"select": "mean(gap)", "limit": 3}, "changed nothing"),
        ({"select": "mean(gap)", "sort": "mean(gap) desc", "limit": 1}, "changed nothing"),
        ({"where": "time() >= '10:00'"}, "Use an intraday timeframe"),
        ({"map": {"x": "during('16:00-17:00', max(high))"}}, "is always unknown"),
    ],
)
def test_likely_misunderstandings_get_a_warning(query, warning):
    assert warning in " ".join(run(query, minutes("1 2", "3 4"))["metadata"]["warnings"])


@pytest.mark.parametrize(
    ("query", "field", "message"),
    [
        ({"filter": "green"}, "filter", "Unknown field"),
        ({"groupby": "x"}, "groupby", "Did you mean 'group_by'"),
        ({"map": {"x": "clse"}}, "map.x", "Did you mean 'close'"),
        ({"map": {"x": "y", "y": "1"}}, "map.x", "Unknown name 'y'"),
        ({"map": {"close": "1"}}, "map.close", "is taken"),
        ({"map": {"gap %": "1"}}, "map.gap %", "letters, digits"),
        ({"map": {"r": "atr(2)", "x": "during('all', max(r))"}}, "map.x", "two things"),
        ({"where": "close"}, "where", "where a condition belongs"),
        ({"select": "gap"}, "select", "as in mean(gap)"),
        ({"select": "sma(mean(gap), 2)"}, "select", "needs an aggregate"),
        ({"select": {"x": "mean(gap) + close"}}, "select.x", "'close' needs an aggregate"),
        ({"select": "count(), mean(gap)"}, "select", "list of strings"),
        ({"select": []}, "select", ""),
        ({"group_by": "dow"}, "group_by", "Unknown name 'dow'"),
        ({"sort": "clse desc"}, "sort", "Did you mean 'close'"),
        ({"limit": 0}, "limit", "1 or more"),
        ({"columns": ["nope"]}, "columns", "no column 'nope'"),
        ({"steps": [{"map": dict.fromkeys("abcdefgh", "1")}] * 7}, "steps", "50 columns in all"),
        ({"steps": [{}], "where": "green"}, "where", "inside a step"),
        ({"steps": [{}, {"from": "weekly"}]}, "steps.1.from", "Only the first step"),
        ({"steps": [{"group_by": "green"}, {"where": "gap > 0"}]}, "steps.1", "groups"),
        ({"steps": [{"group_by": "green"}, {"period": "2024"}]}, "steps.1", "groups"),
    ],
)
def test_errors_name_the_field(query, field, message):
    with pytest.raises(FieldError) as refusal:
        run(query, minutes("1 2", "3 4"))
    [(blamed, problem)] = refusal.value.fields.items()
    assert blamed.startswith(field)
    assert message in problem


@pytest.mark.parametrize("text", ["vwap", "vwap_upper()", "anchored_vwap(x > 0)", "poc()", "close"])
def test_groups_have_no_bars_to_read(text):
    steps = [{"group_by": "dayofweek() > 1", "select": {"x": "mean(close)"}}, {"map": {"y": text}}]
    with pytest.raises(FieldError, match="These rows are groups, with only the columns"):
        execute({"steps": steps}, candles("1 2 3 4"))
