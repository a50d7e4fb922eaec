"""Drives the app without a terminal, as a user would."""

import asyncio
from contextlib import asynccontextmanager

from barb.folders import config_folder
from barb_tui.app import BarbApp
from barb_tui.launch import Launch
from barb_tui.preferences import Preferences
from barb_tui.terminal import Terminal

PATIENCE_SECONDS = 120


def app_on(backend, terminal=None, **launch):
    preferences = Preferences(config_folder() / "preferences.json")
    return BarbApp(lambda: backend, preferences, Launch(**launch), terminal or Terminal())


def screen_text(app):
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


class User:
    """Works the app through its keys and reads what is on the screen."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.prompt = self.app.chat_screen.prompt
        self.transcript = self.app.chat_screen.transcript

    @property
    def screen(self):
        return screen_text(self.app)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        while self.app.input.busy and self.app.is_running:
            await self.pilot.pause()

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while True:
                    await self.pilot.pause(0.01)
                    if condition():
                        return
        except TimeoutError:
            raise AssertionError(f"Gave up waiting. The screen:\n{self.screen}") from None

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def idle(self):
        app = self.app
        await self.until(lambda: not (app.input.busy or app.jobs.busy))
        await self.until(lambda: all(worker.is_finished for worker in self.app.workers))
        await self.pilot.pause()

    async def click(self, text):
        await self.sees(text)
        y, line = next(row for row in enumerate(self.screen.split("\n")) if text in row[1])
        widget, region = self.app.get_widget_at(line.index(text), y)
        await self.pilot.click(widget, offset=(line.index(text) - region.x, y - region.y))

    async def submit(self, line):
        self.prompt.paste_text(line)
        await self.press("enter")

    async def send(self, line):
        await self.submit(line)
        await self.idle()


@asynccontextmanager
async def using(backend, size=(80, 24), terminal=None, wait=True, **launch):
    async with app_on(backend, terminal, **launch).run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        if wait:
            await user.idle()
        yield user
