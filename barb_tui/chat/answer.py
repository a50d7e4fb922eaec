"""An answer as items of the transcript: event by event as it streams, or whole when replayed."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from barb.contract import events
from barb.contract.backend import Message
from barb.contract.events import CARD_MARK, MARK, CardJson, ToolCall, Unchecked, footnote, marked
from barb.contract.fields import as_text
from barb.contract.labels import readable
from barb.contract.text import printable
from barb_tui.items import AppNote, CardItem, ChatItem, Footnote, Prose, Thought, ToolStep, UserLine
from barb_tui.widgets.transcript import Transcript

_MAX_DETAIL = 2000  # far wider than any terminal
_SUBJECTS = {"strategy", "strategies", "query"}
_UNLABELLED = {"report", "session", "period", "timeframe", "from", "select", "params", "map"}
_SHORT_NAMES = {
    "stop_loss": "stop",
    "stop_price": "stop at",
    "take_profit": "target",
    "exit_target": "target",
    "group_by": "by",
}


class StreamingAnswer:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._items: list[ChatItem] = []
        self._running: list[tuple[str, ToolStep]] = []
        self._wait: AppNote | None = None

    def take(self, event: events.Event) -> None:
        self._show_wait(event.sentence if isinstance(event, events.RetryWait) else None)
        match event:
            case events.ThinkingDelta():
                self._write(Thought, event.delta)
            case events.TextDelta():
                self._write(Prose, event.delta)
            case events.ToolStart():
                step = step_for(event.tool_name, event.input)
                self._running.append((event.tool_name, step))
                self._add(step)
            case events.ToolProgress() | events.ToolEnd():
                self._update_step(event)
            case events.DataBlock():
                self._add(CardItem(event.card))
            case events.Done():
                self._settle(event)
            case events.Error(code="refused") if self._items and isinstance(self._items[-1], Prose):
                self._transcript.replace([self._items.pop()], [])
        if isinstance(event, events.Done | events.Error) and event.unchecked:
            self._mark(event.answer or "", event.unchecked)

    @property
    def has_figures(self) -> bool:
        return any(isinstance(i, Prose) and any(map(str.isdigit, i.text)) for i in self._items)

    def close(self) -> None:
        """Marks whatever is still running as stopped."""
        self._show_wait(None)
        self._fold_thought()
        for _, step in self._running:
            step.state = "stopped"
            self._transcript.redraw(step)

    def _show_wait(self, sentence: str | None) -> None:
        """Shows the wait before a retry, until the next event."""
        if self._wait:
            self._transcript.replace([self._wait], [])
        self._wait = AppNote(printable(sentence)) if sentence else None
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

    def _update_step(self, event: events.ToolProgress | events.ToolEnd) -> None:
        step = next((step for name, step in self._running if name == event.tool_name), None)
        if step is None:
            return
        if isinstance(event, events.ToolEnd):
            step.finish(event.duration_ms, event.error)
            self._running.remove((event.tool_name, step))
        else:
            step.pace.report(event.done, event.total)
        self._transcript.redraw(step)

    def _settle(self, done: events.Done) -> None:
        """Redraws the answer from `done`: a server may move cards, or send them only now."""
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
            self._add(AppNote("Claude had nothing to say. Try putting it another way."))

    def _mark(self, answer: str, unchecked: Sequence[Unchecked]) -> None:
        """Marks unchecked figures in the prose, leaving the cards and the reader's place."""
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


def message_items(message: Message) -> list[ChatItem]:
    if message.role == "user":
        return [UserLine(printable(message.content))]
    items = answer_items(message.content, message.data or [], message.tool_calls, message.unchecked)
    if message.error:
        items.append(AppNote(printable(message.error)))
    return items


def answer_items(
    text: str,
    cards: Sequence[CardJson],
    calls: Sequence[ToolCall],
    unchecked: Sequence[Unchecked] | None = None,
) -> list[ChatItem]:
    """Each card goes to its mark, or else to the end, under the calls that led to it."""
    calls_left = deque(calls)
    unplaced = {
        index: [*_steps_to_next_card(calls_left), CardItem(card)]
        for index, card in enumerate(cards)
    }
    items: list[ChatItem] = []
    for position, piece in enumerate(CARD_MARK.split(marked(text, unchecked))):
        if position % 2:
            items += unplaced.pop(int(piece), [])
        elif words := printable(piece).strip():
            items.append(Prose(words, [figure.text for figure in unchecked or []]))
    for group in unplaced.values():
        items += group
    items += [finished_step(call) for call in calls_left]
    return [*items, Footnote(footnote(unchecked))] if unchecked else items


def _steps_to_next_card(calls: deque[ToolCall]) -> list[ChatItem]:
    steps: list[ChatItem] = []
    while calls:
        call = calls.popleft()
        steps.append(finished_step(call))
        if not call.error:
            break
    return steps


def step_for(tool: str, tool_input: Mapping[str, Any]) -> ToolStep:
    name = re.sub(r"^run_|_(backtests?|trades)$", "", tool)
    detail = " ".join(" · ".join(_phrases(tool_input)).split())
    return ToolStep(printable(name), printable(detail[:_MAX_DETAIL]))


def finished_step(call: ToolCall) -> ToolStep:
    return step_for(call.tool_name, call.input).finish(call.duration_ms, call.error)


def _phrases(fields: Mapping[str, Any]) -> Iterator[str]:
    """A tool's input as short phrases. It needs no schema, as a server may send none."""
    rest = {name: value for name, value in fields.items() if value is not None and name != "title"}
    if "direction" in rest and "entry" in rest:
        yield f"{rest.pop('direction')} when {rest.pop('entry')}"
    for name, value in sorted(rest.items(), key=lambda field: field[0] not in _SUBJECTS):
        if name in _SUBJECTS and isinstance(value, dict):
            yield from _phrases(value)
        elif name in _SUBJECTS | _UNLABELLED:
            yield _words(value)
        elif value is True:
            yield readable(name)
        elif name == "percent":
            yield f"{_words(value).removesuffix('%')}%"
        else:
            yield _labelled(name, value)


def _labelled(name: str, value: object) -> str:
    inner = [_labelled(*pair) for pair in value.items()] if isinstance(value, dict) else []
    return f"{_SHORT_NAMES.get(name, readable(name))} {', '.join(inner) or _words(value)}"


def _words(value: object) -> str:
    if not isinstance(value, list):
        return re.sub(r"(?<=\d)\.0\b(?!\.)", "", as_text(value))
    return ", ".join(_item(item) if isinstance(item, dict) else _words(item) for item in value)


def _item(fields: Mapping[str, Any]) -> str:
    if "name" in fields:
        return str(fields["name"])
    return (" " if "percent" in fields else " · ").join(_phrases(fields))
