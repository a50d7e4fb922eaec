"""A saved strategy's or portfolio's forward record, as it is shown and as it is started.

Opening one writes nothing; saving gives it a start.
"""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from barb.contract.backend import Standing
from barb.contract.cards import CardRequest
from barb.errors import FieldError
from barb.expressions.scope import Others
from barb.market.bars import day_date
from barb.notes import Note, finding, texts, warning
from barb.tools.base import ToolContext, ToolResult
from barb.tools.playbook import files
from barb.tools.playbook.listed_events import changed_dates, dates_read_by
from barb.tools.playbook.now import BarsAge
from barb.tools.playbook.since import Record, StrategyRecord, record_of
from barb.tools.playbook.strategy_file import FORMAT_VERSION, RulesVersion, StrategyFile
from barb.tools.strategies import BacktestRequest, PortfolioRequest, all_tried


class RecordReport:
    """All that is shown of a record, so that its bars can leave memory."""

    def __init__(self, name: str, markets: Others) -> None:
        name, saved = files.find(name), files.read(name)
        record = record_of(saved, ToolContext(markets(saved.symbol), others=markets))
        day, age, state = day_date(record.last_seen), BarsAge(record.whole.view), record.state
        cautions = [*_about_its_version(name, saved, record), *record.cautions()]
        headline = "No record yet: these rules were written by hand, and have not been saved."
        if record.version:
            waiting = f"Too early to tell: no day after {day} is stored yet."
            headline = record.headline() if record.days else waiting
        # Whatever is past is said to be, since a trader may act on it.
        now = f"As of {state.as_of}: {state.words}" if age.stale else state.words
        since = f"saved through {day}" if record.version else "not started"
        self.name, self.heading = name, f"{name} · {saved.symbol}, {since}"
        self.sentences, self.daily = [headline, now, age.sentence], record.daily()
        self.standing = Standing(
            trades=record.trades,
            result=record.result if record.version else "",
            verdict=record.verdict if record.version else "not started",
            headline=headline,
            state=f"was: {state.brief}" if age.stale else state.brief,
            state_in_words=now,
            age=age.brief,
            age_in_words=age.sentence,
            stale=age.stale,
            warnings=texts(note for note in cautions if note.warns),
        )
        too_old = warning(age.sentence, when=age.stale and state.status != "flat")
        self.result = ToolResult(
            name,
            record.blocks(),
            [finding(now), too_old, *cautions, *record.notes()],
            extent=f"{saved.symbol} after {day}" if record.version else saved.symbol,
            headline=headline,
            rules=record.whole.rules(),
            request=_rerun(saved, record),
        )
        timely = {"stale": age.stale, "days_behind": age.days_behind}
        span = record.expected
        self.json: dict[str, Any] = {
            "name": name,
            "symbol": saved.symbol,
            "saved_through": str(day),
            "since": record.since(),
            "state": {"status": state.status, "text": now, **timely, **state.details},
            "range": span and {"low": span[0], "high": span[1], "unit": record.range_unit},
            "verdict": self.standing.verdict,
            "warnings": self.standing.warnings,
            "error": None,
        }


def _rerun(saved: StrategyFile, record: Record) -> CardRequest | None:
    """A strategy's is of its later days, so that they can be charted and stressed."""
    given, revision = saved.request, record.context.market.revision
    if isinstance(record, StrategyRecord):
        if record.forward is None:
            return None
        given = given | {"period": f"{day_date(record.forward.view.first_day)}:"}
    return CardRequest(tool=saved.tool, symbol=saved.symbol, input=given, data_revision=revision)


def _about_its_version(name: str, saved: StrategyFile, record: Record) -> Iterator[Note]:
    versions, own = saved.versions, record.version
    start = f"run `barb playbook start {shlex.quote(name)}`, or press s in the playbook"
    if not versions:
        yield warning(f"No day counts until you start its record: {start}.")
    elif own is None:
        yield warning(
            f"The rules changed, and no day counts until you start their record: {start}. "
            f"Change them back, and the record after {versions[-1].saved_through} returns."
        )
    elif own is not versions[-1]:
        yield finding(
            f"These are earlier rules: others were saved through {versions[-1].saved_through}. "
            "Going back to the version that did best flatters its record."
        )
    elif len(versions) > 1:
        yield (warning if record.trades == 0 else finding)(
            f"The rules changed, so the record started again after {own.saved_through}. "
            f"The earlier rules were saved through {versions[-2].saved_through}."
        )
    if own and record.days:
        last_day = day_date(record.whole.view.last_day)
        yield from changed_dates(record.request, own.events, own.saved_through, last_day)


def save(
    name: str,
    request: Mapping[str, Any],
    context: ToolContext,
    *,
    origin: StrategyFile | None = None,
    replace: bool = False,
) -> str:
    """Returns what became of it, in a sentence. `origin` is the one that it was made from."""
    (PortfolioRequest if "weight" in request else BacktestRequest).parse(request)
    symbol = context.market.instrument.symbol
    with files.locked():
        name = files.free_name(name, replace=replace)
        old = files.read(name) if files.stored_as(name) else None
        earlier = old.versions if old else []
        new = StrategyFile(
            version=FORMAT_VERSION, symbol=symbol, request=dict(request), versions=earlier
        )
        record = record_of(new, context)
        known, stamped = record.version, _stamped(new, record, origin)
        versions = [stamped if v is known else v for v in new.versions]
        versions += [] if known else [stamped]
        files.write(name, new.model_copy(update={"versions": versions}))
    day = stamped.saved_through
    if known is None:
        starts = "The rules changed, so its record starts again" if earlier else "Its record starts"
        kept = " The earlier rules keep theirs." if earlier else ""
        return f"Saved '{name}' on {symbol}. {starts} after {day}.{kept}"
    if old and old.same_as(new, context.market_of):
        return f"Saved '{name}'. The rules are the same, so its record goes on."
    return f"Saved '{name}'. It had these rules before, so their record after {day} is back."


def start(name: str, markets: Others) -> str:
    """Saves the rules that its file has now."""
    saved = files.read(name)
    context = ToolContext(markets(saved.symbol), others=markets)
    return save(name, saved.request, context, replace=True)


def _stamped(saved: StrategyFile, record: Record, origin: StrategyFile | None) -> RulesVersion:
    """Its version, with what its history and its event lists give today."""
    day, context, tested = day_date(record.last_seen), record.context, None
    if isinstance(record, StrategyRecord):
        if record.history is None:
            raise FieldError({"period": f"No bars of this period came by {day}."})
        tested = record.tested
    tried = [saved.variants_tried + 1, len(all_tried(context, frozenset()))]
    if origin:
        changed = not any(each.is_of(saved, context.market_of) for each in origin.versions)
        tried.append(origin.variants_tried + changed)
    version = record.version or RulesVersion(saved_through=day, variants_tried=max(tried))
    today = {"tested": tested, "events": dates_read_by(record.request, day)}
    return version.holding(saved).model_copy(update=today)
