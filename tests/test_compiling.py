"""Code that was compiled from other sources must never run."""

import sys
from importlib import import_module

LOOP = """
from pathlib import Path
from barb.compiling import compiled
from its_numbers import FACTOR
from its_parts import part

@compiled(made_of=[Path(__file__).with_name("its_parts.py")])
def total():
    return FACTOR * part()
"""
PART = "from numba.extending import register_jitable\npart = register_jitable(lambda: {})"


def test_the_cache_is_used_until_a_part_or_a_number_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "its_loop.py").write_text(LOOP)

    def result_and_loads(factor, part):
        (tmp_path / "its_numbers.py").write_text(f"FACTOR = {factor}")
        (tmp_path / "its_parts.py").write_text(PART.format(part))
        total = import_module("its_loop").total
        found = total(), total.stats.cache_hits.total()
        for name in ("its_loop", "its_numbers", "its_parts"):
            del sys.modules[name]
        return found

    found = [result_and_loads(*sources) for sources in ((2, 3), (2, 3), (5, 3), (5, 7))]
    assert found == [(6, 0), (6, 1), (15, 0), (35, 0)]
