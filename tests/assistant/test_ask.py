import json

import pytest
from click.testing import CliRunner

from barb.cli.ask import ask
from barb.contract.backend import BackendError
from harness.scripted_api import GAP_FADE, Call, Reply
from tests.assistant.fixtures import COUNT_DAYS
from tests.contract.validating import problems


def run(*words):
    return CliRunner().invoke(ask, words)


def test_a_person_gets_the_text_and_the_card_in_order(api):
    wrong = Call("run_query", {"query": {"where": "clse > 1"}})
    api.script(Reply("Testing.", wrong, Call("run_backtest", GAP_FADE)), Reply("Слабо."))
    result = run("Fade gaps", "--symbol", "demo")

    assert result.exit_code == 0
    assert result.stdout.startswith("Testing.\n")
    assert "Win Rate" in result.stdout
    assert result.stdout.endswith("\nСлабо.\n")
    assert result.stderr.startswith("run_query: ")


def test_figures_are_marked_where_they_stand_among_the_cards(api):
    days = Call("run_query", COUNT_DAYS)
    api.script(Reply("First.", days), Reply("Maybe 61%.", days, days), Reply("20 days, not 23."))
    *texts, end = run("Days?").stdout.split("Days in March")

    assert [text.count("[?]") for text in texts] == [0, 1, 0]
    assert (texts[0].strip(), texts[1].split("\n\n")[-2]) == ("First.", "Maybe 61%[?].")
    assert "\n20 days, not 23[?].\n\n[?] Not found in any result: 61%; 23. " in end


def test_an_answer_that_is_cut_off_is_still_printed(api):
    api.script(Reply("It is 61%", stop="max_tokens"))
    assert run("Days?").stdout.startswith("It is 61%[?]\n")


def test_events_are_lines_of_json_that_keep_the_contract(api):
    api.script(Reply(Call("run_query", {"query": 1}), Call("run_query", COUNT_DAYS)), Reply("Ok"))
    events = [json.loads(line) for line in run("Days?", "--events").stdout.splitlines()]

    assert [event["event"] for event in events] == [
        *("title_update", "tool_start", "tool_end", "tool_start", "tool_end"),
        *("data_block", "text_delta", "done", "persist"),
    ]
    assert [problems("Event", event) for event in events] == [[]] * len(events)
    assert events[4]["data"]["error"] is None


def test_events_are_utf8_and_one_line_each_on_any_terminal(api):
    api.script(Reply("Гэп\u2028日本"))
    output = CliRunner(charset="latin-1").invoke(ask, ["Gaps?", "--events"]).stdout_bytes
    *_, done, _ = map(json.loads, output.decode().splitlines())
    assert done["data"]["answer"] == "Гэп\n日本"


def test_a_failure_is_an_event_and_an_error():
    result = run("Anything", "--events")
    assert json.loads(result.stdout.splitlines()[-1])["data"]["code"] == "no_credentials"
    assert isinstance(result.exception, BackendError)


@pytest.mark.parametrize(
    ("words", "cause"), [(["Why?", "--symbol", "NQ"], "No bars are stored"), ([" "], "empty")]
)
def test_bad_input_names_its_cause(words, cause):
    result = run(*words)
    assert isinstance(result.exception, BackendError)
    assert cause in str(result.exception)
