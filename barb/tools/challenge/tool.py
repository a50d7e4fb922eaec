"""challenge_backtest: would a strategy pass a funded-account evaluation?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from barb.backtest.engine import Backtest
from barb.backtest.fixed_equity import at_starting_capital
from barb.backtest.strategy import field_path
from barb.contract.cards import MetricsGrid
from barb.errors import BarbError, FieldError, in_field
from barb.ledger.fills import CLOSE, ENTRY, OPEN
from barb.ledger.ledger import Ledger
from barb.market.bars import day_date
from barb.market.calendar import is_weekend
from barb.notes import Note, counted, texts, warning
from barb.requests import Request
from barb.studies.attempts import FAILED, PASSED, UNFINISHED, DailyPaths
from barb.studies.challenge import Challenge
from barb.studies.evaluation import Evaluation, named_evaluation
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.trades import group_bars
from barb.tools.cards.units import PnlUnit
from barb.tools.challenge import card
from barb.tools.review.request import Reviewed, TradesRequest, tried_on_trades
from barb.tools.strategies import BacktestRequest, backtest
from barb.tools.variants import all_tried, chosen_until, chosen_warning, tried_note

_MATTERS = 5  # points of chance


class _Ruled(Request):
    rules: Evaluation | str = Field(
        description="The evaluation's rules in money, or the name of a set in the settings."
    )

    @field_validator("rules", mode="before")
    @classmethod
    def _by_name_or_in_full(cls, rules: Any) -> Evaluation:
        return named_evaluation(rules) if isinstance(rules, str) else Evaluation.parse(rules)


class ChallengeRequest(BacktestRequest, _Ruled):
    pass


def run(request: ChallengeRequest, context: ToolContext) -> ToolResult:
    rules = Evaluation.parse(request.rules)
    result = backtest(at_starting_capital(request, context.market.instrument), context)
    _check(request, rules, result)
    ledger, unit = result.ledger, PnlUnit.fitting(True, result.ledger)
    sensitivity = Statement(ledger, unit, context.check)
    paths = DailyPaths(ledger, context.check)
    challenge = Challenge(paths, rules, settled=not sensitivity.undecided)
    sizes, to_try = [], result.other_sizes() if ledger and challenge.settled else []
    for done, (label, resized) in enumerate(to_try):
        context.report(done, len(to_try) + 1)
        at_that_size = challenge.on(resized()) if resized else challenge
        sizes.append(card.SizeOdds.of(label, not resized, at_that_size))
    context.report(len(to_try), len(to_try) + 1)
    chosen = chosen_until(context, request, result.view)
    ran = frozenset([request.fingerprint(result.view)])
    tried = all_tried(context, ran)

    notes = [
        *([] if chosen is None else [chosen_warning(chosen, "Run it on later days.")]),
        *_cautions(result, challenge),
        *sensitivity.notes(),
        *_notes(challenge, sizes, tried),
    ]
    if request.capital and any(strategy.goes_by_equity for strategy in request.strategies):
        capital = unit.unsigned(request.capital)
        notes.append(Note(f"Sizes that go by equity stay as at the starting {capital}."))
    verdict = card.headline(challenge, swept=chosen is not None)
    if sensitivity.undecided and not challenge.breaches:
        verdict = sensitivity.undecided
    made = _result(request.subject, verdict, challenge, sizes, notes, result.rules())
    if result.groups:
        made.blocks.append(group_bars(result.groups, unit, ", ".join(request.group_keys)))
    return replace(made, tried=ran)


class _TradesRequest(TradesRequest, _Ruled):
    pass


def run_on_trades(request: _TradesRequest, context: ToolContext) -> ToolResult:
    rules, reviewed = Evaluation.parse(request.rules), Reviewed.of(request, context)
    ledger, trades = reviewed.evidence(), reviewed.trading.trades
    with in_field("rules"):
        rules.check_time(days_a_week=7 if is_weekend(ledger.days).any() else 5)
    challenge, notes = Challenge(DailyPaths(ledger, context.check), rules), []
    if (accounts := trades["account"].nunique()) > 1:
        notes.append(warning(f"This plays {accounts} accounts as one. Give account to choose."))
    if lacking := int((~trades["on_bars"]).sum()):
        unseen = f"Without bars, the open losses of {counted(lacking, 'trade')} are unseen"
        notes.append(warning(f"{unseen}, so the chance may be lower.", when=challenge.can_tell))
    text = "In the bar of a fill, the position is taken to have seen the whole range"
    if challenge.can_tell and (kinder := challenge.on(_outside_their_bars(ledger))).can_tell:
        text += f"; if it saw none of it, the chance is {kinder.chance:.0f}%"
        notes.append(warning(f"{text}.", when=abs(kinder.chance - challenge.chance) >= _MATTERS))
    else:
        notes.append(Note(f"{text}."))
    notes += [*ledger.notes, *_notes(challenge, [], tried_on_trades(context, request.variant))]
    verdict = card.headline(challenge, swept=False)
    if not (challenge.can_tell or challenge.breaches) and (
        ended := challenge.count(PASSED, *FAILED)
    ):
        passed = f"{challenge.count(PASSED):,} of the {counted(ended, 'start')}"
        verdict += f" So far {passed} that ended passed."
    notes = [note for note in notes if note.text != card.MORE_DAYS]
    made = _result(reviewed.subject, verdict, challenge, [], notes, [])
    return replace(made, tried=frozenset([request.variant]))


def _outside_their_bars(ledger: Ledger) -> Ledger:
    """As if each entry had come at its bar's close, and each exit at the open."""
    positions = [replace(each, fills=each.fills.copy()) for each in ledger.positions]
    for position in positions:
        position.fills["phase"] = np.where(position.fills["reason"] == ENTRY, CLOSE, OPEN)
    return replace(ledger, positions=positions)


