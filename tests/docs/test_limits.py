"""The page of limits has the code's numbers."""

import pkgutil
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
ROWS = dict(re.findall(r"^\| (.+?) \| (.+) \|$", PAGE, flags=re.M))
CONSTANTS = [
    ("A file of bars", "barb.data.importing.tables: MAX_ROWS"),
    ("A file of trades", "barb.journal.exports: MAX_ROWS"),
    ("A question", "barb.contract.text: MAX_MESSAGE_CHARACTERS"),
    ("A question", "barb.assistant.loop: MAX_TOOL_ROUNDS"),
    ("An expression", "barb.expressions.syntax: MAX_LENGTH MAX_DEPTH"),
    ("An expression", "barb.expressions.needs: MAX_SYMBOLS"),
    ("A length or an offset", "barb.expressions.registry: MAX_BARS_BACK"),
    ("A length or an offset", "barb.expressions.functions.indicators: MAX_CCI_LENGTH"),
    ("A query", "barb.query.request: MAX_COLUMNS MAX_STEPS"),
    ("A backtest", "barb.backtest.strategy: MAX_STRATEGIES"),
    ("A backtest", "barb.backtest.legs: MAX_SIGNALS"),
    ("A backtest", "barb.backtest.loop: MAX_TRADES"),
    ("A trade", "barb.backtest.strategy: MAX_PARTS MAX_STEPS MAX_TIMES"),
    ("A sweep", "barb.tools.sweep.request: MAX_VARIANTS MAX_PARAMS MAX_PARTS"),
    ("A comparison", "barb.tools.compare.tool: MAX_COMPARED"),
    ("A scan or a portfolio", "barb.tools.scan.tool: MAX_SCANNED"),
    ("A scan or a portfolio", "barb.portfolio.spec: MAX_HELD"),
    ("A portfolio's weights", "barb.portfolio.weights: MAX_LEVERAGE"),
    ("A card's table", "barb.tools.cards.blocks: MAX_CARD_ROWS"),
    ("A query in `--json` or Python", "barb.query.result: MAX_TABLE_ROWS MAX_SOURCE_ROWS"),
    ("A table in the shell", "barb.cli.printing: MAX_PRINTED_ROWS"),
    ("The clipboard", "barb_tui.screens.export: MAX_COPIED_BYTES"),
]


@pytest.mark.parametrize(("row", "constants"), CONSTANTS)
def test_limit(row, constants):
    module, *names = constants.split()
    stated = {int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", ROWS[row])}
    assert {pkgutil.resolve_name(module + name) for name in names} <= stated
