"""The bars and the tools, as blocking calls. Importing this is slow, so it happens in a thread."""

import logging
import threading
import time
from collections.abc import Sequence

from barb import tools
from barb.assistant.entries import LogEntry, ToolRun
from barb.assistant.prompt import briefing, describe, is_outdated
from barb.backend.candles import candles
from barb.backend.mirror import mirrored
from barb.contract.backend import (
    BarsRequest,
    Candles,
    InstrumentInfo,
    Progress,
    SavedStrategy,
    Saving,
    Watched,
)
from barb.contract.events import CardJson, Json, ToolCall
from barb.contract.text import printable
from barb.credentials import without_secrets
from barb.data.commands import run_data_command
from barb.errors import BarbError, Cancelled
from barb.journal.commands import COMMANDS as TRADE_COMMANDS
from barb.market import Market
from barb.market.instruments import DEMO, normalize_symbol
from barb.market.store import Store
from barb.settings import Settings
from barb.tools.base import ToolContext
from barb.tools.playbook import files
from barb.tools.playbook.record import RecordReport, save
from barb.tools.playbook.tool import PlaybookSurvey
from barb.tools.registry import without_account_names

MAX_MARKETS_IN_MEMORY = 4

logger = logging.getLogger(__name__)


class Engine:
    """Safe to call from many threads. Bad input raises BarbError."""

    # These need no bars. They are here so that they load with the engine, off the event loop.
    is_outdated, mirror = staticmethod(is_outdated), staticmethod(mirrored)
    tool_schemas, reference = staticmethod(tools.tool_schemas), staticmethod(tools.reference)
    row_input, warm_up = staticmethod(tools.row_input), staticmethod(tools.warm_up)
    rename_strategy, remove_strategy = staticmethod(files.rename), staticmethod(files.remove)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = Store(settings)
        self._markets: dict[str, Market] = {}  # the least recently used first
        self._loading = threading.Lock()

    def instruments(self) -> list[InstrumentInfo]:
        found = []
        for symbol in self._store.symbols():
            try:
                found.append(self.instrument(symbol))
            except BarbError:
                # One damaged instrument must not hide the rest; using it gives the reason.
                found.append(InstrumentInfo(symbol=symbol, name="can't be read"))
        return found

    def instrument(self, symbol: str) -> InstrumentInfo:
        stored = self._store.describe(symbol)
        return InstrumentInfo(
            symbol=stored.instrument.symbol,
            name=stored.instrument.name,
            exchange=stored.instrument.exchange,
            category=stored.instrument.profile,
            synthetic=stored.instrument.synthetic,
            bar_sizes=stored.bar_sizes,
            first_day=stored.first_day.isoformat(),
            last_day=stored.last_day.isoformat(),
            data_revision=stored.revision,
        )

    def market(self, symbol: str) -> Market:
        """The bars as they are stored now, also if another process has just changed them."""
        symbol = normalize_symbol(symbol)
        with self._loading:
            market = self._markets.pop(symbol, None)
            if market is None or market.revision != self._store.revision(symbol):
                market = self._store.load(symbol)
            self._markets[symbol] = market
            if len(self._markets) > MAX_MARKETS_IN_MEMORY:
                del self._markets[next(iter(self._markets))]
            return market

    def free_memory(self) -> None:
        with self._loading:
            self._markets.clear()

    def briefing(self, symbol: str, entries: Sequence[LogEntry]) -> list[LogEntry]:
        return briefing(self.market(symbol), entries, self._others(symbol))

    def describe(self, symbol: str) -> str:
        """What a model is told of an instrument's bars."""
        return describe(self.market(symbol), self._others(symbol))

    def _others(self, symbol: str) -> list[str]:
        """Each with its finest bars, which limit what `of` can ask of it."""
        return [
            f"{other.symbol} ({other.bar_sizes[0] if other.bar_sizes else other.name})"
            for other in self.instruments()
            if other.symbol not in (normalize_symbol(symbol), DEMO)
        ]

    def run(
        self,
        symbol: str,
        tool: str,
        tool_input: Json,
        tried: frozenset[str],
        cancel: threading.Event,
        progress: Progress,
    ) -> ToolRun:
        context = ToolContext(
            self.market(symbol), cancel, progress, tried, self.market, self._store
        )
        started = time.perf_counter()
        tool_input = without_account_names(tool_input)
        try:
            result = tools.run_tool(tool, tool_input, context)
        except (BarbError, Cancelled, MemoryError):
            raise
        except Exception as error:
            logger.exception("%s failed", tool)
            raise BarbError(
                f"{tool} failed inside Barb, through no fault of the request "
                f"({type(error).__name__}: {error})."
            ) from error
        call = ToolCall(
            tool_name=tool,
            input=tool_input,
            output=printable(result.model_response),
            duration_ms=round((time.perf_counter() - started) * 1000),
        )
        return ToolRun(
            call=call,
            data_revision=context.market.revision,
            tried=sorted(result.tried - tried),
            card=result.card.to_json(),
            lines_move=True,
        )

    def bars(self, request: BarsRequest) -> Candles:
        return candles(self.market(request.symbol), request, self.market)

    def run_data_command(self, words: Sequence[str], progress: Progress) -> str:
        words = without_secrets(list(words))
        if words[:1] == ["trades"]:
            return run_data_command(words[1:], self._settings, progress, TRADE_COMMANDS)
        return run_data_command(words, self._settings, progress)

    def saved_strategies(self) -> list[SavedStrategy]:
        return list(map(_saved_strategy, files.names()))

    def watch_strategy(self, name: str) -> Watched:
        report = RecordReport(name, self.market)
        return Watched(standing=report.standing, card=report.result.card.to_json())

    def strategies_together(self, progress: Progress) -> CardJson:
        return PlaybookSurvey.of(self.market, progress).together().card.to_json()

    def save_strategy(self, saving: Saving, tried: frozenset[str]) -> str:
        context = ToolContext(self.market(saving.symbol), tried=tried, others=self.market)
        return save(saving.name, saving.input, context, replace=saving.replace)


def _saved_strategy(name: str) -> SavedStrategy:
    try:
        saved = files.read(name)
    except BarbError as error:
        return SavedStrategy(name=name, problem=str(error))
    return SavedStrategy(name=name, symbol=saved.symbol, tool=saved.tool, input=saved.request)
