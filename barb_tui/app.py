"""The app. It paints and takes input first, and loads everything heavy behind that."""

from __future__ import annotations

import asyncio
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events, on
from textual.app import App
from textual.binding import Binding
from textual.filter import LineFilter
from textual.notifications import Notification, Notify
from textual.worker import WorkerFailed

from barb.contract.text import printable
from barb.credentials import without_secrets
from barb.errors import OUT_OF_MEMORY, BarbError
from barb_tui.input_queue import InputQueue
from barb_tui.items import AppNote
from barb_tui.jobs import AT_ONCE, Job, Jobs
from barb_tui.launch import Launch
from barb_tui.preferences import Preferences
from barb_tui.screens.base import BarbScreen
from barb_tui.screens.chat import ChatScreen
from barb_tui.terminal import AsciiFilter, Terminal, leave_on_signals
from barb_tui.themes import DARK, TERMINAL, THEMES
from barb_tui.widgets.prompt import PromptBox

if TYPE_CHECKING:
    from barb.contract.backend import Backend
    from barb_tui.session import Session

QUIT_WARNING_SECONDS = 10
_LEAST_SECONDS = 0.1


class SafeNotification(Notification):
    """A toast whose time left is never zero.

    Each change of screen puts the toasts up again, with timers for the time that is left.
    If that has just passed zero, Textual's timer spins for ever and the app freezes."""

    @property
    def time_left(self) -> float:
        return max(super().time_left, _LEAST_SECONDS)

    @property
    def has_expired(self) -> bool:
        return super().time_left <= 0


