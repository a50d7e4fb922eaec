import json
import re
from unittest.mock import Mock

import pytest

from barb.tools.base import COMPARE
from barb_tui.blocks.area_chart import AreaChartView
from barb_tui.blocks.card import ShownCard, Unshown
from barb_tui.blocks.table import SheetView
from barb_tui.screens.compare import names_for
from tests.cards import samples
from tests.cards.stage import click_on, press, settle, staged


async def test_every_card_of_the_web_backend_is_shown(shared):
    cards = [json.loads(path.read_text("utf-8")) for path in sorted(shared.glob("cards/*.json"))]
    assert cards
    async with staged(*cards, size=(100, 200)) as (app, _):
        assert not any(isinstance(b, Unshown) for card in cards for b in ShownCard(card).blocks)
        for card in cards:
            assert card["title"].replace(" 1 trades", " 1 trade") in app.text
            for block in card["blocks"]:
                for item in block.get("items", [])[:4]:
                    assert item["label"].replace("Timeout", "Time Exit") in app.text
        assert "+3,292.1 pts over 55 trades" in app.text


async def test_a_bad_block_costs_one_line():
    blocks = [{"type": "pie"}, {"type": "table", "columns": ["a"], "rows": [1]}, 7, samples.exits()]
    async with staged(samples.card(*blocks)) as (app, _):
        lines = app.text.splitlines()
        assert "can't show a 'pie' block" in lines[1]
        assert "Unreadable table block: rows" in lines[2]
        assert "without a type" in lines[3]
        assert "Target" in lines[4]


@pytest.mark.parametrize(
    "place", ["barb.contract.cards.Heatmap.model_validate", "barb_tui.blocks.heatmap.Canvas"]
)
async def test_a_block_that_runs_out_of_memory_costs_one_line(monkeypatch, place):
    monkeypatch.setattr(place, Mock(side_effect=MemoryError))
    async with staged(samples.card(samples.heatmap(), samples.exits())) as (app, pilot):
        lines = app.text.splitlines()
        assert "Barb ran out of memory" in lines[1]
        assert "Target" in lines[2]
        await press(pilot, "enter")
        assert len(app.screen_stack) == 2
        assert "Barb ran out of memory" in app.text


async def test_markup_and_escapes_stay_text_everywhere():
    text = "[/x][b]\x1b]0;t\x07"
    card = samples.card(
        {"type": "metrics-grid", "items": [{"label": text, "value": text}]},
        {
            "type": "horizontal-bar",
            "title": text,
            "items": [{"label": text, "value": 1, "detail": text}],
        },
        samples.bars_by("k", {text: 1}, text),
        samples.lines(1) | {"series": [{"key": "s0", "label": text}]},
        samples.table([{text: text}], text),
        title=text,
        notes=[text],
    )
    async with staged(card, size=(100, 60)) as (app, pilot):
        assert app.text.count("[/x][b]]0;t") == 13
        for key in ("enter", "tab", "x"):
            assert "\x1b" not in app.text
            await press(pilot, key)
            assert "[/x][b]]0;t" in app.text


async def test_ascii_charts_need_no_stand_in_glyphs():
    blocks = [samples.weekdays(), samples.heatmap(), samples.lines(3)]
    async with staged(
        samples.backtest(), samples.card(*blocks), size=(80, 120), ascii_only=True
    ) as (app, pilot):
        for key in ("t", "enter", "z"):
            assert app.text.isascii()
            assert not re.search(r"\?|\*\*", app.text)
            await press(pilot, key)


async def test_only_the_focused_card_shows_its_keys():
    async with staged(samples.card(samples.exits()), samples.card(samples.exits())) as (app, pilot):
        for bottom_border in (9, 4):
            await press(pilot, "tab")
            lines = app.text.splitlines()
            assert [y for y, line in enumerate(lines) if "enter open" in line] == [bottom_border]


