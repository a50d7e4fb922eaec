import signal
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner

from barb.cli.serve import serve
from barb.errors import BarbError
from barb.server.app import listen
from tests.assistant.fixtures import PATIENCE


def test_the_command_makes_a_token_serves_on_loopback_and_stops_quietly(home):
    home.mkdir()
    (home / "settings.toml").write_text("colour = 1")
    command = [sys.executable, "-c", "from barb.cli.main import main; main()", "serve", "--port=0"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            token = process.stdout.readline().strip().removeprefix("BARB_TOKEN=")
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as http:
                assert http.get("/api/conversations").status_code == 401
                http.headers["Authorization"] = f"Bearer {token}"
                assert http.get("/api/conversations").json() == []
            assert "'colour' is not a setting" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PATIENCE) == ("", "")
        finally:
            process.kill()
    assert process.returncode == 0


@pytest.mark.parametrize(("token", "words"), [("a-token", "Can't listen"), ("ключ", "ASCII")])
def test_a_busy_port_or_a_bad_token_is_a_clear_error(token, words):
    with listen("127.0.0.1", 0) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(serve, ["--port", port], env={"BARB_TOKEN": token})
    assert isinstance(result.exception, BarbError)
    assert words in str(result.exception)
