"""The scrolling chat: any number of items, a capped window of them mounted."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.containers import VerticalScroll
from textual.geometry import Size
from textual.layout import DockArrangeResult
from textual.widget import Widget
from textual.widgets import Static

from barb_tui.blocks.drawing import Drawing
from barb_tui.items import AppNote, CardItem, ChatItem, Thought
from barb_tui.screens.base import BarbScreen, after_refresh
from barb_tui.widgets.controls import Hint

MAX_MOUNTED = 36
PAGE = 12


class MoreRow(Static):
    """Stands for the items beyond one end of the window."""

    def __init__(self, label: str, turn_page: Callable[[], None]) -> None:
        super().__init__(label)
        self._turn_page, self.display = turn_page, False

    def on_click(self) -> None:
        self._turn_page()


class Transcript(VerticalScroll, can_focus=False, inherit_bindings=False):
    def __init__(self) -> None:
        self._earlier = MoreRow("↑ earlier messages", partial(self._turn_page, -1))
        self._later = MoreRow("↓ later messages", partial(self._turn_page, 1))
        super().__init__(self._earlier, self._later)
        self.items: list[ChatItem] = []
        self.following = True
        self._start = self._end = 0
        self._views: dict[ChatItem, Widget] = {}
        self._tops: dict[Widget, int] = {}
        self._new_card: ChatItem | None = None

    def load(self, items: Sequence[ChatItem]) -> None:
        self.items = list(items)
        self.following = True
        self._note_new_card()
        self._show(len(items) - PAGE, len(items))

    def add(self, *items: ChatItem) -> None:
        self.replace([], items)

    def replace(self, old: Sequence[ChatItem], new: Sequence[ChatItem]) -> None:
        """Put `new` where `old` began, or else at the end."""
        index = self.items.index(old[0]) if old else len(self.items)
        self.items[index:] = [*new, *(each for each in self.items[index:] if each not in old)]
        start = min(self._start, index)
        if self.following:
            self._note_new_card()
            start = max(start, len(self.items) - MAX_MOUNTED)
        self._show(start, start + MAX_MOUNTED)

    def redraw(self, item: ChatItem) -> None:
        if isinstance(view := self._views.get(item), Drawing):
            view.redraw(layout=True)

    def follow(self) -> None:
        """Go to the end, and stay with it as it grows."""
        self.following = True
        if self._end < len(self.items):
            self._show(len(self.items) - PAGE, len(self.items))
        self.refresh(layout=True)

    def go_to_start(self) -> None:
        self._show(0, PAGE)
        self._tops = {}
        self.scroll_home(animate=False, immediate=True)
        self.following = False

    def withdraw_offers(self) -> None:
        for item in self.items:
            if isinstance(item, AppNote) and item.offer:
                item.offer = None
                self.redraw(item)

    def toggle_thoughts(self) -> None:
        thoughts = [item for item in self.items if isinstance(item, Thought)]
        unfold = not all(thought.unfolded for thought in thoughts)
        for thought in thoughts:
            thought.unfolded = unfold
            self.redraw(thought)

    def focus_card(self, step: int) -> bool:
        """Focus the card before or after the focused one. False if there is none that way."""
        places = [i for i, item in enumerate(self.items) if isinstance(item, CardItem)]
        focused = [item for item, view in self._views.items() if view.has_focus_within]
        here = self.items.index(focused[0]) if focused else len(self.items)
        beyond = [place for place in places[::step] if (place - here) * step > 0]
        if not beyond:
            return False
        self.following = False
        if not self._start <= beyond[0] < self._end:
            self._show(beyond[0] - PAGE // 2, beyond[0] + PAGE // 2)
        view = self._views[self.items[beyond[0]]]
        self.screen.set_focus(view, scroll_visible=False)
        after_refresh(view, partial(self._reveal, view))
        return True

    def hidden_card_hints(self) -> list[Hint]:
        """A card lists its keys on its bottom edge, which a tall one pushes out of sight."""
        from barb_tui.widgets.card import CardView

        return [
            hint._replace(action="")
            for card in self.query_children(CardView)
            if card.outer_size.height > self.size.height
            for hint in card.hints()
        ]

    def _reveal(self, view: Widget) -> None:
        if not view.has_focus_within:
            return
        too_tall = view.outer_size.height > self.size.height
        self.scroll_to_widget(view, animate=False, immediate=True, top=too_tall)
        self._note_position()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._note_position()
        if new_value <= 0 < old_value:
            self._turn_page(-1)
        elif old_value < self.max_scroll_y <= new_value:
            self._turn_page(1)

    def on_mouse_scroll_up(self) -> None:
        self._turn_at_edge(-1)

    def on_mouse_scroll_down(self) -> None:
        self._turn_at_edge(1)

    def scroll_page(self, direction: int) -> None:
        self._turn_at_edge(direction)
        lines = direction * max(self.size.height - 2, 1)
        self.scroll_relative(y=lines, animate=False, immediate=True)

    def arrange(self, size: Size, optimal: bool = False) -> DockArrangeResult:
        """Keep the end in view, or else keep the reader's line still while others come and go.

        This is done during layout because any later correction shows as a jump.
        """
        result = super().arrange(size, optimal)
        tops = {
            place.widget: place.region.y
            for place in result.placements
            if not isinstance(place.widget, MoreRow)
        }
        bottom = max(result.total_region.bottom - size.height, 0)
        y = self.scroll_y
        if self.following:
            y = bottom
            if self._new_card and (card := self._views.get(self._new_card)) in tops:
                fits = bottom <= tops[card]
                y = bottom if fits else max(tops[card] - 1, 0)  # with the line of its tool call
        elif kept := [view for view in self._tops if view in tops]:
            above = [view for view in kept if self._tops[view] <= y]
            pivot = above[-1] if above else kept[0]
            y = min(max(y + tops[pivot] - self._tops[pivot], 0), bottom)
        self._tops = tops
        if y != self.scroll_y:
            self.set_reactive(Widget.scroll_y, y)
            self.set_reactive(Widget.scroll_target_y, y)
            self.vertical_scrollbar.position = y
        return result

    def _note_new_card(self) -> None:
        """A last card that is too tall to fit shows from its head, where the figures are."""
        last = self.items[-1] if self.items else None
        self._new_card = last if isinstance(last, CardItem) else None

    def _note_position(self) -> None:
        self._new_card = None
        self.following = self._end == len(self.items) and self.scroll_y >= self.max_scroll_y

    def _turn_at_edge(self, direction: int) -> None:
        if self.scroll_y == (0 if direction < 0 else self.max_scroll_y):
            self._turn_page(direction)

    def _turn_page(self, direction: int) -> None:
        if direction < 0 and self._start > 0:
            start = max(self._start - PAGE, 0)
            self._show(start, min(self._end, start + MAX_MOUNTED))
        elif direction > 0 and self._end < len(self.items):
            end = min(self._end + PAGE, len(self.items))
            self._show(max(self._start, end - MAX_MOUNTED), end)
        else:
            return
        self.following = False

    def _show(self, start: int, end: int) -> None:
        # Imported here because cards and Markdown would hold up the first frame.
        from barb_tui.widgets.item_views import view_of

        if not self.is_attached:  # work that is stopped by quitting still adds its last words
            return
        self._start, self._end = max(start, 0), min(end, len(self.items))
        old, self._views = self._views, {}
        previous: Widget = self._earlier
        for item in self.items[self._start : self._end]:
            view = old.pop(item, None)
            if view is None:
                view = view_of(item)
                self.mount(view, after=previous)
            self._views[item] = previous = view
        for view in old.values():
            view.display = False
        if isinstance(self.screen, BarbScreen):
            self.screen.keep_focus()  # or Textual would pass it to a card that is leaving too
        self.remove_children(list(old.values()))
        self._earlier.display = self._start > 0
        self._later.display = self._end < len(self.items)
