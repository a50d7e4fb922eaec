"""The page of limits has the code's numbers."""

import pkgutil
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
ROWS = dict(re.findall(r"^\| (.+?) \| (.+) \|$", PAGE, flags=re.M))
CONSTANTS = {
    "An expression": "barb.expressions.syntax: MAX_LENGTH MAX_DEPTH",
    "A `map`": "barb.expressions.compiler: MAX_MAPPED_VALUES MAX_NAME_DEPTH",
    "`on` and `of`": "barb.expressions.needs: MAX_SYMBOLS",
    "A length or an offset": "barb.expressions.registry: MAX_BARS_BACK",
    "A query": "barb.query.request: MAX_COLUMNS MAX_STEPS",
    "A query's columns in `map` and `group_by`, times its rows": (
        "barb.query.pipeline: MAX_QUERY_VALUES MAX_GROUP_VALUES"
    ),
    "A volume profile": "barb.expressions.functions.profile: MAX_LEVELS MAX_STEPS",
    "A file of events": "barb.data.event_lists: MAX_LISTS MAX_NAME_LENGTH",
    "Strategies that share a position": "barb.backtest.strategy: MAX_STRATEGIES",
    "Strategies compared": "barb.tools.compare.tool: MAX_COMPARED",
    "A backtest's `group_by`": "barb.ledger.breakdowns: MAX_GROUPS MAX_GROUP_KEYS",
    "A portfolio": "barb.portfolio.spec: MAX_HELD",
    "A backtest": "barb.backtest.legs: MAX_SIGNALS",
    "Parts of a scale-out": "barb.backtest.loop.codes: MAX_PARTS",
    "A sweep": "barb.tools.sweep.request: MAX_VARIANTS MAX_PARAMS MAX_PARTS",
    "Trades resampled one by one": "barb.studies.stress: MAX_PIECES",
    "`--request`": "barb.cli.arguments: MAX_REQUEST_BYTES",
    "A playbook file": "barb.tools.playbook.files: MAX_FILE_BYTES",
    "A query's result, in `--json` and Python": "barb.query.result: MAX_TABLE_ROWS MAX_SOURCE_ROWS",
    "A query's card": "barb.tools.query.answer: MAX_CARD_ROWS MAX_CARD_CELLS",
    "What Claude reads of a result": "barb.tools.base: MAX_RESPONSE_CHARACTERS",
    "The rows or groups that it lists": "barb.tools.cards.tables: MAX_TOLD",
    "A query's heatmap": "barb.tools.query.pictures: MAX_HEATMAP_CELLS",
    "A card's trades": "barb.tools.cards.tables: MAX_CARD_ROWS",
    "Rows printed by `barb`": "barb.cli.printing: MAX_PRINTED_ROWS",
    "Rows of a table in a Markdown export": "barb_tui.export: MAX_MARKDOWN_ROWS",
    "A chart of groups": "barb.tools.cards.tables: MAX_CHARTED",
    "Candles fetched for one chart": "barb.backend.candles: MAX_CANDLES",
    "A file to import": "barb.data.importing.tables: MAX_ROWS",
    "A file of trades": "barb.journal.sheet: MAX_ROWS",
    "Waiting for another import of the symbol": "barb.data.saving: LOCK_WAIT_SECONDS",
    "A download": "barb.data.downloads.binance: MAX_WAIT_SECONDS MAX_RETRIES",
    "A message": "barb.contract.backend: MAX_MESSAGE_CHARACTERS",
    "An answer": "barb.assistant.loop: MAX_TOOL_ROUNDS",
    "Waiting for the API": "barb.assistant.claude: SILENCE_SECONDS MAX_RETRY_WAIT_SECONDS",
    "Waiting for a `--server`": "barb_tui.backends.remote: CONNECT_SECONDS SILENCE_SECONDS",
    "A card": "barb_tui.blocks.card: MAX_BLOCKS MAX_NOTES",
    "Metrics": "barb_tui.blocks.metrics_grid: MAX_INLINE_METRICS MAX_METRICS",
    "Horizontal bars": "barb_tui.blocks.horizontal_bar: MAX_INLINE_BARS MAX_BARS",
    "A heatmap's rows": "barb_tui.blocks.heatmap: MAX_INLINE_ROWS MAX_ROWS",
    "Copying to the clipboard": "barb_tui.screens.export: MAX_COPIED_BYTES",
}


@pytest.mark.parametrize("row", CONSTANTS)
def test_limit(row):
    module, *names = CONSTANTS[row].split()
    stated = {int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", ROWS[row])}
    assert {pkgutil.resolve_name(module + name) for name in names} <= stated
