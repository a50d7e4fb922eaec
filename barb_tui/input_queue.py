"""Hands keys, clicks and pastes on one at a time, so that a burst does what slow typing does.

Textual routes each key as it arrives, while the one before may still be about to move the focus
or open a screen. Over a slow link, keys arrive together.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App
from textual.dom import DOMNode

from barb.credentials import without_secrets, without_typed_keys
from barb_tui.screens.base import BarbScreen

# One key holds up the next for a second at most, in steps, so that a stall uses up only one.
_STEPS, _STEP_SECONDS = 20, 0.05
_KEYSTROKES_KEPT = 1000
_BREAKS = {"enter": "\r", "ctrl+j": "\n", "shift+enter": "\n"}


class InputQueue:
    def __init__(self, app: App[None], route: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._route = app, route
        self._typed = ""  # the latest keystrokes, in whichever field
        self._events: deque[events.Event] = deque()
        self._effects: list[asyncio.Event] = []
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._events)

    async def add(self, event: events.Event) -> None:
        self._events.append(event)
        if len(self._events) == 1:
            await self._deliver(event)
            self._task = asyncio.create_task(self._hand_on_the_rest())

    def wait_for(self, effect: asyncio.Event) -> None:
        """Holds back the next key until `effect`, which the current key started, is set."""
        if self.busy:
            self._effects.append(effect)

    def conceal(self, text: str) -> str:
        """Only at Enter can the next line of a typed API key be told from the start of a word."""
        return without_typed_keys(text, self._typed if self._typed.endswith("\r") else "")

    async def _deliver(self, event: events.Event) -> None:
        if isinstance(screen := self._app.screen, BarbScreen):
            screen.keep_focus()
            if screen.misses(event):
                return
        if isinstance(event, events.Key):
            typed = self._typed[-_KEYSTROKES_KEPT:] + _BREAKS.get(event.key, event.character or "")
            self._typed = self._typed[:-1] if event.key == "backspace" else typed
        elif isinstance(event, events.Paste):
            self._typed += event.text[-_KEYSTROKES_KEPT:]
            if not getattr(screen.focused, "takes_secrets", False):
                event.text = without_secrets(event.text)  # before a field cuts it short
        await self._route(event)

    async def _hand_on_the_rest(self) -> None:
        while self._events and self._app.is_running:
            if not isinstance(self._events[0], events.MouseMove):
                await _for_a_while(asyncio.create_task(self._settle()))
            self._effects.clear()
            self._events.popleft()
            if self._events:
                self._app.call_later(self._deliver, self._events[0])

    async def _settle(self) -> None:
        path = self._path()
        await _caught_up(self._app)
        while True:
            for node in path:
                await _caught_up(node)
            if self._effects:
                await self._effects.pop().wait()
            elif path == self._path():
                return
            path = self._path()

    def _path(self) -> list[DOMNode]:
        """The way that a key takes, from the focused widget up to the app."""
        if not self._app.screen_stack:
            return []
        return (self._app.focused or self._app.screen).ancestors_with_self


async def _for_a_while(task: asyncio.Task[None]) -> None:
    for _ in range(_STEPS):
        await asyncio.wait([task], timeout=_STEP_SECONDS)
        if task.done():
            return
    task.cancel()


async def _caught_up(node: DOMNode) -> None:
    """Waits until the node has handled every message sent so far."""
    done = asyncio.Event()
    if node.call_later(done.set):
        await done.wait()
