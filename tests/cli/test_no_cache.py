import os
import subprocess
import sys

# numba then finds no folder for its cache, as under a read-only install and home.
NO_CACHE = {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
SCRIPT = """
import pandas as pd
import barb.tools
from barb.query import execute

bar = {"open": 2.0, "high": 2.0, "low": 2.0, "close": 2.0, "volume": 9.0}
bars = pd.DataFrame(bar, index=pd.date_range("2024-01-01", periods=2))
print(execute({"select": "poc()"}, bars)["summary"]["value"])
"""


def test_with_no_writable_cache_every_loop_loads_and_compiles_in_memory():
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | NO_CACHE, capture_output=True, text=True
    )
    assert (ran.stderr, ran.stdout) == ("", "2.0\n")
