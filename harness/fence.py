"""`barb-tui` for the monkey: it can write only under HOME, and connect only to the scripted API.

It adds F12, which names the screen and the last card's tool once the key has made its whole way
from the focused widget up to the app; and SIGUSR1, which notes where each thread and busy task is.
"""

import asyncio
import faulthandler
import os
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

STACKS = "stacks.txt"

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Audit events, and how many of their first arguments are paths that they change.
_CHANGES = {"os.rename": 2, "os.link": 2, "os.symlink": 2, "sqlite3.connect": 1}
_CHANGES |= {f"os.{name}": 1 for name in ("mkdir", "remove", "rmdir", "truncate", "chmod", "utime")}
_NEVER = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"}
_NEVER |= {"socket.sendto", "socket.sendmsg", "socket.gethostbyname", "socket.gethostbyaddr"}


def put_up_fence(home, address):
    def inside(path):
        return isinstance(path, int) or Path(os.fsdecode(path)).resolve().is_relative_to(home)

    def allowed(event, arguments):
        if event == "open":
            return not arguments[2] & _WRITING or inside(arguments[0])
        if event in _CHANGES:
            return all(map(inside, arguments[: _CHANGES[event]]))
        if event == "socket.connect":
            return arguments[1] == address
        if event == "socket.getaddrinfo":
            return os.fsdecode(arguments[0]) == address[0]
        return event not in _NEVER

    def check(event, arguments):
        if not allowed(event, arguments):
            raise PermissionError(13, "Outside the monkey's fence")

    sys.dont_write_bytecode = True
    sys.modules["yfinance"] = sys.modules["curl_cffi"] = None  # their sockets are in C, unaudited
    sys.addaudithook(check)


def write_tasks(file):
    for task in asyncio.all_tasks():
        waits, step = [], task.get_coro()
        while frame := getattr(step, "cr_frame", None):
            waits.append(f"{frame.f_code.co_qualname}:{frame.f_lineno}")
            step = step.cr_await
        if not any("_get_message" in each for each in waits):
            print(task.get_name(), *waits, sep=" > ", file=file, flush=True)


def tell_whereabouts(app):
    cards = app._session.cards() if app._session else []
    tool = cards[-1].get("request", {}).get("tool", "") if cards else ""
    app.copy_to_clipboard(f"on:{type(app.screen).__name__} {tool}")


def main():
    home, api = Path.home().resolve(), urlsplit(os.environ["ANTHROPIC_BASE_URL"])
    from barb_tui import main as command
    from barb_tui.app import BarbApp

    BarbApp.key_f12 = tell_whereabouts
    os.chdir(home)
    put_up_fence(home, (api.hostname, api.port))
    with (home / STACKS).open("w") as stacks:
        signal.signal(signal.SIGUSR1, lambda *_: write_tasks(stacks))
        faulthandler.register(signal.SIGUSR1, stacks, chain=True)
        command.main()


if __name__ == "__main__":
    main()
