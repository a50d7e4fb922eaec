from barb.backend import LocalBackend
from harness.user import using

FILLS = """time,symbol,side,quantity,price
2024-03-04T15:00:10Z,DEMO,buy,1,{0}
2024-03-04T15:03:10Z,DEMO,buy,2,{1}
2024-03-04T15:09:40Z,DEMO,sell,3,{2}
"""


async def test_trades_are_imported_reviewed_and_seen_on_the_chart(tmp_path, demo):
    closes = demo.histories[0].bars.to_frame()["close"]
    prices = [closes[f"2024-03-04 10:0{minute}"] for minute in (0, 3, 9)]
    (tmp_path / "my fills.csv").write_text(FILLS.format(*prices))
    async with using(LocalBackend()) as user:
        await user.send(f"/trades {tmp_path}/my fills.csv")
        assert "1 trade from 3 fills" in user.screen
        await user.send("/review")
        await user.press("tab", "enter")
        await user.sees("overview")
        await user.press("tab")
        await user.sees("see trade")
        await user.press("enter")
        await user.sees(f"► 2 at {prices[1]:,.2f} 10:03:10")
        assert user.screen.count("►") == 4  # each entry, in the heading and on the chart
