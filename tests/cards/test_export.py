import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from barb.contract.backend import Message
from barb_tui.export import conversation_markdown, file_name, save_text, table_csv
from tests.assistant.test_secrets import WRAPPED
from tests.cards import samples
from tests.cards.stage import press, staged


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_csv_keeps_numbers_whole_and_formulas_as_text():
    rows = [
        {"=a": "=1+1", "pnl": -20.123456789},
        {"=a": " @SUM(A1)\x1b", "pnl": None},
        {"=a": '-2+3, "x"', "pnl": "+1.5"},
    ]
    assert table_csv(["=a", "pnl"], rows).splitlines() == [
        "'=a,pnl",
        "'=1+1,-20.123456789",
        "' @SUM(A1),",
        '"\'-2+3, ""x""",+1.5',
    ]


def test_markdown_puts_cards_in_their_places():
    grid = {"type": "metrics-grid", "items": [{"label": "A|B", "value": "+1.5"}]}
    placed = samples.card(grid, title="<b>One", notes=["No costs."])
    loose = samples.card(samples.table([{"n": n} for n in range(52)]), title="Two")
    same = {"id": "1", "conversation_id": "c"}
    messages = [
        Message(**same, role="user", content="Why {{data:0}}?"),
        Message(
            **same, role="model", content="See:{{data:0}}Thin.", data=[placed, loose], error="Cut."
        ),
    ]
    assert conversation_markdown("Gaps", messages).split("\n\n") == [
        *("# Gaps", "## You", "Why {{data:0}}?", "## Barb", "See:", "### \\<b>One"),
        *("| A\\|B |\n| ---: |\n| +1.5 |", "Assumptions:", "- No costs.", "Thin.", "### Two"),
        "\n".join(["| n |", "| ---: |", *(f"| {n} |" for n in range(50))]),
        *("2 rows more.", "*Cut.*\n"),
    ]


def test_markdown_leads_with_the_headline_and_its_warning_and_keeps_units_and_rules():
    message = Message(role="model", data=[samples.backtest()])
    parts = conversation_markdown("Gaps", [message]).split("\n\n")
    assert parts[3:5] == [
        f"**{samples.backtest()['headline']}**",
        f"> **Warning:** {samples.WARNING}",
    ]
    assert parts[6].splitlines() == [f"- {rule}" for rule in samples.RULES]
    assert parts[7].splitlines()[2].startswith("| +154.2 pts | 43 | 44.2% |")
    assert parts[10].startswith("| Entered | Side | P&L (pts) | Exit |")


def test_a_suggested_name_is_free_and_stays_in_the_folder():
    assert file_name("../Шорт · 5 trades", ".csv") == "шорт-5-trades.csv"
    Path("barb.csv").touch()
    assert file_name("/?", ".csv") == "barb-2.csv"


def test_saving_replaces_only_when_told_to():
    path = Path("a.csv")
    save_text(path, "old")
    with pytest.raises(FileExistsError):
        save_text(path, "new")
    assert path.read_bytes() == b"old"
    save_text(path, "гэп", replace=True)
    assert path.read_bytes() == b"\xef\xbb\xbf" + "гэп".encode()
    assert not list(Path().glob(".*tmp"))


async def test_each_export_can_be_copied():
    card = samples.backtest()
    async with staged(card) as (app, pilot):
        await press(pilot, "x", "c")
        assert app.clipboard.splitlines()[0].startswith("entry_date,exit_date,direction")
        assert len(app.clipboard.splitlines()) == 1 + len(samples.trades())
        await press(pilot, ["x", "down", "down"], "c")
        assert json.loads(app.clipboard) == card
        await press(pilot, ["x", "end", "up"], "c")
        assert app.clipboard == 'barb backtest short "gap > 50" --stop-loss 20'


async def test_saving_exports_the_rows_on_screen_and_asks_before_replacing():
    rows = [{"n": n} for n in range(2, 17)]
    Path("a").write_text("mine")
    async with staged(samples.card(samples.table(rows))) as (app, pilot):
        await press(pilot, "enter", ["o", "o", "/", *"n<5", "enter"], "x")
        assert "3 of 15 rows, as filtered" in app.text
        await press(pilot, ["tab", "a", "/", "b", "enter"])
        assert "Not saved: Not a directory" in app.text
        await press(pilot, ["backspace", "backspace", "enter"])
        assert "a exists" in app.text
        assert Path("a").read_text() == "mine"
        await press(pilot, "enter")
        assert Path("a").read_text() == "n\n4\n3\n2\n"


async def test_what_a_clipboard_would_cut_is_not_copied():
    async with staged(samples.card(samples.table([{"text": "x" * 900}] * 100))) as (app, pilot):
        await press(pilot, "x", "c")
        assert "Save it instead" in app.text
        assert not app.clipboard


async def test_a_picture_has_the_whole_card_also_where_the_screen_is_too_small_for_it():
    figures = [{"label": f"Figure{n}", "value": f"<{n}>", "remark": "of 31"} for n in range(24)]
    card = samples.card({"type": "metrics-grid", "items": figures}, title="Tall", notes=["End."])
    async with staged(card, size=(60, 16)) as (_, pilot):
        await press(pilot, "x", "end", "enter")
    picture = ElementTree.parse("tall.svg").getroot()
    assert picture.get("{http://www.w3.org/XML/1998/namespace}space") == "preserve"
    text = "".join(picture.itertext())
    assert all(words in text for words in ("Tall", "Figure0", "<23>", "End."))


async def test_a_key_in_an_old_card_is_in_no_export(tmp_path):
    card = samples.card(samples.table([{"name": WRAPPED}]), title=f"Old {WRAPPED}")
    async with staged(card) as (_, pilot):
        for moves in ([], ["down"], ["end"]):
            await press(pilot, "x", *moves, "enter")
    saved = {path.name: path.read_text() for path in tmp_path.glob("*.*")}
    assert saved.keys() == {"old-secret.csv", "old-secret.json", "old-secret.svg"}
    assert all("[secret]" in text and "Zq7" not in text for text in saved.values())
