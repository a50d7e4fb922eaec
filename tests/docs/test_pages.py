"""The docs say what the code does."""

import re
from pathlib import Path

import pytest

from barb.backtest import BacktestMetrics, Strategy, Trade
from barb.ledger.metrics import FIGURES
from barb.query import Query
from barb.settings import load_settings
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


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("backtests.md", [*Strategy.model_fields, *BacktestRequest.model_fields]),
        ("queries.md", [field.alias or name for name, field in Query.model_fields.items()]),
        ("scripts.md", Trade.__annotations__),
    ],
)
def test_every_field_is_described(page, names):
    assert [name for name in names if not re.search(f"`(--)?{name}[` ]", text_of(page))] == []


def test_the_python_examples_run(demo, capsys):
    examples = re.findall(r"```python\n(.*?)```", text_of("scripts.md"), flags=re.S)
    exec("".join(examples), {"df": demo.histories[0].bars.to_frame()["2024":]})
    assert re.match(r"\d+\.\d+\n-?\d+\.\d", capsys.readouterr().out)


def test_the_settings_load(home):
    home.mkdir()
    for page in PAGES:
        for example in re.findall(r"```toml\n(.*?)```", page.read_text("utf-8"), flags=re.S):
            (home / "settings.toml").write_text(example, encoding="utf-8")
            settings = load_settings()
            assert settings.warning is None
            assert settings.instruments or settings.challenges


def test_the_paths_in_the_architecture_exist():
    paths = re.findall(r"`(barb\w*[/.][\w/.]+)`", text_of("architecture.md"))
    paths = [path if "/" in path else path.replace(".", "/") for path in paths]
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
