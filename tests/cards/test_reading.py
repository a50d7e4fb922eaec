"""What a card puts first, and what it keeps for later."""

import pytest

from barb.cli.printing import print_card
from barb.contract.cards import Card
from barb.contract.labels import with_unit
from barb_tui.blocks.card import ShownCard, subject_of
from barb_tui.screens.trade_or_day import point_of_trade, trade_at_point
from barb_tui.widgets.card import CardView
from barb_tui.widgets.notes import REVISED, CardHeadline
from tests.cards import samples
from tests.cards.stage import click_on, press, settle, staged


@pytest.mark.parametrize(
    ("number", "unit", "written"),
    [
        ("-1,200", "$", "-$1,200"),
        ("+$1,200", "$", "+$1,200"),
        ("44.2", "%", "44.2%"),
        ("+1.5", "R", "+1.5R"),
        ("+20", "CHF", "+20 CHF"),
        ("n/a", "pts", "n/a"),
    ],
)
def test_a_unit_stands_where_a_trader_writes_it(number, unit, written):
    assert with_unit(number, unit) == written


def test_a_typed_card_is_taken_at_its_word():
    notes = ["Fewer than 30 trades.", "SYNTH, daily bars.", "Quiet words."]
    card = samples.backtest("A · B") | {"notes": notes, "note_kinds": ["?", "finding", "warning"]}
    card["blocks"] = [samples.bars_by("k", {"a": 1}, "pnl") | {"measures": {}}]
    read = ShownCard(card)
    assert [*read.assumptions, *read.findings, *read.warnings] == notes
    assert read.blocks[0].measures == {}
    assert subject_of(card) == "A · B"


def test_an_old_cards_keys_are_guessed_and_what_was_saved_is_left_alone():
    notes = ["It beats chance.", "SYNTH, daily bars.", "Fewer than 30 trades: too few to trust."]
    card = samples.old_backtest() | {"notes": notes, "title": "Fade · 1 trades"}
    read = ShownCard(card)
    assert [*read.findings, *read.assumptions, *read.warnings] == notes
    assert (read.title, subject_of(card)) == ("Fade · 1 trade", "Fade")
    assert read.headline == "+154.2 pts over 43 trades"
    assert read.tables[0].leading[:4] == ["entry_time", "direction", "pnl", "exit_reason"]
    assert card["blocks"] == samples.old_backtest()["blocks"]


async def test_a_backtest_fits_a_small_chat_and_keeps_the_rest_for_later():
    async with staged(samples.backtest()) as (app, pilot):
        lines = app.text.splitlines()
        assert app.query_one(CardView).outer_size.height <= 18
        assert lines[1].startswith("│ Made +154.2 pts")
        assert lines[2].startswith("│ ! One minute later")
        assert lines[5].split()[1:4] == ["+154.2", "pts", "43"]
        for later in ("Sharpe", "median", "No costs", samples.RULES[0]):
            assert later not in app.text
        await press(pilot, "a")
        assert "No costs were charged." in app.text
        await click_on(pilot, "3 assumptions")
        assert "No costs" not in app.text
        for key, words in (("r", samples.RULES[0]), ("shift+tab", "median"), ("r", "No costs")):
            await press(pilot, key)
            assert words in app.text
        await press(pilot, "r", "pagedown")
        assert "Sharpe" in app.text


@pytest.mark.parametrize("through_of", [False, True])
async def test_a_card_says_that_the_bars_have_changed_only_if_they_have(through_of):
    card = samples.backtest()
    if through_of:
        card["request"] |= {"symbol": "ES", "other_revisions": {"SYNTH": "r1"}}
    async with staged(card) as (app, pilot):
        for known, stored in (("r0", "r1"), ("r2", "r2")):
            assert REVISED not in app.text
            app.known_revision, app.revision = known, stored
            app.query_one(CardHeadline).check_bars()
            await settle(pilot)
        assert f"! {REVISED}" in app.text


async def test_a_short_list_that_is_the_answer_needs_no_unfolding():
    listed = samples.table([{"n": 100 + n} for n in range(20)])
    async with staged(samples.card(listed | {"unfolded": True}, listed), size=(80, 30)) as (app, _):
        assert app.text.count("119") == 1
        assert "▸ 20 rows" in app.text


