"""A real pseudo-terminal with a program running in it."""

import fcntl
import os
import re
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

BARB_TUI = str(Path(sys.executable).with_name("barb-tui"))
PATIENCE_SECONDS = 120

_ESCAPES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
# Makes the terminal the program's own, as a login does, so that closing it hangs the program up.
_LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Pty:
    def __init__(self, *command, size=(100, 40), **environment):
        self._fd, follower = os.openpty()
        self.resize(size)
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _LOGIN, *command],
            stdin=follower,
            env={**inherited, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **environment},
        )
        os.close(follower)
        self.output = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def resize(self, size):
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))

    def text(self, since=0):
        return _ESCAPES.sub(b"", self.output[since:]).decode(errors="replace")

    def type(self, keys):
        os.write(self._fd, keys if isinstance(keys, bytes) else keys.encode())

    def read(self, seconds):
        """What the program writes next, waiting at most this long."""
        if not select.select([self._fd], [], [], seconds)[0]:
            return b""
        try:
            chunk = os.read(self._fd, 1 << 16)
        except OSError:
            chunk = b""
        if not chunk:
            raise EOFError(self.text()[-4000:])
        self.output += chunk
        return chunk

    def expect(self, text, since=0):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while text not in (seen := self.text(since)):
            assert time.monotonic() < deadline, f"No {text!r} in {seen}"
            self.read(1)

    def exit_code(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._fd is not None and time.monotonic() < deadline:
            try:
                self.read(1)
            except EOFError:
                break
        return self.process.wait(PATIENCE_SECONDS)

    def hang_up(self):
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None
