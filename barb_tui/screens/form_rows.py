"""A form's row: a field's name, its input, and what is wrong with it."""

from collections.abc import Sequence

from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.suggester import Suggester
from textual.widgets import Input, Static

from barb.contract.backend import FunctionInfo
from barb.contract.text import printable
from barb_tui.blocks.drawing import MUTED
from barb_tui.blocks.formats import MAX_TEXT, one_line
from barb_tui.function_names import begun, enclosing, name_of, opening_of, starting_with
from barb_tui.screens.form_fields import Line

MOST_OFFERED = 3


class _Rest(Suggester):
    """Shows faintly, after the cursor, what Tab would add."""

    def __init__(self, row: "FieldRow") -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._row = row

    async def get_suggestion(self, value: str) -> str:
        return value + self._row.rest_of(value)


class FieldRow(VerticalGroup):
    DEFAULT_CSS = """
    FieldRow {
        & .name { width: 20; color: $text-muted; }
        &.-current .name { color: $primary; text-style: bold; }
        & Input { width: 1fr; }
        & .problem { margin-left: 20; color: $warning; display: none; }
        &.-wrong .problem { display: block; }
        &.-wrong .name { color: $warning; }
    }
    """
    BINDINGS = [Binding("tab", "complete", "Complete the name")]

    def __init__(self, line: Line, functions: Sequence[FunctionInfo]) -> None:
        super().__init__()
        self.line = line
        self._functions = functions
        self.input = Input(
            printable(line.text),
            one_line(line.placeholder),
            suggester=_Rest(self),
            select_on_focus=False,
            compact=True,
        )
        self._problem = Static(markup=False, classes="problem")

    def compose(self) -> ComposeResult:
        name = Static(one_line(self.line.field.label), markup=False, classes="name")
        yield HorizontalGroup(name, self.input)
        yield self._problem

    def rest_of(self, typed: str) -> str:
        """What would finish the choice or the name that the text ends in."""
        if choices := [each for each in self.line.field.choices if each.startswith(typed)]:
            return min(choices, key=len)[len(typed) :] if typed else ""
        word = begun(typed)
        best = self._offered(typed)[:1]
        return opening_of(best[0])[len(word) :] if best and name_of(best[0]) != word else ""

    def about(self) -> Content:
        """The functions that the name at the cursor could be, the one around it, or the field."""
        field = self.line.field
        typed = self._typed if self.line.is_edited and field.mark("expression") else ""
        functions = self._offered(typed) or filter(None, [enclosing(typed, self._functions)])
        shown = [(one_line(f.signature), one_line(f.description)) for f in functions]
        if not shown:
            choices = f" One of {', '.join(field.choices)}." if len(field.choices) > 2 else ""
            return Content.styled(one_line(field.help + choices), MUTED)
        width = max(len(signature) for signature, _ in shown) + 2
        room = max(self.size.width - width, 10) if shown[1:] else MAX_TEXT
        return Content("\n").join(
            Content(signature.ljust(width))
            + Content.styled(text, MUTED).truncate(room, ellipsis=True)
            for signature, text in shown
        )

    @property
    def _typed(self) -> str:
        return self.input.value[: self.input.cursor_position]

    def _offered(self, typed: str) -> list[FunctionInfo]:
        word = begun(typed) if self.line.field.mark("expression") else ""
        return starting_with(word, self._functions)[:MOST_OFFERED]

    @property
    def completion(self) -> str:
        inside_a_name = self.input.value[self.input.cursor_position :][:1].isidentifier()
        return "" if inside_a_name or not self.line.is_edited else self.rest_of(self._typed)

    def action_complete(self) -> None:
        if not self.completion:
            raise SkipAction
        self.input.insert_text_at_cursor(self.completion)

    def blame(self, problem: str) -> None:
        self._problem.update(printable(problem[:MAX_TEXT]))
        self.set_class(bool(problem), "-wrong")

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == printable(self.line.text):
            event.stop()  # an input also reports the value that it starts with
        else:
            self.line.text = event.value
            self.blame("")

    def on_click(self) -> None:
        self.input.focus()

    def on_descendant_focus(self) -> None:
        self.add_class("-current")

    def on_descendant_blur(self) -> None:
        self.remove_class("-current")
