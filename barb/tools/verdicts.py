"""The test against chance, in plain words."""

from barb.backtest.chance import TOO_FEW, ChanceTest
from barb.contract.cards import Metric
from barb.notes import finding
from barb.tools.units import figure

SIGNIFICANT = 0.05


def chance_sentence(test: ChanceTest) -> str:
    if test.p_value is None:
        return f"No p-value: {test.why_none}."
    verdict = "beats chance" if test.p_value < SIGNIFICANT else "can't be told from chance"
    as_good = round(test.p_value * (test.shifts + 1)) - 1
    timed = f", with exit_bars {test.timed_exit} in place of exit_when" if test.timed_exit else ""
    return (
        f"The entry {verdict}: {as_good:,} of {test.shifts:,} shifted copies did as well{timed} "
        f"(p = {test.p_value:.3f})."
    )


def chance_items(test: ChanceTest) -> list[Metric]:
    if test.p_value is None:
        verdict = TOO_FEW if test.why_none.startswith(TOO_FEW) else "can't test"
        return [figure("Beats Chance", verdict, None, "main")]
    return [
        figure(
            "Beats Chance", "yes" if test.p_value < SIGNIFICANT else "no evidence", None, "main"
        ),
        figure("p-value", f"{test.p_value:.3f}", test.p_value, "main"),
    ]


def tried_item(tried: frozenset[str]) -> Metric:
    return figure("Variants Tried", f"{len(tried):,}", len(tried))


def tried_note(tried: frozenset[str]) -> str:
    if len(tried) == 1:
        return "1 variant has been tried in this conversation."
    return finding(
        f"{len(tried):,} variants have been tried in this conversation. "
        "The more are tried, the better the best looks by luck alone."
    )
