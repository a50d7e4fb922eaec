"""Edit a tool's input and run it, without the model. Errors appear under their fields."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from barb.contract.backend import BackendError, ToolSchema
from barb.contract.text import printable
from barb_tui.blocks.drawing import CAUTION, MUTED
from barb_tui.blocks.formats import MAX_TEXT, one_line
from barb_tui.host import host_of
from barb_tui.screens.base import BarbScreen
from barb_tui.screens.form_fields import Field, Part, Record, RecordList, field_at, fields_in
from barb_tui.widgets.hints import Hint, HintBar

MOST_OPEN_FIELDS = 10  # a longer section starts with only its filled and leading fields
LEADING_FIELDS = 4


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

    def __init__(self, field: Field) -> None:
        super().__init__()
        self.field = field
        self.input = Input(
            printable(field.text),
            one_line(field.placeholder),
            suggester=SuggestFromList(field.choices) if field.choices else None,
            select_on_focus=False,
            compact=True,
        )
        self._problem = Static(markup=False, classes="problem")

    def compose(self) -> ComposeResult:
        name = Static(one_line(self.field.name), markup=False, classes="name")
        yield HorizontalGroup(name, self.input)
        yield self._problem

    def blame(self, problem: str) -> None:
        self._problem.update(printable(problem[:MAX_TEXT]))
        self.set_class(bool(problem), "-wrong")

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == printable(self.field.text):
            event.stop()  # an input also reports the value that it starts with
        else:
            self.field.text = event.value
            self.blame("")

    def on_click(self) -> None:
        self.input.focus()

    def on_descendant_focus(self) -> None:
        self.add_class("-current")

    def on_descendant_blur(self) -> None:
        self.remove_class("-current")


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

    def __init__(self, label: str, change: Callable[[], Part | None]) -> None:
        super().__init__(Content(label), compact=True)
        self.change = change


class Fields(VerticalScroll, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    Fields {
        padding: 0 1;
        scrollbar-size-vertical: 1;
        & > .section { margin-top: 1; text-style: bold; }
    }
    """

    def __init__(self, request: Record) -> None:
        super().__init__()
        self._request = request
        self._opened: set[Record] = set()
        self.blamed: set[Field] = set()  # shown even in a section that is folded

    def compose(self) -> ComposeResult:
        yield from self._section(self._request, "", [])

    def _section(self, record: Record, title: str, buttons: list[ShapeButton]) -> Iterator[Widget]:
        """The request leads with its sections, its strategy or query; those, with their fields."""
        fields = [part for part in record.parts if isinstance(part, Field)]
        fields.sort(key=lambda field: not field.required)
        shown = fields
        if len(fields) > MOST_OPEN_FIELDS and record not in self._opened:
            shown = [
                field
                for place, field in enumerate(fields)
                if place < LEADING_FIELDS or field.text or field.required or field in self.blamed
            ]
        if hidden := [field for field in fields if field not in shown]:
            more = ShapeButton(
                f"▸ {len(hidden)} more fields", partial(self._open, record, hidden[0])
            )
            buttons = [more, *buttons]
        own: list[Widget] = [*map(FieldRow, shown)]
        own += [HorizontalGroup(*buttons, classes="buttons")] if buttons else []
        inner = [widget for part in record.parts for widget in self._inner(part, title)]
        if record is self._request:
            yield from [*inner, Static(""), *own]
        else:
            yield from [Static(one_line(title), markup=False, classes="section"), *own, *inner]

    def _inner(self, part: Part, outer_title: str) -> Iterator[Widget]:
        title = f"{outer_title} · {part.name}" if outer_title else part.name
        if isinstance(part, Record):
            yield from self._section(part, title, [])
        elif isinstance(part, RecordList):
            room = part.most is None or len(part.records) < part.most
            add = [ShapeButton(f"+ add to {part.name}", part.add)] if room else []
            if not part.records:
                yield HorizontalGroup(*add, classes="buttons")
            for number, record in enumerate(part.records, start=1):
                buttons = [*add] if number == len(part.records) else []
                if len(part.records) > part.fewest:
                    buttons.append(ShapeButton("- remove", partial(part.records.remove, record)))
                yield from self._section(
                    record, f"{title} {number}" if part.is_list else title, buttons
                )

    def _open(self, record: Record, first_hidden: Field) -> Field:
        self._opened.add(record)
        return first_hidden

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        if isinstance(event.button, ShapeButton):
            await self.rebuild(event.button.change())

    async def rebuild(self, go_to: Part | None) -> None:
        await self.recompose()
        wanted = {field for _, field in fields_in(go_to or self._request)}
        self.call_after_refresh(self.go_to, wanted)

    def go_to(self, fields: set[Field]) -> None:
        if row := next((row for row in self.query(FieldRow) if row.field in fields), None):
            row.input.focus(scroll_visible=False)
            row.scroll_visible(animate=False)