def _notes(challenge: Challenge, sizes: list[card.SizeOdds], tried: frozenset[str]) -> list[Note]:
    unit, ledger = PnlUnit.fitting(True, challenge.ledger), challenge.ledger
    notes = list(card.findings(challenge, sizes, unit)) if challenge.settled else []
    notes += [tried_note(tried)] if len(tried) > 1 else []
    return [*notes, Note(ledger.description), *card.assumptions(challenge)]


def _result(
    subject: str,
    verdict: str,
    challenge: Challenge,
    sizes: list[card.SizeOdds],
    notes: list[Note],
    strategy: list[str],
) -> ToolResult:
    ledger, rules = challenge.ledger, challenge.rules
    statement = Statement(ledger, unit := PnlUnit.fitting(True, ledger))
    if ledger.why_empty:
        verdict = f"No trades: {ledger.why_empty}"
    figures, attempts = card.figures(challenge, unit), card.attempt_rows(challenge)
    blocks = [MetricsGrid(items=figures), *card.pictures(challenge, sizes, attempts, unit)]
    worded = card.rules_in_words(challenge, unit)
    lines = [
        f"Challenge: {verdict}",
        figures_line(figures),
        *card.sizes_line(sizes),
        f"Rules: {' '.join(worded)}",
        f"Its trades: {statement.main_figures()}",
    ]
    return replace(
        ToolResult(
            subject,
            blocks,
            [*notes],
            extent="would it pass?",
            headline=verdict,
            rules=[*worded, *strategy],
        ),
        lines=lines,
        details=lambda: {
            **_odds(challenge),
            "sizes": [size._asdict() for size in sizes],
            "rules": rules.model_dump(),
            "metrics": metrics_json(statement.metrics),
            "notes": texts(notes),
        },
        all_rows=lambda: pd.DataFrame(attempts),
    )


def _check(request: ChallengeRequest, rules: Evaluation, result: Backtest) -> None:
    contract, strategies = result.ledger.contract, request.strategies
    for place, strategy in enumerate(strategies):
        with in_field(f"{field_path(place, len(strategies))}.contracts"):
            if strategy.size is None and contract.point_value is None:
                raise BarbError(
                    f"The rules are in money, and the worth of a point of {contract.symbol} is "
                    f"unknown. Set point_value under [instruments.{contract.symbol}] in the "
                    "settings, or size by risk_per_trade or position."
                )
            if contract.profile == "stock" and (strategy.size or strategy.contracts) is None:
                raise BarbError(
                    "The rules are in money, so the strategy needs a size. Give a number of "
                    "shares here, or risk_per_trade or position."
                )
    with in_field("rules"):
        if rules.drawdown > (request.capital or rules.drawdown):
            raise FieldError({"drawdown": "This is more than the capital. Give the room to lose."})
        rules.check_time(days_a_week=7 if is_weekend(result.view.base.days).any() else 5)


def _cautions(result: Backtest, challenge: Challenge) -> Iterator[Note]:
    """The floor's own assumptions, priced in chance."""
    limit, rules = result.spec.daily_loss_limit, challenge.rules
    if limit and rules.daily_loss_fails and limit >= rules.daily_loss_fails:
        yield warning(
            "The firm fails the account before your daily_loss_limit stops the day's trading. "
            "Set it under daily_loss_fails."
        )
    if rules.trails == "peak" and challenge.can_tell:
        chance, other = challenge.chance, replace(challenge, high_first=True).chance
        if moved := abs(round(other) - round(chance)):
            text = (
                f"A {result.view.base.size} bar can't tell if its peak or its low came first: "
                f"peak first, {chance:.0f}% becomes {other:.0f}%."
            )
            yield warning(f"{text} Count on the lower.") if moved >= _MATTERS else Note(text)


def _odds(challenge: Challenge) -> dict[str, Any]:
    told = challenge.can_tell
    starts = {
        "passed": challenge.count(PASSED),
        "failed": challenge.count(*FAILED),
        "unfinished": challenge.count(UNFINISHED),
    }
    return {
        "broken_rules": [
            {"rule": rule, "days": len(days), "first_day": str(day_date(days[0]))}
            for rule, days in challenge.breaches
        ],
        "starts": None if challenge.breaches else starts,
        "chance_pct": challenge.chance if told else None,
        "range_pct": challenge.range if told else None,
        "no_edge_pct": challenge.no_edge if told else None,
        "outcomes_pct": challenge.shares if told else None,
        "days_to_pass": challenge.days_taken(PASSED) if told else None,
        "days_to_fail": challenge.days_taken(*FAILED) if told else None,
    }


TOOL = Tool(
    name="challenge_backtest",
    command="challenge",
    remembered="rules",
    guidance=(
        "Ask for the firm's numbers; never recall them. "
        "Give the chance with its range and the chance with no edge."
    ),
    request=ChallengeRequest,
    run=run,
    of_trades=(_TradesRequest, run_on_trades),
    examples={
        "Would the gap fade on 2 lots pass? Target 3,000, 2,000 trailing at day's end.": {
            "title": "Gap fade",
            "rules": {"target": 3000, "drawdown": 2000, "trails": "close"},
            "strategy": {
                "entry": "gap > 50",
                "direction": "short",
                "stop_loss": 20,
                "flat_at": "close",
                "contracts": 2,
            },
        }
    },
)
