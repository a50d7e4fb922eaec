"""How well figures are checked, on the model-labelled answers in answers/ (DEMO is synthetic).

Each answer is checked in a chat of its own result alone, and in chats that hold others too.
"""

import json
import random
import re
from collections import Counter
from pathlib import Path

from barb.assistant.checking import figures, unchecked
from barb.assistant.entries import Briefing, LogEntry, ToolRun, UserQuestion
from barb.contract.events import ToolCall

FOLDER = Path(__file__).with_name("answers")
RECORDED = json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))
RESULTS = RECORDED["results"]
CHAT_LENGTHS = (1, 5, len(RESULTS))
SHAPES = {
    "37": lambda draw: f"{draw.randint(10, 99)}",
    "37%": lambda draw: f"{draw.randint(10, 99)}%",
    "37.4%": lambda draw: f"{draw.uniform(10, 99):.1f}%",
    "374 points": lambda draw: f"{draw.randint(100, 999)} points",
    "$3,741": lambda draw: f"${draw.randint(1000, 9999):,}",
}

_LABEL = re.compile(r"\{\{(=?)(.*?)\}\}")


def chat(name: str, length: int, draw: random.Random) -> list[LogEntry]:
    entries: list[LogEntry] = [
        Briefing(text="", data_revision="", data=RECORDED["data"], point_value=20)
    ]
    for each in [*draw.sample(sorted(RESULTS.keys() - {name}), length - 1), name]:
        result = RESULTS[each]
        call = ToolCall(tool_name=result["tool"], input=result["input"], output=result["output"])
        entries += [UserQuestion(text=result["question"]), ToolRun(call=call)]
    return entries


def answers(file: str) -> list[tuple[str, str, dict[range, str]]]:
    """Each one's result, its text, and the places of its invented and worked-out figures."""
    found = []
    for part in (FOLDER / f"{file}.txt").read_text(encoding="utf-8").split("\n@@ ")[1:]:
        name, _, text = part.partition("\n")
        labels = {}
        while label := _LABEL.search(text):
            place = range(label.start(), label.start() + len(label[2]))
            labels[place] = "worked out" if label[1] else "invented"
            text = text[: label.start()] + label[2] + text[label.end() :]
        found.append((name, text, labels))
    return found


def measure(file: str, length: int) -> tuple[Counter[str], Counter[str]]:
    """How many figures of each kind are marked, and how many there are."""
    marked, total, draw = Counter[str](), Counter[str](), random.Random(0)
    for name, text, labels in answers(file):
        kinds = {at: kind for place, kind in labels.items() for at in place}
        total.update(labels.values())
        total["honest"] += sum(figure.at not in kinds for figure in figures(text))
        marked.update(kinds.get(f.at, "honest") for f in unchecked(text, chat(name, length, draw)))
    return marked, total


def caught_at_random(shape: str, length: int) -> float:
    """The share that is marked, of figures of this shape drawn at random."""
    draw, caught = random.Random(0), 0
    for name in RESULTS:
        text = "; ".join(SHAPES[shape](draw) for _ in range(40))
        caught += len(unchecked(text, chat(name, length, draw)))
    return caught / (40 * len(RESULTS))


def main() -> None:
    for file in ("practice", "round", "held_out"):
        print(f"{file}: {len(answers(file))} answers. Marked, by the results in the chat:")
        for length in CHAT_LENGTHS:
            marked, total = measure(file, length)
            shares = (
                f"{k} {marked[k]}/{n} ({marked[k] / n:.1%})" for k, n in sorted(total.items())
            )
            print(f"{length:4}  {', '.join(shares)}")
    print("Random figures that are marked:")
    for length in CHAT_LENGTHS:
        shares = (f"{shape}: {caught_at_random(shape, length):.0%}" for shape in SHAPES)
        print(f"{length:4}  {' | '.join(shares)}")


if __name__ == "__main__":
    main()
