"""One saved strategy's card: its record since, inside the cone that its history drew."""

import math
import shlex

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, Block, Card, CardRequest, Metric, MetricsGrid, Series
from barb.contract.playbook import Standing
from barb.ledger.fills import END
from barb.market.bars import day_date
from barb.notes import Note, counted, finding, texts, warning
from barb.studies.cone import MIN_TRADES
from barb.tools.backtest import tool as backtest
from barb.tools.base import make_card
from barb.tools.cards.statement import Statement
from barb.tools.cards.tables import MAX_CARD_ROWS, records
from barb.tools.cards.trades import trades_table
from barb.tools.cards.units import figure
from barb.tools.playbook import now
from barb.tools.playbook.listed_events import changed_dates, dates_read_by
from barb.tools.playbook.portfolios import PortfolioRecord
from barb.tools.playbook.record import ForwardRecord, Record

_Z = 1.645  # of the cone's lower edge
_NOTABLE_CHANGE = 0.1


def standing(record: Record) -> Standing:
    if isinstance(record, PortfolioRecord):
        return record.standing(_other_versions(record))
    age, unit = now.BarsAge.of(record.view), record.unit
    return Standing(
        trades=record.trades,
        result=unit.named(unit.signed(record.total)) if record.version else "",
        verdict=record.verdict,
        headline=headline(record),
        state=now.brief(record.state, age),
        state_in_words=now.in_words(record.state, age),
        age=age.brief,
        age_in_words=age.sentence,
        stale=age.stale,
        warnings=texts(note for note in _cautions(record) if note.warns),
    )


def headline(record: ForwardRecord) -> str:
    unit, forward = record.unit, record.forward
    if record.version is None:
        return "No record yet: these rules were written by hand, and have not been saved."
    if forward is None:
        return f"Too early to tell: no day after {record.saved_through} is stored yet."
    days = counted(len(forward.ledger.days), "day")
    if record.trades == 0:
        return f"Too early to tell: no trade in the {days} since it was saved."
    if record.undecided:
        return record.undecided
    still_open = " (1 still open)" if forward.ledger.reason[-1] == END else ""
    costs = "" if forward.ledger.after_costs else " before costs"
    result = (
        f"{unit.named(unit.signed(record.total), 'points')}{costs} in "
        f"{counted(record.trades, 'trade')}{still_open} since it was saved"
    )
    if record.expected is None:
        return f"{result}. Its history has too few trades to give a range."
    span = " to ".join(
        unit.signed(round(x) if unit.in_money and abs(x) >= 100 else x) for x in record.expected
    )
    if record.trades < MIN_TRADES:
        so_far = "so far" if record.place == "inside" else "already"
        return f"Too early to tell: {result}, {so_far} {record.place} its range of {span}."
    return f"{record.verdict.capitalize()} its range: {result}, where its history gave {span}."


def forward_card(record: Record) -> Card:
    if isinstance(record, PortfolioRecord):
        return record.card(_other_versions(record))
    told, forward, saved = standing(record), record.forward, record.saved
    blocks: list[Block] = [MetricsGrid(items=_figures(record)), *_cone_chart(record)]
    if forward and record.trades:
        blocks.append(trades_table(forward.ledger, MAX_CARD_ROWS))
    notes: list[Note | str] = [
        finding(told.state_in_words),
        warning(told.age_in_words, when=told.stale and now.status(record.state) != "flat"),
        *_cautions(record),
        *_about_the_range(record),
        *_about_the_start(record),
        (forward or record.whole).ledger.description,
    ]
    card = make_card(
        record.name,
        blocks,
        notes,
        extent=f"{saved.symbol} after {record.saved_through}" if record.version else saved.symbol,
        headline=told.headline,
        rules=record.whole.rules(),
    )
    if forward:  # so that its trades can be charted, and its days stressed
        card.request = CardRequest(
            tool=backtest.TOOL.name,
            symbol=saved.symbol,
            input=saved.request | {"period": f"{day_date(forward.view.first_day)}:"},
            data_revision=record.context.market.revision,
        )
    return card


def _figures(record: ForwardRecord) -> list[Metric]:
    unit, forward, history = record.unit.finer, record.forward, record.history
    items = [figure("Trades", "0", 0, "main")]
    if forward and record.trades:
        items = Statement(forward.ledger, record.unit).items()
    if history and len(history.ledger):
        mean = history.ledger.equity.total / len(history.ledger)
        items.append(unit.gain("Tested Expectancy", mean, "main", coloured=False))
        items.append(figure("Tested Trades", f"{len(history.ledger):,}", len(history.ledger)))
    return items


def _cone_chart(record: ForwardRecord) -> list[AreaChart]:
    counts, cone, unit = record.counts, record.cone, record.unit
    if cone is None and record.trades == 0:
        return []
    closed = record.forward.ledger.equity.closed if record.forward else np.zeros(1)
    lines = pd.DataFrame({"after": [f"trade {count:,}" for count in counts], "trade": counts})
    lines["equity"] = pd.Series(closed).reindex(counts).to_numpy()
    series = [Series(key="equity", label="Since saved")]
    if cone:
        lines = lines.assign(**cone._asdict())
        series.append(Series(key="high", low_key="low", label="Its range", style="area"))
    measures = {line.key: unit.measure(line.label) for line in series}
    data = records(lines.round(unit.decimals + 2))
    return [AreaChart(x_key="after", series=series, data=data, measures=measures)]


