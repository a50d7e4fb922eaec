"""What the app asks of a backend, whether it runs in the same process or over HTTP."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any, Literal, Protocol

from pydantic import AfterValidator, Field

from barb.contract.cards import Mark, Model, Row
from barb.contract.events import CardJson, Event, Json, ToolCall, Unchecked, Usage
from barb.contract.fields import Field as InputField
from barb.contract.routes import route
from barb.contract.text import printable

Progress = Callable[[int, int], None]  # done, total

# "tools": tool_schemas, reference, run_tool and its helpers. "bars": bars.
# "data": run_data_command. "models": set_model. "key": the backend is also a KeyKeeper.
# "playbook": the methods on saved strategies. "carry": is_outdated and carry_over.
Feature = Literal["tools", "bars", "data", "models", "key", "playbook", "carry"]
SERVED_FEATURES = ("tools", "bars", "playbook", "carry")  # those that work over HTTP


class BackendError(Exception):
    """A refusal or failure, worded for the user. `fields` and `code` are as in the error event."""

    def __init__(
        self, message: str, fields: Mapping[str, str] | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.fields, self.code = dict(fields or {}), code


class NotFound(BackendError):
    """There is no such conversation."""


class Busy(BackendError):
    """The conversation is still answering an earlier message."""


class Unavailable(BackendError):
    """The backend itself failed, in its settings, store, network or memory."""


class Starter(Model):
    """A command that an empty chat suggests: as a tip, or as an example on that kind of bars."""

    kind: Literal["tip", "synthetic", "real"]
    line: str = Field(pattern="^/[ -~]+$")
    about: Annotated[str, AfterValidator(printable)]
    needs: Feature = "tools"


class Status(Model):
    features: list[Feature] = []
    model: str | None = None
    models: list[str] = []
    has_credentials: bool = True
    warning: str | None = None  # about the settings, to be shown once
    starters: list[Starter] = []


class KeyState(Model):
    """Whether an API key is saved. It never holds the key."""

    saved: bool = False
    address: str = ""  # where questions go, and so the only place that a pasted key will
    outranked_by: str | None = None  # the environment variable that is used in its place


class InstrumentInfo(Model):
    symbol: str
    name: str = ""
    exchange: str = ""
    category: str = ""
    synthetic: bool = False
    bar_sizes: list[str] = []
    first_day: str | None = None
    last_day: str | None = None
    data_revision: str | None = None


class CardAction(Model):
    """A key that works on a tool's cards.

    `run` gives the card's input to `tool`, and `form` opens it in that tool's form. `compare`
    picks among the chat's cards that have this action, to fill the list that `tool` requires.
    `keep` saves it in the playbook. `fetch` brings its bars up to date, and runs it again.
    """

    key: str = Field(pattern="^[a-z]$")
    label: str  # one word
    help: str
    kind: Literal["run", "form", "compare", "keep", "fetch"]
    tool: str = ""
    adds: dict[str, Any] | None = None  # to the card's input
    inside: str | None = None  # the field that takes the card's input, when it is compared
    leaves_out: list[str] = []  # the fields of that input that are not compared


class RowAction(Model):
    """What Enter does on a row of a card's table: it runs `tool` on what `row_input` gives."""

    label: str
    tool: str
    columns: list[str] = []  # that a row must have
    columns_from: str = ""  # a field of the card's input, whose keys are such columns too

    def columns_in(self, given: Mapping[str, Any]) -> list[str]:
        named = given.get(self.columns_from)
        return [*self.columns, *(named if isinstance(named, dict) else [])]


