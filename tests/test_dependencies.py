"""What Barb imports, it asks for itself: another library may stop bringing it along."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OTHERS = {"pydantic_core", "databento", "databento_dbn"}  # pydantic's own part, and an extra
IMPORT = re.compile(
    r"^\s*(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", re.MULTILINE
)


def name_of(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_imported_library_is_declared():
    sources = [path for package in ("barb", "barb_tui") for path in (ROOT / package).rglob("*.py")]
    imported = {"".join(found) for path in sources for found in IMPORT.findall(path.read_text())}
    libraries = imported - sys.stdlib_module_names - {"barb", "barb_tui"} - OTHERS
    declared, providers = set(map(name_of, PROJECT["dependencies"])), packages_distributions()
    assert "httpx2" in libraries
    assert {
        each for each in libraries if declared.isdisjoint(map(name_of, providers[each]))
    } == set()


def test_textual_is_pinned_since_the_app_leans_on_its_private_parts():
    assert any(each.startswith("textual==") for each in PROJECT["dependencies"])