def _about_the_start(record: ForwardRecord) -> list[str]:
    if record.version is None:
        return []
    tried = counted(record.version.variants_tried, "variant")
    return [
        f"Saved through {record.saved_through}, after {tried}. "
        "The record starts flat on the next day, and is a backtest: no order was placed."
    ]


def _about_the_range(record: ForwardRecord) -> list[Note | str]:
    history, expected = record.history, record.expected
    if history is None or expected is None:
        has = len(history.ledger) if history else 0
        return [finding(f"A range takes {MIN_TRADES} trades of history, and it has {has}.")]
    first, last = day_date(history.view.first_day), day_date(history.view.last_day)
    notes: list[Note | str] = [
        f"The range comes from redrawing its {len(history.ledger):,} trades of {first} to {last}. "
        "It holds 9 results in 10 if the market stays as it was and the rules weren't fitted to it."
    ]
    pnl = history.ledger.equity.pnl
    if record.place == "inside" and expected[0] <= 0 < pnl.mean():
        needed = math.ceil((_Z * pnl.std() / pnl.mean()) ** 2)
        about = f"{float(f'{needed:.2g}'):,.0f}" if needed > record.trades else "more"
        notes.append(
            finding(
                "Inside the range is no proof: breaking even would be too. An edge of its "
                f"history's size takes about {about} trades to show."
            )
        )
    return notes


def _cautions(record: ForwardRecord) -> list[Note]:
    """What makes the record or the state other than it seems."""
    notes = [*_other_versions(record), *_changed_history(record), *_changed_events(record)]
    if record.cone and record.history_lost:
        notes.append(warning("Its history made no profit, so inside its range is no good news."))
    if record.whole.ledger.wiped_out_on:
        notes.append(warning("The account was lost, so it enters nothing more."))
    return [*notes, *_other_trade(record), *_late_symbols(record), *record.backtest_notes]


def _other_versions(record: Record) -> list[Note]:
    versions, own = record.saved.versions, record.version
    if own is None:
        start = f"run `barb playbook start {shlex.quote(record.name)}`, or press s in the playbook"
        if not versions:
            return [warning(f"No day counts until you start its record: {start}.")]
        return [
            warning(
                f"The rules changed, and no day counts until you start their record: {start}. "
                f"Change them back, and the record after {versions[-1].saved_through} returns."
            )
        ]
    if own is not versions[-1]:
        return [
            finding(
                f"These are earlier rules: others were saved through {versions[-1].saved_through}. "
                "Going back to the version that did best flatters its record."
            )
        ]
    if len(versions) == 1:
        return []
    return [
        (warning if record.trades == 0 else finding)(
            f"The rules changed, so the record started again after {own.saved_through}. "
            f"The earlier rules were saved through {versions[-2].saved_through}."
        )
    ]


def _changed_history(record: ForwardRecord) -> list[Note]:
    version, today = record.version, record.tested
    if version is None or (then := version.tested) is None or then == today:
        return []
    pairs = (then.trades, today.trades), (then.points, today.points)
    notable = any(abs(new - old) > _NOTABLE_CHANGE * abs(old) for old, new in pairs)
    was, became = (
        f"{counted(t.trades, 'trade')} for {t.points:+,.6g} points" for t in (then, today)
    )
    day, noted = version.saved_through, version.events or {}
    lists = dates_read_by(record.request, day)
    cause = f"bars up to {day}, its period or Barb's method"
    if grown := [n for n in lists if n in noted and noted[n].earlier != lists[n].earlier]:
        cause = f"the {' and '.join(grown)} dates up to {day}"
    elif lists:
        cause = f"event dates, {cause}"
    text = (
        f"Its history was {was} when saved, and is now {became}: {cause} have changed. "
        "The range follows them."
    )
    return [warning(text) if notable else finding(text)]


def _changed_events(record: ForwardRecord) -> list[Note]:
    if record.version is None or record.forward is None:
        return []
    last_day = day_date(record.forward.view.last_day)
    return changed_dates(record.request, record.version.events, record.saved_through, last_day)


def _other_trade(record: ForwardRecord) -> list[Note]:
    """A trade that was open on the saved day is in the state, but not in the record."""
    whole, forward = record.whole.ledger, record.forward
    if record.state.open_trade and whole.entry_day[-1] <= record.last_seen:
        return [finding("The open trade began before it was saved, so it is not in the record.")]
    since = forward.ledger if forward else whole
    held, recorded = (x.entered[x.reason == END].tolist() for x in (whole, since))
    if held == recorded:
        return []
    return [
        finding(
            "The state follows the strategy from its first day. The record started flat, "
            "and is not yet in step with it."
        )
    ]


def _late_symbols(record: ForwardRecord) -> list[Note]:
    symbols, last = (record.request.needs.symbols, record.view.base.day[-1])
    ends = {
        symbol: max(each.bars.day[-1] for each in record.context.others(symbol).histories)
        for symbol in sorted(symbols)
    }
    return [
        warning(f"It reads {symbol}, whose bars end on {day_date(end)}, so it may miss a signal.")
        for symbol, end in ends.items()
        if end < last
    ]
