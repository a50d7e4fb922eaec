import asyncio

import pytest

from barb.assistant.checking import unchecked
from barb.assistant.entries import UserQuestion
from barb.contract.backend import Unavailable
from barb.contract.events import (
    Done,
    Error,
    TextDelta,
    ThinkingDelta,
    ToolEnd,
    ToolProgress,
    ToolStart,
)
from barb_tui.terminal import Terminal
from barb_tui.widgets import status
from harness.user import User, app_on
from tests.app.scripted import (
    GAP_FADE,
    WIDE_TABLE,
    ScriptedBackend,
    gap_fade_answer,
    saved_gap_fade,
    words,
)
from tests.cards.stage import LOOKS

QUESTION = "Short gaps up over 50 points, stop 20, take the gap fill. 2024."
MARKDOWN = """## Scripted reply

Гэпы вверх закрываются *чаще*, 缺口 too. See [the method](https://example.com).

| Год | Trades | P&L |
|---|--:|--:|
| 2023 | 61 | +2,399.8 |
| 二〇二四 | 29 | -155.2 |

1. A numbered point that is long enough to wrap onto a second line of this terminal.
2. Another.

> A caution.

```
gap > 50 and dayofweek() == 4
```"""


@pytest.fixture
def looks_right(snap_compare, monkeypatch):
    """Steps are keys, lines to send ("> ...") and text to wait for ("? ...")."""
    monkeypatch.setattr(status, "SPINNER", status.SPINNER[0])

    def compare(backend, *steps, size=(80, 24), terminal=None, **launch):
        async def play(pilot):
            user = User(pilot)
            if not isinstance(backend.before_status, asyncio.Event):
                await user.idle()
            for step in steps:
                if step == "idle":
                    await user.idle()
                elif step.startswith("> "):
                    await user.submit(step[2:])
                elif step.startswith("? "):
                    await user.sees(step[2:])
                else:
                    await user.press(step)
            await pilot.pause()

        return snap_compare(
            app_on(backend, terminal, **launch), terminal_size=size, run_before=play
        )

    return compare


def answered():
    return ScriptedBackend(gap_fade_answer()), f"> {QUESTION}", "idle"


@pytest.mark.parametrize("size", [(80, 24), (120, 40), (60, 24)], ids="{0[0]}x{0[1]}".format)
def test_answer(looks_right, size):
    assert looks_right(*answered(), size=size)


def test_light_theme_with_a_card_in_focus(looks_right):
    assert looks_right(*answered(), "> /theme light", "idle", "tab", "? esc prompt")


def test_sixteen_colours_and_ascii(looks_right):
    assert looks_right(*answered(), terminal=Terminal(ascii_only=True, few_colours=True))


def test_no_colour(looks_right, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_right(*answered(), "/", "c", terminal=Terminal(no_colour=True))


def test_welcome_without_a_key(looks_right):
    assert looks_right(ScriptedBackend(key=False))


def test_loading(looks_right):
    backend = ScriptedBackend()
    backend.before_status = asyncio.Event()
    assert looks_right(backend, "> An early question", "? next:")


def test_broken_settings(looks_right):
    backend = ScriptedBackend()
    backend.before_status = Unavailable("Can't use settings.toml: effort: unknown value.")
    assert looks_right(backend)


def test_working(looks_right):
    script = [
        ThinkingDelta(delta="Scripted thinking, which folds away once the model acts."),
        TextDelta(delta="Scripted reply. I'll try a few stops."),
        ToolStart(tool_name="sweep_backtest", input=GAP_FADE),
        ToolEnd(tool_name="sweep_backtest", error="params: give at least one."),
        ToolStart(tool_name="sweep_backtest", input={**GAP_FADE, "params": {"stop": [10, 20]}}),
        ToolProgress(tool_name="sweep_backtest", done=3, total=5),
        ThinkingDelta(delta="Scripted thinking, still going on."),
        asyncio.Event(),
    ]
    assert looks_right(ScriptedBackend(script), "> Which stop is best?", "? going on", symbol="ES")


def test_markdown(looks_right):
    assert looks_right(ScriptedBackend(words(MARKDOWN)), "> Покажи по годам", "idle", size=(80, 28))


@LOOKS
def test_an_answer_as_written(looks_right, size, theme):
    text = (
        "*Scripted.* The **stop** is 2*atr(14) and the target 3*atr(14), so 5*20*2 = $200.\n"
        f"Best: Monday +120\nWorst: Friday -80\n\n{WIDE_TABLE}"
    )
    steps = f"> /theme {theme}", "idle", "> Which?", "idle"
    assert looks_right(ScriptedBackend(words(text)), *steps, size=size, symbol="ES")


def test_failures(looks_right):
    backend = ScriptedBackend(
        [TextDelta(delta="Scripted reply, cut sh"), Error(error="Claude is overloaded.")],
        [Error(error="This chat has outgrown the model's context.", code="context_full")],
    )
    assert looks_right(backend, "> Why?", "idle", "ctrl+r", "? outgrown", "idle", symbol="ES")


def test_function_reference_at_60_columns_in_the_terminal_s_colours(looks_right):
    steps = "> /help functions", "? A plain mean."
    assert looks_right(
        ScriptedBackend(), *steps, size=(60, 24), terminal=Terminal(few_colours=True)
    )


def test_completion(looks_right):
    assert looks_right(ScriptedBackend(), "/", "down")


@LOOKS
def test_completion_of_a_function_under_a_card(looks_right, size, theme):
    steps = f"> /theme {theme}", "idle", *'/query --where "sm', "? A plain mean."
    assert looks_right(*answered(), *steps, size=size)


def test_chats(looks_right):
    backend = ScriptedBackend()
    backend.keep("Шорт на гэпах вверх, 缺口", ("?", "."), instrument="ES")
    backend.keep("A title that is far too long to fit on one line of this list", ("?", "."))
    backend.keep("Gap fade", (QUESTION, saved_gap_fade()))
    assert looks_right(backend, "ctrl+o", "? Шорт", "down", "ctrl+d", "? again", resume=True)


@pytest.mark.parametrize(
    ("key", "shown"),
    [
        ("ctrl+p", "enter choose"),
        ("f1", "In the prompt"),
        ("f2", "E-mini"),
        ("f4", "dark colours"),
    ],
    ids=["palette", "help", "instruments", "themes"],
)
def test_dialog(looks_right, key, shown):
    assert looks_right(ScriptedBackend(), key, f"? {shown}")


def test_unchecked_figures(looks_right):
    text = (
        "Scripted reply. It won **25%** of 24 trades and made +220 points, or about $4,900.\n\n"
        "| Year | Trades | Won |\n|---|--:|--:|\n| 2023 | 12 | 25.0% |\n| 2024 | 12 | 41.7% |\n\n"
        "A stop of 2*atr(14) would add **63 points**. Try `stop_loss: 35`."
    )
    given = [UserQuestion(text="25% of 24 trades, 12 a year, 220 points, 2 ATR")]
    answer = [TextDelta(delta=text), Done(answer=text, unchecked=unchecked(text, given))]
    assert looks_right(ScriptedBackend(answer), "> How did it do?", "idle")
