"""Edit a tool's input and run it, without the model. Errors appear under their fields."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from textual import on, work
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.events import DescendantFocus
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from barb.contract.backend import BackendError, FunctionInfo, ToolSchema
from barb.contract.fields import Field
from barb.contract.formats import MAX_TEXT, one_line
from barb.contract.pace import Pace
from barb.contract.text import printable
from barb_tui.blocks.drawing import CAUTION, MUTED
from barb_tui.function_names import function_completions
from barb_tui.screens.base import BarbScreen, after_refresh, session_of
from barb_tui.screens.form_fields import FormLine, FormList, FormRecord, Part, lines_in
from barb_tui.widgets.controls import Hint, HintBar, Remark, TextField
from barb_tui.widgets.prompt import Completion

MOST_OFFERED = 3


class FieldSuggester(Suggester):
    """Shows faintly, after the cursor, what Tab would add."""

    def __init__(self, field: Field, functions: Sequence[FunctionInfo]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._field, self._functions = field, functions

    def functions(self, typed: str) -> list[Completion]:
        takes_them = self._field.mark("expression")
        return function_completions(typed, self._functions)[:MOST_OFFERED] if takes_them else []

    async def get_suggestion(self, value: str) -> str:
        if choices := [each for each in self._field.choices if each.startswith(value)]:
            return min(choices, key=len) if value else ""
        rest = next((each.adds or "" for each in self.functions(value)), "")
        return value if rest == "(" else value + rest  # a whole name may need no arguments


class FieldRow(VerticalGroup):
    DEFAULT_CSS = """
    FieldRow {
        & .name { width: 20; color: $text-muted; }
        &:focus-within .name { color: $primary; text-style: bold; }
        & Input { width: 1fr; }
        & Remark { margin-left: 20; }
        &.-wrong .name { color: $warning; }
    }
    """
    BINDINGS = [Binding("tab", "complete", "Complete the name")]

    def __init__(self, line: FormLine) -> None:
        super().__init__()
        self.line, self._problem = line, Remark()
        self._suggester = FieldSuggester(line.field, session_of(self).catalog.functions)
        self.input = TextField(line.text, one_line(line.placeholder), select_on_focus=False)
        self.input.suggester = self._suggester
        self.show_problem()

    def compose(self) -> ComposeResult:
        name = Static(one_line(self.line.field.label), markup=False, classes="name")
        yield from (HorizontalGroup(name, self.input), self._problem)

    def about(self) -> Content:
        """The functions that the name at the cursor could be, the one around it, or the field."""
        field, typed = self.line.field, self.input.value[: self.input.cursor_position]
        functions = self._suggester.functions(typed) if self.line.is_edited else []
        if not functions:
            choices = f" One of {', '.join(field.choices)}." if len(field.choices) > 2 else ""
            return Content.styled(one_line(field.help + choices), MUTED)
        width = max(len(one_line(each.word)) for each in functions) + 2
        room = max(self.size.width - width, 10) if functions[1:] else MAX_TEXT
        return Content("\n").join(
            Content(one_line(each.word).ljust(width))
            + Content.styled(one_line(each.help), MUTED).truncate(room, ellipsis=True)
            for each in functions
        )

    async def action_complete(self) -> None:
        text, cursor = self.input.value, self.input.cursor_position
        rest = (await self._suggester.get_suggestion(text[:cursor]))[cursor:]
        inside_a_name = text[cursor : cursor + 1].isidentifier()
        if not rest or inside_a_name or not self.line.is_edited:
            raise SkipAction
        self.input.insert_text_at_cursor(rest)

    def show_problem(self) -> None:
        self._problem.say(self.line.problem[:MAX_TEXT])
        self.set_class(bool(self.line.problem), "-wrong")

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == printable(self.line.text):
            event.stop()  # an input also reports the value that it starts with
        else:
            self.line.text, self.line.problem = event.value, ""
            self.show_problem()

    def on_click(self) -> None:
        self.input.focus()


class ShapeButton(Button):
    """`change` alters the form's shape, and returns the part to go to afterwards."""

    DEFAULT_CSS = """
    ShapeButton, ShapeButton.-style-default, ShapeButton.-style-default:hover {
        min-width: 0;
        margin-right: 2;
        color: $text-muted;
        background: transparent;
        text-style: none;
        &:focus { color: $primary; text-style: bold reverse; }
    }
    """

    def __init__(self, label: str, change: Callable[[], Awaitable[Part]], about: str = "") -> None:
        super().__init__(Content(one_line(label)), compact=True)
        self.change, self.about = change, about


