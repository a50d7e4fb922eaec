import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.content import Content

from barb.assistant.checking import unchecked
from barb.contract.events import MARK, ToolCall, marked
from barb_tui.chat.answer import answer_items, step_for
from barb_tui.items import Prose
from barb_tui.terminal import AsciiFilter
from barb_tui.widgets.item_views import ItemView
from tests.app.scripted import WIDE_TABLE

PIECES = ["# ", "- ", "1. ", "2", ". ", "> ", "```", "|a|b|\n", "|-|-|\n", "\n", "\n\n", "**", "  "]
PIECES += ["word ", "слово ", "漢字", "[a](b)", "---", "<b>", "`", "*", "+ ", ">5", "|`|`|7|8|\n"]


def content(view, width):
    return Content("\n").join(view.draw(width))


def drawn(text, width=40):
    return content(ItemView(Prose(text)), width).plain


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.integers(1, 6))
def test_markdown_streamed_in_pieces_ends_as_it_would_whole(pieces, size):
    text = "".join(pieces)
    view = ItemView(Prose())
    for start in range(0, len(text), size):
        view.item.text += text[start : start + size]
        view.draw(40)
    assert content(view, 40).plain == drawn(text)
    assert all(cell_len(line) <= 40 for line in drawn(text).splitlines())


@pytest.mark.parametrize(
    "text", ["low <close and high> open", "[1]: 20 points", "<!-- 5 -->", "costs $5 or ~$6"]
)
def test_text_that_only_looks_like_markup_is_kept(text):
    assert drawn(text) == text


def test_a_list_item_wraps_under_its_own_text():
    assert drawn("- one two three four five six", 20) == " • one two three\n   four five six"


@pytest.mark.parametrize(
    "text",
    [
        "The stop is 2*atr(14) and the target 3*atr(14), so 5*20*2 = $200.",
        "(high-low)*(1+x) or (a)*(b), 50%*2 or 5*$20*-1, стоп*2*3",
        "x**2 + y**2, a**n + b**n, 2 * 3 * 4",
        "count(*) and count(*) in bars/*.csv or old/*.csv",
        "Best: Monday +120\nWorst: Friday -80",
        ">50 points: 12 days\n>=80 points: 3",
    ],
)
def test_arithmetic_and_lines_are_shown_as_written(text):
    assert drawn(text, 80) == text


@pytest.mark.parametrize(
    ("text", "styled"),
    [
        ("A **thin** edge, *perhaps*.", [("thin", "bold"), ("perhaps", "italic")]),
        ("**2*atr(14)** or *3*x*", [("2*atr(14)", "bold"), ("3*x", "italic")]),
        ("(**$200**), **risk**-free", [("$200", "bold"), ("risk", "bold")]),
        ("**20**pts, ***5%***", [("20", "bold"), ("5%", "bold italic")]),
        ("这是**重点**内容", [("重点", "bold")]),
    ],
)
def test_real_emphasis_still_works(text, styled):
    shown = content(ItemView(Prose(text)), 80)
    styles = defaultdict(list)
    for start, end, style in shown.spans:
        styles[shown.plain[start:end]].append(style)
    assert [(words, " ".join(each)) for words, each in styles.items()] == styled


@pytest.mark.parametrize(("opening", "closing"), [("*a ", " b*"), ("**", "**"), ("~~a ", " b~~")])
def test_emphasis_nested_without_end_is_shown_as_typed(opening, closing):
    text = opening * 600 + "x" + closing * 600
    assert "".join(drawn(text).split()) == "".join(text.split())


def test_lists_nested_past_the_width_are_shown_as_typed():
    assert drawn("1000. 2000. 3000. 4000. 5000", 20) == "1000. 2000. 3000.\n4000. 5000"


def test_text_cannot_style_the_screen_or_make_it_clickable():
    typed = "[b]1[/b] [@click=app.quit]2[/] &#27;[31m"
    shown = content(ItemView(Prose(f"{typed} [a](http://b.c) <http://d.e/%1B%07>")), 100)
    assert shown.plain == f"{typed} a (http://b.c) http://d.e/ (http://d.e/%1B%07)"
    assert {span.style for span in shown.spans} == {"$text-muted"}


def test_a_list_keeps_its_own_numbers_and_plus_signs():
    assert drawn("2021. up\n2024. down").split() == ["2021.", "up", "2024.", "down"]
    assert drawn("1. 200 trades") == " 1. 200 trades"
    assert drawn("100\n+ 20").split() == ["100", "+", "20"]


