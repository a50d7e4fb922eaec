"""The widget for an item of the chat, and the lines of each kind of item."""

import re

from rich.cells import cell_len
from textual.content import Content

from barb.contract.events import MARK
from barb.contract.formats import clip
from barb_tui import items
from barb_tui.blocks.drawing import ACCENT, CAUTION, FAINT, MUTED, Drawing, aside, wrapped
from barb_tui.widgets.card import CardView
from barb_tui.widgets.controls import clickable, key_hint
from barb_tui.widgets.markdown import render_block, split_blocks

_LIVE_THOUGHT_LINES = 3
_PROGRESS_CELLS = 10
_LABEL = re.compile(r" +\S.{0,14}?  +")  # of an aligned row in a report; its value wraps beside it
_STEP_MARKS = {
    "running": ("○ ", ACCENT),
    "done": ("✓ ", ACCENT),
    "failed": ("✗ ", CAUTION),
    "stopped": ("✗ ", MUTED),
}
_OFFERS = {
    "retry": ("^r", "try again"),
    "new": ("^n", "start a new chat"),
    "carry": ("/carry", "go on in a new chat, with these cards"),
    "key": ("/key", "paste a key"),
}


class ItemView(Drawing):
    """Its CSS class is the name of the item's."""

    def __init__(self, item: items.ChatItem) -> None:
        super().__init__()
        self.add_class(type(item).__name__)
        self.item = item
        self.auto_links = False
        self._blocks: list[str] = []  # of prose, as last drawn

    def draw(self, width: int) -> list[Content]:
        match item := self.item:
            case items.Welcome():
                return _welcome(item, width)
            case items.UserLine():
                bold = len(item.text.split()[0]) if item.text.startswith("/") else None
                text = Content(item.text).stylize("bold", 0, bold)
                return wrapped(text, width, Content.styled("› ", ACCENT))
            case items.Thought():
                return _thought(item, width)
            case items.Prose():
                return self._prose(item, width)
            case items.Footnote():
                mark, _, words = item.text.partition(" ")
                return [
                    line.stylize(CAUTION) for line in wrapped(Content(words), width, f"{mark} ")
                ]
            case items.ToolStep():
                return _step(item, width)
            case items.AppNote():
                return _note(item, width)
        raise NotImplementedError

    def _prose(self, prose: items.Prose, width: int) -> list[Content]:
        """Only the end of a growing answer is parsed and drawn anew."""
        # New text can still join the last block to the one before it, as a list's next item.
        settled = self._blocks[:-2] if prose.text.startswith("".join(self._blocks)) else []
        self._blocks = settled + split_blocks(prose.text[sum(map(len, settled)) :])
        lines = [
            line for block in self._blocks for line in (Content(), *render_block(block, width))
        ]
        if prose.unchecked:
            marked = f"(?:{'|'.join(map(re.escape, prose.unchecked))})?{re.escape(MARK)}"
            lines = [line.highlight_regex(marked, style=CAUTION) for line in lines]
        return lines[1:]

    def on_click(self) -> None:
        if isinstance(self.item, items.Thought):
            self.item.unfolded = not self.item.unfolded
            self.redraw(layout=True)


def view_of(item: items.ChatItem) -> CardView | ItemView:
    return CardView(item.card) if isinstance(item, items.CardItem) else ItemView(item)


def _welcome(welcome: items.Welcome, width: int) -> list[Content]:
    lines = [Content.styled("A market analyst in your terminal", "bold")]
    lines += wrapped(aside(welcome.about), width)
    if welcome.examples:
        lines += [Content(), aside("Press a key to try one, without the model")]
    for example in welcome.examples:
        asked = wrapped(
            Content(example.question), width, Content.styled(f" {example.key}  ", ACCENT)
        )
        lines += [clickable(line, f"app.send({example.command!r})") for line in asked]
    if welcome.tips:
        lines.append(Content())
    column = max((len(typed) for typed, _ in welcome.tips), default=0) + 2
    for typed, effect in welcome.tips:
        lines += wrapped(aside(effect), width, typed.ljust(column))
    return lines


def _thought(thought: items.Thought, width: int) -> list[Content]:
    """Its last lines while the model thinks, one line afterwards, and all of it on request."""
    if thought.unfolded:
        return wrapped(Content(f"thought\n{thought.text.strip()}"), width, "▾ ")
    words = " ".join(thought.text.split())
    if thought.finished:
        return [Content(clip(f"▸ thought  {words[: 2 * width]}", width))]
    return [Content("▾ thinking"), *wrapped(Content(words), width, "  ")[-_LIVE_THOUGHT_LINES:]]


def _step(step: items.ToolStep, width: int) -> list[Content]:
    head = Content.assemble(_STEP_MARKS[step.state], step.name, "  " if step.detail else "")
    outcome = Content()
    if step.state == "stopped":
        outcome = aside(" · stopped")
    elif step.state == "running" and step.pace.total > 0:
        filled = int(step.pace.share * _PROGRESS_CELLS)
        bar = ("━" * filled, ACCENT), ("─" * (_PROGRESS_CELLS - filled), FAINT)
        outcome = Content.assemble("  ", *bar, f" {step.pace.text:>4}")
    elif step.state == "done" and (ms := step.duration_ms):
        outcome = aside(f" · {max(ms, 1):.0f} ms" if ms < 1000 else f" · {ms / 1000:,.1f} s")
    room = max(width - head.cell_length - outcome.cell_length, 1)
    error = wrapped(Content.styled(step.error, CAUTION), width, "  ") if step.error else []
    return [head + aside(_whole_phrases(step.detail, room)) + outcome, *error]


def _whole_phrases(detail: str, width: int) -> str:
    """The phrases that fit whole: "target 1…" would misstate a target of 160."""
    shown, phrases = detail, detail.split(" · ")
    while cell_len(shown) > width and len(phrases) > 1:
        phrases.pop()
        shown = " · ".join(phrases) + " …"
    return clip(shown, width)


def _note(note: items.AppNote, width: int) -> list[Content]:
    lines: list[Content] = []
    for text in note.text.split("\n"):
        mark = "! " if note.problem and not lines else "  "
        label = match[0] if (match := _LABEL.match(text)) else ""
        lines += wrapped(Content(text[len(label) :]), width, mark + label)
    lines = [line.stylize(CAUTION if note.problem else MUTED) for line in lines]
    if note.offer:
        lines.append("  " + key_hint(*_OFFERS[note.offer], f"app.command('/{note.offer}')"))
    return lines
