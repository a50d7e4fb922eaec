"""The docs say what the code does."""

import re
from pathlib import Path

import pytest

from barb.backtest import BacktestMetrics, Strategy, Trade
from barb.ledger.metrics import FIGURES
from barb.query import Query
from barb.tools.strategies import BacktestRequest
from scripts import figure_table, function_table

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_generated_pages_are_current():
    assert text_of("functions.md") == function_table.page(), "run `make docs`"
    assert text_of("figures.md") == figure_table.page(), "run `make docs`"


def test_every_metric_is_in_the_table_of_figures_or_is_a_twin():
    assert {key.removesuffix("_money") for key in BacktestMetrics.__annotations__} == {
        key.removesuffix("_money") for key in FIGURES
    }


def test_every_field_is_described():
    fields = [*Strategy.model_fields, *Trade.__annotations__]
    named = [*fields, *BacktestRequest.model_fields]
    assert [name for name in named if f"`{name}`" not in text_of("backtests.md")] == []
    asked = [field.alias or name for name, field in Query.model_fields.items()]
    assert [name for name in asked if f"`{name}`" not in text_of("queries.md")] == []


@pytest.mark.parametrize("name", ["queries.md", "backtests.md"])
def test_the_python_examples_run(name, demo, capsys):
    [example] = re.findall(r"```python\n(.*?)```", text_of(name), flags=re.S)
    exec(example, {"df": demo.histories[0].bars.to_frame()["2024":]})
    assert re.match(r"-?\d+\.\d", capsys.readouterr().out)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
