"""A widget for each kind of item. Each draws its item afresh when refreshed."""

import re
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from rich.cells import cell_len
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from barb.contract.events import MARK
from barb_tui import items
from barb_tui.blocks.drawing import MUTED, aside, wrapped
from barb_tui.blocks.formats import clip
from barb_tui.widgets.card import CardView
from barb_tui.widgets.hints import clickable, key_hint
from barb_tui.widgets.markdown import render_block, split_blocks

E = TypeVar("E", bound=items.ChatItem)

_LIVE_THOUGHT_LINES = 3
_PROGRESS_CELLS = 10
_LABEL = re.compile(r" +\S.{0,14}?  +")  # of an aligned row in a report; its value wraps beside it


class ItemView(Widget, Generic[E]):
    """Lays out its own lines, so that wrapped ones can hang under a marker."""

    def __init__(self, item: E) -> None:
        super().__init__()
        self.item = item
        self.auto_links = False

    def draw(self, width: int) -> Content:
        raise NotImplementedError

    def render(self) -> Content:
        return self.draw(self.content_size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.draw(width).plain.count("\n") + 1


class WelcomeView(ItemView[items.Welcome]):
    def draw(self, width: int) -> Content:
        lines = [Content.styled("A market analyst in your terminal", "bold")]
        lines += wrapped(aside(self.item.about), width)
        if self.item.examples:
            lines += [Content(), aside("Press a key to try one, without the model")]
        for example in self.item.examples:
            key = Content.styled(f" {example.key}  ", "$primary")
            line = _hang(key, Content(example.question), width)
            lines.append(clickable(line, f"app.send({example.command!r})"))
        if self.item.tips:
            lines.append(Content())
        column = max((len(typed) for typed, _ in self.item.tips), default=0) + 2
        for typed, effect in self.item.tips:
            lines.append(_hang(Content(typed.ljust(column)), aside(effect), width))
        return Content("\n").join(lines)


class UserLineView(ItemView[items.UserLine]):
    def draw(self, width: int) -> Content:
        text = Content(self.item.text)
        bold = len(text.plain.split()[0]) if text.plain.startswith("/") else None
        return _hang(Content.styled("› ", "$primary"), text.stylize("bold", 0, bold), width)


class ThoughtView(ItemView[items.Thought]):
    """Its last lines while the model thinks, one line afterwards, and all of it on request."""

    def draw(self, width: int) -> Content:
        thought = self.item
        if thought.unfolded:
            return _hang(Content("▾ "), Content(f"thought\n{thought.text.strip()}"), width)
        words = " ".join(thought.text.split())
        if thought.finished:
            return Content(clip(f"▸ thought  {words[: 2 * width]}", width))
        tail = _hang(Content("  "), Content(words), width).split()[-_LIVE_THOUGHT_LINES:]
        return Content("\n").join([Content("▾ thinking"), *tail])

    def on_click(self) -> None:
        self.item.unfolded = not self.item.unfolded
        self.refresh(layout=True)


class ProseView(ItemView[items.Prose]):
    """Parses and renders only the end of a growing answer."""

    def __init__(self, item: items.Prose) -> None:
        super().__init__(item)
        self._blocks: list[str] = []
        self._source = ""

    def draw(self, width: int) -> Content:
        text = self.item.text
        if text != self._source:
            # New text can still join the last block to the one before it, as a list's next item.
            settled = self._blocks[:-2] if text.startswith(self._source) else []
            self._blocks = settled + split_blocks(text[sum(map(len, settled)) :])
            self._source = text
        drawn = Content("\n\n").join(render_block(block, width) for block in self._blocks)
        if not self.item.unchecked:
            return drawn
        figures = "|".join(map(re.escape, self.item.unchecked))
        return drawn.highlight_regex(f"(?:{figures})?{re.escape(MARK)}", style="$warning")


class FootnoteView(ItemView[items.Footnote]):
    def draw(self, width: int) -> Content:
        mark, _, text = self.item.text.partition(" ")
        return _hang(Content(f"{mark} "), Content(text), width).stylize("$warning")


class StepView(ItemView[items.ToolStep]):
    _MARKS = {
        "running": ("○ ", "$primary"),
        "done": ("✓ ", "$primary"),
        "failed": ("✗ ", "$warning"),
        "stopped": ("✗ ", MUTED),
    }

    def draw(self, width: int) -> Content:
        step = self.item
        head = Content.assemble(self._MARKS[step.state], step.name, "  " if step.detail else "")
        outcome = self._outcome()
        room = max(width - head.cell_length - outcome.cell_length, 1)
        line = head + aside(_whole_phrases(step.detail, room)) + outcome
        if step.error:
            line += "\n" + _hang(Content("  "), Content.styled(step.error, "$warning"), width)
        return line

    def _outcome(self) -> Content:
        step = self.item
        if step.state == "stopped":
            return aside(" · stopped")
        if step.state == "running" and step.pace.total > 0:
            filled = int(step.pace.share * _PROGRESS_CELLS)
            return Content.assemble(
                "  ",
                ("━" * filled, "$primary"),
                ("─" * (_PROGRESS_CELLS - filled), "$border-blurred"),
                f" {step.pace.text:>4}",
            )
        if step.state == "done" and step.duration_ms:
            ms = step.duration_ms
            took = f"{max(ms, 1):.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"
            return aside(f" · {took}")
        return Content()


class NoteView(ItemView[items.AppNote]):
    _OFFERS = {
        "retry": key_hint("^r", "try again", "app.command('/retry')"),
        "new": key_hint("^n", "start a new chat", "app.command('/new')"),
        "carry": key_hint(
            "/carry", "go on in a new chat, with these cards", "app.command('/carry')"
        ),
        "key": key_hint("/key", "paste a key", "app.command('/key')"),
    }

    def draw(self, width: int) -> Content:
        note = self.item
        mark, colour = ("! ", "$warning") if note.problem else ("  ", MUTED)
        lines = []
        for line in note.text.split("\n"):
            label = match[0] if (match := _LABEL.match(line)) else ""
            lines.append(_hang(Content(mark + label), Content(line[len(label) :]), width))
            mark = "  "
        text = Content("\n").join(lines).stylize(colour)
        return text + "\n  " + self._OFFERS[note.offer] if note.offer else text


_VIEWS: dict[type[items.ChatItem], Callable[[Any], Widget]] = {
    items.Welcome: WelcomeView,
    items.UserLine: UserLineView,
    items.Thought: ThoughtView,
    items.Prose: ProseView,
    items.Footnote: FootnoteView,
    items.ToolStep: StepView,
    items.AppNote: NoteView,
    items.CardItem: lambda item: CardView(item.card),
}


def view_of(item: items.ChatItem) -> Widget:
    return _VIEWS[type(item)](item)


def _whole_phrases(detail: str, width: int) -> str:
    """The phrases that fit whole: "target 1…" would misstate a target of 160."""
    shown, phrases = detail, detail.split(" · ")
    while cell_len(shown) > width and len(phrases) > 1:
        phrases.pop()
        shown = " · ".join(phrases) + " …"
    return clip(shown, width)


def _hang(marker: Content, text: Content, width: int) -> Content:
    """`text` wrapped beside `marker`."""
    return Content("\n").join(wrapped(text.expand_tabs(4), width, marker))
