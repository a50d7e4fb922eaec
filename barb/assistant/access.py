"""Which address Claude is asked at, and which credentials may go there. It imports no SDK."""

import os
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from barb.contract.backend import KeyState
from barb.credentials import (
    ANTHROPIC,
    KEY_VARIABLES,
    UNKNOWN_ADDRESS,
    change_keys,
    key_in,
    saved_keys,
)
from barb.errors import BarbError
from barb.settings import Settings

NO_KEY = "none"  # the SDK sends no request without one, and would look for others

_PROFILE_VARIABLES = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")


class ApiAccess:
    def __init__(self, settings: Settings) -> None:
        named = os.environ.get("ANTHROPIC_BASE_URL")
        self.address = _normalized(settings.base_url or named or ANTHROPIC)
        self.local = is_local(settings.base_url)
        # A gateway's key from version 1 has no address until it is first used with one.
        self._stored_under = (
            [ANTHROPIC] if self.address == ANTHROPIC else [self.address, UNKNOWN_ADDRESS]
        )
        variable = next(filter(os.environ.get, (*KEY_VARIABLES, *_PROFILE_VARIABLES)), None)
        # The environment's credentials belong to the environment's address. A setting alone
        # redirects only a key that isn't Anthropic's, as that can be meant for nowhere else.
        if variable in KEY_VARIABLES and "sk-ant" not in os.environ[variable]:
            self._environment_applies = not named or self.address == _normalized(named)
        else:
            self._environment_applies = self.address in (ANTHROPIC, _normalized(named or ""))
        self.variable = variable if self._environment_applies else None  # outranks a saved key

    def key(self) -> str | None:
        """What to send. None leaves it to the SDK, which reads the environment and profiles."""
        if self.variable:
            return None
        keys = saved_keys()
        key = next(filter(None, map(keys.get, self._stored_under)), None)
        if key and self.address not in keys:
            self.set_key(key)
        return key or (None if self._environment_applies else NO_KEY)

    def set_key(self, pasted: str | None) -> None:
        key = None if pasted is None else key_in(pasted)
        change_keys(dict.fromkeys(self._stored_under) | {self.address: key})

    def state(self) -> KeyState:
        try:
            saved = not saved_keys().keys().isdisjoint(self._stored_under)
        except BarbError:
            saved = True  # so that it can be removed, and a question gives the reason
        return KeyState(saved=saved, outranked_by=self.variable, address=self.address)

    def may_have_credentials(self) -> bool:
        """A quick guess. The SDK has the last word when a question is asked."""
        folders = [Path.home() / ".config" / "anthropic"]
        if windows_folder := os.environ.get("APPDATA"):
            folders.append(Path(windows_folder, "Anthropic"))
        profile = "ANTHROPIC_CONFIG_DIR" in os.environ or any(map(os.path.isdir, folders))
        from_sdk = self.variable or (profile and self._environment_applies)
        return bool(self.local or from_sdk or self.state().saved)

    def how_to_add_a_key(self) -> str:
        how = (
            "Questions in your own words need a Claude API key. Get one at platform.claude.com, "
            "and give it to /key in barb-tui, or set ANTHROPIC_API_KEY."
            if self.address == ANTHROPIC
            else f"Questions in your own words need an API key for {self.address}. Give it to "
            "/key in barb-tui, or set ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY. "
            "A key for another address is never sent there."
        )
        return f"{how} Backtests and queries that you run directly work without one."


def is_local(base_url: str | None) -> bool:
    """Whether it is on this machine or a private network, and so is the user's own server."""
    try:
        host = urlsplit(base_url or "").hostname or ""
    except ValueError:
        return False
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith((".local", ".localhost")))


def _normalized(url: str) -> str:
    """The path stays, as one gateway may serve many accounts. A password does not."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url
    usual_port = ":443" if parts.scheme == "https" else ":80"
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(usual_port)
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
