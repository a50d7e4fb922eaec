import threading

import pytest

from barb.assistant import loop
from barb.errors import Cancelled
from harness.scripted_api import GAP_FADE, Call, Hold, Reply, Think, tool_results
from tests.assistant.fixtures import COUNT_DAYS, PATIENCE, happens, named, names, text_of

QUERY = Call("run_query", COUNT_DAYS)


async def test_a_question_streams_text_runs_the_engine_and_shows_a_card(api, chat):
    api.script(
        Reply(Think("A gap fade."), "Проверяю.", Call("run_backtest", GAP_FADE)), Reply("Слабо.")
    )
    events = await chat.ask("Шорт на гэпах вверх >50")

    assert names(events) == [
        *("title_update", "thinking_delta", "text_delta", "tool_start", "tool_end"),
        *("data_block", "text_delta", "done", "persist"),
    ]
    assert events[0].title == "Шорт на гэпах вверх >50"
    assert text_of(events) == "Проверяю.Слабо."
    done, persist = events[-2:]
    card = next(filter(named("data_block"), events)).card
    kinds = [block["type"] for block in card["blocks"]]
    assert kinds[:4] == ["metrics-grid", "area-chart", "horizontal-bar", "table"]
    assert (done.answer, done.data) == ("Проверяю.\n\n{{data:0}}\n\nСлабо.", [card])
    (call,), (result,) = done.tool_calls, tool_results(api.requests[1])
    assert (call.tool_name, call.input, call.error) == ("run_backtest", GAP_FADE, None)
    assert result["content"] == call.output
    assert call.output.startswith(f"Backtest: {len(card['blocks'][3]['rows'])} trades")
    assert persist.persisted
    assert persist.message_id == (await chat.messages())[1].id


