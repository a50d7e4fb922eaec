"""Many conversations at once through `barb serve`: is any event lost, reordered or misdelivered?

The server is the real command in its own process, with the real engine on DEMO (synthetic).
Claude is the scripted API, which numbers each word and marks it with its conversation.
"""

import argparse
import asyncio
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from barb.contract.events import DataBlock, Done, Event, TextDelta
from barb_tui.remote import RemoteBackend
from harness.scripted_api import Call, Reply, ScriptedApi, last_question, tool_results

TOKEN = "token-for-the-benchmark"
WORDS = 100  # before the card, and again after it
SECONDS_A_WORD = 0.02
SWEEP = {
    "timeframe": "5m",
    "strategy": {"entry": "green", "direction": "long", "stop_loss": "{a}", "take_profit": "{b}"},
    "params": {"a": list(range(1, 101)), "b": list(range(1, 101))},
}


@dataclass
class Outcome:
    events: int
    seconds: float
    faults: list[str]


class Script:
    """Holds each answer until all have begun, so that they really are simultaneous."""

    def __init__(self, clients: int, delay: float) -> None:
        self._all_begun, self._delay = threading.Barrier(clients, timeout=120), delay

    def __call__(self, request: dict[str, Any]) -> Reply:
        label = last_question(request)
        if tool_results(request):
            return Reply("".join(words(label, "after")), delay=self._delay)
        self._all_begun.wait()
        call = Call("run_backtest", backtest(label))
        return Reply("".join(words(label, "before")), call, delay=self._delay)


def words(label: str, side: str) -> list[str]:
    return [f" {label}-{side}-{number}" for number in range(WORDS)]


def backtest(label: str) -> dict[str, Any]:
    stop = 10 + int(re.findall(r"\d+", label)[0])
    strategy = {"entry": "gap > 50", "direction": "short", "stop_loss": stop, "exit_bars": 1}
    return {"strategy": strategy, "title": label}


def fingerprint(event: Event) -> object:
    if isinstance(event, TextDelta):
        return event.delta
    return event.card["request"]["input"] if isinstance(event, DataBlock) else event.name


async def converse(url: str, token: str, client: int, turns: int) -> list[Outcome]:
    backend, outcomes = RemoteBackend(url, token), []
    conversation = await backend.create_conversation("DEMO")
    for turn in range(turns):
        label, started = f"client{client}.turn{turn}", time.perf_counter()
        events = [event async for event in backend.chat(conversation.id, label)]
        seconds = time.perf_counter() - started
        expected = [
            *([] if turn else ["title_update"]),
            *words(label, "before"),
            *("tool_start", "tool_end", backtest(label)),
            *words(label, "after"),
            *("done", "persist"),
        ]
        found = [fingerprint(event) for event in events if event.name != "tool_progress"]
        faults = [] if found == expected else [f"{label}: the events differ from the script"]
        saved = (await backend.messages(conversation.id))[-1]
        if not any(
            isinstance(event, Done) and (event.answer, event.data) == (saved.content, saved.data)
            for event in events
        ):
            faults.append(f"{label}: the saved answer differs from the streamed one")
        outcomes.append(Outcome(len(events), seconds, faults))
    await backend.close()
    return outcomes


async def crowd(url: str, token: str, clients: int, turns: int) -> list[Outcome]:
    talks = await asyncio.gather(*(converse(url, token, n, turns) for n in range(clients)))
    return [outcome for talk in talks for outcome in talk]


async def beside_a_sweep(url: str) -> list[Outcome]:
    """One answer, while another client runs sweeps from before its start until after its end."""
    backend, begun = RemoteBackend(url, TOKEN), asyncio.Event()
    conversation = await backend.create_conversation("DEMO")

    async def sweep() -> None:
        while True:
            await backend.run_tool(conversation.id, "sweep_backtest", SWEEP, lambda *_: begun.set())

    async with asyncio.TaskGroup() as group:
        sweeping = group.create_task(sweep())
        await begun.wait()
        outcomes = await converse(url, TOKEN, client=0, turns=1)
        sweeping.cancel()
    await backend.close()
    return outcomes


@contextmanager
def barb_serve(api: ScriptedApi) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as home:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("ANTHROPIC_")}
        environment |= {"BARB_HOME": home, "BARB_TOKEN": TOKEN}
        environment |= {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": api.KEY}
        command = [sys.executable, "-c", "from barb.cli.main import main; main()"]
        with subprocess.Popen(
            [*command, "serve", "--port=0"], env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    with ScriptedApi() as api, barb_serve(api) as url:

        def run(clients: int, turns: int) -> list[Outcome]:
            api.fallback = Script(clients, SECONDS_A_WORD)
            return asyncio.run(crowd(url, TOKEN, clients, turns))

        run(1, 1)  # loads the engine and the SDK
        alone, together = run(1, options.turns), run(options.clients, options.turns)
        api.fallback = Script(1, SECONDS_A_WORD)
        (beside,) = asyncio.run(beside_a_sweep(url))
    faults = [fault for o in [*alone, *together, beside] for fault in o.faults] + api.rejections
    single, median = (statistics.median(o.seconds for o in group) for group in (alone, together))
    print(f"{options.clients} conversations at once, {len(together)} answers with a backtest each")
    print(f"{sum(outcome.events for outcome in together):,} events checked, {len(faults)} faults")
    print(f"Median answer: {median:.2f} s, {median / single:.2f} times one alone ({single:.2f} s)")
    print(f"Beside a sweep of 10,000 variants: {beside.seconds / single:.2f} times one alone")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
