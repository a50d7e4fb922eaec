"""Runs each page's commands in order, as a new trader would. The cookbook has its own test."""

import re
import shlex
from pathlib import Path

import click
import pytest

from barb.cli.main import barb as barb_group
from barb.market.store import Store
from tests.cli.running import barb
from tests.portfolio.funds import fund, sessions, stock

ROOT = Path(__file__).parents[2]
FUNDS = ["SPY", "QQQ", "IWM", "TLT"]
NEEDS_A_FILE_OR_SERVICE = {"data", "trades", "ask"}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), flags=re.S)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("barb ")]


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.stem not in {"cookbook", "first-strategy"} and commands(page)
]


def check_flags(words):
    command = barb_group
    while isinstance(command, click.Group):
        command, words = command.get_command(click.Context(command), words[0]), words[1:]
    command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_run(page, demo, capsys, monkeypatch):
    days = sessions("2021-01-01", "2023-12-31")

    def load(_, symbol):
        return stock(symbol, fund(days, FUNDS.index(symbol))) if symbol in FUNDS else demo

    monkeypatch.setattr(Store, "load", load)
    for words in commands(page):
        if words[0] in NEEDS_A_FILE_OR_SERVICE:
            check_flags(words)
        else:
            ran = barb(capsys, *words)
            assert (ran.code, ran.err) == (0, ""), words


def test_the_first_strategy_finds_no_edge_in_a_random_walk_and_stays_saved(capsys):
    ran = {words[0]: barb(capsys, *words) for words in commands(ROOT / "docs/first-strategy.md")}
    assert [step.code for step in ran.values()] == [0] * 6
    assert "48% of 224 days against 51% on all days" in ran["query"].out
    assert "luck" in ran["query"].out
    assert "on 4 MNQ" in ran["backtest"].out
    assert "a minute later" in ran["backtest"].out
    assert "On unseen days" in ran["sweep"].out
    assert "No edge shown" in ran["stress"].out
    assert "no better than" in ran["challenge"].out
    assert ran["playbook"].out.startswith("Gap fade · DEMO, saved through 2024-12-31")
