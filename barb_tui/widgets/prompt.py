"""Where the user types: several lines, history, safe paste and completion."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widgets import TextArea

from barb.contract.text import MAX_MESSAGE_CHARACTERS, printable
from barb_tui.widgets.controls import ChoiceList

# A key by itself, or whatever follows /key: the dialog opens, and the line is forgotten.
_MEANT_FOR_KEY = re.compile(r"\[secret]|/key\s+(?!--help$).*", re.DOTALL)


@dataclass(frozen=True)
class Completion:
    word: str  # takes the place of the last word typed
    help: str = ""
    final: bool = False  # nothing has to follow it, so Enter may send the line
    adds: str | None = None  # for a name inside an expression: the rest of it, which Tab adds


class CompletionMenu(ChoiceList, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.completions: Sequence[Completion] = ()
        self.display = False

    @property
    def chosen(self) -> Completion | None:
        return None if self.highlighted is None else self.completions[self.highlighted]

    def offer(self, completions: Sequence[Completion]) -> None:
        if completions == self.completions:
            return
        self.completions = completions
        column = max((len(completion.word) for completion in completions), default=0) + 2
        self.set_options(
            Content.assemble(
                printable(each.word).ljust(column), (printable(each.help), "$text-muted")
            )
            for each in completions
        )
        self.highlighted = 0 if completions else None
        self.display = bool(completions)


class PromptBox(TextArea):
    takes_secrets = True  # it hides them itself, and says so
    BINDINGS = [
        Binding("ctrl+j,shift+enter", "new_line", show=False),
        Binding("tab", "complete", show=False),
        Binding("escape", "close_menu", show=False),
        Binding("up", "up", show=False),
        Binding("down", "down", show=False),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, menu: CompletionMenu, history: Sequence[str]) -> None:
        self.complete: Callable[[str], list[Completion]] = lambda text: []
        self.conceal: Callable[[str], str] = lambda text: text  # takes secrets out
        self._in_secret = False  # the keys that are coming are the rest of one
        self.shortcuts: dict[str, str] = {}  # key: the line that it sends from an empty prompt
        self._menu = menu
        self._sent = list(history)
        self._recalled = len(self._sent)
        self._draft = ""
        super().__init__(highlight_cursor_line=False, placeholder="Type a question or a /command")
        self.cursor_blink = False

    def put_back(self, lines: Sequence[str]) -> None:
        """Return lines that were never run, ahead of whatever is being typed."""
        if lines:
            self._set_text("\n".join([*lines, self.text]).rstrip("\n"))

    def start_line(self, text: str) -> None:
        self._set_text(text + self.text)
        self.focus()

    def on_key(self, event: events.Key) -> None:
        if self._swallows(event.character or ""):
            pass
        elif event.key in self.shortcuts and not self.text:
            self.post_message(self.Submitted(self.shortcuts[event.key]))
        elif event.key == "enter":  # a TextArea would start a new line
            self._submit()
        else:
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.paste_text(event.text)

    def paste_text(self, text: str) -> None:
        if not self._refuse_length(len(self.text) - len(self.selected_text) + len(text)):
            clean = printable(re.sub(r"\r\n?", "\n", text))
            self.replace(self._concealed(clean), *self.selection, maintain_selection_offset=False)

    def _swallows(self, character: str) -> bool:
        """Some terminals type a paste key by key."""
        if not re.fullmatch(r"[\w-]", character):
            self._in_secret = False
        elif not self._in_secret:
            start = (self.cursor_location[0], 0)
            typed = self.get_text_range(start, self.cursor_location) + character
            if (concealed := self._concealed(typed)) != typed:
                self.replace(
                    concealed, start, self.cursor_location, maintain_selection_offset=False
                )
                self._in_secret = True
        return self._in_secret

    def _concealed(self, text: str) -> str:
        concealed = self.conceal(text)
        if concealed != text:
            self.notify("A key doesn't belong in the chat, so it was left out. /key takes one.")
        return concealed

    def on_text_area_changed(self) -> None:
        # Only after the prompt has grown to fit the text is it known how far to scroll.
        self.call_after_refresh(self.scroll_cursor_visible)

    def update_suggestion(self) -> None:
        """Textual calls this after every edit."""
        if self.is_mounted:
            self._menu.offer(self.complete(self.text))

    def _submit(self) -> None:
        chosen, word = self._menu.chosen, self.text.rpartition(" ")[2]
        half_typed = word and all(word != c.word and c.adds is None for c in self._menu.completions)
        if chosen and (half_typed or self._menu.highlighted):
            self.action_complete()
            if not chosen.final:
                return
        text = self.conceal(printable(self.text)).strip()
        if _MEANT_FOR_KEY.fullmatch(text):
            text = "/key"
        if not text or self._refuse_length(len(text)):
            return
        self._sent = [*(line for line in self._sent if line != text), text]
        self._recalled = len(self._sent)
        self._set_text("")
        self.post_message(self.Submitted(text))

    def action_new_line(self) -> None:
        self.paste_text("\n")

    def action_complete(self) -> None:
        chosen = self._menu.chosen
        if chosen is None:
            raise SkipAction
        ending = "" if chosen.word.endswith("/") else " "
        replaced = self.text[: self.text.rfind(" ") + 1] + chosen.word + ending
        self._set_text(replaced if chosen.adds is None else self.text + chosen.adds)
        self.update_suggestion()

    def action_close_menu(self) -> None:
        if not self._menu.display:
            raise SkipAction
        self._menu.offer([])

    def action_up(self) -> None:
        if self._menu.display:
            self._menu.action_cursor_up()
        elif self.navigator.is_first_wrapped_line(self.cursor_location) or self._is_recalled:
            self._recall(-1)
        else:
            self.action_cursor_up()

    def action_down(self) -> None:
        if self._menu.display:
            self._menu.action_cursor_down()
        elif self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(1)
        else:
            self.action_cursor_down()

    @property
    def _is_recalled(self) -> bool:
        """An untouched line from the history, which Up should pass whatever its height."""
        return self.cursor_at_end_of_text and self._sent[self._recalled :][:1] == [self.text]

    def _recall(self, step: int) -> None:
        if self._recalled == len(self._sent):
            self._draft = self.text
        lines = [*self._sent, self._draft]
        if 0 <= self._recalled + step < len(lines):
            self._recalled += step
            self._set_text(printable(lines[self._recalled]))

    def _set_text(self, text: str) -> None:
        self.load_text(text)
        self.move_cursor(self.document.end)
        self._menu.offer([])

    def _refuse_length(self, length: int) -> bool:
        if length > MAX_MESSAGE_CHARACTERS:
            limit = f"A message holds up to {MAX_MESSAGE_CHARACTERS:,} characters"
            self.notify(f"{limit}, and this has {length:,}.", severity="warning")
        return length > MAX_MESSAGE_CHARACTERS
