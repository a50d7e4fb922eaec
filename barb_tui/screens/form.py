"""Edit a tool's input and run it, without the model. Errors appear under their fields."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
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

from barb.contract.backend import BackendError, ToolSchema
from barb.contract.fields import Field
from barb.contract.pace import Pace
from barb.contract.text import printable
from barb_tui.blocks.drawing import CAUTION, MUTED
from barb_tui.blocks.formats import MAX_TEXT, one_line
from barb_tui.function_names import function_completions
from barb_tui.screens.base import BarbScreen, after_refresh, session_of
from barb_tui.screens.form_fields import FormLine, FormList, FormRecord, Part, line_at, lines_in
from barb_tui.widgets.controls import Remark, TextField
from barb_tui.widgets.hints import Hint, HintBar
from barb_tui.widgets.prompt import Completion

MOST_OFFERED = 3


class _FieldSuggester(Suggester):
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
        &:focus-within .name { color: $primary; text-style: bold; }
        & Input { width: 1fr; }
        & Remark { margin-left: 20; }
        &.-wrong .name { color: $warning; }
    }
    """
    BINDINGS = [Binding("tab", "complete", "Complete the name")]

    def __init__(self, line: FormLine) -> None:
        super().__init__()
        self.line = line
        placeholder, suggester = one_line(line.placeholder), _FieldSuggester(self)
        self.input = TextField(line.text, placeholder, suggester=suggester, select_on_focus=False)
        self._problem = Remark()

    def compose(self) -> ComposeResult:
        name = Static(one_line(self.line.field.label), markup=False, classes="name")
        yield HorizontalGroup(name, self.input)
        yield self._problem

    def rest_of(self, typed: str) -> str:
        """What would finish the choice or the name that the text ends in."""
        if choices := [each for each in self.line.field.choices if each.startswith(typed)]:
            return min(choices, key=len)[len(typed) :] if typed else ""
        rest = next((each.adds or "" for each in self._functions(typed)), "")
        return "" if rest == "(" else rest  # a whole name may need no arguments

    def about(self) -> Content:
        """The functions that the name at the cursor could be, the one around it, or the field."""
        field, typed = self.line.field, self.input.value[: self.input.cursor_position]
        functions = self._functions(typed)[:MOST_OFFERED] if self.line.is_edited else []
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

    def _functions(self, typed: str) -> list[Completion]:
        known = session_of(self).catalog.functions
        return function_completions(typed, known) if self.line.field.mark("expression") else []

    def action_complete(self) -> None:
        text, cursor = self.input.value, self.input.cursor_position
        rest, inside_a_name = self.rest_of(text[:cursor]), text[cursor:][:1].isidentifier()
        if not rest or inside_a_name or not self.line.is_edited:
            raise SkipAction
        self.input.insert_text_at_cursor(rest)

    def blame(self, problem: str) -> None:
        self._problem.say(problem[:MAX_TEXT])
        self.set_class(bool(problem), "-wrong")

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == printable(self.line.text):
            event.stop()  # an input also reports the value that it starts with
        else:
            self.line.text = event.value
            self.blame("")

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

    def __init__(
        self, label: str, change: Callable[[], Awaitable[Part | None]], about: str = ""
    ) -> None:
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
        self._request = request
        self._changing = False
        self._opened: set[FormRecord] = set()
        self.blamed: set[FormLine] = set()  # shown even in a section that is folded

    def compose(self) -> ComposeResult:
        yield from self._section(self._request, "", [])

    def _section(
        self, record: FormRecord, title: str, buttons: list[ShapeButton]
    ) -> Iterator[Widget]:
        """A record's rows and sections. The request's strategy or query comes first."""
        lines = sorted(record.lines, key=lambda line: not line.field.required)
        sections = [part for part in record.parts if not isinstance(part, FormLine)]
        folded = self._folded(record, [*lines, *sections])
        empty = [s for s in sections if isinstance(s, FormList) and not s.records]
        buttons = [*(self._add_button(each) for each in empty if each not in folded), *buttons]
        if folded:
            names = ", ".join(part.field.label for part in folded)
            opens = partial(self._open, record, folded[0])
            buttons.insert(0, ShapeButton(f"▸ {len(folded)} more", opens, f"{names}."))
        own: list[Widget] = [FieldRow(line) for line in lines if line not in folded]
        own += [HorizontalGroup(*buttons, classes="buttons")] if buttons else []
        leading = [part for part in sections if part.field.required and record is self._request]
        for part in leading:
            yield from self._inner(part, title)
        remark = "  a mirror of the last: read it over" if record.is_mirror else ""
        heading = Content.assemble((one_line(title), "bold"), (remark, MUTED))
        yield Static(heading, classes="section" if title else "")
        yield from own
        for part in sections:
            if part not in leading and part not in folded:
                yield from self._inner(part, title)

    def _folded(self, record: FormRecord, parts: list[Part]) -> list[Part]:
        """The parts to hide: those that are empty, optional and not marked as common."""
        if record in self._opened or not any(f.mark("common") for f in record.field.fields):
            return []
        return [
            part
            for part in parts
            if not (part.field.mark("common") or part.field.required)
            and not (isinstance(part, FormList) and part.records)
            and not any(line.text or line in self.blamed for _, line in lines_in(part))
        ]

    def _inner(self, part: FormRecord | FormList, outer_title: str) -> Iterator[Widget]:
        title = f"{outer_title} · {part.field.label}" if outer_title else part.field.label
        if isinstance(part, FormRecord):
            yield from self._section(part, title, [])
            return
        room = part.most is None or len(part.records) < part.most
        for number, record in enumerate(part.records, start=1):
            buttons = [self._add_button(part)] if room and number == len(part.records) else []
            if len(part.records) > part.fewest:
                buttons.append(ShapeButton("- remove", partial(self._remove, part, record)))
            yield from self._section(
                record, f"{title} {number}" if part.is_list else title, buttons
            )

    def _add_button(self, part: FormList) -> ShapeButton:
        label = "+ scale in" if part.field.name == "add" else f"+ add to {part.field.label}"
        return ShapeButton(label, partial(self._add, part), part.field.help)

    async def _add(self, part: FormList) -> Part:
        start = {}
        with suppress(IndexError, ValueError, BackendError):  # then the new one starts empty
            start = await session_of(self).backend.mirror(part.records[-1].value() or {})
        return part.add(start)

    async def _remove(self, part: FormList, record: FormRecord) -> None:
        part.records = [each for each in part.records if each is not record]

    async def _open(self, record: FormRecord, first_folded: Part) -> Part:
        self._opened.add(record)
        return first_folded

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if isinstance(event.button, ShapeButton) and not self._changing:
            self._changing = True
            self._change_shape(event.button)

    @work
    async def _change_shape(self, button: ShapeButton) -> None:
        go_to = await button.change()
        await asyncio.shield(self.recompose())  # closing the form cancels this worker
        self._changing = False
        wanted = {line for _, line in lines_in(go_to or self._request)}
        after_refresh(self, partial(self.go_to, wanted))

    def go_to(self, lines: set[FormLine]) -> None:
        if row := next((row for row in self.query(FieldRow) if row.line in lines), None):
            self.screen.set_focus(row.input, scroll_visible=False)
            # The rest of its section is worth seeing too, if it is new.
            last = [each for each in self.query(FieldRow) if each.line in lines][-1]
            for each in (last, row):
                self.scroll_to_widget(each, animate=False, immediate=True)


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
        self._tool = tool = tool.on_trades(tool_input.get("trades"))
        schema = Field("", {"type": "object"} | tool.input_schema)
        self._request = FormRecord(schema, dict(tool_input))
        self._fields, self._about = Fields(self._request), Static(id="about")
        self._problem = ""  # one that belongs to no field
        self._waiting = self._edited = False
        self._pace = Pace()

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
        elif self._waiting:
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
    def action_run(self) -> None:
        if not self._waiting:
            self._waiting, self._problem, self._pace = True, "", Pace()
            self._explain()
            self._run()

    def _tool_input(self) -> dict[str, Any]:
        unreadable = {}
        for path, line in lines_in(self._request):
            try:
                line.value()
            except ValueError as error:
                unreadable[path] = str(error)
        if unreadable:
            raise BackendError("Some fields can't be read.", unreadable)
        try:
            return dict(self._request.value())
        except ValueError as error:
            raise BackendError(str(error)) from None

    def _progress(self, done: int, total: int) -> None:
        self._pace.report(done, total)
        self._explain()

    async def submit(self, tool_input: dict[str, Any]) -> None:
        await self.session.run_form(self._tool, tool_input, self._progress)

    @work
    async def _run(self) -> None:
        try:
            await self.submit(self._tool_input())
        except BackendError as error:
            await self._show_problems(error)
            self._waiting = False
            self._explain()

    async def _show_problems(self, error: BackendError) -> None:
        problems: dict[FormLine, list[str]] = {}
        loose = [] if error.fields else [str(error)]
        for blamed, problem in error.fields.items():
            line, within = line_at(self._request, blamed)
            text = f"{within}: {problem}" if within else problem
            (problems.setdefault(line, []) if line else loose).append(text)
        if not problems.keys() <= {row.line for row in self.query(FieldRow)}:
            self._fields.blamed |= problems.keys()
            await asyncio.shield(self._fields.recompose())  # closing the form cancels this worker
        for row in self.query(FieldRow):
            row.blame("\n".join(problems.get(row.line, [])))
        self._problem = "\n".join(loose)
        self.call_after_refresh(self._fields.go_to, set(problems))
