"""Drives the app without a terminal, as a user would."""

import asyncio
import time
from contextlib import asynccontextmanager

from barb.folders import config_folder
from barb_tui.app import BarbApp
from barb_tui.launch import Launch
from barb_tui.preferences import Preferences
from barb_tui.terminal import Terminal
from harness.haste import at_rest

PATIENCE_SECONDS = 120


def app_on(backend, terminal=None, **launch):
    preferences = Preferences(config_folder() / "preferences.json")
    return BarbApp(lambda: backend, preferences, Launch(**launch), terminal or Terminal())


def screen_text(app):
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


def has_workers(app):
    return not all(worker.is_finished for worker in app.workers)


async def until(app, condition):
    """Until the condition holds with the app at rest. Each look costs, so they thin out."""
    pause, deadline = 0.001, time.monotonic() + PATIENCE_SECONDS
    await at_rest()
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting. The screen:\n{screen_text(app)}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, 0.03)
        await at_rest()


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
        await self.until(lambda: not (self.app.input.busy and self.app.is_running))

    async def until(self, condition):
        await until(self.app, condition)

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def idle(self):
        app = self.app
        await self.until(lambda: not (app.input.busy or app.jobs.busy or has_workers(app)))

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
