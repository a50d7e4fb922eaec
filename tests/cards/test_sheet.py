import pytest

from barb.contract.cards import Measure, Table
from barb_tui.blocks.sheet import FilterError, Sheet

ROWS = [
    {"id": 0, "at": "2024-02-29T09:30:00-05:00", "why": "stop", "pnl": -20, "pf": "9.5"},
    {"id": 1, "at": "2024-03-01T10:00:00-05:00", "why": "Target", "pnl": 1250.5, "pf": "inf"},
    {"id": 2, "at": "2024-03-15T15:59:00-04:00", "why": "trailing_stop", "pnl": None, "pf": None},
    {"id": 3, "at": "2024-04-01T09:30:00-04:00", "why": "Стоп", "pnl": 9, "pf": "10.5"},
]
MEASURES = {"pnl": Measure(label="Net result", unit="$", gain=True)}
SHEET = Sheet(Table(columns=list(ROWS[0]), rows=ROWS, measures=MEASURES))
COLUMNS = {column.key: column for column in SHEET.columns}


def test_cells_are_written_for_reading():
    assert [c.text(ROWS[1]) for c in SHEET.columns] == [
        *("1", "2024-03-01 10:00", "Target", "+$1,250.5", "inf")
    ]
    assert [column.width for column in SHEET.columns] == [2, 16, 13, 10, 4]
    assert [column.numeric for column in SHEET.columns] == [True, False, False, True, True]


def test_an_exit_is_shown_in_a_traders_words_and_found_by_them_or_by_its_code():
    rows = [{"why": why} for why in ("timeout", "expression", "stop")]
    sheet = Sheet(Table(columns=["why"], rows=rows))
    assert list(map(sheet.columns[0].text, rows)) == ["time exit", "signal exit", "stop"]
    for wanted in ("timeout", "time exit", "why = timeout", "why = time"):
        assert sheet.arrange(wanted, None, False) == rows[:1]


def test_many_decimals_line_up_without_a_tail_of_zeros():
    rows = [{"share": share} for share in (90, 45.1234, 100.5, 0)]
    texts = map(Sheet(Table(columns=["share"], rows=rows)).columns[0].text, rows)
    assert list(texts) == ["90     ", "45.1234", "100.5   ", "0     "]


def test_a_column_is_as_wide_as_its_widest_number_not_its_largest():
    rows = [{"n": n} for n in (1e300, 1_234_567.25, -1e300)]
    column = Sheet(Table(columns=["n"], rows=rows)).columns[0]
    assert column.width == len("1,234,567.25")


@pytest.mark.parametrize(
    ("key", "descending", "order"),
    [
        ("pnl", False, [0, 3, 1, 2]),
        ("pnl", True, [1, 3, 0, 2]),
        ("why", False, [0, 1, 2, 3]),
        ("pf", False, [0, 3, 1, 2]),
    ],
)
def test_sorting_is_by_value_with_empty_cells_last(key, descending, order):
    assert [row["id"] for row in SHEET.arrange("", COLUMNS[key], descending)] == order


@pytest.mark.parametrize(
    ("wanted", "kept"),
    [
        ("stop", [0, 2]),
        ("СТОП", [3]),
        ("why = stop", [0]),
        ("why != stop", [1, 2, 3]),
        ("pnl > 0", [1, 3]),
        ("pnl>0 pnl<=1,000", [3]),
        ("pnl < -5", [0]),
        ("net result > $100", [1]),
        ("why = trailing_stop", [2]),
        ("1250.5", [1]),
        ("09:30", [0, 3]),
        ("at = 2024-03", [1, 2]),
        ("at > 2024-03", [3]),
        ("pnl >", [0, 1, 2, 3]),
        ("nothing", []),
    ],
)
def test_filters(wanted, kept):
    assert [row["id"] for row in SHEET.arrange(wanted, None, False)] == kept


@pytest.mark.parametrize(
    ("wanted", "problem"), [("gain > 0", "no column 'gain'"), ("pnl > much", "'much' is not one")]
)
def test_a_bad_filter_names_its_fault(wanted, problem):
    with pytest.raises(FilterError, match=problem):
        SHEET.arrange(wanted, None, False)
