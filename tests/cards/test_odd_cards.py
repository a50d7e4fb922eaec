"""Seeded random cards, sizes and keys. For a longer run: BARB_FUZZ_ROUNDS=200 pytest THIS_FILE."""

import os
import random

import pytest

from barb.contract.backend import Message
from barb_tui.export import conversation_markdown
from barb_tui.widgets.card import CardView
from tests.cards import samples
from tests.cards.stage import settle, staged

NUMBERS = [0, -0.0, 1, -1, 0.1, 17_020.25, 1e-320, 1e-12, 1e15, 9e99, -1e308, 1e308, 2**63]
TEXTS = ["", " ", "[/x]", "\x1b[2J", "窓開け" * 30, "e\u0301\u200d", "a\nb", "x" * 5000, "+1,847.0"]
DATES = ["0001-01-01", "2024-01-09", "2024-02-30", "2024-03-10T02:30:00-05:00", "9999-12-31"]
JUNK = [None, True, [], [[1]], {}, {"a": None}, float("nan"), float("inf"), 10**400]
KEYS = [
    "enter",
    "t",
    "tab",
    "left",
    "right",
    "down",
    "end",
    "home",
    "o",
    "l",
    "z",
    "minus",
    "e",
    "c",
    "r",
    "a",
]


def _rows(rng):
    """Each column draws on one kind of value, with a stray among them now and then."""
    count = rng.choice([0, 1, 2, 5, 30, 500])
    scale, offset = rng.choice([0, 1e-9, 1, 1e4, 1e90]), rng.choice([0, 0, 1e9])
    kinds = [
        lambda n: offset + scale * rng.uniform(-1, 1),
        lambda n: offset + scale * rng.uniform(-1, 1),
        lambda n: n % 7,
        lambda n: rng.choice(NUMBERS),
        lambda n: rng.choice(TEXTS),
        lambda n: DATES[n * len(DATES) // count],
        lambda n: f"{1 + n * 19:04}-06-15",
        lambda n: str(samples.DAYS[n // 2]),
    ]
    columns = {"x": rng.choice(kinds), "y": rng.choice(kinds), "pnl": rng.choice(kinds[:4])}
    return [
        {key: make(n) if rng.random() < 0.98 else None for key, make in columns.items()}
        for n in range(count)
    ]


def _block(rng):
    rows, text = _rows(rng), lambda: rng.choice(TEXTS)
    series = [
        {"key": rng.choice(["pnl", "y"]), "label": text(), "style": rng.choice(["line", "area"])}
        | rng.choice([{}, {}, {"quiet": True}, {"low_key": "x"}])
        for _ in range(rng.choice([0, 1, 2, 12]))
    ]
    bars = [{"label": str(row["x"]), "value": row["pnl"] or 0, "detail": text()} for row in rows]
    trade = samples.trades()[0] | {rng.choice([*samples.trades()[0]]): rng.choice(NUMBERS + DATES)}
    keys = {"x_key": "x", "y_key": "y", "category_key": "x", "value_key": "pnl", "title": text()}
    measure = samples.measure(text(), rng.choice(["$", *TEXTS]), rng.choice([None, -1, 2, 999]))
    typed = {
        "measures": {"pnl": measure, "x": measure},
        "thin_key": "y",
        "low_key": "x",
        "high_key": "y",
        "detail": True,
        "bin_width": rng.choice(NUMBERS),
        "mark": {"label": text(), "value": rng.choice(NUMBERS)},
    }
    keys |= {key: value for key, value in typed.items() if rng.random() < 0.4}
    doubt = {name: rng.choice(NUMBERS) for name in ("low", "high", "usual")}
    figure = {"label": text(), "value": text(), "remark": text(), "number": 1, "doubt": doubt}
    return keys | rng.choice(
        [
            {"type": "metrics-grid", "items": [{"label": text(), "value": text()} for _ in rows]},
            {"type": "metrics-grid", "items": [figure, figure | {"rank": "detail"}]},
            {"type": "area-chart", "series": series, "data": rows},
            {"type": "horizontal-bar", "items": bars},
            {"type": "bar-chart", "rows": rows},
            {"type": "heatmap", "rows": rows, "marked": rng.choice(rows or [None])},
            {
                "type": "table",
                "columns": rng.choices(["x", "y", "pnl", *TEXTS], k=rng.choice([0, 3, 40])),
                "rows": rows,
            },
            samples.table([trade]),
        ]
    )


def _spoiled(rng, value):
    """The value with one part of it, at any depth, replaced by junk."""
    if not value or not isinstance(value, list | dict) or rng.random() < 0.1:
        return rng.choice(JUNK + NUMBERS + TEXTS)
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = _spoiled(rng, value[key])
    return copy


def _card(rng):
    blocks = [_block(rng) for _ in range(6)]
    card = samples.backtest() | {"title": rng.choice(TEXTS), "notes": rng.sample(TEXTS, 2)}
    card["blocks"] = [_spoiled(rng, block) if rng.random() < 0.25 else block for block in blocks]
    key = rng.choice([*card, "request", "other", "other"])
    return card | {key: _spoiled(rng, card.get(key))}


@pytest.mark.parametrize("seed", range(int(os.environ.get("BARB_FUZZ_ROUNDS", "5"))))
async def test_no_card_size_or_key_breaks_the_app(seed):
    rng = random.Random(seed)
    cards = [_card(rng) for _ in range(3)]
    look = {"theme": rng.choice(["dark", "terminal"]), "ascii_only": rng.random() < 0.3}
    async with staged(*cards, size=(rng.choice([12, 60, 133]), 400), **look) as (app, pilot):
        assert len(app.query(CardView)) == len(cards)
        assert "\x1b" not in app.text
        for _ in range(2):
            await pilot.resize_terminal(rng.choice([3, 20, 60, 200]), rng.choice([2, 9, 24, 50]))
            await pilot.press(rng.choice(["enter", "t"]), *rng.choices(KEYS, k=4))
            await settle(pilot)
            assert "\x1b" not in app.text
    message = Message(id="1", conversation_id="c", role="model", content="", data=cards)
    assert "\x1b" not in conversation_markdown("Odd", [message])
