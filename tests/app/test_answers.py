import asyncio

from barb.contract.backend import Unavailable
from barb.contract.events import (
    DataBlock,
    Done,
    Error,
    Persist,
    TextDelta,
    ThinkingDelta,
    ToolEnd,
    ToolProgress,
    ToolStart,
    Usage,
)
from barb_tui.items import CardItem, Prose
from harness.user import using
from tests.app.scripted import GAP_FADE, ScriptedBackend, gap_fade_answer, small_card, words


def outline(user):
    return [
        item.text.strip() if isinstance(item, Prose) else f"<{item.card['title']}>"
        for item in user.transcript.items
        if isinstance(item, Prose | CardItem)
    ]


async def test_an_answer_shows_its_call_its_card_its_words_and_its_cost():
    backend = ScriptedBackend(gap_fade_answer(), gap_fade_answer())
    async with using(backend, (120, 50)) as user:
        await user.send("Fade gaps")
        places = [
            user.screen.index(text)
            for text in (
                "› Fade gaps",
                "✓ backtest  short when gap > 50 · stop 20 · target prev(close) · 2024 · 12 ms",
                "Gap fade · 24 trades",
                "A thin edge",
            )
        ]
        assert places == sorted(places)
        assert "scripted-a · 9.4k tokens · $0.02" in user.screen
        await user.send("Again")
        assert "18.8k tokens · $0.05" in user.screen
    assert backend.asked == [("DEMO", "Fade gaps"), ("DEMO", "Again")]
    assert backend.closed


async def test_an_empty_answer_is_not_left_as_silence():
    async with using(ScriptedBackend([Done()])) as user:
        await user.send("Well?")
        assert "Claude had nothing to say" in user.screen


async def test_thinking_shows_while_it_lasts_then_folds_and_can_be_unfolded():
    gate = asyncio.Event()
    thinking = ThinkingDelta(delta="First this. " + "And more. " * 12 + "At last that.")
    async with using(ScriptedBackend([thinking, gate, *words("Done.")])) as user:
        await user.submit("Think")
        await user.sees("that.")
        gate.set()
        await user.idle()
        assert "▸ thought  First this." in user.screen
        assert "that." not in user.screen
        await user.press("ctrl+t")
        await user.sees("that.")
        await user.pilot.click(".Thought")
        await user.sees("▸ thought")


async def test_escape_stops_the_answer_keeps_its_text_and_gives_back_what_was_waiting():
    backend = ScriptedBackend(
        [
            TextDelta(delta="So far."),
            ToolStart(tool_name="sweep_backtest", input=GAP_FADE),
            ToolProgress(tool_name="sweep_backtest", done=3, total=4),
            asyncio.Event(),
        ],
        words("Second try."),
    )
    async with using(backend) as user:
        await user.submit("Sweep")
        await user.sees("75%")
        await user.submit("And then this")
        await user.sees("next: And then this")
        await user.press("escape")
        await user.idle()
        assert "So far." in user.screen
        assert "· stopped" in user.screen
        assert user.prompt.text == "And then this"
        await user.press("ctrl+r")
        await user.sees("Second try.")
    assert [question for _, question in backend.asked] == ["Sweep", "Sweep"]


async def test_every_kind_of_failure_keeps_the_text_and_offers_a_retry():
    backend = ScriptedBackend(
        [TextDelta(delta="Half one."), Error(error="Claude is overloaded.")],
        [TextDelta(delta="Half two."), Unavailable("The link broke.")],
        [TextDelta(delta="Half three."), RuntimeError("surprise")],
        [*words("Whole."), Persist(message_id="m", persisted=False, error="The disk is full.")],
    )
    async with using(backend, (80, 50)) as user:
        await user.send("Ask")
        assert "try again" in user.screen
        for expected in ("The link broke.", "RuntimeError: surprise", "The disk is full."):
            await user.press("ctrl+r")
            await user.sees(expected)
        for kept in ("Half one.", "Claude is overloaded.", "Half two.", "Half three.", "Whole."):
            assert kept in user.screen
        assert "try again" not in user.screen
        await user.press("ctrl+r")
        await user.sees("no unanswered question")