@pytest.mark.parametrize(
    ("title", "caption"),
    [
        ("trades", "2 trades"),
        (None, "2 rows"),
        ("day", "day · 2 rows"),
        ("By size", "By size · 2 rows"),
    ],
)
def test_a_table_is_counted_in_its_title_only_if_that_is_a_plural(title, caption):
    [table] = ShownCard(samples.card(samples.table([{"n": 1}] * 2, title))).tables
    assert table.caption == caption


async def test_a_dwarfing_quiet_line_leaves_the_chart_and_is_still_read_out():
    card = samples.backtest()
    for row in card["blocks"][1]["data"]:
        row["held"] *= 40
    async with staged(card) as (app, _):
        assert "Buy and hold +9,900 pts ↑" in app.text
        assert "+200 ┤" in app.text


def test_a_point_on_the_curve_leads_to_its_trade_and_back():
    days = [f"2024-01-0{day}" for day in (1, 2, 2, 2, 3, 4, 5)]
    spans = [(2, 2), (2, 2), (4, 5)]
    trades = [{"entry_date": f"2024-01-0{a}", "exit_date": f"2024-01-0{b}"} for a, b in spans]
    assert [trade_at_point(days, n, trades) for n in range(7)] == [0, 0, 1, 1, 1, 2, 2]
    assert [point_of_trade(days, n, trades) for n in range(3)] == [1, 2, 6]


def test_the_shell_prints_the_verdict_first_and_figures_with_their_units(capsys):
    print_card(Card.model_validate(samples.backtest()))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1:3] == [samples.backtest()["headline"], f"Warning: {samples.WARNING}"]
    assert lines[5].startswith("+154.2 pts 43 44.2%")
    assert any(line.startswith("Entered Side P&L (pts) Exit entry price") for line in lines)
    assert any(line.startswith("2024-01-09 09:30 short -20.00 stop") for line in lines)
    assert set(samples.RULES) < set(lines)
    assert sum(" short " in line for line in lines if line.startswith("2024")) == 5


def test_the_shell_writes_no_small_number_as_zero(capsys):
    rows = [{"pnl": 0.004, "share": 0.4}, {"pnl": -0.0, "share": 61.2}]
    measures = {
        "pnl": {"label": "P&L", "gain": True, "decimals": 2},
        "share": {"label": "Share", "unit": "%", "decimals": 0},
    }
    print_card(Card.model_validate(samples.card(samples.table(rows) | {"measures": measures})))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[-2:] == [["+0.004", "0.4%"], ["0.00", "61%"]]


def test_the_shell_shortens_bars_so_that_no_line_is_cut_or_folded(capsys):
    items = [
        {"label": "A label of a good length", "value": value, "detail": "93 trades, 10 unsettled"}
        for value in (400.5, -200.5)
    ]
    print_card(Card.model_validate(samples.card({"type": "horizontal-bar", "items": items})))
    lines = capsys.readouterr().out.splitlines()[-2:]
    assert [(len(line), line.count("█")) for line in lines] == [(80, 21), (80, 11)]


async def test_a_lone_figure_is_not_said_again_under_its_headline(capsys):
    figure = {"label": "Range", "value": "22.5", "unit": "pts", "remark": "over 9 days"}
    grid = {"type": "metrics-grid", "items": [figure]}
    card = samples.card(grid, headline="Range: 22.5 pts over 9 days.")
    print_card(Card.model_validate(card))
    assert capsys.readouterr().out.count("22.5") == 1
    async with staged(card, samples.card(grid, headline="It is wide.")) as (app, _):
        assert app.text.count("22.5 pts over 9 days") == 2


def test_the_shell_prints_a_small_heatmap_as_a_grid_and_leaves_details_to_the_app(capsys):
    print_card(
        Card.model_validate(
            samples.card(samples.sizes([9, 10]), samples.ranges() | {"detail": True})
        )
    )
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[3:5] == [["9", "10"], ["Mon", "75.0", "130.0"]]
    assert lines[-1] == ["Fri", "87.4", "410.0*"]
