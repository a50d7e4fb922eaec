"""The settings file that users edit."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from barb.amounts import MoneyOrPercent, PointsOrTicks
from barb.errors import BarbError, did_you_mean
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
    commission: MoneyOrPercent | None = None
    slippage: PointsOrTicks | None = None


class Settings(Request):
    version: Literal[1] = 1
    model: str = "claude-sonnet-5-6"
    effort: Literal["low", "medium", "high", "xhigh", "max"] = "medium"
    base_url: str | None = None
    workspace_id: str | None = Field(default=None, pattern=r"^[ -~]*$")  # it travels in a header
    adjust_rolls: bool = True
    instruments: dict[str, InstrumentSettings] = {}
    challenges: dict[str, dict[str, Any]] = {}  # named rules, each checked when it is used
    _unknown: list[str] = []  # a sentence for each key that was left out

    @property
    def warning(self) -> str | None:
        return f"In {settings_path()}: {' '.join(self._unknown)}" if self._unknown else None


def settings_path() -> Path:
    return config_folder() / "settings.toml"


def load_settings() -> Settings:
    path = settings_path()
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if given.get("version", 1) == 1:
            return _parse(given)
    except FileNotFoundError:
        return Settings()
    except (OSError, ValueError) as error:
        problem = error if isinstance(error, BarbError) else f"{error}."
        raise BarbError(f"Can't use {path}: {problem} Correct the file, or remove it.") from None
    raise BarbError(f"{path} is in a format that needs a newer Barb.")


def _parse(given: dict[str, Any]) -> Settings:
    """An unknown key may be a typo or another version's, so it is left out with a warning."""
    unknown = _pop_unknown(given, Settings, "")
    instruments = given.get("instruments")
    for symbol, table in instruments.items() if isinstance(instruments, dict) else ():
        if isinstance(table, dict):
            unknown += _pop_unknown(table, InstrumentSettings, f"instruments.{symbol}.")
    settings = Settings.parse(given)
    settings._unknown = unknown
    return settings


def _pop_unknown(table: dict[str, Any], shape: type[Request], path: str) -> list[str]:
    names = [name for name in table if name not in shape.model_fields]
    for name in names:
        del table[name]
    return [
        f"'{path}{name}' is not a setting, and is ignored.{did_you_mean(name, shape.model_fields)}"
        for name in names
    ]