class BarbApp(App[None]):
    TITLE = "barb"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("f1", "command('/help')", "help", priority=True)]

    def __init__(
        self,
        make_backend: Callable[[], Backend],
        preferences: Preferences,
        launch: Launch,
        terminal: Terminal,
    ) -> None:
        super().__init__(ansi_color=terminal.no_colour or None)
        self.animation_level = "none"
        self.jobs = Jobs(self._show_activity, self._report)
        self.chat_screen = ChatScreen(preferences.history, terminal.ascii_only)
        self.input = InputQueue(self, super().on_event)
        self.chat_screen.prompt.conceal = self.input.conceal
        self.preferences, self._make_backend, self._launch = preferences, make_backend, launch
        self.ascii_only, self.true_colour = terminal.ascii_only, terminal.true_colour
        self._ascii = [AsciiFilter(terminal.encoding)] if terminal.ascii_only else []
        self._backend: Backend | None = None
        self._session: Session | None = None
        self._warned_until = 0.0
        self._putting_away = asyncio.Lock()
        for theme in THEMES.values():
            self.register_theme(theme)
        chosen = THEMES.get(preferences.get("theme") or "", DARK)
        self.theme = (TERMINAL if terminal.no_colour or terminal.few_colours else chosen).name

    def get_default_screen(self) -> ChatScreen:
        return self.chat_screen

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    async def on_mount(self) -> None:
        # Keys typed during start-up are handled next, before Textual would focus anything.
        await self.chat_screen.composed.wait()
        self.chat_screen.set_focus(self.chat_screen.prompt)

    def on_ready(self) -> None:
        if not self.is_headless:
            leave_on_signals(self.put_away, self.exit)
        # After a suspension the terminal is blank, and Textual draws only what has changed.
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        self.jobs.add(Job(self._start))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            await self.input.add(event)
        else:
            await super().on_event(event)

    def on_notify(self, event: Notify) -> None:
        event.notification = SafeNotification(**vars(event.notification))

    async def action_quit(self) -> None:
        losses = self._unsaved()
        if losses and time.monotonic() > self._warned_until:
            self._warned_until = time.monotonic() + QUIT_WARNING_SECONDS
            warning = " ".join([*losses, "Press ctrl+q now to quit anyway."])
            self.notify(warning, severity="warning", timeout=QUIT_WARNING_SECONDS, markup=False)
        else:
            self.exit()

    def _unsaved(self) -> list[str]:
        losses = [each.unsaved for each in self.screen_stack if isinstance(each, BarbScreen)]
        if self._session and self._session.backend.has_unsaved:
            losses.append("Part of a chat could not be saved; /export keeps a copy.")
        if self.jobs.waiting or (self._session and self.jobs.busy and not self.jobs.inside):
            losses.append("Barb is still at work.")
        return list(filter(None, losses))

    @on(events.Unmount)
    async def put_away(self) -> None:
        """Stop the work in hand, and let the backend save what there is of it."""
        async with self._putting_away:  # a hang-up and an ordinary exit can both get here
            await self.jobs.stop_all()
            if backend := self._backend:
                self._backend = None
                await backend.close()

    def on_prompt_box_submitted(self, event: PromptBox.Submitted) -> None:
        self.preferences.add_to_history(event.text)
        self.action_send(event.text)

    def action_send(self, line: str) -> None:
        self.chat_screen.transcript.follow()
        self.action_command(line, typed=line)

    def action_stop(self) -> None:
        self.chat_screen.prompt.put_back(self.jobs.take_back())
        self.jobs.stop()
        self.workers.cancel_group(self, AT_ONCE)
        if self._session:
            self.run_worker(self._session.count_stopped_answer(), exclusive=True, group="usage")

    def action_command(self, line: str, typed: str = "") -> None:
        job = Job(partial(self._run, line, typed), typed)
        if self._session is None:
            if line == "/quit":  # the backend may never answer
                self.call_next(self.action_quit)
            else:
                self.jobs.add(job)
            return
        from barb_tui.commands.registry import waits_its_turn

        at_once = not waits_its_turn(self._session, line)
        if at_once:
            self.input.wait_for(job.done)  # it may open the screen that the next keys are for
        if at_once and self.jobs.busy:
            self.run_worker(self.jobs.run_now(job), group=AT_ONCE)
        else:
            self.jobs.add(job)

    async def _run(self, line: str, typed: str) -> None:
        if self._session is None:
            await self._start(typed)
            if line == "/retry":
                return
        from barb_tui.commands.registry import run_line

        await run_line(self.session, line)

    async def _start(self, typed: str = "") -> None:
        """Connects to the backend. On failure, lines typed meanwhile go back to the prompt."""
        if self._session:
            return
        try:
            await self._connect()
        except (Exception, asyncio.CancelledError) as error:
            self.chat_screen.prompt.put_back([*filter(None, [typed]), *self.jobs.take_back()])
            if isinstance(error, asyncio.CancelledError) and self.is_running:
                self._say("Stopped loading.", problem=False)
            raise

    async def _connect(self) -> None:
        for module in ("barb_tui.commands.completion", "barb_tui.widgets.item_views"):
            await asyncio.to_thread(import_module, module)
        from barb_tui.commands.completion import completions
        from barb_tui.session import Session

        self._backend = self._backend or await asyncio.to_thread(self._make_backend)
        session = Session(self, self._backend)
        await session.connect(self._launch)
        self._session = session
        self.chat_screen.prompt.complete = partial(completions, session)
        self.chat_screen.prompt.update_suggestion()
        self._show_activity()
        await session.open_first(self._launch)

    def _show_activity(self) -> None:
        if self.is_running:
            label = "working" if self._session else "loading"
            self.chat_screen.show_activity(label if self.jobs.busy else "", self.jobs.waiting)

    def _report(self, error: Exception) -> None:
        from barb.contract.backend import BackendError

        text = str(error)
        if isinstance(error, MemoryError):
            text = OUT_OF_MEMORY
        elif not isinstance(error, BackendError | BarbError):
            text = f"Barb hit a fault of its own ({type(error).__name__}: {error})."
        self._say(without_secrets(printable(text)), problem=True)

    def _say(self, text: str, *, problem: bool) -> None:
        self.chat_screen.transcript.add(AppNote(text, problem, None if self._session else "retry"))

    def _handle_exception(self, error: Exception) -> None:
        """A worker that runs out of memory loses only its own work. A test pins this hook."""
        if isinstance(error, WorkerFailed) and isinstance(error.error, MemoryError):
            self.notify(OUT_OF_MEMORY, severity="warning")
        elif isinstance(error, MemoryError):  # a widget has died, so the app can't go on
            self.exit(return_code=2, message=OUT_OF_MEMORY)
        else:
            super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual's own crash report prints every local variable, a token among them.

        It has no public hook for this, so a test pins the private one.
        """
        self.panic(Text(without_secrets(printable(traceback.format_exc()))))

    @property
    def session(self) -> Session:
        assert self._session, "nothing that needs the backend is on screen before it has loaded"
        return self._session
