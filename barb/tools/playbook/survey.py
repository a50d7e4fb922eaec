"""Looks at every saved strategy in turn. One that fails is reported, and the rest go on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from barb.contract.backend import Progress
from barb.contract.playbook import Standing
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.tools.cards.statement import metrics_json
from barb.tools.playbook import files, now
from barb.tools.playbook.card import standing
from barb.tools.playbook.keeping import opened
from barb.tools.playbook.record import Record
from barb.tools.playbook.together import Share

EMPTY = "Nothing is saved yet. Add --save NAME to a backtest, or press k on its card."


@dataclass(frozen=True)
class Seen:
    """What is kept of a record."""

    heading: str
    standing: Standing
    json: dict[str, Any]
    share: Share

    @classmethod
    def of(cls, record: Record) -> Self:
        saved, told, expected = record.saved, standing(record), record.expected
        json = {
            "name": record.name,
            "symbol": saved.symbol,
            "saved_through": str(saved.saved_through),
            "since": metrics_json(record.since),
            "state": now.state_json(record.state, now.Age.of(record.view)),
            "verdict": record.verdict,
            "range": expected
            and {
                "low": expected[0],
                "high": expected[1],
                "unit": "money" if record.unit.in_money else "points",
            },
            "warnings": told.warnings,
        }
        heading = f"{record.name} · {saved.symbol}, saved through {saved.saved_through}"
        return cls(heading, told, json, Share.of(record))

    @property
    def sentences(self) -> list[str]:
        return [self.standing.headline, self.standing.state_in_words, self.standing.age_in_words]


def survey(markets: Others, report: Progress, *, may_write: bool = True) -> Iterator[Seen | str]:
    """Each strategy, or why it can't be run."""
    names = files.names()
    for done, name in enumerate(names):
        report(done, len(names))
        try:
            yield Seen.of(opened(name, markets, may_write=may_write))
        except BarbError as error:
            yield f"{name}: {error}"
