"""Where Barb keeps its files: the platform's user folders, or all under BARB_HOME."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return _home() or platformdirs.user_config_path("barb", appauthor=False)


def data_folder() -> Path:
    return _home() or platformdirs.user_data_path("barb", appauthor=False)


def cache_folder() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path("barb", appauthor=False)


def _home() -> Path | None:
    home = os.environ.get("BARB_HOME")
    return Path(home).expanduser() if home else None