async def test_a_card_follows_a_resize():
    async with staged(samples.backtest()) as (app, pilot):
        small = app.query_one(AreaChartView).size
        await pilot.resize_terminal(120, 50)
        await settle(pilot)
        assert app.query_one(AreaChartView).size == (small.width + 40, 16)
        assert max(app.text.splitlines(), key=lambda line: "Nov" in line).index("Nov") > 90


async def test_a_long_table_unfolds_by_key_and_by_mouse():
    async with staged(samples.backtest(), size=(80, 40)) as (app, pilot):
        assert "entry price" not in app.text
        await press(pilot, "t")
        assert "entry price" in app.text
        await press(pilot, "t")
        assert "entry price" not in app.text
        await pilot.click(".fold")
        await settle(pilot)
        await pilot.click(SheetView, offset=(app.text.split("Entered")[1].index("P&L") + 8, 0))
        await settle(pilot)
        assert [row["pnl"] for row in app.focused.rows] == sorted(
            t["pnl"] for t in samples.trades()
        )
        await pilot.double_click(SheetView, offset=(3, 2))
        await settle(pilot)
        assert "Trade 2 of 43" in app.text


async def test_the_mark_on_a_thin_row_is_explained_once_a_long_table_unfolds():
    rows = [{"n": n, "thin": n == 1} for n in range(20)]
    async with staged(samples.card(samples.table(rows) | {"thin_key": "thin"})) as (app, pilot):
        await press(pilot, "t")
        assert "* too few cases to trust" in app.text
        await press(pilot, "t")
        assert "*" not in app.text


async def test_the_cursor_reads_out_the_curve_and_opens_its_trade():
    rows = samples.equity()["data"]
    async with staged(samples.backtest()) as (app, pilot):
        await press(pilot, "enter", ["left", "left"])
        reading = r"{date} +─ Equity \+{equity:.2f} pts +⠛ Drawdown {drawdown:.2f} pts"
        assert re.search(reading.format(**rows[-3]), app.text)
        await pilot.hover(app.screen.query_one(AreaChartView), offset=(0, 3))
        await settle(pilot)
        assert rows[0]["date"] in app.text
        await press(pilot, "right", "enter")
        assert "Trade 2 of 43" in app.text


async def test_a_table_of_100_000_rows_scrolls_sorts_and_filters():
    rows = [{"n": n, "pnl": n * 7919 % 100_000 - 50_000.25} for n in range(100_000)]
    async with staged(samples.card(samples.table(rows))) as (app, pilot):
        await press(pilot, "enter", "end")
        assert "99,999" in app.text
        await press(pilot, ["right", "o", "o"])
        assert app.text.splitlines()[3].endswith("+49,998.75")
        app.screen.page.filter.value = "pnl > 49996"
        await settle(pilot)
        assert "3 of 100,000 rows" in app.text
        await press(pilot, "escape")
        assert len(app.focused.rows) == 100_000
        await press(pilot, "escape")
        assert len(app.screen_stack) == 1


async def test_a_table_scrolls_without_its_cursor_and_keeps_its_header():
    async with staged(samples.card(samples.table([{"n": 100 + n} for n in range(99)]))) as (
        app,
        pilot,
    ):
        await press(pilot, "enter")
        app.focused.scroll_to(y=50, animate=False)
        await settle(pilot)
        assert [line.split()[0] for line in app.text.splitlines()[2:5]] == ["n", "150", "151"]


async def test_scrolling_sideways_never_shows_part_of_a_number():
    row = {f"c{n}": 1_234_567.25 + n for n in range(9)}
    whole = {f"{value:,}" for value in row.values()}
    async with staged(samples.card(samples.table([row])), size=(61, 12)) as (app, pilot):
        await press(pilot, "t")
        seen = set()
        for _ in row:
            seen |= set(app.text.splitlines()[2].strip("│").split())
            await pilot.press("right")
        assert seen == whole


async def test_one_key_stresses_a_backtest():
    card = samples.backtest()
    async with staged(card) as (app, pilot):
        await press(pilot, "enter", "s")
        assert app.ran == [("stress_backtest", card["request"]["input"])]


