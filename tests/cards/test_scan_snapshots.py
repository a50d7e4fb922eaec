"""A scan's card, on synthetic walks."""

import pytest

from tests.bars import jumpy_walk
from tests.cards.stage import Stage, settle
from tests.tools.test_scan import DAYS, DIP, ran, stored

REQUESTS = {
    5: {"strategy": DIP | {"position": "100%", "entry": "red"}, "capital": 100_000},
    40: {"strategy": DIP | {"stop_loss": "2 * atr(14)", "entry": "red"}},
}


@pytest.mark.parametrize("count", REQUESTS)
def test_scan(snap_compare, count):
    days = [DAYS] * (count - 1) + [DAYS[-60:] if count == 5 else DAYS]
    store = stored(**{f"SYN{n}": jumpy_walk(days[n], n, start=100) for n in range(count)})
    card = ran(store, title="Synthetic dip", **REQUESTS[count]).card
    shown = card.model_copy(update={"request": None}).to_json()
    assert snap_compare(Stage(shown), terminal_size=(80, 24), run_before=settle)
