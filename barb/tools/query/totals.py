"""The answer to a query that selects figures from all the rows it keeps."""

from barb.contract.cards import Metric, MetricInterval, MetricsGrid
from barb.notes import Note, counted, warning
from barb.query.intervals import THIN_DAYS, is_estimate
from barb.query.meanings import clipped, counts_rows, is_count
from barb.query.outcome import QueryOutcome
from barb.tools.query.answer import (
    QueryAnswer,
    cut_short,
    listing,
    rows_on_card,
    share_of,
    styles_of,
    summary,
    told,
    with_unit,
)
from barb.tools.query.statistic import Statistic, statistic_of


def totals_answer(outcome: QueryOutcome) -> QueryAnswer:
    source = outcome.source
    figures = [statistic_of(outcome, name, source.rows) for name in outcome.figures]
    lead = next(figure for figure in figures if figure.name == outcome.lead)
    names = outcome.shown_columns(source)
    rows = source.records(names, slice(rows_on_card(source, names)))
    behind = listing(styles_of(source, names, outcome.source_meanings), rows, outcome.noun)
    return QueryAnswer(
        headline=_headline(outcome, lead),
        blocks=[MetricsGrid(items=[_metric(outcome, figure) for figure in figures]), behind],
        summary=summary(
            [f"Result, from {outcome.extent}:", *(_told(outcome, figure) for figure in figures)]
        ),
        notes=[*_too_few(outcome, figures), *cut_short(behind, len(source))],
    )


def _headline(outcome: QueryOutcome, figure: Statistic) -> str:
    noun, style = outcome.noun, figure.style
    if not len(outcome.source):
        return f"No {noun} matches."
    if counts_rows(outcome.figures[figure.name]):
        return f"{outcome.extent}{_share(outcome, figure)}."
    if figure.value is None:
        return f"{style.label} is unknown on these {noun}s."
    said = f"{style.label}: {style.write(figure.value)}"
    if is_count(outcome.figures[figure.name]):
        return f"{said} {_remark(outcome, figure)}."
    said += f" {'of' if style.share else 'over'} {counted(figure.rows, noun)}"
    if figure.usual is None:
        return f"{said} ({style.span(*figure.span)})." if figure.span else f"{said}."
    said += f" against {style.write(figure.usual)} on all {noun}s"
    if figure.span is None or _nearly_all(outcome) or figure.value == figure.usual:
        return f"{said}."
    luck = "may be luck" if figure.may_be_luck else "luck would seldom give"
    return f"{said}, a difference that {luck}."


def _nearly_all(outcome: QueryOutcome) -> bool:
    """Whether the filter kept so many rows that it tests nothing."""
    return bool(len(outcome.source) > 0.9 * outcome.in_period.sum())


def _metric(outcome: QueryOutcome, figure: Statistic) -> Metric:
    style, number, span = figure.style, figure.number, figure.span
    unit = style.meaning.sign if number is not None and style.meaning.sign != "%" else None
    return Metric(
        label=style.label,
        value=style.number(number) if unit and number is not None else style.write(figure.value),
        color=("green" if number > 0 else "red") if style.gain and number else None,
        number=number,
        unit=unit,
        rank="headline" if figure.name == outcome.lead else "main",
        remark=_remark(outcome, figure) or None,
        doubt=span and MetricInterval(low=span[0], high=span[1], usual=figure.usual),
    )


def _remark(outcome: QueryOutcome, figure: Statistic) -> str:
    node, noun = outcome.figures[figure.name], outcome.noun
    if counts_rows(node):
        filtered = outcome.step.where is not None
        return f"of {outcome.decided:,}{_share(outcome, figure)}" if filtered else ""
    if is_count(node):
        return f"of {counted(figure.rows, noun)}{_share(outcome, figure)}"
    if figure.value is None or not (is_estimate(node) or figure.rows < len(outcome.source)):
        return ""
    remark = f"{'of' if figure.style.share else 'over'} {_basis(outcome, figure)}"
    if figure.span:
        remark += f" ({figure.style.span(*figure.span)})"
    if figure.usual is not None:
        remark += f"; {figure.style.write(figure.usual)} on all {noun}s"
    return remark


def _basis(outcome: QueryOutcome, figure: Statistic) -> str:
    days = f" on {counted(figure.days, 'day')}" if outcome.noun == "bar" else ""
    return counted(figure.rows, outcome.noun) + days


def _share(outcome: QueryOutcome, count: Statistic) -> str:
    node = outcome.figures[count.name]
    whole = count.rows if node.parts else outcome.decided
    if not whole or not (node.parts or outcome.step.where):
        return ""
    return f" ({share_of(count.number or 0, whole)})"


def _told(outcome: QueryOutcome, figure: Statistic) -> str:
    node, style = outcome.figures[figure.name], figure.style
    value = told(figure.value)
    value = value if figure.number is None else with_unit(value, style.meaning)
    line = f"  {clipped(figure.name, 60)} = {value}"
    if is_count(node):
        return f"{line} {_remark(outcome, figure)}".rstrip()
    if figure.number is not None and style.share:
        line += (
            f", which is {round(figure.number * figure.rows / 100):,} of {_basis(outcome, figure)}"
        )
    elif figure.rows < len(outcome.source) or (is_estimate(node) and outcome.noun == "bar"):
        line += f", known on {_basis(outcome, figure)}"
    if figure.span:
        line += f"; 95% range {style.span(*figure.span)}"
    if figure.usual is not None:
        line += f"; {with_unit(told(figure.usual), style.meaning)} on all {outcome.noun}s"
    if figure.span and figure.usual is not None and not _nearly_all(outcome):
        line += (
            ". The range holds the usual figure, so the difference may be luck."
            if figure.may_be_luck
            else ". The usual figure lies outside the range."
        )
    return line


def _too_few(outcome: QueryOutcome, figures: list[Statistic]) -> list[Note]:
    """A short period was asked for as it is. A filter may leave fewer days than anyone meant."""
    estimates = [f for f in figures if f.days and is_estimate(outcome.figures[f.name])]
    fewest = min((figure.days for figure in estimates), default=THIN_DAYS)
    if outcome.step.where is None or fewest >= THIN_DAYS:
        return []
    return [
        warning(
            f"This rests on only {counted(fewest, outcome.case)}, so one more could move it far. "
            "Widen the period or loosen the filter."
        )
    ]