class Fields(VerticalScroll, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    Fields {
        padding: 0 1;
        scrollbar-size-vertical: 1;
        & > .section { margin-top: 1; }
    }
    """

    def __init__(self, request: FormRecord) -> None:
        super().__init__()
        self._request, self._changing = request, False

    def compose(self) -> ComposeResult:
        yield from self._section(self._request, "", [])

    def _section(
        self, record: FormRecord, title: str, buttons: list[ShapeButton]
    ) -> Iterator[Widget]:
        """A record's rows and sections. The request's strategy or query comes first."""
        folded = record.folded()
        sections = [part for part in record.sections if part not in folded]
        empty = [part for part in sections if isinstance(part, FormList) and not part.records]
        buttons = [*map(self._add_button, empty), *buttons]
        if folded:
            names = ", ".join(part.field.label for part in folded)
            unfold = partial(self._unfold, record, folded[0])
            buttons.insert(0, ShapeButton(f"▸ {len(folded)} more", unfold, f"{names}."))
        leading = [part for part in sections if part.field.required and record is self._request]
        for part in leading:
            yield from self._inner(part, title)
        remark = "  a mirror of the last: read it over" if record.is_mirror else ""
        heading = Content.assemble((one_line(title), "bold"), (remark, MUTED))
        yield Static(heading, classes="section" if title else "")
        yield from (FieldRow(line) for line in record.lines if line not in folded)
        if buttons:
            yield HorizontalGroup(*buttons, classes="buttons")
        for part in sections:
            if part not in leading:
                yield from self._inner(part, title)

    def _inner(self, part: FormRecord | FormList, outer_title: str) -> Iterator[Widget]:
        title = f"{outer_title} · {part.field.label}" if outer_title else part.field.label
        if isinstance(part, FormRecord):
            yield from self._section(part, title, [])
            return
        room = part.most is None or len(part.records) < part.most
        for n, record in enumerate(part.records, start=1):
            buttons = [self._add_button(part)] if room and n == len(part.records) else []
            if len(part.records) > part.fewest:
                buttons.append(ShapeButton("- remove", partial(self._remove, part, record)))
            yield from self._section(record, f"{title} {n}" if part.is_list else title, buttons)

    def _add_button(self, part: FormList) -> ShapeButton:
        label = "+ scale in" if part.field.name == "add" else f"+ add to {part.field.label}"
        return ShapeButton(label, partial(self._add, part), part.field.help)

    async def _add(self, part: FormList) -> Part:
        mirror = {}
        with suppress(IndexError, ValueError, BackendError):  # then the new one starts empty
            mirror = await session_of(self).backend.mirror(part.records[-1].value() or {})
        part.records.append(FormRecord(part.field.item, mirror))
        part.records[-1].is_mirror = bool(mirror)
        return part.records[-1]

    async def _remove(self, part: FormList, record: FormRecord) -> Part:
        part.records.remove(record)
        return self._request

    async def _unfold(self, record: FormRecord, first_folded: Part) -> Part:
        record.is_unfolded = True
        return first_folded

    @work
    async def on_button_pressed(self, event: Button.Pressed) -> None:
        if isinstance(event.button, ShapeButton) and not self._changing:
            self._changing = True
            wanted = {line for _, line in lines_in(await event.button.change())}
            await asyncio.shield(self.recompose())  # closing the form cancels this worker
            self._changing = False
            after_refresh(self, partial(self._go_to, wanted))

    async def show_problems(self) -> None:
        blamed = {line for _, line in lines_in(self._request) if line.problem}
        if blamed - {row.line for row in self.query(FieldRow)}:
            await asyncio.shield(self.recompose())
        for row in self.query(FieldRow):
            row.show_problem()
        after_refresh(self, partial(self._go_to, blamed))

    def _go_to(self, lines: set[FormLine]) -> None:
        if rows := [row for row in self.query(FieldRow) if row.line in lines]:
            self.screen.set_focus(rows[0].input, scroll_visible=False)
            for row in (rows[-1], rows[0]):  # the rest of a new section is worth seeing too
                self.scroll_to_widget(row, animate=False, immediate=True)


class RequestForm(BarbScreen[None]):
    VERB = "run"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (78, "-wide")]
    DEFAULT_CSS = """
    RequestForm {
        &.-wide .buttons { margin-left: 19; }
        & > #heading { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & > #about {
            height: auto;
            min-height: 4;
            max-height: 6;
            margin: 0 1;
            border-top: solid $border-blurred;
        }
    }
    """
    BINDINGS = [
        Binding("escape", "dismiss", "Stop and go back"),
        Binding("down", "app.focus_next", "Next field"),
        Binding("up", "app.focus_previous", "Previous field"),
    ]

    def __init__(self, tool: ToolSchema, tool_input: Mapping[str, Any]) -> None:
        super().__init__()
        self._tool = tool.on_trades(tool_input.get("trades"))
        self._request = FormRecord(self._tool.request, dict(tool_input))
        self._fields, self._about = Fields(self._request), Static(id="about")
        self._problem = ""  # one that belongs to no field
        self._edited = False
        self._pace: Pace | None = None  # while it runs

    def compose(self) -> ComposeResult:
        command, summary = one_line(self._tool.command), one_line(self._tool.summary)
        yield Static(Content.assemble((command, "bold"), (f"  {summary}", MUTED)), id="heading")
        yield from (self._fields, self._about)
        yield HintBar(
            Hint("enter", self.VERB, "run"),
            Hint("↑↓", "field"),
            Hint("tab", "complete"),
            Hint("esc", "cancel", "dismiss"),
        )

    @property
    def unsaved(self) -> str | None:
        return "This form has changes that were never run." if self._edited else None

    @on(DescendantFocus)
    def _explain(self) -> None:
        row = next((row for row in self.query(FieldRow) if row.input is self.focused), None)
        if self._problem:
            about = Content.styled(printable(self._problem[:MAX_TEXT]), CAUTION)
        elif self._pace:
            about = Content.styled(f"Running… {self._pace.text if self._pace.total else ''}", MUTED)
        elif isinstance(self.focused, ShapeButton):
            about = Content.styled(one_line(self.focused.about), MUTED)
        else:
            about = row.about() if row else Content()
        self._about.update(about)

    def on_input_changed(self) -> None:
        self._edited, self._problem = True, ""
        self._explain()

    @on(Input.Submitted)
    @work
    async def action_run(self) -> None:
        if self._pace:
            return
        self._problem, self._pace = "", Pace()
        self._explain()
        try:
            await self.submit(self._request.tool_input())
        except BackendError as error:
            self._problem = self._request.blame(error)
            await self._fields.show_problems()
            self._pace = None
            self._explain()

    async def submit(self, tool_input: dict[str, Any]) -> None:
        await self.session.run_form(self._tool, tool_input, self._progress)

    def _progress(self, done: int, total: int) -> None:
        if self._pace:
            self._pace.report(done, total)
            self._explain()
