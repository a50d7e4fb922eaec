"""The tools from the command line."""

import errno
import io
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing

import click
import pandas as pd
import pytest

from barb.cli.arguments import command_line, parse_arguments
from barb.cli.main import _COMMANDS
from barb.cli.progress import ProgressLine
from barb.contract.cards import CardRequest
from barb.market import load_market
from barb.query import execute
from barb.tools import TOOLS, tool_schemas
from tests.cli.running import barb

SCHEMAS = {tool.command: tool for tool in tool_schemas()}
BARS = """date,open,high,low,close,volume
2024-01-02,100,106,100,106,10
2024-01-03,110,111,104,105,10
2024-01-04,108,120,108,119,10
"""
FADE = ["backtest", "short", "gap > 2", "--stop-loss", "5", "--exit-target", "prev(close)"]


@pytest.fixture
def stored(tmp_path, capsys):
    (tmp_path / "bars.csv").write_text(BARS)
    assert barb(capsys, "data", "import", str(tmp_path / "bars.csv"), "--symbol", "NQ").code == 0


def test_json_has_the_summary_the_card_and_the_result(stored, capsys):
    printed = json.loads(barb(capsys, *FADE, "--json").out)
    assert [trade["pnl"] for trade in printed["trades"]] == [4, -5]
    assert printed["metrics"]["total_pnl_money"] == -20
    assert printed["model_response"].startswith("Backtest: 2 trades")
    assert printed["card"]["request"]["symbol"] == "NQ"
    bars = "NQ, daily bars, 2024-01-02 to 2024-01-04."
    assert printed["notes"] == [note for note in printed["card"]["notes"] if note != bars]


def test_the_library_loads_what_the_command_stored(stored):
    assert execute({"select": "sum(gap)"}, load_market("nq"))["summary"]["value"] == 7


def test_a_card_is_printed_for_a_person_with_no_number_clipped(stored, capsys):
    lines = [
        " ".join(line.split())
        for line in barb(capsys, *FADE, "--title", "[b]Fade\x1b[2J").out.splitlines()
    ]
    assert lines[0] == "[b]Fade[2J · 2 trades"
    assert any(line.startswith("2024-01-03 short +4.00 target 110.00 106.00") for line in lines)
    assert lines[-1].startswith("NQ, daily bars, 2024-01-02 to 2024-01-04. ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_request_comes_from_a_file_as_any_editor_saves_it(stored, capsys, tmp_path, encoding):
    (tmp_path / "ask.json").write_text(
        '{"title": "Гэп", "query": {"select": "sum(gap)"}}', encoding
    )
    printed = json.loads(
        barb(capsys, "query", "--request", str(tmp_path / "ask.json"), "--json").out
    )
    assert (printed["card"]["title"], printed["summary"]["value"]) == ("Гэп", 7)


def test_flags_are_laid_over_a_request_from_standard_input(stored, capsys, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"query": {"select": "sum(gap)"}}'))
    )
    printed = barb(capsys, "query", "--request", "-", "--period", "2024-01-04", "--json").out
    assert json.loads(printed)["summary"]["value"] == 3


@pytest.mark.parametrize(
    ("name", "read"), [("rows.csv", pd.read_csv), ("rows.parquet", pd.read_parquet)]
)
def test_output_has_every_row_past_the_cap(stored, capsys, tmp_path, monkeypatch, name, read):
    monkeypatch.setattr("barb.query.result.MAX_TABLE_ROWS", 1)
    barb(capsys, "query", "--map", "b=body", "--output", str(tmp_path / name))
    assert read(tmp_path / name)["b"].tolist() == [6, -5, 11]


def test_a_latin_1_terminal_gets_a_card_and_no_traceback(stored, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "latin-1"))
    assert barb(capsys, *FADE, "--title", "Гэп").code == 0
    assert terminal.buffer.getvalue().decode("latin-1").startswith("??? · 2 trades")


@pytest.mark.parametrize("name", ["old.csv", "old.parquet"])
def test_a_write_that_fails_halfway_leaves_the_old_file(
    stored, capsys, tmp_path, monkeypatch, name
):
    def fill_the_disk(handle):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    (folder := tmp_path / "out").mkdir()
    (folder / name).write_text("last week's")
    ran = barb(capsys, *FADE, "--output", str(folder / name))
    assert (ran.code, ran.err) == (
        2,
        f"Error: Can't write {folder / name}: No space left on device.\n",
    )
    assert [path.read_text() for path in folder.iterdir()] == ["last week's"]


