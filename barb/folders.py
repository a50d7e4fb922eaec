"""Where Barb keeps its files: the platform's user folders, or all under BARB_HOME."""

import os
from pathlib import Path
from tempfile import NamedTemporaryFile

import platformdirs


def config_folder() -> Path:
    return _home() or platformdirs.user_config_path("barb", appauthor=False)


def data_folder() -> Path:
    return _home() or platformdirs.user_data_path("barb", appauthor=False)


def cache_folder() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path("barb", appauthor=False)


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, with one that only the user may read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        try:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
            draft.close()  # Windows can't move an open file
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _home() -> Path | None:
    home = os.environ.get("BARB_HOME")
    return Path(home).expanduser() if home else None
