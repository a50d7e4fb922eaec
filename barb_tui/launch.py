"""What the command line asks the app to start with."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from barb.errors import BarbError

MAX_CARD_BYTES = 100_000_000


@dataclass(frozen=True)
class Launch:
    symbol: str | None = None
    resume: bool = False
    card: dict[str, Any] | None = None


def read_card(path: Path) -> dict[str, Any]:
    """A card file, or the card in what a `barb` command prints with --json."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CARD_BYTES + 1)
        if len(content) > MAX_CARD_BYTES:
            raise ValueError(f"it is over {MAX_CARD_BYTES // 10**6} MB")
        value = json.loads(content)
    except OSError as error:
        raise BarbError(f"Can't open {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BarbError(f"Can't read {path} as a JSON card: {error}.") from None
    card = value.get("card", value) if isinstance(value, dict) else None
    if not isinstance(card, dict) or not isinstance(card.get("blocks"), list):
        raise BarbError(f'{path} is not a card: it has no list of "blocks".')
    return card