class ToolSchema(Model):
    name: str  # run_backtest
    command: str  # backtest, as in `barb backtest` and `/backtest`
    summary: str  # one line for people
    input_schema: dict[str, Any]
    actions: list[CardAction] = []
    row_action: RowAction | None = None
    explains_trades: bool = False  # `bars` can say why each trade on its cards was made
    remembered: str | None = None  # a field whose last value an action's form starts with
    runs_bare: bool = False  # it needs no input
    symbol_picks: Literal["bars", "trades"] | None = "bars"  # None if `symbol` means nothing to it
    bars_in: list[str] = []  # the keys that lead to its timeframe, session and period
    choices: dict[str, str] = {}  # what may follow its command, for a picker, and what each is for
    trades_schema: dict[str, Any] | None = None  # of its input when that has `trades`

    def on_trades(self, wanted: object) -> "ToolSchema":
        """The tool as it takes the trader's real trades, if that is wanted and it can."""
        if not (wanted and self.trades_schema):
            return self
        # Its actions are for a strategy, and real trades have none.
        changes = {"input_schema": self.trades_schema, "symbol_picks": "trades", "actions": []}
        return self.model_copy(update=changes)

    @property
    def request(self) -> InputField:
        """Its whole input."""
        return InputField(self.name, {"type": "object"} | self.input_schema)

    @property
    def can_keep(self) -> bool:
        return any(action.kind == "keep" for action in self.actions)

    def bar_settings(self, given: Json) -> Json:
        """The part of an input that chooses the bars. Of a list, that is its first item."""
        for key in self.bars_in:
            inner = given.get(key)
            inner = inner[0] if inner and isinstance(inner, list) else inner
            given = inner if isinstance(inner, dict) else given
        return given


class FunctionInfo(Model):
    group: str
    signature: str
    known: str  # when its value is known
    description: str


class Conversation(Model):
    id: str
    title: str = ""
    instrument: str
    usage: Usage = Usage()
    created_at: str = ""
    updated_at: str = ""


class Message(Model):
    id: str = ""
    conversation_id: str = ""
    role: Literal["user", "model"]
    content: str = ""  # {{data:N}} marks the place of data[N]
    data: list[CardJson] | None = None
    usage: Usage | None = None
    created_at: str = ""
    tool_calls: list[ToolCall] = []
    error: str | None = None  # why the answer stops short, if it does
    error_code: str | None = None  # as in the error event
    unchecked: list[Unchecked] | None = None  # figures in `content`; None if it was not checked


class ChartedTrade(Model):
    """One trade of a backtest."""

    input: dict[str, Any]  # the card's request
    entry_time: str
    entry_price: float


class BarsRequest(Model):
    """The bars of the trading days `first_day` to `last_day`, and some on either side."""

    symbol: str
    first_day: str
    last_day: str
    timeframe: str | None = None  # None: the base bars
    session: str | None = None
    period: str | None = None  # a card's period, so that the chart uses the card's base bars
    margin: int = 0  # bars added before and after
    draw: list[str] | None = None  # expressions, worked out on these bars
    next_day: bool | None = None  # whether to give the levels for the day after `last_day`
    trade: ChartedTrade | None = None  # asks for its strategy's prices, and for `why`


class Candle(Model):
    time: str  # ISO with its offset; a date for daily and longer bars
    day: str  # the trading day on which the bar opens
    open: float
    high: float
    low: float
    close: float
    volume: float | None = None
    overnight: bool | None = None  # outside the regular session


class Line(Model):
    label: str
    price: bool  # whether it belongs on the scale of the prices
    values: list[float | None]  # as known at each candle's close


class Clause(Model):
    """A part of an entry condition, on the signal bar."""

    text: str
    holds: bool | None = None
    values: list[str] = []  # of its sides that aren't constants


class Exit(Model):
    candle: int
    price: float
    quantity: float
    reason: str


class Why(Model):
    """A trade's signal, stops and exits. Candles are given by their index."""

    signal_time: str
    signal_candle: int | None = None
    clauses: list[Clause]
    stops: list[float | None]  # the one in force at the end of each candle
    exits: list[Exit]
    targets: list[float | None] = []  # as `stops`, for one that moves
    entries: list[Exit] = []  # of a trade that adds, with the reasons entry and add


class Candles(Model):
    timeframe: str
    timeframes: list[str]  # all that these bars can be shown at, finest first
    session: str | None
    tick: float | None = None
    data_revision: str
    candles: list[Candle]
    lines: list[Line] | None = None
    why: Why | None = None
    next_day: date | None = None
    levels: list[Mark] | None = None  # for `next_day`, as known at its open
    problems: list[str] | None = None  # with what could not be drawn


class SavedStrategy(Model):
    """A strategy of the playbook as its file gives it, with nothing worked out."""

    name: str
    symbol: str = ""
    tool: str = "run_backtest"  # whose form edits it
    input: dict[str, Any] = {}
    problem: str | None = None  # why the file can't be read


class Standing(Model):
    """How a strategy has done since it was saved, and where it stands. All is written out."""

    trades: int
    result: str  # signed, and with its unit
    verdict: str  # not started, too early, can't tell, no range, below, inside or above
    headline: str
    state: str  # a few words
    state_in_words: str
    age: str  # of its bars, in a few words
    age_in_words: str
    stale: bool  # the market has moved on since the state
    warnings: list[str] = []


