import pytest

from barb.assistant import history
from barb.contract.backend import BackendError
from harness.scripted_api import Call, Refuse, Reply
from tests.assistant.fixtures import COUNT_DAYS, Chat

YEAR = {"query": {"period": "2023", "select": "count()"}}


@pytest.fixture
async def full(api, chat):
    api.script(Reply(Call("run_query", COUNT_DAYS)), Reply("An old answer."), Refuse(413))
    await chat.ask("Days in March?")
    await chat.run("run_query", YEAR)
    await chat.ask("One too many")
    return chat


async def carried(chat):
    return Chat(chat.backend, (await chat.backend.carry_over(chat.id)).id)


@pytest.mark.parametrize("times", [1, 2])
async def test_questions_and_results_are_carried_once_and_answers_not(api, full, times):
    before, new = await full.messages(), full
    for _ in range(times):
        new = await carried(new)
    heading = await new.backend.conversation(new.id)
    assert (heading.title, heading.usage.input_tokens) == ("Days in March? (continued)", 0)
    shown = [(message.content, message.error) for message in await new.messages()]
    assert shown == [("Days in March?", None), ("{{data:0}}", None), ("{{data:0}}", None)]

    api.script(Reply("20 of 250 days."))
    assert (await new.ask("Both?"))[-2].unchecked == []
    sent = str(api.requests[-1]["messages"])
    once = ["asked: Days in March?", '"period": "2024-03"', "count = 20", "count = 250", "Both?"]
    assert [sent.count(words) for words in once] == [1] * len(once)
    assert sorted(once, key=sent.index) == once
    assert "An old answer" not in sent
    assert "One too many" not in sent
    assert await full.messages() == before


async def test_of_a_long_chat_claude_hears_the_end(api, full, monkeypatch):
    monkeypatch.setattr(history, "MAX_CARRIED_CHARACTERS", 300)
    new = await carried(full)
    api.script(Reply("Ok."))
    await new.ask()
    sent = str(api.requests[-1]["messages"])
    assert ("count = 250" in sent, "count = 20" in sent) == (True, False)
    assert "Withheld for size: the first 2 of them." in sent
    assert sum(len(message.data or []) for message in await new.messages()) == 2


async def test_an_empty_chat_is_not_carried(chat):
    with pytest.raises(BackendError, match="no answer or card"):
        await carried(chat)
    assert await chat.backend.is_outdated(chat.id) is False
