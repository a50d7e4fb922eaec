"""Where Barb keeps its files, and the one way in which it writes them."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

_DRAFT = ".barb-{}.tmp"
_ABANDONED_AFTER_SECONDS = 600


def config_folder() -> Path:
    return _home() or platformdirs.user_config_path("barb", appauthor=False)


def data_folder() -> Path:
    return _home() or platformdirs.user_data_path("barb", appauthor=False)


def cache_folder() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path("barb", appauthor=False)


def make_private_folder(folder: Path) -> None:
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, text: str) -> None:
    """Writes a text file that only the user may read, and makes its folder."""
    make_private_folder(path.parent)
    write_whole(path, text.encode(), private=True)


def write_whole(path: Path, content: bytes | memoryview, *, private: bool = False) -> None:
    """Replaces a file in one step, so that a failure or a kill leaves the old one.

    A symbolic link is written through. Unless it is private, the file keeps its mode.
    """
    exists = not private and path.exists()
    if exists and not (path.is_file() and os.access(path, os.W_OK)):
        path.write_bytes(content)  # a pipe takes it as it comes; a read-only file refuses
        return
    target = Path(os.path.realpath(path))
    mode = 0o600 if private else target.stat().st_mode & 0o777 if exists else 0o666
    draft = target.with_name(_DRAFT.format(secrets.token_hex(8)))
    try:
        _write_draft(draft, content, mode)
        if exists:
            with suppress(OSError):  # some disks have no modes
                draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    _remove_abandoned_drafts(target.parent)
    _flush_folder(target.parent)


def _write_draft(draft: Path, content: bytes | memoryview, mode: int) -> None:
    """On Linux the file has no name until it is whole, so a kill leaves nothing behind."""

    def write(handle: int) -> None:
        with open(handle, "wb", closefd=False) as file:
            file.write(content)
        os.fsync(handle)

    if unnamed := getattr(os, "O_TMPFILE", 0):
        with suppress(OSError):  # not every disk can; a real fault shows again below
            handle = os.open(draft.parent, unnamed | os.O_WRONLY, mode)
            try:
                write(handle)
                # Given any src_dir_fd, Python follows this link to the file itself.
                os.link(f"/proc/self/fd/{handle}", draft, src_dir_fd=handle)
                return
            finally:
                os.close(handle)
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        write(file.fileno())


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                draft.unlink()


def _flush_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network disks can't
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _home() -> Path | None:
    home = os.environ.get("BARB_HOME")
    return Path(home).expanduser() if home else None
