"""The other tests lean on the scripted API's strictness, so it is tested through the SDK too."""

import anthropic
import pytest

from harness.scripted_api import Call, Reply, ScriptedApi, Think


@pytest.fixture(scope="module")
def served():
    with ScriptedApi(fallback=lambda _: Reply(Think("Hm."), "Text.", Call("tool", {}))) as api:
        yield anthropic.Anthropic(api_key=api.KEY, base_url=api.url)


def send(client, request):
    with client.messages.stream(**request) as stream:
        return [block.to_dict() for block in stream.get_final_message().content]


@pytest.fixture
def second_request(served):
    request = {"model": "claude-sonnet-5-6", "max_tokens": 100, "system": "Prompt"}
    question = {"role": "user", "content": "Question"}
    blocks = send(served, {**request, "messages": [question]})
    result = {"type": "tool_result", "tool_use_id": blocks[2]["id"], "content": "Result"}
    replies = [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    return {**request, "messages": [question, *replies]}


def test_a_faithful_history_is_accepted(served, second_request):
    assert send(served, second_request)[1] == {"type": "text", "text": "Text."}


def reply(request):
    return request["messages"][1]["content"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda r: r["messages"][2].update(content="Next"), "without a tool_result"),
        (lambda r: r["messages"].append(r["messages"][2]), "unexpected tool_result"),
        (lambda r: r["messages"][2]["content"].insert(0, reply(r)[1]), "must come first"),
        (lambda r: reply(r)[0].update(signature="forged"), "invalid signature"),
        (lambda r: r["messages"][0].update(content="Edited"), "invalid signature"),
        (lambda r: r.update(system="Another prompt"), "invalid signature"),
        (
            lambda r: r.update(tools=[{"name": "t", "input_schema": {"type": "object"}}]),
            "signature",
        ),
        (lambda r: reply(r).pop(0), "be modified"),
        (lambda r: reply(r)[1].update(parsed_output=None), "extra inputs"),
        (lambda r: r.update(extra_body={"temperature": 0}), "temperature"),
        (lambda r: r.update(tool_choice={"type": "any"}), "forced"),
        (lambda r: r.update(thinking={"type": "disabled"}), "adaptive"),
        (lambda r: r["messages"].append({"role": "assistant", "content": "It is"}), "prefill"),
        (lambda r: r["messages"].append({"role": "user", "content": []}), "empty"),
        (lambda r: r["messages"].append({"role": "user", "content": " "}), "blank"),
    ],
)
def test_what_the_api_would_refuse_is_refused(served, second_request, spoil, words):
    spoil(second_request)
    with pytest.raises(anthropic.BadRequestError, match=words):
        send(served, second_request)