async def test_a_stopped_answer_s_cost_is_counted_and_a_refused_one_s_text_is_dropped():
    backend = ScriptedBackend(
        [TextDelta(delta="So far."), asyncio.Event()],
        [TextDelta(delta="Withdrawn."), Error(error="Claude declined.", code="refused")],
    )
    async with using(backend) as user:
        await user.submit("Ask")
        await user.sees("So far.")
        backend.chats["c0"][0].usage = Usage(input_tokens=1500, total_cost=0.3)
        await user.press("escape")
        await user.sees("1.5k tokens · $0.30")
        await user.send("Ask again")
        assert "Claude declined." in user.screen
        assert "Withdrawn." not in user.screen


async def test_a_full_context_offers_a_new_chat():
    backend = ScriptedBackend(
        [Error(error="This chat is full.", code="context_full")], words("Hi.")
    )
    async with using(backend) as user:
        await user.send("One more")
        assert "^n start a new chat" in user.screen
        await user.press("ctrl+n")
        await user.idle()
        assert "This chat is full." not in user.screen
        await user.press("up", "enter")
        await user.sees("Hi.")
    assert len(backend.chats) == 2


async def test_a_chat_deleted_by_another_app_goes_on_as_a_new_one():
    backend = ScriptedBackend(words("One."), words("Two."))
    async with using(backend) as user:
        await user.send("First")
        backend.chats.clear()
        await user.send("Second")
        assert "deleted elsewhere" in user.screen
        await user.press("ctrl+r")
        await user.sees("Two.")


async def test_cards_end_up_at_their_marks_however_a_server_streams_them():
    a, b = small_card("A"), small_card("B")
    scripts = {
        "cards first, placed by done": [
            DataBlock(card=a),
            DataBlock(card=b),
            TextDelta(delta="One. Two."),
            Done(answer="One.{{data:0}}Two.{{data:1}}", data=[a, b]),
        ],
        "marks in the stream, cards only in done": [
            TextDelta(delta="One.{{da"),
            TextDelta(delta="ta:0}}Two."),
            Done(answer="One.{{data:0}}Two.{{data:7}}", data=[a, b]),
        ],
        "nothing but done": [Done(answer="One.{{data:0}}Two.{{data:0}}{{data:1}}", data=[a, b])],
        "a done with no marks": [
            TextDelta(delta="One."),
            ToolEnd(tool_name="never_started"),
            DataBlock(card=a),
            TextDelta(delta="Two."),
            Done(answer="Two.", data=[a, b]),
        ],
    }
    async with using(ScriptedBackend(*scripts.values())) as user:
        for case in scripts:
            await user.send(case)
            assert outline(user)[-4:] == ["One.", "<A>", "Two.", "<B>"], case
        assert len(outline(user)) == 4 * len(scripts)


async def test_markup_and_escapes_are_never_obeyed():
    hostile = "[/x] [b]b[/b] \x1b]0;title\x07 [@click=app.quit]q[/] &#x202e; <b>"
    backend = ScriptedBackend(
        [
            ThinkingDelta(delta=hostile),
            ToolStart(tool_name=hostile, input={hostile: hostile}),
            ToolEnd(tool_name=hostile, error=hostile),
            TextDelta(delta=f"{hostile} [site](https://example.com/a)"),
            Error(error=hostile),
        ]
    )
    async with using(backend, (200, 40)) as user:
        await user.send(hostile)
        assert user.screen.count("[/x] [b]b[/b] ]0;title [@click=app.quit]q[/]") == 8
        assert "site (https://example.com/a)" in user.screen
        assert not {"\x1b", "\x07", "\u202e"} & set(user.screen)
        styles = [
            segment.style
            for strip in user.app.screen._compositor.render_strips()
            for segment in strip
            if segment.style
        ]
        assert not any(style.link for style in styles)
        assert all(
            "command(" in style.meta.get("@click", "command(") or "send(" in style.meta["@click"]
            for style in styles
        )
