"""The `barb-tui` command."""

from __future__ import annotations

import gc
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from barb.cli.main import overridden
from barb.contract.text import printable
from barb.errors import BarbError
from barb.folders import config_folder
from barb_tui.launch import Launch, read_card
from barb_tui.preferences import Preferences

if TYPE_CHECKING:
    from barb.contract.backend import Backend

# While pandas loads in a thread, the UI waits this long for its turn after every system call.
_THREAD_SWITCH_SECONDS = 0.0005
# Loading makes a million objects that live for good, and each full collection stalls the keys.
_ALLOCATIONS_PER_COLLECTION = 50_000


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--symbol", metavar="NAME", help="The instrument to ask about.")
@click.option("--continue", "resume", is_flag=True, help="Resume the latest chat.")
@click.option("--open", "card", type=Path, metavar="CARD.json", help="Show a saved card.")
@click.option("--server", metavar="URL", help="Use a Barb server, with the token in BARB_TOKEN.")
@click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII characters only.")
@click.option("--no-mouse", is_flag=True, help="Leave the mouse to the terminal, for selecting.")
@click.version_option(package_name="barb")
def _command(
    symbol: str | None,
    resume: bool,
    card: Path | None,
    server: str | None,
    ascii_only: bool,
    no_mouse: bool,
) -> None:
    """Barb in the terminal: ask about a market, and get cards computed from your own bars."""
    launch = Launch(symbol, resume, read_card(card) if card else None)
    if server is not None and not server.startswith(("http://", "https://")):
        raise BarbError("--server takes an address that starts with http:// or https://.")
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise BarbError("This needs a terminal. Over SSH use `ssh -t`; in scripts use `barb`.")
    if "iTerm" in os.environ.get("LC_TERMINAL", "") + os.environ.get("TERM_PROGRAM", ""):
        # Its input methods lose text under the kitty key protocol. Textual reads this on import.
        os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")

    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)

    from barb_tui.app import BarbApp
    from barb_tui.terminal import detect_terminal, read_keys_as

    terminal = detect_terminal(ascii_only)
    read_keys_as(terminal.encoding)
    preferences = Preferences(config_folder() / "preferences.json")
    app = BarbApp(partial(_backend, server), preferences, launch, terminal)
    app.run(mouse=not no_mouse)
    # All is saved by now. An ordinary exit would wait for a thread that is still compiling.
    sys.stderr.flush()
    os._exit(app.return_code or 0)


def _backend(server: str | None) -> Backend:
    if server:
        from barb_tui.remote import RemoteBackend

        return RemoteBackend(server, os.environ.get("BARB_TOKEN", ""))
    from barb.backend import LocalBackend

    return LocalBackend()


def main() -> None:
    for remark in overridden(_command, sys.argv[1:]):
        click.echo(f"barb-tui: {printable(remark)}", err=True)
    try:
        _command(prog_name="barb-tui", standalone_mode=False)
    except click.Abort:
        sys.exit(130)
    except (click.ClickException, BarbError) as error:
        text = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"barb-tui: {printable(text)}", err=True)
        sys.exit(2)
