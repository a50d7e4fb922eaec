import pytest
from rich.color import ColorSystem

from tests.cards import samples
from tests.cards.stage import Stage, settle, staged


def _line_with(app, text):
    return next(line for line in app.text.splitlines() if text in line)


async def test_a_histogram_keeps_its_empty_bin_and_points_at_the_median():
    bins = samples.histogram({0: 4, 10: 0, 20: 2}, 10, 25, samples.measure("gap", "pts"))
    async with staged(samples.card(bins)) as (app, _):
        floor = _line_with(app, "█_")
        assert f"{'█' * 8}{'_' * 8}{'█' * 8}" in floor
        assert _line_with(app, "▲ median 25 pts").index("▲") == floor.index("█") + 20


async def test_a_size_has_no_sign_and_a_thin_cell_is_marked_and_sets_no_scale():
    cards = samples.card(samples.sizes()), samples.card(samples.sizes(range(24)))
    async with staged(*cards) as (app, _):
        assert "+" not in app.text
        assert "410.0*" in app.text
        assert "▁ 27.9 pts to ▇ 142.4 pts · * too few cases" in app.text


async def test_a_year_of_large_gains_is_written_in_thousands():
    rows = [{"y": 2024, "m": m, "pnl": pnl} for m, pnl in enumerate([1249, -20_400, 999.6] * 4)]
    keys = {"x_key": "m", "y_key": "y", "value_key": "pnl"}
    async with staged(samples.card({"type": "heatmap", **keys, "rows": rows}), size=(84, 9)) as (
        app,
        _,
    ):
        assert _line_with(app, "2024").split()[2:5] == ["+1.2k", "-20k", "+1.0k"]


async def test_an_account_that_only_lost_is_drawn_above_its_floor_and_not_as_a_drawdown():
    series = [{"key": "equity", "label": "E", "style": "area"}, {"key": "floor", "label": "F"}]
    rows = [{"day": n, "equity": -250 * n, "floor": -2000} for n in range(3)]
    chart = {"type": "area-chart", "x_key": "day", "series": series, "data": rows}
    async with staged(samples.card(chart), size=(80, 40)) as (app, _):
        assert app.text.rindex("⣿") < app.text.index("-2,000")


async def test_a_statistic_says_whether_its_range_holds_the_usual_figure():
    async with staged(samples.card(samples.statistic(54), samples.statistic(30))) as (app, _):
        assert "58% of 31 (41 to 74%); 54% on all days" in app.text
        assert "━│━" in _line_with(app, "is within the 95% range")
        assert "│╌╌╌╌╌━" in _line_with(app, "is outside the 95% range")


@pytest.mark.parametrize("theme", ["dark", "light"])
async def test_in_256_colours_a_gain_is_still_green_and_a_loss_red(monkeypatch, theme):
    monkeypatch.setattr(Stage, "true_colour", False, raising=False)
    amounts = [3840, 1500, 442, -403, -1500, -3000]
    rows = [{"y": "week", "x": n, "pnl": pnl} for n, pnl in enumerate(amounts)]
    block = {"type": "heatmap", "x_key": "x", "y_key": "y", "value_key": "pnl", "rows": rows}
    async with staged(samples.card(block), theme=theme) as (app, _):
        line = _line_with(app, "+3,840")
        for amount in amounts:
            place = line.index(f"{amount:+,}"), app.text.splitlines().index(line)
            style = app.screen.get_style_at(*place)
            colour = style.bgcolor if abs(amount) > 1000 else style.color
            red, green, _ = colour.downgrade(ColorSystem.EIGHT_BIT).get_truecolor()
            assert green > red if amount > 0 else red > green


async def test_in_256_colours_a_heatmap_follows_a_change_of_theme(monkeypatch):
    monkeypatch.setattr(Stage, "true_colour", False, raising=False)
    rows = [{"y": "week", "x": 1, "pnl": 3840}]
    block = {"type": "heatmap", "x_key": "x", "y_key": "y", "value_key": "pnl", "rows": rows}
    async with staged(samples.card(block)) as (app, pilot):
        app.theme = "textual-light"
        await settle(pilot)
        line = _line_with(app, "+3,840")
        style = app.screen.get_style_at(line.index("+"), app.text.splitlines().index(line))
        assert style.bgcolor.name == "#87d787"
