"""One answer as it streams in, event by event."""

from collections.abc import Sequence

from barb.contract.events import (
    DataBlock,
    Done,
    Error,
    Event,
    RetryWait,
    TextDelta,
    ThinkingDelta,
    ToolEnd,
    ToolProgress,
    ToolStart,
    Unchecked,
)
from barb.contract.marks import MARK
from barb.contract.text import printable
from barb_tui.chat.replay import CARD_MARK, answer_items
from barb_tui.chat.steps import finish, step_for
from barb_tui.items import CardItem, ChatItem, Note, Prose, Step, Thought
from barb_tui.widgets.transcript import Transcript


class Answer:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._items: list[ChatItem] = []
        self._running: list[tuple[str, Step]] = []
        self._wait: Note | None = None

    def take(self, event: Event) -> None:
        self._show_wait(event.sentence if isinstance(event, RetryWait) else None)
        match event:
            case ThinkingDelta():
                self._write(Thought, event.delta)
            case TextDelta():
                self._write(Prose, event.delta)
            case ToolStart():
                step = step_for(event.tool_name, event.input)
                self._running.append((event.tool_name, step))
                self._add(step)
            case ToolProgress() | ToolEnd():
                self._update_step(event)
            case DataBlock():
                self._add(CardItem(event.card))
            case Done():
                self._settle(event)
            case Error(code="refused") if self._items and isinstance(self._items[-1], Prose):
                self._transcript.replace([self._items.pop()], [])
        if isinstance(event, Done | Error) and event.unchecked:
            self._mark(event.answer or "", event.unchecked)

    @property
    def has_figures(self) -> bool:
        return any(isinstance(i, Prose) and any(map(str.isdigit, i.text)) for i in self._items)

    def close(self) -> None:
        """However the answer ended, nothing in it still looks busy."""
        self._show_wait(None)
        self._fold_thought()
        for _, step in self._running:
            step.state = "stopped"
            self._transcript.redraw(step)

    def _show_wait(self, sentence: str | None) -> None:
        """It stands until whatever comes next."""
        if self._wait:
            self._transcript.replace([self._wait], [])
        self._wait = Note(printable(sentence)) if sentence else None
        if self._wait:
            self._transcript.add(self._wait)

    def _write(self, kind: type[Thought | Prose], delta: str) -> None:
        delta = printable(delta)
        last = self._items[-1] if self._items else None
        if isinstance(last, kind):
            last.text += delta
            if "}" in delta:
                last.text = CARD_MARK.sub("", last.text)
            self._transcript.redraw(last)
        elif opening := CARD_MARK.sub("", delta).lstrip():
            self._add(kind(opening))

    def _add(self, item: ChatItem) -> None:
        self._fold_thought()
        self._items.append(item)
        self._transcript.add(item)

    def _fold_thought(self) -> None:
        if self._items and isinstance(thought := self._items[-1], Thought):
            thought.finished = True
            self._transcript.redraw(thought)

    def _update_step(self, event: ToolProgress | ToolEnd) -> None:
        step = next((step for name, step in self._running if name == event.tool_name), None)
        if step is None:
            return
        if isinstance(event, ToolEnd):
            finish(step, event.duration_ms, event.error)
            self._running.remove((event.tool_name, step))
        else:
            step.pace.report(event.done, event.total)
        self._transcript.redraw(step)

    def _settle(self, done: Done) -> None:
        """`done` has the last word: a server may place cards elsewhere, or send them only now."""
        streamed = [item.card for item in self._items if isinstance(item, CardItem)]
        wrote = any(isinstance(item, Prose) for item in self._items)
        if wrote and not CARD_MARK.search(done.answer):
            for card in done.data[len(streamed) :]:
                self._add(CardItem(card))
            return
        final = answer_items(done.answer, done.data or streamed, done.tool_calls)
        if _outline(final) != _outline(self._items):
            self._transcript.replace(self._items, final)
            self._items = final
        if not _outline(final):
            self._add(Note("Claude had nothing to say. Try putting it another way."))

    def _mark(self, answer: str, unchecked: Sequence[Unchecked]) -> None:
        """Only the prose is changed, so that the cards and the reader's place stay."""
        *final, footnote = answer_items(answer, [], [], unchecked)
        shown = [item for item in self._items if isinstance(item, Prose)]
        # What was streamed apart, as around a failed call, is one piece in the whole answer.
        for piece in final:
            parts = [shown.pop(0)] if shown else []
            while shown and len(_outline(parts)) < len(_outline([piece]).replace(MARK, "")):
                parts.append(shown.pop(0))
            self._transcript.replace(parts[-1:], [piece])
            self._transcript.replace(parts[:-1], [])
        self._transcript.add(footnote)


def _outline(items: Sequence[ChatItem]) -> str:
    """The words and the places of the cards, whatever the spacing."""
    return "".join(
        "".join(item.text.split()) if isinstance(item, Prose) else f"\0{item.card.get('title')}\0"
        for item in items
        if isinstance(item, Prose | CardItem)
    )
