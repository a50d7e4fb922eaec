"""The terminal app's speed: first frame, typing while it loads, idling, and long conversations.

Everything runs on DEMO in a temporary home, and the model's replies are scripted.
"""

import asyncio
import os
import sys
import tempfile
import time
from statistics import median

from barb.backend import LocalBackend
from barb.contract.events import Done, TextDelta
from barb_tui.widgets.transcript import MAX_MOUNTED
from harness.scripted_api import ScriptedApi, by_keyword
from harness.terminal import BARB_TUI, Pty
from harness.user import using

ROUNDS = 7
IDLE_SECONDS = 5
CHUNKS = 60
CHUNK_SECONDS = 0.1  # longer than a frame, so that every chunk is laid out and painted
SIZE = (120, 40)

BARE_APP = """
from textual.app import App
from textual.widgets import Static

class Bare(App):
    def compose(self):
        yield Static("help")

Bare().run()
"""


def seconds_to_first_frame(*command):
    started = time.perf_counter()
    with Pty(*command, size=SIZE) as terminal:
        terminal.expect("help")
        return time.perf_counter() - started


def first_frame():
    pairs = [
        (seconds_to_first_frame(sys.executable, "-c", BARE_APP), seconds_to_first_frame(BARB_TUI))
        for _ in range(ROUNDS)
    ]
    bare, barb = map(median, zip(*pairs, strict=True))
    print(f"First frame   {barb:.2f} s against {bare:.2f} s bare: {barb / bare:.2f}x (at most 1.5)")


def typing_and_idling():
    with Pty(BARB_TUI, size=SIZE) as terminal:
        terminal.expect("help")
        delays = []
        while b"synthetic" not in terminal.output:
            letter, since = chr(0x4E00 + len(delays)), len(terminal.output)
            pressed = time.perf_counter()
            terminal.type(letter)
            terminal.expect(letter, since)
            delays.append((time.perf_counter() - pressed) * 1000)
            time.sleep(0.05)
        print(
            f"Typing        {median(delays):.0f} ms from key to screen while loading,"
            f" {max(delays):.0f} ms at worst, over {len(delays)} keys"
        )
        terminal.type("\x03Fade the gaps\r")
        terminal.expect("The tool said")
        while terminal.read(2):
            pass
        print(f"Idle          {len(terminal.read(IDLE_SECONDS))} bytes in {IDLE_SECONDS} s")


class Streaming(LocalBackend):
    """The real store, with an answer that costs nothing but its drawing."""

    async def chat(self, conversation_id, message):
        for n in range(CHUNKS):
            yield TextDelta(delta="A few more scripted words. " + ("\n\n" if n % 10 == 9 else ""))
            await asyncio.sleep(CHUNK_SECONDS)
        yield Done()


async def save_conversation(messages):
    """Every answer has a backtest card with text on both sides."""
    backend = LocalBackend()
    conversation = await backend.create_conversation("DEMO")
    for _ in range(messages // 2):
        async for _event in backend.chat(conversation.id, "Fade the gaps"):
            pass
    saved = await backend.messages(conversation.id)
    assert sum(len(message.data or []) for message in saved) == messages // 2
    await backend.close()
    return conversation


async def cpu_to_resume(user, conversation):
    await user.send("/new")
    started = time.process_time()
    await user.app.session.chat.resume(conversation)
    await user.idle()
    return time.process_time() - started


async def cpu_to_stream(user, conversation=None):
    await user.send("/new")
    if conversation:
        await user.app.session.chat.resume(conversation)
        # Reading back first mounts as many items as there can ever be.
        while len(user.transcript.children) < MAX_MOUNTED:
            await user.press("pageup")
        await user.press("escape")
        await user.idle()
    started = time.process_time()
    await user.app.session.chat.ask("Go on")
    return time.process_time() - started


async def long_conversations():
    short, long = await save_conversation(10), await save_conversation(200)
    async with using(Streaming(), SIZE) as user:
        await cpu_to_resume(user, short)
        few, many = await side_by_side(cpu_to_resume, user, short, long, rounds=ROUNDS)
        print(
            f"Resuming      {many:.2f} s of CPU for 200 messages against {few:.2f} s for 10:"
            f" {many / few:.2f}x (at most 2)"
        )
        empty, full = await side_by_side(cpu_to_stream, user, None, long, rounds=3)
        print(
            f"Streaming     {full / CHUNKS * 1000:.0f} ms of CPU a chunk after 200 messages against"
            f" {empty / CHUNKS * 1000:.0f} ms after none: {full / empty:.2f}x (at most 3)"
        )


async def side_by_side(measure, user, one, other, rounds):
    pairs = [(await measure(user, one), await measure(user, other)) for _ in range(rounds)]
    return map(median, zip(*pairs, strict=True))


def main():
    with tempfile.TemporaryDirectory() as home, ScriptedApi(fallback=by_keyword) as api:
        os.environ |= {
            "BARB_HOME": home,
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": api.KEY,
        }
        first_frame()
        typing_and_idling()
        asyncio.run(long_conversations())


if __name__ == "__main__":
    main()
