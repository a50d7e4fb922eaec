import socket
import subprocess
import sys

from harness.monkey import ROOT, Monkey, scripted_api

TRESPASS = """
import socket, sys
from pathlib import Path
from harness.fence import put_up_fence

home, allowed, other = Path(sys.argv[1]), *(("127.0.0.1", int(port)) for port in sys.argv[2:])
put_up_fence(home, allowed)
for attempt in (
    lambda: (home / "mine").write_text(""),
    lambda: socket.create_connection(allowed).close(),
    lambda: (home / ".." / "theirs").write_text(""),
    lambda: (home / "mine").rename(home.parent / "theirs"),
    lambda: socket.create_connection(other).close(),
    lambda: __import__("yfinance"),
):
    try:
        attempt()
        print("done")
    except (PermissionError, ImportError):
        print("refused")
"""


def test_the_app_still_answers_after_random_bursts_clicks_and_resizes(tmp_path):
    with scripted_api() as api:
        monkey = Monkey(4, tmp_path, api)
        monkey.play(200)
    assert len(monkey.screens) > 1


def test_the_monkey_s_app_is_kept_to_its_home_and_its_scripted_api(tmp_path):
    home = tmp_path.resolve() / "home"
    home.mkdir()
    with (
        socket.create_server(("127.0.0.1", 0)) as allowed,
        socket.create_server(("127.0.0.1", 0)) as other,
    ):
        ports = [str(server.getsockname()[1]) for server in (allowed, other)]
        command = [sys.executable, "-c", TRESPASS, home, *ports]
        outcomes = subprocess.check_output(command, text=True, cwd=ROOT).split()
    assert outcomes == ["done"] * 2 + ["refused"] * 4
    assert not (tmp_path / "theirs").exists()
