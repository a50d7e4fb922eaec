import pytest

from barb.contract.text import printable, printable_json, spreadsheet_cell


def test_controls_go_and_words_stay():
    assert printable("\x1b]52;c;x\x07Гэп\t日本\r\n\x9b\u202e\ud800") == "]52;c;xГэп\t日本\n"


def test_unicode_line_breaks_become_plain_ones():
    assert printable("20\u202840\u202960") == "20\n40\n60"


def test_json_is_cleaned_at_every_depth():
    assert printable_json({"a\x1b": [1, None, {"b": "\x00c"}]}) == {"a": [1, None, {"b": "c"}]}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"])
def test_a_formula_stays_text(text):
    assert spreadsheet_cell(text) == f"'{text}"


@pytest.mark.parametrize("value", [-1.5, None, "stop", "2024-03-15"])
def test_other_cells_are_unchanged(value):
    assert spreadsheet_cell(value) == value
