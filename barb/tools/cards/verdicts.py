"""Whether results can be trusted or compared, in plain words."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date, timedelta

from barb.contract.cards import Metric
from barb.ledger.returns import DAYS_A_YEAR
from barb.market.bars import day_date
from barb.market.market import View
from barb.notes import Note, finding, warning
from barb.studies.chance import TOO_FEW, ChanceTest
from barb.tools.cards.units import count_item, figure

SIGNIFICANT = 0.05
UNDECIDED = ChanceTest(None, "the bars can't tell if it gained or lost", "unsettled")
_SHARED_DAYS = 0.9  # of the whole span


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


def chosen_warning(last_seen: int, advice: str) -> Note:
    days = f"the days to {day_date(last_seen)}"
    return warning(f"A sweep chose these rules on {days}, which flatter them. {advice}")


def tried_item(tried: frozenset[str]) -> Metric:
    return count_item("Variants Tried", len(tried))


def tried_note(tried: frozenset[str]) -> Note:
    if len(tried) == 1:
        return Note("1 variant has been tried in this conversation or command.")
    return finding(
        f"{len(tried):,} variants have been tried in this conversation or command. "
        "The more are tried, the better the best looks by luck alone."
    )


def makers_of(notes: Mapping[str, Iterable[Note]]) -> dict[Note, list[str]]:
    """From the notes of several named runs: each note once, with the runs that make it."""
    makers: dict[Note, list[str]] = {}
    for name, own in notes.items():
        for note in dict.fromkeys(own):
            makers.setdefault(note, []).append(name)
    return makers


def days_of(view: View) -> tuple[date, date]:
    return day_date(view.first_day), day_date(view.last_day)


def common_start(day: int) -> Note:
    return Note(f"All start on {day_date(day)}, when the last of them can.")


def unlike_starts(days: Collection[int]) -> list[Note]:
    """A warning if some accounts have a head start."""
    first, last = day_date(min(days)), day_date(max(days))
    if last - first <= timedelta(days=31):
        return []
    told = f"Some start on {first} and others only on {last}, so they don't cover the same days."
    return [warning(f"{told} To match them, start the period on {last}.")]


def unlike_days(spans: Mapping[str, tuple[date, date]]) -> list[Note]:
    """A warning if the first and last days differ enough to decide the order."""
    if not spans:
        return []
    firsts, lasts = map(sorted, zip(*spans.values(), strict=True))
    if lasts[0] - firsts[-1] >= _SHARED_DAYS * (lasts[-1] - firsts[0]):
        return []
    years = {name: (last - first).days / DAYS_A_YEAR for name, (first, last) in spans.items()}
    short, *_, long = sorted(years, key=years.__getitem__)
    repair = f"for the same days set period {firsts[-1]}:{lasts[0]}"
    return [
        warning(
            f"The spans differ, from {years[short]:.1f} years ({short}) to {years[long]:.1f} "
            f"({long}): {repair if firsts[-1] <= lasts[0] else 'no day is common to all'}."
        )
    ]
