"""Nothing that was stored is lost: not to a kill, a full disk, damage or another writer."""

import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from barb.data import saving
from barb.errors import BarbError
from barb.market import store_files
from barb.market.store import Store
from barb.settings import Settings
from tests.data.samples import import_frame, rows, run, snapshot, steps, stored

DAYS = steps(pd.bdate_range("2024-01-01", periods=10))
MINUTES = steps(pd.date_range("2024-01-02", periods=3_000, freq="min", tz="UTC"))

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, limits and file modes")


@pytest.fixture
def store(tmp_path):
    import_frame(tmp_path, DAYS[:5])
    return Store(Settings())


def test_the_users_symbols_come_before_demo(store, tmp_path):
    import_frame(tmp_path, DAYS, symbol="a.b")
    assert store.symbols() == ["A.B", "X", "DEMO"]
    saving.remove(store, "x")
    assert store.symbols() == ["A.B", "DEMO"]
    assert not (store.folder / "X").exists()
    for action in (store.load, lambda symbol: saving.remove(store, symbol)):
        with pytest.raises(BarbError, match=r"No bars are stored for X\. Stored: A\.B, DEMO"):
            action("X")


def test_demo_cant_be_changed(store, tmp_path):
    with pytest.raises(BarbError, match="synthetic"):
        saving.remove(store, "demo")
    with pytest.raises(BarbError, match="synthetic"):
        import_frame(tmp_path, DAYS, symbol="DEMO")


def test_the_revision_follows_the_bars_and_the_instrument(store, tmp_path):
    first = store.revision("X")
    assert store.load("X").revision == first
    assert Store(Settings(instruments={"X": {"tick": 5}})).revision("X") != first
    import_frame(tmp_path, DAYS)
    assert store.revision("X") != first


def test_describe_gives_trading_days_without_reading_bars(tmp_path):
    import_frame(tmp_path, steps(["2024-01-07 18:00", "2024-01-07 18:01"]), symbol="NQ")
    store = Store(Settings())
    next(store.folder.rglob("*.parquet")).unlink()
    description = store.describe("NQ")
    assert (description.bar_sizes, str(description.first_day)) == (["1m"], "2024-01-08")