async def test_cards_in_the_chat_are_compared_from_the_keyboard():
    cards = [samples.backtest(stop_loss=stop) for stop in (10, 20, 30)]
    async with staged(*cards, samples.days()) as (app, pilot):
        await press(pilot, "c", ["space", "enter"])
        assert "Tick from 2 to 8" in app.text
        await press(pilot, ["down", "space", "enter"])
        chosen = [
            {
                "name": f"stop loss {stop}",
                "strategy": card["request"]["input"]["strategy"],
                "period": "2024",
            }
            for stop, card in ((10, cards[0]), (30, cards[2]))
        ]
        assert app.ran == [("compare_backtests", {"strategies": chosen})]


async def test_a_portfolio_is_compared_in_the_field_that_its_tool_names():
    inputs = [{"weight": {"SPY": share}, "title": "Held"} for share in (0.6, 1)]
    cards = [samples.backtest() | {"request": samples.request("run_portfolio", i)} for i in inputs]
    async with staged(*cards) as (app, pilot):
        await press(pilot, "c", "enter")
        held = [{"name": f"SPY {n}", "portfolio": {"weight": {"SPY": n}}} for n in (0.6, 1)]
        assert app.ran == [("compare_backtests", {"strategies": held})]


async def test_a_card_is_first_compared_with_one_of_its_own_kind():
    held = samples.backtest() | {"request": samples.request("run_portfolio", {"weight": "1"})}
    cards = [samples.backtest(stop_loss=10), held, samples.backtest(stop_loss=20)]
    async with staged(*cards) as (app, pilot):
        await press(pilot, "c", "enter")
        [(_, given)] = app.ran
        assert [each["name"] for each in given["strategies"]] == ["stop loss 10", "stop loss 20"]


async def test_a_warning_over_a_short_table_is_in_view_when_its_card_opens():
    notes = {"notes": ["Stale prices."], "note_kinds": ["warning"]}
    async with staged(samples.card(samples.table([{"level": "high"}])) | notes) as (app, pilot):
        await press(pilot, "enter")
        assert "Stale prices." in app.text


def test_compared_cards_get_different_names():
    cards = [samples.backtest("Fade"), samples.backtest("Fade"), samples.backtest("Other")]
    assert names_for([(card, COMPARE) for card in cards]) == ["Fade", "Fade #2", "Other"]


@pytest.mark.parametrize(
    ("change", "lacks", "keys", "why"),
    [
        ({}, ["tools"], "esc", "This server has no tools."),
        ({}, ["bars"], ["t", "enter"], "This server has no bars."),
        ({"request": None}, [], "esc", "doesn't carry its request"),
        ({"request": None}, [], ["t", "enter"], "which bars it was made from"),
        ({"request": samples.request("run_query", {})}, [], "sc", "That works on a backtest"),
        ({}, [], "c", "no other backtest"),
    ],
)
async def test_what_cannot_be_done_says_why(change, lacks, keys, why):
    card = samples.card(samples.table(samples.trades()), request=samples.backtest()["request"])
    async with staged(card | change, lacks=lacks) as (app, pilot):
        await press(pilot, *keys)
        assert app.said
        assert all(why in line for line in app.said)
        assert not app.ran
        assert len(app.screen_stack) == 1


async def test_the_mouse_alone_reaches_a_trade_zooms_it_and_comes_back():
    async with staged(samples.backtest(), size=(100, 30)) as (app, pilot):
        for words in ("enter open", "overview   trades", "›"):
            await click_on(pilot, words)
        assert "exit date" in app.text
        for words in ("see trade", "30m", "next trade"):
            await click_on(pilot, words)
        assert "Trade 2 of 43" in app.text
        assert app.screen.bars.timeframe == "30m"
        for words in ("back", "back", "export", "JSON", "copy", "stress"):
            await click_on(pilot, words)
        assert json.loads(app.clipboard) == samples.backtest()
        assert [tool for tool, _ in app.ran] == ["stress_backtest"]
        for words in ("t table", "o sort", "o sort", "see trade"):
            await click_on(pilot, words)
        assert f"short {samples.trades()[-1]['entry_date']}" in app.text