def test_output_goes_through_a_link_and_keeps_the_files_mode(stored, capsys, tmp_path):
    (tmp_path / "real.txt").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.txt")
    barb(capsys, *FADE, "--output", str(tmp_path / "link.csv"))
    assert pd.read_csv(tmp_path / "real.txt")["pnl"].tolist() == [4, -5]
    assert (tmp_path / "real.txt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([*FADE, "--stop-loss", "5", "--json", "--json"], ""),
        ([*FADE, "--stop-loss=3"], "--stop-loss takes one value: using '3', not '5'."),
        (
            [*FADE, "--symbol", "ES", "--symbol", "NQ"],
            "--symbol takes one value: using 'NQ', not 'ES'.",
        ),
        (["query", "--select", "count()", "--select", "sum(gap)"], ""),
        (
            ["data", "export", "NQ", "--interval", "1m", "--interval", "1h", "--interval", "1d"],
            "--interval takes one value: using '1d', not '1m' or '1h'.",
        ),
    ],
)
def test_of_a_flag_given_twice_the_last_counts_and_barb_says_so(stored, capsys, words, said):
    ran = barb(capsys, *words)
    assert (ran.code, ran.err) == (0, said and f"Warning: {said}\n")


def test_progress_shows_on_a_terminal_and_starts_afresh_with_each_stage(monkeypatch, capsys):
    with closing(ProgressLine()) as progress:
        progress(1, 4)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    reports = [(0, 1, 4), (9, 4, 4), (10, 50, 1000), (15, 100, 1000)]  # seconds, done, total
    with closing(ProgressLine()) as progress:
        for now, done, total in reports:
            monkeypatch.setattr("barb.contract.pace.monotonic", lambda now=now: now)
            progress(done, total)
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search(r"25%.*10% of stage 2 · about 90 s left", err, flags=re.DOTALL)


def test_the_default_symbol_is_named_once_there_is_a_choice(stored, capsys, tmp_path):
    assert barb(capsys, *FADE).err == ""
    barb(capsys, "data", "import", str(tmp_path / "bars.csv"), "--symbol", "ES")
    assert barb(capsys, *FADE).err.startswith("Using ES, the first of your symbols.")
    assert barb(capsys, *FADE, "--symbol", "NQ").err == ""
    (tmp_path / "request.json").write_text('{"symbol": "NQ"}')
    assert barb(capsys, *FADE, "--request", str(tmp_path / "request.json")).err == ""


def test_the_symbol_flag_overrides_the_requests(stored, capsys):
    ran = barb(capsys, *FADE, "--request", '{"symbol": "DEMO"}', "--symbol", "NQ", "--json")
    assert json.loads(ran.out)["card"]["request"]["symbol"] == "NQ"


