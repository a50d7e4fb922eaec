"""The base classes of screens and dialogs. Each owns its focus, and is safe to close twice."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from textual import events
from textual.await_complete import AwaitComplete
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

if TYPE_CHECKING:
    from barb_tui.session import Session

Result = TypeVar("Result")


def session_of(node: DOMNode) -> "Session":
    return cast("Session", cast(Any, node.app).session)


def is_alive(widget: Widget) -> bool:
    """False once it is hidden or on its way out, when it no longer answers messages."""
    return widget.is_attached and all(node.display for node in widget.ancestors_with_self)


def after_refresh(widget: Widget, callback: Callable[[], object]) -> None:
    """Textual's `call_after_refresh` calls back even if the widget has gone meanwhile."""
    widget.call_after_refresh(lambda: callback() if is_alive(widget) else None)


class BarbScreen(Screen[Result]):
    """Slow work belongs in a worker, never in a handler: closing the screen cancels its workers."""

    _leaving = False
    _result: Result | None = None

    @property
    def session(self) -> "Session":
        return session_of(self)

    @property
    def home(self) -> Widget | None:
        """Where focus goes when the widget that had it is gone."""
        return next(filter(is_alive, self.focus_chain), None)

    @property
    def unsaved(self) -> str | None:
        """A sentence on what quitting now would lose."""
        return None

    def set_focus(
        self, widget: Widget | None, scroll_visible: bool = True, from_app_focus: bool = False
    ) -> None:
        if widget is not None and not is_alive(widget):
            widget = self.home
        super().set_focus(widget, scroll_visible, from_app_focus)

    def keep_focus(self) -> None:
        """Moves the focus off a removed widget, which would swallow every key."""
        lost = not is_alive(self.focused) if self.focused else self.app.app_focus
        if lost:
            self.set_focus(self.home, scroll_visible=False)

    def misses(self, event: events.Event) -> bool:
        """Whether a mouse event hits a removed widget. Textual crashes if a selection does."""
        if not isinstance(event, events.MouseDown | events.MouseMove):
            return False
        return not all(widget.is_attached for widget, _ in self.get_widgets_at(event.x, event.y))

    def dismiss(self, result: Result | None = None) -> AwaitComplete:
        """Closes this screen once it is on top. Textual's own closes whichever is on top."""
        if not self._leaving:
            self._leaving, self._result = True, result
            for node in self.walk_children(with_self=True):
                self.workers.cancel_node(node)
        return super().dismiss(self._result) if self.is_active else AwaitComplete()

    def pop_until_active(self) -> None:
        """Closes the screens above now. Textual's own does it later, when they may differ."""
        while self in self.app.screen_stack[:-1]:
            self.app.screen.dismiss()

    def on_screen_resume(self) -> None:
        if self._leaving:
            self.dismiss()

    def check_message_enabled(self, message: Message) -> bool:
        """A closed screen ignores input and its widgets' messages, so it starts no more work."""
        if self._leaving and (message.bubble or isinstance(message, events.InputEvent)):
            return False
        return super().check_message_enabled(message)

    def call_after_refresh(self, callback: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
        return super().call_after_refresh(
            lambda: None if self._leaving else callback(*args, **kwargs)
        )


class BarbModal(ModalScreen[Result], BarbScreen[Result]):
    """A screen that lets the one below it show through."""
