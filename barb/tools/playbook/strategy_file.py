"""What a strategy's file holds: the trader's request, and each version of it that was saved."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any, Self

from pydantic import Field, field_validator

from barb.errors import BarbError, in_field
from barb.expressions.scope import Others
from barb.market.instruments import normalize_symbol
from barb.portfolio.engine import universe_of
from barb.requests import Request
from barb.tools.playbook import version_1
from barb.tools.playbook.listed_events import ListedDates
from barb.tools.strategies import BacktestRequest, PortfolioRequest

FORMAT_VERSION = 2


class SavedRules(Request):
    symbol: str
    request: dict[str, Any]

    _stored_form = field_validator("symbol")(normalize_symbol)

    @property
    def is_portfolio(self) -> bool:
        return "weight" in self.request

    @property
    def tool(self) -> str:
        return "run_portfolio" if self.is_portfolio else "run_backtest"

    @property
    def spec(self) -> BacktestRequest | PortfolioRequest:
        with in_field("request"):
            return (PortfolioRequest if self.is_portfolio else BacktestRequest).parse(self.request)

    @property
    def checksum(self) -> str:
        """Of the text alone, whatever it means."""
        content = json.loads(json.dumps([self.symbol, self.request]), parse_int=float)
        return f"{zlib.crc32(json.dumps(content, sort_keys=True).encode()):08x}"

    def same_as(self, other: "SavedRules", markets: Others) -> bool:
        """No fingerprint is stored. Both are taken now, so a new default or field moves both."""
        if self.symbol != other.symbol or self.request == other.request:
            return self.symbol == other.symbol
        try:
            return self._fingerprint(markets) == other._fingerprint(markets)
        except BarbError:
            return False

    def _fingerprint(self, markets: Others) -> str:
        spec, market = self.spec.but(period=None), markets(self.symbol)
        if isinstance(spec, PortfolioRequest):
            view = universe_of([spec], market, markets).view
        else:
            view = (spec := spec.but(group_by=None)).view(market)
        return spec.fingerprint(replace(view, first_day=0, last_day=0))


class HistoryTotals(Request):
    """The result on the days that had been seen, by which to notice that it changes."""

    trades: int
    points: float


class RulesVersion(Request):
    """Rules as they were saved, and the start of their record."""

    saved_through: date
    variants_tried: int = Field(default=1, ge=1)
    rules: SavedRules | None = None  # format 1 kept no earlier rules, and at most their hash
    version_1_hash: str | None = None
    # An editor's "replace all" changes this copy too, and the new rules must not get its record.
    checksum: str | None = None
    tested: HistoryTotals | None = None
    events: dict[str, ListedDates] | None = None  # format 1 kept none

    def is_of(self, given: SavedRules, markets: Others) -> bool:
        if self.rules:
            return self.checksum == self.rules.checksum and self.rules.same_as(given, markets)
        return (
            self.version_1_hash is not None
            and self.version_1_hash == version_1.rules_hash(given.symbol, given.request)
            and version_1.with_fixed_levels(given.request) == given.request
        )

    def holding(self, given: SavedRules) -> Self:
        rules = SavedRules(symbol=given.symbol, request=given.request)
        changes = {"rules": rules, "checksum": rules.checksum, "version_1_hash": None}
        return self.model_copy(update=changes)


class _Versioned(Request):
    version: int


class StrategyFile(SavedRules, _Versioned):
    versions: list[RulesVersion] = []  # oldest first; a file written by hand has none

    @classmethod
    def of(cls, content: Any) -> Self:
        """From the JSON of this format or an earlier one."""
        if not (isinstance(content, dict) and content.get("version") in (1, "1")):
            return cls.parse(content)
        old = version_1.Version1File.parse(content)
        rules = SavedRules.parse(
            {"symbol": old.symbol, "request": version_1.with_fixed_levels(old.request)}
        )
        return cls(version=FORMAT_VERSION, **dict(rules), versions=list(_versions_in(old, rules)))

    def own_version(self, markets: Others) -> RulesVersion | None:
        """None if the request was written or changed by hand, and not saved since."""
        return next((each for each in self.versions if each.is_of(self, markets)), None)

    @property
    def variants_tried(self) -> int:
        return max((each.variants_tried for each in self.versions), default=0)


def _versions_in(old: version_1.Version1File, rules: SavedRules) -> Iterator[RulesVersion]:
    if old.restarted_from:
        yield RulesVersion(saved_through=old.restarted_from)
    if old.saved_through:
        kept = old.model_dump(include={"saved_through", "variants_tried", "tested"})
        saved = RulesVersion.parse(kept | {"version_1_hash": old.rules_hash})
        unchanged = old.rules_hash == version_1.rules_hash(rules.symbol, old.request)
        yield saved.holding(rules) if old.rules_hash and unchanged else saved
