"""The benchmark of Claude's side: its expected figures, and its runner."""

import pytest

from barb.contract.backend import BackendError
from benchmarks.questions import is_russian, load_cases, score
from harness.scripted_api import Call, Refuse, Reply
from tests.assistant import by_pandas

CASES = {case.id: case for case in load_cases()}


def right_replies(case):
    call = [Reply(Call(case.tool, case.input))] if case.tool else []
    return [*call, Reply("Ответ по сценарию." if is_russian(case.question) else "Scripted.")]


def test_the_expected_figures_agree_with_plain_pandas(demo):
    worked = by_pandas.figures(demo.histories[0].bars.to_frame().tz_localize(None))
    expected = {case.id: case.figures for case in CASES.values() if case.tool}
    assert expected == {id_: pytest.approx(figures, abs=1e-4) for id_, figures in worked.items()}


async def test_the_right_calls_pass_every_case(api, capsys):
    api.script(*(reply for case in CASES.values() for reply in right_replies(case)))
    assert await score(list(CASES.values())) == dict.fromkeys(CASES)
    assert "claude-sonnet-5-6: 39 of 39 passed" in capsys.readouterr().out


async def test_each_kind_of_wrong_answer_fails(api):
    friday = CASES["friday-itself"].input["strategy"]
    trades_on_monday = {**friday, "entry": friday["entry"].replace("open", "close")}
    query = Reply(Call("run_query", CASES["gaps-up"].input))
    scripts = {
        "friday-itself": [Reply(Call("run_backtest", {"strategy": trades_on_monday})), Reply("Ok")],
        "mean-range": [Reply(f"It was {CASES['mean-range'].figures[0]}.")],
        "gaps-up": [query, Reply("In English.")],
        "no-news": [query, Reply("Near enough.")],
        "no-rules": [Refuse(402)],
    }
    api.script(*(reply for replies in scripts.values() for reply in replies))
    faults = await score([CASES[id_] for id_ in scripts])

    starts = ["wrong figures", "did not run run_query", "no answer in", "ran a tool", "The API"]
    assert [f[: len(s)] for f, s in zip(faults.values(), starts, strict=True)] == starts


async def test_without_a_key_nothing_is_scored():
    with pytest.raises(BackendError, match="API key"):
        await score(list(CASES.values()))
