import json
import shutil
from datetime import datetime

import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.market.calendar import Calendar
from barb.market.instruments import BUILT_IN
from barb.settings import Settings
from barb.tools.playbook import now
from tests.bars import jumpy_walk
from tests.cli.running import barb

DAYS = pd.DatetimeIndex(
    Calendar(BUILT_IN["NQ"]).regular_days(19_724, 20_088).astype("datetime64[D]")
)  # 2024
BARS = jumpy_walk(DAYS, seed=3, start=200)
DAY_TRADE = ("long", "prev(red)", "--exit-bars", "1")


class Trader:
    """Someone with a shell, synthetic daily bars, and a clock that the test sets."""

    def __init__(self, capsys, monkeypatch, home):
        self._capsys, self._monkeypatch, self.folder = capsys, monkeypatch, home / "playbook"

    def at(self, time):
        moment = datetime.fromisoformat(f"{time}-04:00")
        self._monkeypatch.setattr(now, "clock", lambda: moment)

    def imports(self, bars, *options, symbol="ACME", profile="stock"):
        path = self.folder.parent.parent / "bars.csv"
        bars.to_csv(path, index_label="date")
        words = ["import", str(path), "--symbol", symbol, "--profile", profile, *options]
        run_data_command(words, Settings())

    def run(self, *words):
        return barb(self._capsys, *words)

    def json(self, *words):
        ran = self.run(*words, "--json")
        assert ran.code == 0, ran.err
        return json.loads(ran.out)

    def saves(self, name, *words):
        ran = self.run("backtest", *(words or DAY_TRADE), "--save", name)
        assert ran.code == 0, ran.err
        return ran.out.splitlines()[-1]

    def looks(self, name):
        listed = json.loads(self.run("playbook", "--json").out)
        return next(each for each in listed if each["name"] == name)

    def card(self, name):
        return " ".join(self.run("playbook", "show", name).out.split())

    def file(self, name):
        return json.loads((self.folder / f"{name}.json").read_text(encoding="utf-8"))

    def edits_request(self, name, **fields):
        content = self.file(name)
        content["request"]["strategy"] |= fields
        (self.folder / f"{name}.json").write_text(json.dumps(content))

    def edits(self, name, old, new):
        path = self.folder / f"{name}.json"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def newcomer(capsys, monkeypatch, home):
    return Trader(capsys, monkeypatch, home)


@pytest.fixture(scope="session")
def first_home(tmp_path_factory):
    """Where the first trader's home is copied to, so that the rest need no import."""
    return tmp_path_factory.mktemp("trader") / "home"


@pytest.fixture
def trader(newcomer, home, first_home):
    """On the evening of Friday 28 June 2024, with ACME's bars up to then."""
    if first_home.exists():
        shutil.copytree(first_home, home, dirs_exist_ok=True)
    else:
        newcomer.imports(BARS[:"2024-06"])
        shutil.copytree(home, first_home)
    newcomer.at("2024-06-28 20:00")
    return newcomer