class RequestForm(BarbScreen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (78, "-wide")]
    DEFAULT_CSS = """
    RequestForm {
        &.-wide .buttons { margin-left: 19; }
        & > #heading { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & > #about {
            height: auto;
            min-height: 3;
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
        self._tool = tool
        self._request = Record("", {"properties": {}} | tool.input_schema, dict(tool_input))
        self._fields = Fields(self._request)
        self._about = Static(id="about")
        self._problem = ""  # one that belongs to no field
        self._waiting = self._edited = False

    def compose(self) -> ComposeResult:
        command, summary = one_line(self._tool.command), one_line(self._tool.summary)
        yield Static(Content.assemble((command, "bold"), (f"  {summary}", MUTED)), id="heading")
        yield from (self._fields, self._about)
        yield HintBar(
            Hint("enter", "run", "run"), Hint("↑↓", "field"), Hint("esc", "cancel", "dismiss")
        )

    @property
    def unsaved(self) -> str | None:
        return "This form has changes that were never run." if self._edited else None

    def on_descendant_focus(self) -> None:
        self._explain()

    def _explain(self) -> None:
        row = next((row for row in self.query(FieldRow) if row.input is self.focused), None)
        about = one_line(row.field.schema.get("description", "")) if row else ""
        if self._problem:
            self._about.update(Content.styled(printable(self._problem[:MAX_TEXT]), CAUTION))
        else:
            self._about.update(Content.styled("Running…" if self._waiting else about, MUTED))

    def on_input_changed(self) -> None:
        self._edited = True
        if self._problem:
            self._problem = ""
            self._explain()

    def on_input_submitted(self) -> None:
        self.action_run()

    def action_run(self) -> None:
        if not self._waiting:
            self._waiting, self._problem = True, ""
            self._explain()
            self._run()

    def _tool_input(self) -> dict[str, Any]:
        unreadable = {}
        for path, field in fields_in(self._request):
            try:
                field.value()
            except ValueError as error:
                unreadable[path] = str(error)
        if unreadable:
            raise BackendError("Some fields can't be read.", unreadable)
        return self._request.value()

    @work
    async def _run(self) -> None:
        try:
            await host_of(self).run_tool(self._tool.name, self._tool_input())
        except BackendError as error:
            await self._show_problems(error)
            self._waiting = False
            self._explain()
        else:
            self.app.screen_stack[0].pop_until_active()  # the new card is in the chat

    async def _show_problems(self, error: BackendError) -> None:
        problems: dict[Field, list[str]] = {}
        loose = [] if error.fields else [str(error)]
        for blamed, problem in error.fields.items():
            field, within = field_at(self._request, blamed)
            text = f"{within}: {problem}" if within else problem
            (problems.setdefault(field, []) if field else loose).append(text)
        if not problems.keys() <= {row.field for row in self.query(FieldRow)}:
            self._fields.blamed |= problems.keys()
            await self._fields.recompose()
        for row in self.query(FieldRow):
            row.blame("\n".join(problems.get(row.field, [])))
        self._problem = "\n".join(loose)
        self.call_after_refresh(self._fields.go_to, set(problems))