@pytest.mark.parametrize("depth", [8, 12, 30, 70])
def test_nothing_in_or_after_a_very_deep_list_is_lost(depth):
    text = "".join(f"{'  ' * n}- n{n}\n" for n in range(depth)) + "\nThe end."
    assert re.findall(r"\w+", drawn(text, 80)) == re.findall(r"\w+", text)


@pytest.mark.parametrize("width", [20, 35, 55, 75, 105])
def test_a_table_s_figures_stay_whole_and_under_their_headings(width):
    lines = drawn(WIDE_TABLE, width).splitlines()
    assert max(map(cell_len, lines)) <= width
    under = {"Trades": "99", "P&L": "+12,345.75", "drawdown": "-5 456,25", "Expectancy": "-23.70"}
    for heading, figure in under.items():
        ends = [next(x.index(t) + len(t) for x in lines if t in x) for t in (heading, figure)]
        assert ends[0] == ends[1]
    assert any("no edge" in line for line in lines)


def test_a_table_s_columns_are_aligned_as_asked():
    lines = drawn("|a|b|c|\n|:-:|--:|:--|\n|1|text|22|\n|longer|x|3|").splitlines()
    assert lines[2:] == ["  1     text  22", "longer     x  3"]


def test_a_row_with_more_cells_than_headings_is_shown_as_typed():
    assert drawn("|a|b|\n|-|-|\n|1|2|3|") == "|a|b|\n|-|-|\n|1|2|3|"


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
        ("review_trades", {"period": "2024"}, "review: 2024"),
        ("run_backtest", {"strategy": "odd\ninput"}, "backtest: odd input"),
    ],
)
def test_a_call_is_described_in_a_line(tool, tool_input, line):
    step = step_for(tool, tool_input)
    assert f"{step.name}: {step.detail}" == line


def test_a_call_s_line_is_never_cut_inside_a_number():
    strategy = {"direction": "long", "entry": "gap > 125", "stop_loss": 875, "take_profit": 160}
    view = ItemView(step_for("run_backtest", {"period": "2024", "strategy": strategy}))
    lines = [content(view, width).plain for width in range(15, 70)]
    assert set(re.findall(r"\d+", " ".join(lines))) == {"125", "875", "160", "2024"}
    assert lines[-1] == "○ backtest  long when gap > 125 · stop 875 · target 160 · 2024"


def test_time_left_goes_by_the_pace_so_far_and_starts_again_with_a_stage(monkeypatch):
    view = ItemView(step_for("sweep_backtest", {}))
    for second, done, total, shown in [
        (0, 0, 100, " 0%"),
        (20, 10, 100, "10%"),  # after a long wait for the compiler
        (20.5, 11, 100, "11%"),
        (25, 20, 100, "20% · about 40 s left"),
        (145, 40, 100, "40% · about 4 min left"),  # 30 in 125 s, so 60 in 250 s
        (160, 100, 100, "100%"),
        (160, 0, 1000, "0% of stage 2"),
        (161, 100, 1000, "10% of stage 2"),
        (163, 600, 1000, "60% of stage 2 · about 2 s left"),
    ]:
        monkeypatch.setattr("barb.contract.pace.monotonic", lambda now=second: now)
        view.item.pace.report(done, total)
        assert content(view, 80).plain.endswith(shown)


def test_a_failed_call_is_replayed_before_the_call_that_repaired_it():
    calls = [ToolCall(tool_name="a", error="Bad."), ToolCall(tool_name="b")]
    items = answer_items("Trying.\n\n{{data:0}}\n\nDone.", [{"title": "T"}], calls)
    kinds = [getattr(item, "state", type(item).__name__) for item in items]
    assert kinds == ["Prose", "failed", "done", "CardItem", "Prose"]


@pytest.mark.parametrize("width", [30, 76])
@pytest.mark.parametrize(
    "text",
    [
        "The stop is 2*atr(14) and the target 3*atr(14), so 5*20*2 = $200.",
        "x**2 + y**3, 40%*2, **25**pts, *12*, **54%**(of 17), [see 15](https://example.com)",
        "Best: Monday +120\nWorst: Friday -80\n>50 points: 12 days\n\n25: the stop",
        WIDE_TABLE,
    ],
)
def test_marks_change_nothing_else_in_an_answer(text, width):
    found = unchecked(text, [])
    with_marks = drawn(marked(text, found), width)
    assert [figure.text for figure in found if figure.text + MARK not in with_marks] == []
    assert set(with_marks.replace(MARK, "").replace("─", "").split()) == set(
        drawn(text, width).replace("─", "").split()
    )