@posix_only
def test_files_are_private(store, home):
    modes = {
        (path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [home, *home.rglob("*")]
    }
    assert modes == {(True, 0o700), (False, 0o600)}


def test_the_first_format_stays_readable(home):
    """Written here from the documented format, not by the store."""
    folder = home / "bars" / "NQ"
    folder.mkdir(parents=True)
    DAYS[:2].set_axis(DAYS.index[:2].as_unit("ns")).to_parquet(folder / "new")
    name = store_files.content_name(folder / "new")
    (folder / "new").rename(folder / name)
    roll = {"time": "2024-01-02T00:00:00", "old": "NQH4", "new": "NQM4", "gap": 2.5}
    entry = {"bars": name, "count": 2, "first": "2024-01-01T00:00:00", "last": roll["time"]}
    series = {"daily": {**entry, "contracts": name, "sources": ["a.csv"], "rolls": [roll]}}
    manifest = {"version": 1, "profile": "futures", "timezone": None, "series": series}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert stored("NQ")["open"].tolist() == [102.5, 101]


def test_a_newer_format_is_refused_and_left_alone(store, tmp_path):
    (store.folder / "X/manifest.json").write_text('{"version": 3}')
    before = snapshot(store.folder)
    for action in (lambda: store.load("X"), lambda: import_frame(tmp_path, DAYS)):
        with pytest.raises(BarbError, match="newer Barb"):
            action()
    assert snapshot(store.folder) == before


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "a flipped bit": ("*.parquet", flip_a_bit),
    "cut short": ("*.parquet", lambda path: path.write_bytes(path.read_bytes()[:-9])),
    "deleted": ("*.parquet", lambda path: path.unlink()),
    "emptied": ("*.json", lambda path: path.write_text("")),
    "another shape": ("*.json", lambda path: path.write_text("[1]")),
    "a bad size": ("*.json", lambda path: path.write_text(path.read_text().replace("daily", "d"))),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_named_with_its_remedy_and_the_remedy_works(store, tmp_path, name):
    pattern, damage = DAMAGE[name]
    damage(next((store.folder / "X").glob(pattern)))
    with pytest.raises(BarbError, match=r"X are damaged .*barb data remove X"):
        store.load("X")
    saving.remove(store, "X")
    import_frame(tmp_path, DAYS)
    assert rows(stored()) == rows(DAYS)


def test_writers_at_once_lose_nothing(store, tmp_path):
    with ThreadPoolExecutor(5) as pool:
        imports = [
            pool.submit(import_frame, tmp_path, DAYS[day - 1 : day + 1], name=f"{day}.csv")
            for day in range(5, 10)
        ]
    assert all(done.result() for done in imports)
    assert rows(stored()) == rows(DAYS)


def test_a_writer_does_not_wait_for_ever(store, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "LOCK_WAIT_SECONDS", 0)
    with saving.writing(store, "X"), ThreadPoolExecutor(1) as pool:
        error = pool.submit(import_frame, tmp_path, DAYS).exception()
    assert "Another Barb is writing X" in str(error)


def test_a_reader_overtaken_by_a_writer_gets_the_new_bars(store, tmp_path, monkeypatch):
    def overtaken(path):
        monkeypatch.setattr(store_files, "read_bars", read_bars)
        import_frame(tmp_path, DAYS)
        return read_bars(path)

    read_bars = store_files.read_bars
    monkeypatch.setattr(store_files, "read_bars", overtaken)
    assert rows(stored()) == rows(DAYS)


@posix_only
def test_a_full_disk_leaves_the_bars_as_they_were(store, tmp_path):
    MINUTES.to_csv(tmp_path / "more.csv")
    before = snapshot(store.folder)
    program = (
        "import resource; from barb.cli.main import main; import barb.data.importing.importer;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); main()"
    )
    words = ["data", "import", tmp_path / "more.csv", "--symbol", "X"]
    ended = subprocess.run(
        [sys.executable, "-B", "-c", program, *words], capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert "What was stored is as it was" in ended.stderr
    assert snapshot(store.folder) == before


# Kills an import just before its first change to a file in the store, then its second, and so on.
KILLER = """
import os, shutil, signal, sys
from pathlib import Path
from barb.data.commands import run_data_command
from barb.settings import Settings

source, folder, *files = sys.argv[1:]
command = ["import", *files, "--symbol", "X"]
os.environ["BARB_HOME"] = f"{folder}-warm"
run_data_command(command, Settings())  # loads, once for all, what an import needs
for moment in range(1, 200):
    home = os.environ["BARB_HOME"] = str(shutil.copytree(source, Path(folder, str(moment))))
    if os.fork() == 0:
        def count(event, arguments, left=[moment]):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("os.rename", "os.remove")) and home in str(arguments[0]):
                left[0] -= 1
                if left[0] == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        run_data_command(command, Settings())
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


@posix_only
def test_an_import_killed_at_any_moment_leaves_all_or_nothing(store, tmp_path, home, monkeypatch):
    files = [tmp_path / "days.csv", tmp_path / "minutes.csv"]
    DAYS.to_csv(files[0])
    MINUTES[:5].to_csv(files[1])
    subprocess.run([sys.executable, "-c", KILLER, home, tmp_path / "kills", *files], check=True)
    outcomes = []
    for killed in sorted((tmp_path / "kills").iterdir(), key=lambda path: int(path.name)):
        monkeypatch.setenv("BARB_HOME", str(killed))
        outcomes.append([len(one.bars) for one in Store(Settings()).load("X").histories])
        run("import", *files, "--symbol", "X")
        assert len(list((killed / "bars/X").iterdir())) == 3  # nothing is left lying about
    before = outcomes.count([5])
    assert before > 5
    assert outcomes[before:] == [[5, 10]] * (len(outcomes) - before) != []
