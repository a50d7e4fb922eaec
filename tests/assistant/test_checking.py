"""Which figures of an answer are marked. In each case ⟨these⟩ must be, and no others."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barb.assistant.checking import unchecked
from barb.assistant.entries import Briefing, ReplyText, ToolRun, UserQuestion
from barb.contract.events import MARK, ToolCall, Unchecked, Usage, footnote, marked
from benchmarks.checked_figures import measure
from harness.scripted_api import Call, Reply
from tests.assistant.fixtures import COUNT_DAYS

SUMMARY = """75 trades | Win Rate 46.9965% | PF 0.68 | Total -1448.0 pts | Max DD 608.5 pts
Money +$8,960 | Best 2024-07 +163.5 pts | In R: best +13.18 | p90 17.2 pts
dow | volume | gap (pts)
Mon | 1008188 | 27.25
Note: DEMO (synthetic), RTH, daily bars from 1m, 2024-01-22 to 2024-12-31, flat at 15:55."""
REQUEST = {"title": "Wins 83%", "entry": "gap < -42 and macd(close,12,26) > 0", "stop": 2.5}
CHAT = [
    Briefing(text="", data_revision="", data="Tick: 0.25.", point_value=20),
    UserQuestion(text="Счёт 52 500 $, стопы 33, 44, 66, риск 1,75%"),
    ToolRun(call=ToolCall(input=REQUEST, output=SUMMARY)),
    ToolRun(call=ToolCall(error="At most 512 values.")),
    ReplyText(text="It won 59% of the time.", usage=Usage()),
]
CASES = {
    "rounding": "47%, 47.0%, 46.997%, 0.7, 608, 609, but ⟨46%⟩, ⟨46.9%⟩, ⟨0.69⟩, ⟨608.4⟩",
    "round numbers": "1,450 points, 600, $9,000, but ⟨1,400⟩, ⟨1,000⟩, ⟨80⟩ trades",
    "scales": "$9k, $8.96K, 1.01M, 1 млн, 9 тыс. долларов, 9 Tsd. $, ⟨$8.9k⟩, ⟨1,2 млн⟩",
    "commas": "0,68; 608,5; 1.448 Punkte; 1 448,0; 8\u202f960 $; 1'448; ⟨0,86⟩; ⟨1 484,0⟩; .68",
    "signs": "-1448, −1448, –1448, lost 1448, -608.5, ⟨+1448⟩, ⟨-$8,960⟩, ⟨$-8,960⟩, 75-608",
    "units": "1448 points, 13.2R, ⟨$1,448⟩, ⟨75%⟩, ⟨47⟩ trades, ⟨8960⟩ пунктов, ⟨75 %⟩",
    "headings": "27.25 points, ⟨27.25%⟩, and 90% within 17.2",
    "requests": "down 42, +42, 12 and 26, 2.5 points, 512, a tick of 0.25",
    "the trader's words": "$52,500 at 1.75%, with 33, 44 or 66",
    "not its own words": "⟨83%⟩ and ⟨59%⟩",
    "not parts of dates": "⟨22⟩ trades, ⟨31%⟩, ⟨55⟩ points, ⟨2024⟩ points, ⟨+2024⟩",
    "thresholds": "Under 30 trades, PF below 1, above 50%, p over 0.05, but under ⟨30%⟩",
    "round inventions": "⟨95%⟩ over ⟨1950⟩ trades, ⟨100%⟩ over ⟨100⟩ trades, ⟨50%⟩, p ⟨0.05⟩",
    "confidence": "a 95% range, 95%-й интервал, 95-%-Bereich, interval (95%), but ⟨95%⟩ won",
    "years": "in 2008, since 1999, May 2020, 2019 год, the 2024 trades, 2024 lost, | 2024 |",
    "not years": "in ⟨1950⟩ cases, ⟨2024⟩ trades, the ⟨1950⟩ trades, | ⟨1987⟩ |, ⟨2020⟩ days",
    "a column of years": "| Year | Trades |\n|--|--|\n| 1987 | ⟨1950⟩ |\n| **1988** | ⟨1951⟩ |",
    "dates": "2023-03-14, 14.03.2023, 3/14/23, March 14, 14 марта 2023, 14. März, 2021–2023, '23",
    "figures by dates": "In March ⟨14%⟩, May ⟨14⟩ trades, October ⟨140⟩, ⟨14.5⟩ March",
    "times": "09:45, 9:45pm, 4 p.m., 14 Uhr, 5m and 4h bars, the 15-minute, 15-минутный, ⟨$5m⟩",
    "ordinals": "the 3rd, 85th, 3-й, am 3. Tag, #4, Q3, RSI(14), top-5, S&P 500, {{data:7}}",
    "lists": "7. One\n8) Two\n- 9. Three\n| 4 | ⟨4.4⟩ |\n⟨7.5⟩ points",
    "code": "`stop_loss: 35`, `gap > 35`, `contracts: 4`, `⟨35%⟩`\n```\nWon ⟨36%⟩\n```",
    "other scripts": "胜率47%，不是⟨54%⟩",
    "absurd": f"⟨{'9' * 400}⟩ and ⟨1{'0' * 400}⟩",
}


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_what_is_marked(case):
    answer = re.sub("[⟨⟩]", "", case)
    found = unchecked(answer, CHAT)
    assert [figure.text for figure in found] == re.findall("⟨(.*?)⟩", case)
    assert marked(answer, found) == case.replace("⟨", "").replace("⟩", MARK)


def test_a_true_count_that_looks_like_a_year_passes_and_a_confidence_level_vouches_for_nothing():
    output = "1950 trades, 95% range 3 to 4\ncount = 2024\nNote: 2024-01-02 to 2024-12-31."
    found = unchecked("1950 trades, 2024 days, 95% won", [ToolRun(call=ToolCall(output=output))])
    assert [figure.text for figure in found] == ["95%"]


def test_a_point_of_a_share_is_money():
    share = Briefing(text="", data_revision="", point_value=1)
    assert unchecked("It lost $1,448.", [share, *CHAT[1:]]) == []


@given(st.text("0123456789.,' -+$%kM`\n:|٣²", max_size=40))
def test_marks_only_add_to_any_text(text):
    found = unchecked(text, CHAT)
    assert marked(text, found).count(MARK) == len(found)
    assert marked(text, found).replace(MARK, "") == text


def test_a_figure_that_a_server_misplaces_is_only_listed():
    wrong = [Unchecked(text="7", at=at) for at in (-1, 1, 99)]
    assert marked("7 or 7", wrong) == "7 or 7"
    assert ": 7. " in footnote(wrong)


def test_a_mark_makes_no_link():
    assert marked("7(75)", [Unchecked(text="7", at=0)]) == "7[?] (75)"


def test_a_long_list_is_cut():
    assert "; 7 and 12 more." in footnote([Unchecked(text=str(n), at=0) for n in range(20)])


@pytest.mark.parametrize(("file", "share"), [("held_out", 0.9), ("round", 0.85)])
def test_the_labelled_answers(file, share):
    found, total = measure(file, 1)
    assert found["honest"] <= 0.05 * total["honest"]
    assert found["invented"] >= share * total["invented"] > 0


async def test_an_answer_keeps_its_marks(api, chat):
    api.script(Reply("Say 23.", Call("run_query", COUNT_DAYS)), Reply("20 days, 61% up."))
    done = (await chat.ask())[-2]
    assert marked(done.answer, done.unchecked) == "Say 23[?].\n\n{{data:0}}\n\n20 days, 61%[?] up."
    await chat.run("run_query", {"query": {"select": "mean(23)"}})
    assert (await chat.messages())[1].unchecked == done.unchecked


@pytest.mark.parametrize("tool", ["run_backtest", "stress_backtest"])
async def test_round_inventions_are_marked_beside_a_real_result(api, chat, tool):
    await chat.run(tool, {"strategy": {"entry": "gap < -20", "direction": "long", "exit_bars": 1}})
    api.script(Reply("The win rate is 95% over 1950 trades, or 100%."))
    assert [figure.text for figure in (await chat.ask())[-2].unchecked] == ["95%", "1950", "100%"]


async def test_an_answer_that_is_cut_off_is_checked_too(api, chat):
    api.script(Reply("It is 61%", stop="max_tokens"))
    error = (await chat.ask())[-1]
    assert marked(error.answer, error.unchecked) == "It is 61%[?]"
    assert (await chat.messages())[1].unchecked == error.unchecked


async def test_claude_hears_once_of_what_was_marked(api, chat):
    api.script(Reply("It is 61%."), Reply("Still 61%."), Reply("Sorry."), Reply("Ok."))
    answers = [(await chat.ask(f"Sure{'?' * n}"))[-2] for n in range(4)]
    assert [len(done.unchecked) for done in answers] == [1, 1, 0, 0]
    assert str(api.requests[-1]["messages"]).count("found in no result: 61%") == 2
