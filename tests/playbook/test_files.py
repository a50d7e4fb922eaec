import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from barb.errors import BarbError
from barb.market import load_market
from barb.tools import ToolContext, run_tool
from barb.tools.playbook import record
from barb.tools.playbook.version_1 import with_fixed_levels
from tests.playbook.conftest import BARS, DAY_TRADE

REQUEST = {"strategy": {"entry": "prev(red)", "direction": "long", "exit_bars": 1}}
# As version 1 writes it. Every later Barb must open this with its record intact.
VERSION_1 = """{
  "version": 1,
  "symbol": "ACME",
  "request": {
    "period": "2024",
    "capital": "50k",
    "map": {"dip": "prev(red)"},
    "strategy": {
      "entry": "dip",
      "direction": "long",
      "stop_loss": 2,
      "scale_out": [{"percent": 50, "take_profit": "1R"}],
      "commission": "0.05%"
    }
  },
  "saved_through": "2024-03-28",
  "variants_tried": 12,
  "restarted_from": "2024-02-29",
  "tested": {"trades": 10, "points": 1.5},
  "rules_hash": "87fad695e007da07"
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_with_its_record_and_is_not_rewritten(trader, encoding):
    trader.folder.mkdir()
    content = VERSION_1.replace("\n", "\r\n").encode(encoding)
    (trader.folder / "Old.json").write_bytes(content)
    assert trader.looks("Old")["saved_through"] == "2024-03-28"
    assert (trader.folder / "Old.json").read_bytes() == content


def test_reading_never_writes_and_a_file_written_by_hand_starts_when_asked(trader):
    trader.folder.mkdir()
    written = {"version": 1, "symbol": "acme", "request": REQUEST}
    (trader.folder / "My own.json").write_text(json.dumps(written))
    told = run_tool("read_playbook", {}, ToolContext(load_market("ACME"))).model_response
    assert "My own · ACME, not started: No record yet" in told
    assert "run `barb playbook start 'My own'`" in trader.card("My own")
    trader.imports(BARS["2024-07":"2024-07"])
    seen = trader.looks("My own")
    assert (seen["verdict"], seen["since"]["total_trades"]) == ("not started", 0)
    assert trader.file("My own") == written
    assert "Its record starts after 2024-07-31" in trader.run("playbook", "start", "my own").out
    trader.imports(BARS["2024-08":])
    assert trader.looks("My own")["saved_through"] == "2024-07-31"


def test_a_version_1_record_comes_back_with_its_rules_even_after_others_were_saved(trader):
    trader.folder.mkdir()
    (trader.folder / "Old.json").write_text(VERSION_1.replace('"stop_loss": 2', '"stop_loss": 3'))
    assert trader.looks("Old")["verdict"] == "not started"
    trader.run("playbook", "start", "Old")
    assert trader.looks("Old")["saved_through"] == "2024-06-28"
    said = trader.saves("Old", "--saved", "Old", "--stop-loss", "2", "--replace")
    assert "their record after 2024-03-28 is back" in said


def test_a_symbolic_link_survives_saving_and_renaming(trader, tmp_path):
    trader.saves("Dip")
    kept = (trader.folder / "Dip.json").rename(tmp_path / "in git.json")
    (trader.folder / "Dip.json").symlink_to(os.path.relpath(kept, trader.folder))
    trader.run("playbook", "rename", "Dip", "Fall")
    trader.saves("Fall", *DAY_TRADE, "--stop-loss", "2", "--replace")
    assert [(path.name, path.is_symlink()) for path in trader.folder.iterdir()] == [
        ("Fall.json", True)
    ]
    assert json.loads(kept.read_text())["request"]["strategy"]["stop_loss"] == 2


@pytest.mark.parametrize("name", ["रणनीति", "กลยุทธ์", "உத்தி 2", "نوسان\u200cگیری", "戦略"])
def test_a_name_may_be_in_any_script(trader, name):
    trader.saves(name)
    assert trader.looks(name)["error"] is None
    assert trader.run("playbook", "remove", name).code == 0


def test_a_strategy_that_is_named_after_a_key_is_never_shown_and_can_be_removed(trader):
    one, other = (f"sk-ant-api03-{letter}q7_Xv-9LmZq7_Xv-9Lm" for letter in "YZ")
    trader.folder.mkdir()
    (trader.folder / f"{one}.json").write_text(VERSION_1)
    (trader.folder / f"{other}.json").write_text("{")
    ran = trader.run("playbook", "--json")
    assert [each["name"] for each in json.loads(ran.out)] == ["[secret] 1", "[secret] 2"]
    assert "q7_Xv" not in ran.out + ran.err
    assert trader.run("playbook", "remove", other).code == 2  # it could mean either
    assert trader.run("playbook", "remove", "[secret] 2").code == 0
    assert [path.stem for path in trader.folder.iterdir()] == [one]
    assert trader.run("playbook", "remove", one).code == 0
    assert not list(trader.folder.iterdir())


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "is damaged"),
        ("[1]", "is damaged"),
        ("[" * 100_000, "is damaged"),
        (" " * 1_000_001, "at most 1,000,000 bytes"),
        (VERSION_1[:-40], "line 19"),
        (VERSION_1.replace('"version": 1', '"version": 3, "more": 1'), "newer Barb"),
        (VERSION_1.replace("stop_loss", "stoploss"), "Did you mean 'stop_loss'"),
        (VERSION_1.replace('"stop_loss": 2', '"stop_loss": 2, "stop_loss": 3'), "twice"),
        (VERSION_1.replace("ACME", "../ACME"), "can't be a symbol"),
        (VERSION_1.replace("2024-03-28", "03/28/2024"), "saved_through: This takes a date"),
        (VERSION_1.replace('"2024-03-28"', "20240328"), "saved_through"),
        (VERSION_1.replace("prev(red)", "prev(redd)"), "redd"),
    ],
    ids=lambda value: value[:20].strip(),
)
def test_a_bad_file_is_named_and_left_alone_and_the_others_load(trader, content, why):
    trader.saves("Good")
    (path := trader.folder / "Bad.json").write_text(content)
    ran = trader.run("playbook", "--json")
    good, bad = json.loads(ran.out)
    assert (good["name"], good["error"], bad["name"]) == ("Good", None, "Bad")
    assert (ran.code, why in bad["error"]) == (1, True)
    assert bad.keys() == good.keys()
    assert ran.err.startswith("Warning: Bad: ")
    assert why in ran.err
    if "redd" not in content:
        assert trader.run("backtest", *DAY_TRADE, "--save", "Bad", "--replace").code == 2
    assert path.read_text() == content


@pytest.mark.parametrize(
    "name",
    [
        "../out",
        "a/b",
        "a\\b",
        "..",
        ".hidden",
        "",
        "C:x",
        "nul",
        "a\nb",
        "x" * 61,
        "end.",
        "\u093f",
    ],
)
def test_a_name_stays_in_the_folder(trader, name):
    trader.saves("Good")
    (outside := trader.folder.parent / "out.json").write_text(VERSION_1)
    before = sorted(trader.folder.parent.rglob("*"))
    for words in (
        ["backtest", *DAY_TRADE, "--save", name],
        ["playbook", "rename", "Good", name],
        ["playbook", "rename", name, "Mine"],
        ["playbook", "remove", name],
        ["playbook", "show", name],
    ):
        assert trader.run(*words).code == 2
    assert sorted(trader.folder.parent.rglob("*")) == before
    assert outside.read_text() == VERSION_1


def test_renaming_keeps_the_record_and_overwrites_nothing(trader):
    trader.saves("Dip")
    trader.saves("Гэп 1.5%")
    trader.imports(BARS["2024-07":])
    since = trader.looks("Dip")["since"]
    assert "already has 'Гэп 1.5%'" in trader.run("playbook", "rename", "dip", "гэп 1.5%").err
    assert trader.run("playbook", "rename", "dip", "DIP").out == "'Dip' is now 'DIP'.\n"
    trader.run("playbook", "remove", "гэп 1.5%")
    assert [(each["name"], each["since"]) for each in trader.json("playbook")] == [("DIP", since)]


def test_editing_opens_the_file(trader, monkeypatch):
    trader.saves("Dip")
    monkeypatch.setattr("click.edit", lambda filename: trader.edits("Dip", "red", "green"))
    assert "starts again after 2024-06-28" in trader.run("playbook", "edit", "dip").out
    assert trader.looks("Dip")["verdict"] == "too early"


def test_a_failed_write_leaves_the_old_file_whole(trader, monkeypatch):
    trader.saves("Dip")
    trader.edits("Dip", "red", "green")
    before = trader.file("Dip")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    ran = trader.run("backtest", *DAY_TRADE, "--save", "Dip", "--replace")
    assert "No space left" in ran.err
    assert ([path.name for path in trader.folder.iterdir()], trader.file("Dip")) == (
        ["Dip.json"],
        before,
    )


def test_of_several_saves_under_one_name_at_once_only_one_is_kept(trader):
    context = ToolContext(load_market("ACME"))

    def save(n):
        try:
            record.save("Dip", REQUEST | {"title": str(n)}, context)
        except BarbError:
            return None
        return str(n)

    with ThreadPoolExecutor(4) as threads:
        kept = list(filter(None, threads.map(save, range(4))))
    assert kept == [trader.file("Dip")["request"]["title"]]


@pytest.mark.parametrize(
    ("level", "moves"),
    [
        *((level, True) for level in ("vwap", "band - 1", "if(green, sma(close, 3), low)", "{at}")),
        *((level, True) for level in ("on('daily', ema(close, 9))", "if(above, low, open)")),
        *((level, False) for level in ("prev(vwap)", "low - atr(14)", 95, "at_entry(vwap)", "(")),
        *((level, False) for level in ("close > vwap", "above", "if(red, above, green)", "loop")),
    ],
)
def test_a_level_of_version_1_stays_fixed(level, moves):
    def request(level):
        names = {"mid": "sma(close, 5)", "band": "mid - 2", "above": "close > band", "loop": "loop"}
        strategy = {"exit_target": level, "scale_out": [{"exit_target": level}]}
        return {"map": names, "params": {"at": ["low", "vwap"]}, "strategy": [strategy]}

    assert with_fixed_levels(request(level)) == request(f"at_entry({level})" if moves else level)


def test_lines_that_0_1_0_saved_as_levels_make_the_trades_that_they_made_then(newcomer):
    written = Path(__file__).with_name("lines_version_1.json")  # by that release, on DEMO
    old = json.loads(written.read_text())
    newcomer.folder.mkdir(parents=True)
    shutil.copy(written, newcomer.folder / "Lines.json")
    assert newcomer.looks("Lines")["saved_through"] == old["saved_through"]
    kept = newcomer.json("backtest", "--saved", "Lines")["metrics"]
    assert [kept["total_trades"], kept["total_pnl"]] == pytest.approx([*old["tested"].values()])
    followed = newcomer.json("backtest", "--request", json.dumps(old["request"]))
    assert followed["metrics"]["total_pnl"] != kept["total_pnl"]
    assert any("wrap it in at_entry()" in note for note in followed["notes"])
