import gc
import os
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

from harness.haste import hasten

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("long", deadline=None, database=None, max_examples=5000)
settings.load_profile("seeded")

hasten()
gc.set_threshold(100_000)  # at Python's own 700, collecting takes a quarter of the time
_folders = count()


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests live to the end


@pytest.fixture
def tmp_path(tmp_path_factory):
    """pytest's own lists the folders of all the earlier tests to number each new one."""
    return tmp_path_factory.mktemp(f"test{next(_folders)}", numbered=False)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty Barb home, and nothing in the environment that could reach a real account."""
    for name in list(os.environ):
        if name.startswith("ANTHROPIC_") or name in {"BARB_TOKEN", "DATABENTO_API_KEY", "NO_COLOR"}:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("BARB_HOME", str(tmp_path / "barb"))
    return tmp_path / "barb"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party market data, which is not part of the project."""
    folder = os.environ.get("BARB_TEST_DATA")
    if not folder or not Path(folder, "market").is_dir():
        pytest.skip("BARB_TEST_DATA does not name a folder of market data")
    return Path(folder)


@pytest.fixture(scope="session")
def demo():
    from barb.market.demo import demo_market

    return demo_market()