async def test_the_request_follows_the_settings_and_asks_for_caching(
    home, monkeypatch, api, backend
):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    home.mkdir()
    settings = f'model = "claude-opus-5-6"\neffort = "high"\nbase_url = "{api.url}"'
    (home / "settings.toml").write_text(settings)
    api.script(Reply("Hello."))
    conversation = await backend.create_conversation("DEMO")
    [event async for event in backend.chat(conversation.id, "Hi")]

    (request,) = api.requests
    assert request["model"] == "claude-opus-5-6"
    assert request["output_config"] == {"effort": "high"}
    assert request["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert request["cache_control"] == {"type": "ephemeral"}


async def test_history_only_grows_and_keeps_thinking_without_text(api, chat):
    api.script(Reply(Think(""), QUERY), Reply(Think("Hm."), "One."), Reply("Two."))
    await chat.ask("First")
    events = await chat.ask("Second")

    first, second, third = (request["messages"] for request in api.requests)
    assert (second[:2], third[:4]) == (first, second)
    assert [block["type"] for block in third[2]["content"]] == ["thinking", "tool_use"]
    assert third[4]["content"][0]["thinking"] == "Hm."
    assert names(events) == ["text_delta", "done", "persist"]


async def test_several_calls_are_answered_in_one_message_and_errors_go_back(api, chat):
    wrong = Call("run_query", {"query": {"where": "clse > 1"}})
    api.script(Reply(wrong, QUERY, Call("run_anything", {}), QUERY), Reply("Done."))
    events = await chat.ask()

    results = tool_results(api.requests[1])
    assert [result.get("is_error", False) for result in results] == [True, False, True, False]
    assert results[0]["content"].startswith("Error: ")
    assert "'close'" in results[0]["content"]
    assert "run_anything" in results[2]["content"]
    assert [bool(e.error) for e in filter(named("tool_end"), events)] == [True, False, True, False]
    assert events[-2].answer == "{{data:0}}\n\n{{data:1}}\n\nDone."


async def test_a_bug_in_a_tool_is_an_error_for_claude_not_the_end(api, chat, replace_tool):
    replace_tool("run_query", lambda _: 1 / 0)
    api.script(Reply(QUERY), Reply("Sorry."))
    events = await chat.ask()

    assert "ZeroDivisionError" in tool_results(api.requests[1])[0]["content"]
    assert events[-1].persisted


async def test_usage_adds_up_over_the_requests_and_the_conversation(api, chat):
    first = {"input_tokens": 1000, "cache_creation_input_tokens": 8000, "output_tokens": 500}
    first["output_tokens_details"] = {"thinking_tokens": 300}
    second = {"input_tokens": 200, "cache_read_input_tokens": 9000, "output_tokens": 100}
    api.script(Reply(QUERY, usage=first), Reply("Ok.", usage=second), Reply("Ok.", usage=second))
    usage = (await chat.ask())[-2].usage
    await chat.ask()

    # At $2 in and $10 out: 1,200 x 2 + 8,000 x 2.5 + 9,000 x 0.1 = 23,300 millionths.
    assert usage.model_dump() == pytest.approx(
        {
            **{"input_tokens": 18_200, "cached_tokens": 9000, "input_cost": 0.0233},
            **{"output_tokens": 300, "output_cost": 0.003},
            **{"thinking_tokens": 300, "thinking_cost": 0.003, "total_cost": 0.0293},
        }
    )
    (conversation,) = await chat.backend.conversations()
    assert conversation.usage.total_cost == pytest.approx(0.0293 + 0.0023)


@pytest.mark.parametrize(
    ("stop", "words", "code"),
    [
        ("max_tokens", "cut off", None),
        ("model_context_window_exceeded", "start a new one", "context_full"),
        ("schema_enforcement_failed", "malformed", None),
        ("server_timeout", "ran out of time", None),
        ("something_new", "something_new", None),
    ],
)
async def test_a_reply_that_stops_short_runs_nothing(api, chat, stop, words, code):
    api.script(Reply("Half", Call("run_query", '{"query": {"per'), stop=stop), Reply("Fine."))
    events = await chat.ask("First")

    assert names(events) == ["title_update", "text_delta", "error"]
    assert words in events[-1].error
    assert (events[-1].code, events[-1].usage.output_tokens) == (code, 50)
    assert (await chat.ask("Second"))[-1].persisted
    assert [m["content"] for m in api.requests[1]["messages"][1:]] == ["First", "Second"]


@pytest.mark.parametrize("stop", ["end_turn", "stop_sequence"])
async def test_only_the_stop_reason_tool_use_runs_tools(api, chat, stop):
    api.script(Reply("Text.", QUERY, stop=stop), Reply("Fine."))
    assert names(await chat.ask()) == ["title_update", "text_delta", "done", "persist"]
    assert (await chat.ask())[-1].persisted


async def test_a_refusal_drops_the_reply_and_the_question_from_the_history(api, chat):
    details = {"type": "refusal", "category": "cyber", "explanation": "Scripted reason"}
    api.script(Reply("Partial", QUERY, stop="refusal", details=details), Reply("Fine."))
    error = (await chat.ask("Refused"))[-1]
    await chat.ask("Harmless")

    assert (error.code, "Scripted reason" in error.error) == ("refused", True)
    assert api.requests[1]["messages"][1:] == [{"role": "user", "content": "Harmless"}]
    assert [m.content for m in await chat.messages()] == ["Refused", "", "Harmless", "Fine."]


@pytest.mark.parametrize("stop", ["pause_turn", "compaction"])
async def test_a_paused_reply_is_sent_back_to_go_on(api, chat, stop):
    api.script(Reply("One.", stop=stop), Reply("Two."), Reply("Three."))
    events = await chat.ask()

    assert api.requests[1]["messages"][-1]["content"][-1] == {"type": "text", "text": "One."}
    assert events[-2].answer == "One.\n\nTwo."
    assert (await chat.ask())[-1].persisted


@pytest.mark.parametrize("empty", [Reply(thinks=False), Reply(), Reply("", " ")])
async def test_an_empty_reply_ends_the_answer_and_spoils_nothing(api, chat, empty):
    api.script(Reply("\n", QUERY), empty, Reply("Fine."))
    assert (await chat.ask())[-2].answer == "{{data:0}}"
    assert (await chat.ask())[-2].answer == "Fine."


async def test_tool_rounds_are_capped_and_claude_can_go_on(monkeypatch, api, chat):
    monkeypatch.setattr(loop, "MAX_TOOL_ROUNDS", 3)
    api.script(Reply(QUERY), Reply(QUERY), Reply(QUERY), Reply("Fine."))
    events = await chat.ask()

    assert "3 rounds" in events[-1].error
    assert len(api.requests) == len((await chat.messages())[1].data) == 3
    assert (await chat.ask("Go on"))[-2].answer == "Fine."


async def test_claudes_text_is_inert_and_cannot_place_cards(api, chat):
    api.script(Reply("\x1b[2JSee {{data:0}}", Think("More."), "Then", QUERY), Reply())
    events = await chat.ask()

    assert text_of(events) == "[2JSee {{data:0}}\n\nThen"
    assert events[-2].answer == "[2JSee {{ data:0}}\n\nThen\n\n{{data:0}}"


async def test_stopping_in_the_text_closes_the_stream_and_keeps_what_was_shown(api, chat):
    hold = Hold()
    api.script(Reply("Half", hold, "never"), Reply("Fine."))
    await chat.ask_and_stop("First", named("text_delta"))
    await happens(hold.client_left)

    stopped = (await chat.messages())[1]
    assert (stopped.content, stopped.error_code) == ("Half", "stopped")
    assert stopped.usage.input_tokens == 100
    assert (await chat.ask("Second"))[-2].answer == "Fine."


async def test_stopping_in_a_tool_stops_it_and_answers_every_call(api, chat, replace_tool):
    stopped = threading.Event()

    def long_work(context):
        context.report(1, 10)
        context.cancel.wait(PATIENCE)
        with pytest.raises(Cancelled):
            context.report(2, 10)
        stopped.set()
        raise Cancelled

    replace_tool("run_backtest", long_work)
    api.script(Reply(QUERY, Call("run_backtest", GAP_FADE), QUERY), Reply("Fine."))
    await chat.ask_and_stop("First", named("tool_progress"))
    await happens(stopped)
    await chat.ask("Second")

    results = api.requests[1]["messages"][3]["content"]
    assert [result.get("is_error", False) for result in results] == [False, True, True]
    assert len((await chat.messages())[1].data) == 1


@pytest.mark.parametrize("count", range(1, 10))
async def test_stopping_after_any_event_leaves_a_valid_history(api, chat, count):
    api.script(Reply(Think("Hm."), "Both.", QUERY, QUERY), Reply("Half", Hold()))
    seen = []
    await chat.ask_and_stop("First", lambda event: seen.append(event) or len(seen) == count)
    api.fallback = lambda _: Reply("Fine.")
    api.replies = []

    assert (await chat.ask("Second"))[-1].persisted
    cards_seen = [event.card for event in filter(named("data_block"), seen)]
    assert ((await chat.messages())[1].data or [])[: len(cards_seen)] == cards_seen
