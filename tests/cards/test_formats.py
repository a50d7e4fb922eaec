from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barb.contract.cards import Measure
from barb.contract.formats import NumberFormat, clip, one_line, pad
from barb_tui.blocks import plot
from barb_tui.blocks.axes import ValueAxis, date_labels


@pytest.mark.parametrize(
    ("values", "signed", "written"),
    [
        ([11428.25, 10891.0], False, ["11,428.25", "10,891.00"]),
        ([42.5, -20, 0, -0.0], True, ["+42.5", "-20.0", "0.0", "0.0"]),
        ([0.1 + 0.2], False, ["0.3"]),
        ([0.00001234, 1.5], False, ["0.00001234", "1.50000000"]),
        ([2023, 2024], False, ["2023", "2024"]),
        ([482351, 2024], False, ["482,351", "2,024"]),
        ([1e300, 3e-40], False, ["1e+300", "3e-40"]),
    ],
)
def test_exact_numbers_lose_nothing_and_line_up(values, signed, written):
    assert list(map(NumberFormat.exact(values, signed=signed), values)) == written


@pytest.mark.parametrize(
    ("unit", "values", "written"),
    [
        ("$", [-596.8, -131.8], ["-$597", "-$132"]),
        ("$", [45.92, 8.6], ["+$45.92", "+$8.60"]),
        ("pts", [-596.8, -131.8], ["-596.8", "-131.8"]),
    ],
)
def test_money_on_a_picture_has_its_cents_or_none(unit, values, written):
    write = NumberFormat.rounded(Measure(label="P&L", unit=unit, gain=True, decimals=2), values)
    assert list(map(write, values)) == written


def test_a_small_number_among_large_ones_never_reads_as_zero():
    values = [7344.82, -0.004]
    assert list(map(NumberFormat.brief(values, signed=True), values)) == ["+7,344.8", "-0.004"]


@pytest.mark.parametrize(
    ("text", "width", "clipped"),
    [
        ("stop 1,250.5 points", 10, "stop …"),
        ("12345", 4, "…"),
        ("1.5e+20", 4, "…"),
        ("stop 20 or more", 9, "stop 20…"),
        ("窓開け窓開け", 6, "窓開…"),
        ("fits", 4, "fits"),
    ],
)
def test_clipping_never_cuts_a_number(text, width, clipped):
    assert clip(text, width) == clipped


def test_padding_counts_cells():
    assert pad("窓", 4, right=True) == "  窓"


def test_escapes_and_line_breaks_are_dropped():
    assert one_line("a\x1b]0;title\x07\nb\u2028c") == "a]0;title b c"


def test_ticks_are_round_and_fall_on_their_rows():
    axis = ValueAxis.fit(-156, 847, 11)
    assert axis.ticks(signed=True) == {
        0: "+800",
        2: "+600",
        4: "+400",
        6: "+200",
        8: "0",
        10: "-200",
    }
    assert [axis.line(value) for value in (847, 0, -156)] == [0, 8, 10]


@given(st.floats(-1e100, 1e100), st.floats(-1e100, 1e100), st.integers(2, 60))
def test_an_axis_holds_its_range_and_its_labels_are_true(a, b, rows):
    low, high = sorted((a, b))
    axis = ValueAxis.fit(low, high, rows)
    assert -0.01 <= axis.height(low) <= axis.height(high) <= rows + 0.01
    assert axis.ticks()
    for line, label in axis.ticks().items():
        assert axis.line(float(label.replace(",", ""))) == line


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("2024-01-03", "2024-12-30", ["2024", "Mar", "May", "Jul", "Sep", "Nov"]),
        ("2024-03-04", "2024-03-29", ["Mar 4 2024", "Mar 11", "Mar 18", "Mar 25"]),
        ("2000-06-01", "2024-12-31", ["2005", "2010", "2015", "2020"]),
        ("2020-01-02", "2025-01-31", ["2020", "2021", "2022", "2023", "2024", "2025"]),
        ("2024-03-04", "2024-03-25", ["Mar 4 2024", "Mar 11", "Mar 18", "Mar 25"]),
    ],
)
def test_dates_are_labelled_by_the_calendar(first, last, expected):
    first, last = date.fromisoformat(first), date.fromisoformat(last)
    labels = date_labels(first, last, lambda day: max(0, 50 * (day - first) // (last - first)), 50)
    assert [text for _, text in labels] == expected
    assert all(0 <= x <= 50 - len(text) for x, text in labels)


def test_a_spike_among_many_points_is_drawn():
    points = [(n / 50_000, 1.0 if n == 25_123 else 0.0) for n in range(50_001)]
    top = plot.trace(points, 20, 4)[0]
    assert [x for x, cell in enumerate(top) if cell != " "] == [10]


def test_points_that_would_abort_plotext_never_reach_it():
    wild = [(0.2, float("nan")), (0.4, float("inf")), (0.5, 1e30), (-1e30, 0.5)]
    assert plot.trace([(0, 0), *wild, (1, 0)], 4, 2) == ["    ", "⣀⣀⣀⣀"]
