"""Every file that Barb writes is replaced whole, through a link, and with nothing left over."""

import os
import signal
import subprocess
import sys

import pytest

from barb import folders
from barb_tui.export import save_text
from tests.data.samples import run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and signals")


@pytest.fixture(params=["unnamed drafts", "named drafts"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "named drafts":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.mark.parametrize(
    "write", [folders.write_private, lambda path, text: save_text(path, text, replace=True)]
)
def test_a_link_is_written_through(folder, write):
    (folder / "kept in git").write_text("old")
    (folder / "link").symlink_to("kept in git")
    write(folder / "link", "new")
    assert (folder / "link").is_symlink()
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "kept in git": "new",
        "link": "new",
    }


def test_linked_event_lists_stay_linked(home, tmp_path):
    home.mkdir(exist_ok=True)
    (home / "events.json").symlink_to(tmp_path / "mine.json")
    (tmp_path / "dates.csv").write_text("2024-03-15\n")
    run("events", tmp_path / "dates.csv", "--name", "MINE")
    assert "2024-03-15" in (tmp_path / "mine.json").read_text()


def test_a_private_file_is_the_users_alone_and_another_keeps_its_mode(folder):
    for name in ("private", "shared"):
        (folder / name).touch()
        (folder / name).chmod(0o666)
    folders.write_private(folder / "private", "new")
    folders.write_whole(folder / "shared", b"new")
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == {"private": 0o600, "shared": 0o666}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_kill_leaves_the_old_file_and_no_other(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "a").write_text("old")
    program = (
        "import os, pathlib, sys; from barb.folders import write_private;"
        "os.fsync = lambda handle: os.kill(os.getpid(), 9);"
        "write_private(pathlib.Path(sys.argv[1]), 'new')"
    )
    ended = subprocess.run([sys.executable, "-c", program, folder / "a"])
    assert ended.returncode == -signal.SIGKILL
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a": "old"}


def test_a_later_write_clears_an_abandoned_draft_but_not_one_under_way(folder):
    for name in (".barb-abandoned.tmp", ".barb-fresh.tmp", "theirs.tmp"):
        (folder / name).touch()
    for name in (".barb-abandoned.tmp", "theirs.tmp"):
        os.utime(folder / name, (0, 0))
    folders.write_private(folder / "a", "new")
    assert {path.name for path in folder.iterdir()} == {".barb-fresh.tmp", "theirs.tmp", "a"}
