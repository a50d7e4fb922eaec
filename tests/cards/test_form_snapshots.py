from barb.contract.backend import BackendError
from barb.tools import tool_schemas
from barb_tui.screens.form import RequestForm
from tests.cards.stage import LOOKS, Stage, click_on, press, settle

BACKTEST = next(tool for tool in tool_schemas() if tool.command == "backtest")
DIP = {"entry": "rsi(close, 2) < 10", "direction": "long", "stop_price": "prev(low) - 2"}


@LOOKS
def test_form(snap_compare, size, theme):
    """Small, a name is being typed. Large, a mirror was added and refused."""

    async def drive(pilot):
        await pilot.app.push_screen(RequestForm(BACKTEST, {"strategy": DIP, "period": "2024"}))
        await settle(pilot)
        if size == (80, 24):
            await press(pilot, [*" and close > rolling_m"])
            return
        problem = "This takes a whole number, not 'two'."
        pilot.app.refusal = BackendError("", {"strategy.1.exit_bars": problem})
        await click_on(pilot, "+ add to strategy")
        await press(pilot, ["down"] * 6 + [*"two"], "enter")

    assert snap_compare(Stage(theme=theme), terminal_size=size, run_before=drive)
