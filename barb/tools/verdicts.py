"""The test against chance, in plain words."""

from barb.backtest.chance import TOO_FEW, ChanceTest
from barb.contract.cards import Metric
from barb.market.bars import day_date
from barb.notes import finding, warning
from barb.tools.units import figure

SIGNIFICANT = 0.05


def beats_chance(test: ChanceTest) -> bool:
    return test.p_value is not None and test.p_value < SIGNIFICANT


def p_text(p_value: float) -> str:
    """Rounded down, so that a pass never reads as 0.050."""
    return "< 0.001" if p_value < 0.001 else f"{int(p_value * 1000) / 1000:.3f}"


def chance_sentence(test: ChanceTest) -> str:
    if test.p_value is None:
        return f"No p-value: {test.why_none}."
    verdict = "beats chance" if beats_chance(test) else "can't be told from chance"
    if test.p_value < 0.001:
        odds = "under 1 time in 1,000"
    elif test.p_value < 0.2:
        odds = f"1 time in {1 / test.p_value:.0f}"
    else:
        odds = f"{min(test.p_value, 0.99):.0%} of the time"
    p_value = f"p = {p_text(test.p_value)}".replace("= <", "<")
    return f"The timing {verdict}: before costs, luck does as well {odds} ({p_value})."


def chance_items(test: ChanceTest, p_label: str = "p-value") -> list[Metric]:
    if test.p_value is None:
        verdict = TOO_FEW if test.obstacle == "too few" else "can't test"
        return [figure("Beats Chance", verdict, None, "main")]
    return [
        figure("Beats Chance", "yes" if beats_chance(test) else "no evidence", None, "main"),
        figure(p_label, p_text(test.p_value), test.p_value, "main"),
    ]


def chosen_warning(last_seen: int, advice: str) -> str:
    days = f"the days to {day_date(last_seen)}"
    return warning(f"A sweep chose these rules on {days}, which flatter them. {advice}")


def tried_item(tried: frozenset[str]) -> Metric:
    return figure("Variants Tried", f"{len(tried):,}", len(tried))


def tried_note(tried: frozenset[str]) -> str:
    if len(tried) == 1:
        return "1 variant has been tried in this conversation."
    return finding(
        f"{len(tried):,} variants have been tried in this conversation. "
        "The more are tried, the better the best looks by luck alone."
    )