class Watched(Model):
    standing: Standing
    card: CardJson


class Saving(Model):
    name: str
    symbol: str
    input: dict[str, Any]
    conversation_id: str | None = None  # whose variants count as tried
    replace: bool = False


class Backend(Protocol):
    """Every method may raise BackendError. Cancelling the calling task stops the work."""

    # The web front end knows the routes from here to `chat`.

    @route("GET", "/api/instruments")
    async def instruments(self) -> list[InstrumentInfo]:
        """The instruments that have bars. The first is the default."""

    @route("GET", "/api/conversations", empty=True)
    async def conversations(
        self, instrument: str | None = None, search: str | None = None, empty: bool = False
    ) -> list[Conversation]:
        """Latest first. `empty` includes those that have no message, and so no title yet."""

    @route("POST", "/api/conversations")
    async def create_conversation(self, instrument: str) -> Conversation: ...

    @route("GET", "/api/conversations/{id}/messages")
    async def messages(self, conversation_id: str) -> list[Message]: ...

    @route("DELETE", "/api/conversations/{id}")
    async def delete_conversation(self, conversation_id: str) -> None: ...

    @route("POST", "/api/chat/stream")
    def chat(self, conversation_id: str, message: str) -> AsyncGenerator[Event]:
        """One answer. It ends with `done` and `persist`, or with `error`.

        A message that can't be taken at all raises BackendError before the first event.
        """

    @route("GET", "/api/status")
    async def status(self) -> Status: ...

    @route("GET", "/api/conversations/{id}/outdated")
    async def is_outdated(self, conversation_id: str) -> bool:
        """Whether Claude has other tools or guidance in it than in a new one."""

    @route("POST", "/api/conversations/{id}/carry")
    async def carry_over(self, conversation_id: str) -> Conversation:
        """A new conversation that has this one's questions and cards, and today's tools."""

    @route("GET", "/api/tools")
    async def tool_schemas(self) -> list[ToolSchema]: ...

    @route("GET", "/api/reference")
    async def reference(self) -> list[FunctionInfo]: ...

    @route("POST", "/api/conversations/{id}/runs")
    async def run_tool(
        self, conversation_id: str, tool: str, input: Json, progress: Progress | None = None
    ) -> CardJson:
        """Run a tool without the model. The card is saved, and Claude hears of it next turn."""

    @route("POST", "/api/row-input")
    async def row_input(self, tool: str, input: Json, row: Row) -> Json:
        """The input for the tool's `row_action`, from a card's input and a row's columns. Where
        it is for another tool than the action's, its `tool` names that one."""

    @route("POST", "/api/mirror")
    async def mirror(self, input: Json) -> Json:
        """The other side of the strategy that an object is or holds. Empty if it has none."""

    @route("POST", "/api/bars")
    async def bars(self, request: BarsRequest) -> Candles: ...

    @route("POST", "/api/bars/update")
    async def update_bars(self, progress: Progress | None = None) -> str:
        """As `barb data fetch --all`."""

    @route("GET", "/api/playbook")
    async def saved_strategies(self) -> list[SavedStrategy]: ...

    @route("POST", "/api/playbook/watch")
    async def watch_strategy(self, name: str) -> Watched: ...

    @route("GET", "/api/playbook/together")
    async def strategies_together(self) -> CardJson: ...

    @route("POST", "/api/playbook")
    async def save_strategy(self, saving: Saving) -> str:
        """This and the next two return a sentence on what they did."""

    @route("POST", "/api/playbook/rename")
    async def rename_strategy(self, name: str, new_name: str) -> str: ...

    @route("POST", "/api/playbook/remove")
    async def remove_strategy(self, name: str) -> str: ...

    async def run_data_command(self, words: Sequence[str], progress: Progress | None = None) -> str:
        """`import` or `fetch` with the arguments that `barb data` takes. Returns its report."""

    async def set_model(self, model: str) -> None: ...

    @property
    def has_unsaved(self) -> bool:
        """Whether part of a conversation could not be stored, so that leaving may lose it."""

    async def close(self) -> None: ...


class KeyKeeper(Protocol):
    """A backend on the user's own machine that can keep an API key."""

    async def key_state(self) -> KeyState: ...

    async def set_key(self, key: str | None) -> None:
        """None removes it. The next question uses the change."""
