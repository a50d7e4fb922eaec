"""A scripted backend for the app to sit on."""

import asyncio
from functools import cache
from itertools import accumulate

from barb.backend.starters import STARTERS
from barb.contract.backend import (
    BackendError,
    Conversation,
    FunctionInfo,
    InstrumentInfo,
    Message,
    NotFound,
    Status,
)
from barb.contract.events import (
    DataBlock,
    Done,
    Persist,
    TextDelta,
    ThinkingDelta,
    ToolCall,
    ToolEnd,
    ToolStart,
    Usage,
)

DEMO = InstrumentInfo(
    symbol="DEMO",
    name="Synthetic index future",
    synthetic=True,
    bar_sizes=["1m"],
    first_day="2022-01-03",
    last_day="2024-12-31",
)
ES = InstrumentInfo(
    symbol="ES",
    name="E-mini S&P 500",
    bar_sizes=["1m"],
    first_day="2020-01-02",
    last_day="2024-06-28",
)
GAP_FADE = {
    "strategy": {
        "entry": "gap > 50",
        "direction": "short",
        "stop_loss": 20,
        "exit_target": "prev(close)",
    },
    "period": "2024",
}
COMMENT = (
    "Scripted reply. A **thin** edge, on few trades:\n\n"
    "- Six winners pay for eighteen stops.\n"
    "- Try `stop_loss` at 30 before you trust it."
)
WIDE_TABLE = (
    "| Rule | Trades | Win rate | Profit factor | Total P&L | Max drawdown | Expectancy"
    " | Verdict |\n"
    "|---|---|---|---|---|---|---|---|\n"
    "| gap > 50 and dayofweek() == 0 | 1,234 | 54.3% | 1.42 | +12,345.75 | -3,456.25 | +10.01"
    " | likely luck |\n"
    "| `|gap| > 50` | 99 | 44.3% | 0.92 | -2,345.75 | -5 456,25 | -23.70 | no edge |"
)


def small_card(title):
    return {
        "title": title,
        "blocks": [{"type": "metrics-grid", "items": [{"label": "Trades", "value": "0"}]}],
    }


def backtest_card():
    results = [-20, 85, -20, -20, -20, 110, -20, -20, 95, -20, -20, -20] * 2
    equity = list(accumulate(results))
    days = [f"2024-{month:02}-{day}" for month in range(1, 13) for day in (10, 25)]
    figures = {"Trades": "24", "Win Rate": "25.0%", "PF": "1.61", "Total P&L": "+220.0"}
    figures |= {"Avg Win": "+96.7", "Avg Loss": "-20.0", "Max DD": "80.0", "Recovery": "2.75"}
    return {
        "title": "Gap fade · 24 trades",
        "blocks": [
            {
                "type": "metrics-grid",
                "items": [
                    {"label": label, "value": value, "color": "green" if "P&L" in label else None}
                    for label, value in figures.items()
                ],
            },
            {
                "type": "area-chart",
                "x_key": "date",
                "series": [
                    {"key": "equity", "label": "Equity", "style": "line"},
                    {"key": "drawdown", "label": "Drawdown", "style": "area", "color": "red"},
                ],
                "data": [
                    {"date": day, "equity": total, "drawdown": total - max(0, peak)}
                    for day, total, peak in zip(days, equity, accumulate(equity, max), strict=True)
                ],
            },
            {
                "type": "horizontal-bar",
                "items": [
                    {"label": "Target", "value": 580, "detail": "6 trades (W:6 L:0)"},
                    {"label": "Stop", "value": -360, "detail": "18 trades (W:0 L:18)"},
                ],
            },
            {
                "type": "table",
                "title": "trades",
                "columns": ["entry_date", "pnl"],
                "rows": [{"entry_date": d, "pnl": p} for d, p in zip(days, results, strict=True)],
            },
        ],
        "notes": ["Made-up figures."],
        "request": {
            "tool": "run_backtest",
            "symbol": "DEMO",
            "input": GAP_FADE,
            "data_revision": "",
        },
    }


def words(text):
    return [TextDelta(delta=text), Done(answer=text)]


