"""Whether there may be credentials, and keeping them out of all that is shown or saved."""

import os
import re
from pathlib import Path

HOW_TO_ADD_A_KEY = (
    "Questions in your own words need a Claude API key. Get one at platform.claude.com, set "
    "ANTHROPIC_API_KEY to it (or run `ant auth login`), and start Barb again. "
    "Backtests and queries that you run directly work without one."
)

_SECRET_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "BARB_TOKEN")
_PROFILE_VARIABLES = ("ANTHROPIC_PROFILE", "ANTHROPIC_CONFIG_DIR", "ANTHROPIC_FEDERATION_RULE_ID")
_SHORTEST_SECRET = 10  # a shorter one could be an ordinary word of a question
_API_KEY = re.compile(r"sk-ant-[\w-]+")
_HIDDEN = "[secret]"


def may_have_credentials() -> bool:
    """A hint that costs no import of the SDK, which has the last word when a question is asked."""
    names = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", *_PROFILE_VARIABLES)
    folders = [Path.home() / ".config" / "anthropic"]
    if windows_folder := os.environ.get("APPDATA"):
        folders.append(Path(windows_folder, "Anthropic"))
    return any(map(os.environ.get, names)) or any(map(os.path.isdir, folders))


def without_secrets(text: str) -> str:
    """People paste keys into chats, and servers quote them in errors."""
    for name in _SECRET_VARIABLES:
        secret = os.environ.get(name, "").strip()
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return _API_KEY.sub(_HIDDEN, text)
