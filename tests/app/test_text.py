import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color

from barb.contract.events import ToolCall
from barb_tui.ascii import AsciiFilter
from barb_tui.chat.replay import answer_items
from barb_tui.chat.steps import step_for
from barb_tui.items import Prose
from barb_tui.widgets.item_views import ProseView, StepView

PIECES = ["# ", "- ", "1. ", "2", ". ", "> ", "```", "|a|b|\n", "|-|-|\n", "\n", "\n\n", "**", "  "]
PIECES += ["word ", "слово ", "漢字", "[a](b)", "---", "<b>", "`"]


def drawn(text, width=40):
    return ProseView(Prose(text)).draw(width).plain


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.integers(1, 6))
def test_markdown_streamed_in_pieces_ends_as_it_would_whole(pieces, size):
    text = "".join(pieces)
    view = ProseView(Prose())
    for start in range(0, len(text), size):
        view.item.text += text[start : start + size]
        view.draw(40)
    assert view.draw(40).plain == drawn(text)
    assert all(cell_len(line) <= 40 for line in drawn(text).splitlines())


@pytest.mark.parametrize(
    "text", ["low <close and high> open", "[1]: 20 points", "<!-- 5 -->", "costs $5 or ~$6"]
)
def test_text_that_only_looks_like_markup_is_kept(text):
    assert drawn(text) == text


def test_a_list_item_wraps_under_its_own_text():
    assert drawn("- one two three four five six", 20) == " • one two three\n   four five six"


def test_a_narrow_table_cuts_no_digits():
    table = drawn("|a|b|c|\n|-|-|-|\n|1111111111|2222222222|3333333333|", 20)
    assert [table.count(digit) for digit in "123"] == [10, 10, 10]


@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"])))
def test_the_ascii_filter_keeps_every_cell_in_its_column(text):
    [plain] = AsciiFilter("ascii").apply([Segment(text)], Color(0, 0, 0))
    assert plain.text.isascii()
    assert len(plain.text) == sum(map(cell_len, text))


@pytest.mark.parametrize(
    ("encoding", "shown"), [("utf-8", "+- Гэп > é"), ("latin-1", "+- ??? > é")]
)
def test_letters_stay_where_the_terminal_has_them(encoding, shown):
    [plain] = AsciiFilter(encoding).apply([Segment("╭─ Гэп › é")], Color(0, 0, 0))
    assert plain.text == shown


@pytest.mark.parametrize(
    ("tool", "tool_input", "line"),
    [
        (
            "run_query",
            {
                "query": {"map": {"d": "month()"}, "group_by": "d", "select": ["count()"]},
                "title": "T",
            },
            "query: d = month() · by d · count()",
        ),
        (
            "compare_backtests",
            {"strategies": [{"name": "A", "strategy": {}}, {"name": "B", "strategy": {}}]},
            "compare: A, B",
        ),
        ("sweep_backtest", {"params": {"n": [1.0, 2.5]}}, "sweep: n = 1, 2.5"),
        ("run_backtest", {"strategy": "odd\ninput"}, "backtest: odd input"),
    ],
)
def test_a_call_is_described_in_a_line(tool, tool_input, line):
    step = step_for(tool, tool_input)
    assert f"{step.name}: {step.detail}" == line


def test_a_call_s_line_is_never_cut_inside_a_number():
    strategy = {"direction": "long", "entry": "gap > 125", "stop_loss": 875, "take_profit": 160}
    view = StepView(step_for("run_backtest", {"period": "2024", "strategy": strategy}))
    lines = [view.draw(width).plain for width in range(15, 70)]
    assert set(re.findall(r"\d+", " ".join(lines))) == {"125", "875", "160", "2024"}
    assert lines[-1] == "○ backtest  long when gap > 125 · stop 875 · target 160 · 2024"


def test_a_failed_call_is_replayed_before_the_call_that_repaired_it():
    calls = [ToolCall(tool_name="a", error="Bad."), ToolCall(tool_name="b")]
    items = answer_items("Trying.\n\n{{data:0}}\n\nDone.", [{"title": "T"}], calls)
    kinds = [getattr(item, "state", type(item).__name__) for item in items]
    assert kinds == ["Prose", "failed", "done", "CardItem", "Prose"]