def test_text_in_a_csv_stays_text(stored, capsys, tmp_path):
    barb(capsys, "query", "--map", "x=if(green, '=1+1', 'no')", "--output", str(tmp_path / "x.csv"))
    assert pd.read_csv(tmp_path / "x.csv")["x"].tolist() == ["'=1+1", "no", "'=1+1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bactest"], "Did you mean 'backtest'"),
        (["backtest"], "Say what to run"),
        (["backtest", "long"], "strategy.entry: This field is required"),
        (["backtest", "long", "clse > 1"], "strategy.entry: Unknown name 'clse'"),
        ([*FADE, "--stop-los", "1"], "--stop-loss"),
        ([*FADE, "--exit-bars", "two"], "strategy.exit_bars"),
        ([*FADE, "--symbol", "ES"], "No bars are stored for ES"),
        ([*FADE, "--output", "trades.xlsx"], "must end in .csv or .parquet"),
        ([*FADE, "--output", "no/such/folder/trades.csv"], "no/such/folder"),
        (["query", "--map", "gap"], "NAME=VALUE"),
        (["query", "--map", "a=1", "--map", "a=2"], "'a' twice"),
        (["query", "--request", "absent.json"], "Can't read absent.json"),
        (["query", "--request", "{oops"], "not JSON"),
        (["query", "--request", '{"query": {"limit": NaN}}'], "query.limit"),
        (["query", "--request", '{"query": {"where": "green", "where": "red"}}'], "'where' twice"),
        (["query", "--request", '{"title": "' + "x" * 1_000_000 + '"}'], "1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_bad_input_exits_2_with_one_line(stored, capsys, words, message):
    ran = barb(capsys, *words)
    assert (ran.code, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert message in ran.err


def test_broken_settings_say_which_file_and_what_to_do(home, capsys):
    home.mkdir()
    (home / "settings.toml").write_text('effort = "heroic"')
    ran = barb(capsys, *FADE)
    assert ran.code == 2
    assert all(part in ran.err for part in ("settings.toml", "effort", "Correct the file"))
    (home / "settings.toml").write_text("version = 2")
    assert "needs a newer Barb" in barb(capsys, *FADE).err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "backtest short 'gap > 50' --stop-loss 20 --take-profit 2R --period 2024",
            {
                "strategy": {
                    "direction": "short",
                    "entry": "gap > 50",
                    "stop_loss": 20,
                    "take_profit": "2R",
                },
                "period": "2024",
            },
        ),
        (
            "query --from 5m --select 'pct(gap==0)' --select 'count()' --columns date,close",
            {
                "query": {
                    "from": "5m",
                    "select": ["pct(gap==0)", "count()"],
                    "columns": ["date", "close"],
                }
            },
        ),
        (
            "sweep --param 'also=,and green' --param 'line=sma(close, 5),vwap' --param d=[0]",
            {
                "params": {
                    "also": ["", "and green"],
                    "line": ["sma(close, 5)", "vwap"],
                    "d": ["[0]"],
                }
            },
        ),
        (
            "backtest --scale-out 50%@1R --scale-out percent=25,exit_target=vwap",
            {
                "strategy": {
                    "scale_out": [
                        {"percent": 50, "take_profit": "1R"},
                        {"percent": 25, "exit_target": "vwap"},
                    ]
                }
            },
        ),
        ("query --select 'n=sma(close, n=2)'", {"query": {"select": {"n": "sma(close, n=2)"}}}),
        (
            "sweep long green --flat-at {t} --stop-loss {s} --param s=1,2.5 --param t=10:00,close",
            {
                "strategy": {
                    "direction": "long",
                    "entry": "green",
                    "flat_at": "{t}",
                    "stop_loss": "{s}",
                },
                "params": {"s": [1, 2.5], "t": ["10:00", "close"]},
            },
        ),
    ],
)
def test_arguments_become_a_tools_input(line, expected):
    command, *words = shlex.split(line)
    assert parse_arguments(SCHEMAS[command], words) == expected


def test_a_slash_command_never_waits_on_standard_input():
    with pytest.raises(click.UsageError, match="standard input"):
        parse_arguments(SCHEMAS["query"], ["--request", "-"])


AWKWARD = [
    (
        "backtest",
        {"title": "It's $5 `now`!", "strategy": {"entry": "-gap > 5", "direction": "long"}},
    ),
    ("backtest", {"period": 2024, "strategy": {"entry": "time() > '10:00'", "direction": "long"}}),
]


@pytest.mark.parametrize(
    ("command", "request_"),
    [
        *((tool.command, example) for tool in TOOLS.values() for example in tool.examples.values()),
        *AWKWARD,
    ],
)
def test_a_cards_command_line_gives_back_its_request_through_a_shell(command, request_):
    tool = SCHEMAS[command]
    line = command_line(
        tool, CardRequest(tool=tool.name, symbol="NQ", input=request_, data_revision="")
    )
    echoed = subprocess.run(
        ["sh", "-c", f"printf '%s\\n' {line}"], capture_output=True, text=True, check=True
    )
    words = echoed.stdout.splitlines()
    if tool.symbol_picks == "bars":
        assert [words.pop(-2), words.pop()] == ["--symbol", "NQ"]
    assert words[:2] == ["barb", command]
    assert parse_arguments(tool, words[2:]) == request_


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_has_help(command, capsys):
    ran = barb(capsys, command, "--help")
    assert (ran.code, ran.out.split()[:3]) == (0, ["Usage:", "barb", command])


def test_the_help_lists_every_tool_and_imports_nothing_heavy():
    script = (
        "import atexit, sys; from barb.cli.main import main\n"
        "atexit.register(lambda: print(*sys.modules)); main(['--help'])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert all(tool.summary in " ".join(printed.split()) for tool in TOOLS.values())
    assert not {"pandas", "numpy", "numba", "anthropic", "pydantic", "textual"} & set(
        printed.split()
    )


@pytest.mark.parametrize("command", ["backtest", "query", "report", "portfolio"])
def test_the_help_ends_with_an_example_that_runs(capsys, command):
    example = shlex.split(barb(capsys, command, "--help").out.splitlines()[-1])
    assert example[:2] == ["barb", command]
    assert barb(capsys, *example[1:]).code == 0


def test_a_query_takes_timeframe_as_the_other_tools_do(capsys):
    asked = ["query", "--select", "count()", "--period", "2024-03-15"]
    assert "78 bars" in barb(capsys, *asked, "--timeframe", "5m").out
