"""The settings file that users edit."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from barb.errors import BarbError
from barb.folders import config_folder

Profile = Literal["futures", "stock", "fx", "crypto", "plain"]


class InstrumentSettings(BaseModel):
    """A new instrument, or changes to a built-in one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    profile: Profile | None = None
    name: str | None = None
    exchange: str | None = None
    timezone: str | None = None
    tick: float | None = Field(default=None, gt=0)
    point_value: float | None = Field(default=None, gt=0)
    currency: str | None = Field(default=None, min_length=1, max_length=8)
    sessions: dict[str, str] = {}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    model: str = "claude-sonnet-5-6"
    effort: Literal["low", "medium", "high", "xhigh", "max"] = "medium"
    base_url: str | None = None
    adjust_rolls: bool = True
    instruments: dict[str, InstrumentSettings] = {}


def settings_path() -> Path:
    return config_folder() / "settings.toml"


def load_settings() -> Settings:
    path = settings_path()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("version",):
            raise BarbError(f"{path} is in a format that needs a newer Barb.") from None
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, ValueError) as error:
        problem = str(error)
    raise BarbError(f"Can't use {path}: {problem}. Correct the file, or remove it.")
