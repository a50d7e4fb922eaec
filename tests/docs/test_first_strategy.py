"""Runs the page's commands in order, as a new trader would."""

import re
import shlex
from pathlib import Path

from tests.cli.running import barb

PAGE = (Path(__file__).parents[2] / "docs/first-strategy.md").read_text(encoding="utf-8")


def test_the_steps_find_no_edge_in_a_random_walk_and_leave_a_saved_strategy(capsys):
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, flags=re.S)).replace("\\\n", " ")
    commands = [shlex.split(line)[1:] for line in script.splitlines()]
    ran = {words[0]: barb(capsys, *words) for words in commands}
    assert [step.code for step in ran.values()] == [0] * 6
    assert "luck" in ran["query"].out
    assert "on 4 MNQ" in ran["backtest"].out
    assert "On unseen days" in ran["sweep"].out
    assert "No edge shown" in ran["stress"].out
    assert "no better than" in ran["challenge"].out
    assert ran["playbook"].out.startswith("Gap fade · DEMO, saved through 2024-12-31")
