from typing import NamedTuple

from barb.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def barb(capsys, *words):
    """The `barb` command, in this process."""
    code = 0
    try:
        main(words)
    except SystemExit as stop:
        code = stop.code or 0
    return Ran(code, *capsys.readouterr())
