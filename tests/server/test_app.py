"""The app itself, attached to a server."""

import pytest

from barb.backend import LocalBackend
from barb_tui.items import CardItem
from barb_tui.remote import RemoteBackend
from harness.scripted_api import by_keyword
from harness.user import using
from tests.server.plain_backend import RESET, PlainBackend, frame
from tests.server.serving import TOKEN

SIZE = (100, 60)


def cards(user):
    return [entry.card for entry in user.transcript.items if isinstance(entry, CardItem)]


async def test_app_server_model_and_engine_give_the_same_cards_as_a_local_run(api, url):
    api.fallback = by_keyword
    shown = []
    for backend in (LocalBackend(), RemoteBackend(url, TOKEN)):
        async with using(backend, SIZE) as user:
            await user.send("Шорт на гэпах вверх >50")
            await user.sees("This is a scripted comment")
            # 75 trades and -448 points are worked out with plain pandas for the questions.
            await user.sees("Gap fade · 75 trades")
            await user.sees("-448.0")
            await user.send('/query --select "mean(range)" --period 2023')
            shown.append(cards(user))
    async with using(RemoteBackend(url, TOKEN), SIZE, resume=True) as user:
        shown.append(cards(user))

    local, remote, resumed = shown
    assert len(local) == 2
    assert remote == resumed == local


async def test_a_refused_token_leaves_the_app_running(url):
    async with using(RemoteBackend(url, "wrong"), SIZE, wait=False) as user:
        await user.sees("refused the token")
        assert user.app.is_running


@pytest.mark.parametrize("ending", [[], [RESET]])
async def test_the_app_works_on_the_listed_routes_and_outlives_a_broken_stream(ending):
    with PlainBackend() as plain:
        del plain.answers["GET /api/conversations"][1]
        plain.chunks = [frame("text_delta", {"delta": "The text so far"}), *ending]
        async with using(RemoteBackend(plain.url, TOKEN), SIZE, resume=True) as user:
            await user.sees("After")
            places = [user.screen.index(text) for text in ("Before", "Scripted card", "After")]
            assert places == sorted(places)
            await user.send("A question")
            await user.sees("Try again")
            assert "The text so far" in user.screen
