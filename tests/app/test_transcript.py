import asyncio
import re

from barb.contract.events import Done, TextDelta
from barb_tui.items import CardItem
from barb_tui.widgets.transcript import MAX_MOUNTED
from harness.user import using
from tests.app.scripted import ScriptedBackend, small_card


def long_chat(*answers, exchanges=40):
    backend = ScriptedBackend(*answers)
    backend.keep("Long", *((f"Question {n}.", f"Answer {n}.") for n in range(exchanges)))
    return backend


def numbers_on(screen):
    return {int(number) for number in re.findall(r"Question (\d+)\.", screen)}


async def test_paging_reaches_every_message_both_ways_with_few_mounted():
    async with using(long_chat(), resume=True) as user:
        for key, last in [("pageup", 0), ("pagedown", 39)]:
            seen = numbers_on(user.screen)
            for _ in range(20):
                await user.press(key)
                await user.pilot.pause()
                seen |= numbers_on(user.screen)
                assert len(user.transcript.query("ItemView")) <= MAX_MOUNTED
                if last in numbers_on(user.screen):
                    break
            assert seen == set(range(40))
        await user.press("ctrl+home")
        await user.sees("Question 0.")
        await user.press("escape")
        await user.sees("Answer 39.")


async def test_streaming_follows_the_end_only_while_the_reader_is_there():
    gates = asyncio.Event(), asyncio.Event()
    filler = "\n\nfiller" * 15
    script = [TextDelta(delta="One"), gates[0], TextDelta(delta=f"{filler} Two"), gates[1]]
    script += [TextDelta(delta=f"{filler} Three"), Done()]
    async with using(long_chat(script), resume=True) as user:
        await user.submit("Go")
        await user.sees("One")
        await user.press("pageup")
        await user.pilot.pause()
        reading = numbers_on(user.screen)
        gates[0].set()
        await user.until(lambda: "Two" in user.transcript.items[-1].text)
        await user.pilot.pause()
        assert numbers_on(user.screen) == reading != set()
        await user.press("pagedown", "pagedown", "pagedown", "pagedown")
        await user.sees("Two")
        gates[1].set()
        await user.sees("Three")


async def test_keys_walk_the_cards_even_those_that_are_not_mounted():
    def answer(title):
        return {"content": "{{data:0}}", "data": [small_card(title)]}

    backend = ScriptedBackend()
    talk = [("Talk", "Talk")] * MAX_MOUNTED
    backend.keep("Cards", ("a", answer("Oldest")), *talk, ("b", answer("Newest")))
    async with using(backend, resume=True) as user:
        for key, title in [
            ("tab", "Newest"),
            ("up", "Oldest"),
            ("up", "Oldest"),
            ("down", "Newest"),
        ]:
            await user.press(key)
            await user.until(lambda title=title: title in str(user.app.focused.border_title))
            await user.sees(title)
        await user.press("f1")
        await user.sees("Open the card full screen")
        await user.press("escape", "down")
        assert user.prompt.has_focus


async def test_a_card_too_tall_for_the_screen_shows_from_its_head_and_scrolls_on():
    async with using(ScriptedBackend(), (80, 14)) as user:
        await user.send("/backtest short gap")
        assert "Gap fade · 24 trades" in user.screen
        await user.press("tab")
        await user.sees("e edit")
        assert "Made-up figures." not in user.screen
        await user.press("pagedown", "pagedown")
        await user.sees("Made-up figures.")


async def test_a_card_gets_its_size_even_if_positions_are_looked_up_before_its_first_layout():
    async with using(ScriptedBackend()) as user:
        compositor = user.app.screen._compositor
        user.transcript.add(CardItem(small_card("Titled on resize")))
        for _ in range(200):
            compositor._full_map_invalidated = True  # as after any scroll
            assert compositor.full_map
            await asyncio.sleep(0)
        await user.sees("Titled on resize")