def gap_fade_answer():
    card = backtest_card()
    usage = Usage(input_tokens=9000, output_tokens=300, thinking_tokens=100, total_cost=0.024)
    return [
        ThinkingDelta(delta="Scripted thinking: a gap is known at the open."),
        ToolStart(tool_name="run_backtest", input=GAP_FADE),
        ToolEnd(tool_name="run_backtest", duration_ms=12),
        DataBlock(card=card),
        TextDelta(delta=COMMENT),
        Done(answer="{{data:0}}\n\n" + COMMENT, data=[card], usage=usage),
        Persist(message_id="m", persisted=True),
    ]


@cache
def _tools():
    from barb.tools import tool_schemas

    return [
        tool.model_copy(update={"summary": f"Run a scripted {tool.command}"})
        for tool in tool_schemas()
    ]


class ScriptedBackend:
    """Each answer is a list of events. An asyncio.Event in it is waited for; an error is raised."""

    def __init__(self, *answers, features=("tools", "bars", "data", "models"), key=True):
        self.answers = list(answers)
        self.state = Status(
            features=list(features), model="scripted-a", models=["scripted-a", "scripted-b"]
        )
        self.state.has_credentials, self.state.starters = key, STARTERS
        self.known = [DEMO, ES]
        self.chats = {}
        self.asked = []
        self.ran = []
        self.tool_outcomes = []
        self.before_status = None
        self.closed = self.has_unsaved = False

    def keep(self, title, *exchanges, instrument="DEMO"):
        """Save a chat of (question, answer) pairs. An answer is text, or a message's fields."""
        chat = Conversation(
            id=f"c{len(self.chats)}",
            title=title,
            instrument=instrument,
            updated_at=f"2025-03-{len(self.chats) + 10}T09:30:00",
        )
        common = {"id": "m", "conversation_id": chat.id}
        messages = []
        for question, answer in exchanges:
            fields = {"content": answer} if isinstance(answer, str) else answer
            messages.append(Message(**common, role="user", content=question))
            messages.append(Message(**common, role="model", **fields))
        self.chats[chat.id] = (chat, messages)
        return chat

    async def status(self):
        await _play(self.before_status)
        return self.state.model_copy()

    async def instruments(self):
        return list(self.known)

    async def conversations(self, instrument=None, search=None):
        return [
            chat.model_copy()
            for chat, _ in reversed(self.chats.values())
            if instrument in (None, chat.instrument) and (search or "") in chat.title.casefold()
        ]

    async def create_conversation(self, instrument):
        return self.keep("", instrument=instrument).model_copy()

    async def messages(self, conversation_id):
        return self.chats[conversation_id][1]

    async def delete_conversation(self, conversation_id):
        del self.chats[conversation_id]

    async def chat(self, conversation_id, message):
        if conversation_id not in self.chats:
            raise NotFound("No such conversation.")
        self.asked.append((self.chats[conversation_id][0].instrument, message))
        for step in self.answers.pop(0):
            if event := await _play(step):
                yield event

    async def tool_schemas(self):
        return _tools()

    async def reference(self):
        return [
            FunctionInfo(
                group="Bar", signature="gap", known="open", description="The opening gap."
            ),
            FunctionInfo(
                group="Averages", signature="sma(x, n)", known="with x", description="A plain mean."
            ),
        ]

    async def run_tool(self, conversation_id, tool, tool_input, progress=None):
        self.ran.append((tool, tool_input))
        if progress:
            progress(2, 5)
        if self.tool_outcomes:
            await _play(self.tool_outcomes.pop(0))
        return backtest_card()

    async def bars(self, request):
        self.ran.append(("bars", request))
        raise BackendError("The scripted backend has no bars.")

    async def run_data_command(self, words, progress=None):
        self.ran.append(("data", list(words)))
        self.known.insert(0, InstrumentInfo(symbol="NEW"))
        return "Stored 390 bars as NEW."

    async def set_model(self, model):
        self.state.model = model

    async def close(self):
        self.closed = True


async def _play(step):
    if isinstance(step, Exception):
        raise step
    if isinstance(step, asyncio.Event):
        await step.wait()
        return None
    return step


def saved_gap_fade():
    call = ToolCall(tool_name="run_backtest", input=GAP_FADE, duration_ms=12)
    return {"content": "{{data:0}}\n\n" + COMMENT, "data": [backtest_card()], "tool_calls": [call]}
