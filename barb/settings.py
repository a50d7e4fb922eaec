"""The settings file that users edit."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from barb.errors import BarbError
from barb.folders import config_folder
from barb.requests import Request

Profile = Literal["futures", "stock", "fx", "crypto", "plain"]


class InstrumentSettings(Request):
    """A new instrument, or changes to a built-in one."""

    profile: Profile | None = None
    name: str | None = None
    exchange: str | None = None
    timezone: str | None = None
    tick: float | None = Field(default=None, gt=0)
    point_value: float | None = Field(default=None, gt=0)
    currency: str | None = Field(default=None, min_length=1, max_length=8)
    sessions: dict[str, str] = {}


class Settings(Request):
    version: Literal[1] = 1
    model: str = "claude-sonnet-5-6"
    effort: Literal["low", "medium", "high", "xhigh", "max"] = "medium"
    base_url: str | None = None
    adjust_rolls: bool = True
    instruments: dict[str, InstrumentSettings] = {}
    challenges: dict[str, dict[str, Any]] = {}  # named rules, each checked when it is used


def settings_path() -> Path:
    return config_folder() / "settings.toml"


def load_settings() -> Settings:
    path = settings_path()
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if given.get("version", 1) == 1:
            return Settings.parse(given)
    except FileNotFoundError:
        return Settings()
    except (OSError, ValueError) as error:
        problem = error if isinstance(error, BarbError) else f"{error}."
        raise BarbError(f"Can't use {path}: {problem} Correct the file, or remove it.") from None
    raise BarbError(f"{path} is in a format that needs a newer Barb.")
