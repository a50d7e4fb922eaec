"""Sends seeded bursts of keys, clicks, pastes and resizes to the real app in a pseudo-terminal.

    python -m harness.monkey                      # 50,000 keys over ten seeds
    python -m harness.monkey --keys 5000 --seed 3
    python -m harness.monkey --keys 1000 --seed 3 --about review trades

After every burst the app must still answer. It runs on DEMO with scripted replies, in a temporary
home, behind `harness.fence`. A seed fixes what is sent, but not how it falls in time.
"""

import argparse
import base64
import hashlib
import os
import random
import re
import resource
import shutil
import signal
import sys
import time
from collections import Counter, deque
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.fence import STACKS
from harness.scripted_api import ScriptedApi, by_keyword
from harness.terminal import PATIENCE_SECONDS, Pty

ROOT = Path(__file__).resolve().parent.parent
ESCAPE, TAB, ENTER, END, PROBE = "\x1b", "\t", "\r", "\x1b[F", "\x1b[24~"
UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")
FUNCTION_KEYS = [f"\x1bO{letter}" for letter in "PQRS"] + [f"\x1b[{n}~" for n in (15, 17, 18, 19)]
MOVES = [f"\x1b[{end}" for end in ("Z", "H", "F", "5~", "6~", "3~")]  # Shift+Tab, Home, End, ...
MOVES += [f"\x1b[1;{end}" for end in ("5H", "5F", "3A", "3B", "2D")]  # with Ctrl, Alt or Shift
CONTROLS = [chr(ord(letter) - 96) for letter in "acdejklnoprstuvwxyz"] + ["\x7f"]
KEYS = [ESCAPE, TAB, ENTER] * 12 + [UP, DOWN, RIGHT, LEFT] * 5 + [*"sexctoqnpzlkr/+- "] * 2
KEYS += FUNCTION_KEYS + MOVES * 2 + CONTROLS + [*"abdfghimuvwy0123456789.,>=*()[]'\"\\~é漢"]

BACKTEST = '/backtest short "gap > 30" --stop-loss 20 --exit-target "prev(close)" --period 2024-03'
LINES = [
    BACKTEST,
    '/backtest long "red" --exit-bars 2 --period 2024-06',
    '/sweep long "red" --exit-bars {n} --param n=1,2,3 --period 2024-06',
    '/query --map dow="dayofweek()" --group-by dow --select "mean(range)"',
    "/query --sort range --limit 30",
    '/challenge long "red" --exit-bars 1 --target 3000 --drawdown 2000 --period 2024',
    '/scan long "red" --exit-bars 2 --symbols DEMO --period 2024-06',
    *("/save", "/playbook", "/playbook fade 2", "/key", "/events"),
    *("/backtest", "/query", "/compare", "/chart", "/chart 2024-03-15", "/theme", "/chats"),
    *("/export", "/copy card", "/open nothing.json", "/import bars.csv --symbol MINE"),
    '/chart next "ema(close, 9)"',
    *("/today", '/today --at "2024-11-14 09:15"', "/report", "/report gap-fill --period 2024"),
    *("/review", "/review --stop-loss 20 --take-profit 2R", '/review --group-by "hour()"'),
    *("/portfolio", "/portfolio --weight 1 --deposit 500 --timeframe monthly --period 2024"),
    *("/trades", "/trades fills.csv", "/trades export out.csv", "/trades remove --all"),
    *("/remove MINE", "/remove MINE --undo", "/rolls DEMO"),
    "/fetch BTCUSDT --source binance",
    *("Fade the gaps", "By weekday", "A long one", "A mistake", "Break it", "Refuse", "Full"),
]
# From a card: its pages, a row's chart, its rules, its tool's keys, and its export as a picture.
CARD_KEYS = [[ENTER], ["t", ENTER], [ENTER, "t", ENTER], ["k", ENTER], ["x", END, ENTER]]
CARD_KEYS += [[key] for key in "rexcpk"]
PASTES = ["\x1b[31ma red line\x1b[0m\rand a second one, which is a good deal longer\r", "", "[/x]"]
SIZES = [(80, 24), (80, 24), (100, 30), (60, 20), (140, 45), (30, 8), (8, 3)]
BURSTS_A_ROUND = 15
_ANSWER = re.compile(rb"\x1b\]52;c;b246([^\x07]+)\x07")  # b246 is "on:" in base 64


class Fault(Exception):
    """The app froze, crashed, or reported a fault of its own."""


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Monkey:
    def __init__(self, seed, folder, api, lines=LINES):
        self.sent = 0
        self.screens, self.tools = Counter(), Counter()
        self.longest_wait = 0
        self._dice = random.Random(seed)
        self._lines = cycle(self._dice.sample(lines, len(lines)))
        self._recent = deque(maxlen=6)
        self._size = SIZES[0]
        self._environment = _new_home(Path(folder), api)

    def play(self, keys):
        """It starts the app again whenever it happens to quit it."""
        while self.sent < keys:
            command = sys.executable, "-m", "harness.fence", "--continue"
            with Pty(*command, size=SIZES[0], **self._environment) as self._terminal:
                try:
                    self._terminal.expect("help")
                    while self.sent < keys:
                        self._round(keys)
                except EOFError as last_words:
                    if self._terminal.exit_code() != 0:
                        raise self._fault(f"It crashed:\n{last_words}") from None

    def _round(self, keys):
        self._back_to_the_prompt()
        self._send([pasted(BACKTEST), ENTER])
        self._rest()
        if self._dice.random() < 0.3:  # so that the playbook has something in it
            self._send([pasted(f"/save fade {self._dice.randint(1, 3)} --replace"), ENTER])
            self._rest()
        self._send([pasted(next(self._lines)), ENTER])
        if self._dice.random() < 0.7:  # or else the keys meet the work in mid-course
            self._rest()
            self._send([TAB, *self._dice.choice(CARD_KEYS[:5])])
        for _ in range(BURSTS_A_ROUND):
            if self.sent < keys:
                self._burst()
        self._back_to_the_prompt()

    def _burst(self):
        dice, keys = self._dice, []
        for _ in range(dice.choice([1, 2, 2, 3, 5, 8, 20])):
            keys += self._gesture()
        self.sent += len(keys)
        if dice.random() < 0.03:
            self._resize(dice.choice(SIZES))
        self._send(keys)
        if dice.random() < 0.2:
            self._listen(dice.choice([0.05, 0.15, 0.4]))

    def _gesture(self):
        dice = self._dice
        luck, key = dice.random(), dice.choice(KEYS)
        if luck < 0.015:
            return [ESCAPE, "\x03", pasted(dice.choice(LINES)), ENTER]
        if luck < 0.02:
            return [pasted(dice.choice(PASTES))]
        if luck < 0.05:
            return [TAB, *dice.choice(CARD_KEYS)]
        if luck < 0.11:
            return self._mouse()
        return [key] * (2 if luck < 0.2 else 1)

    def _mouse(self):
        dice, (width, height) = self._dice, self._size
        here, there = (f"{dice.randint(1, width)};{dice.randint(1, height)}" for _ in range(2))
        click, wheel = f"\x1b[<0;{here}M\x1b[<0;{here}m", f"\x1b[<{dice.choice([64, 65])};{here}M"
        drag = f"\x1b[<0;{here}M\x1b[<32;{there}M\x1b[<0;{there}m"
        return dice.choice([[click], [click], [click, click], [wheel] * 3, [drag]])

    def _resize(self, size):
        self._size = size
        self._recent.append(size)
        self._terminal.resize(size)

    def _send(self, keys):
        """Returns the name of the screen that answered afterwards."""
        self._recent.append(keys)
        self._listen(0)
        self._terminal.output = b""
        self._terminal.type("".join(keys))
        sent_at = time.monotonic()
        for _ in range(PATIENCE_SECONDS // 5):  # one may be lost with a widget that an answer ends
            self._terminal.type(PROBE)
            if answer := self._listen(5, _ANSWER):
                screen, _, tool = base64.b64decode(answer[1]).decode().partition(" ")
                self.screens[screen] += len(keys)
                self.tools[tool or "no card"] += len(keys)
                self.longest_wait = max(self.longest_wait, time.monotonic() - sent_at)
                return screen
        raise self._fault(f"It no longer answers keys. {self._whereabouts()}")

    def _whereabouts(self):
        """Tells an app that waits or spins for good from one that a busy machine holds up."""
        self._terminal.process.send_signal(signal.SIGUSR1)
        self._listen(5)
        stacks = Path(self._environment["HOME"], STACKS).read_text()
        return f"The machine's load is {os.getloadavg()[0]:.1f}. Its threads and tasks:\n{stacks}"

    def _listen(self, seconds, wanted=None):
        deadline, found = time.monotonic() + seconds, None
        while not found and self._terminal.read(max(deadline - time.monotonic(), 0)):
            found = wanted and wanted.search(self._terminal.output)
        if b"fault of its own" in self._terminal.output:
            raise self._fault(self._terminal.text().partition("fault of its own")[2][:300])
        return found

    def _rest(self):
        """Until the work in hand is done, when the spinner stops and nothing more is drawn."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._terminal.read(0.6) and time.monotonic() < deadline:
            pass

    def _back_to_the_prompt(self):
        """As a user would check: Escape leads back, and then what is typed shows."""
        if self._size not in SIZES[:4]:
            self._resize(SIZES[0])
        for _ in range(50):
            if self._send([ESCAPE]) != "ChatScreen":
                continue
            self._send([ESCAPE, ESCAPE, "\x03", "\x03", "Ж"])
            if "Ж" in self._terminal.text() or self._listen(5, re.compile("Ж".encode())):
                self._send(["\x7f"])
                return
        raise self._fault("Escape doesn't lead back to a prompt that can be typed in.")

    def _fault(self, what):
        recent = "\n".join(map(repr, self._recent))
        return Fault(f"After {self.sent:,} keys. {what}\nThe last bursts and sizes:\n{recent}")


def _new_home(home, api):
    """Returns the environment of an app that lives there."""
    shutil.rmtree(home / "barb", ignore_errors=True)
    days = "".join(f"2024-03-{day},100,102,99,101,5\n" for day in (11, 12, 13, 14, 15))
    (home / "bars.csv").write_text(f"date,open,high,low,close,volume\n{days}")
    fills = "2024-03-12T14:00Z,DEMO,buy,1,17000\n2024-03-12T14:30Z,DEMO,sell,1,17010\n"
    (home / "fills.csv").write_text(f"time,symbol,side,quantity,price\n{fills}")
    for compiled in ROOT.glob("barb/**/__pycache__/*.nb[ic]"):  # spares compiling it all again
        package = compiled.parent.parent
        copy = home / "numba" / f"{package.name}_{hashlib.sha1(bytes(package)).hexdigest()}"
        copy.mkdir(parents=True, exist_ok=True)
        if not (copy / compiled.name).exists():
            shutil.copy(compiled, copy)
    return {
        **dict.fromkeys(["HOME", "TMPDIR"], str(home)),
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "BARB_BINANCE_URL"], api.url),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], "*"),
        "ANTHROPIC_API_KEY": api.KEY,
        "BARB_HOME": str(home / "barb"),
        "NUMBA_CACHE_DIR": str(home / "numba"),
        "PYTHONPATH": str(ROOT),
        "TEXTUAL_FPS": "15",  # drawing is most of the cost
    }


def scripted_api():
    return ScriptedApi(fallback=partial(by_keyword, delay=0.002))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keys", type=int, default=50_000, help="in all, shared among the seeds")
    parser.add_argument("--seed", type=int, nargs="+", default=range(10))
    parser.add_argument("--about", nargs="+", default=[""], help="only lines with such a word")
    options, faults = parser.parse_args(), 0
    lines = [line for line in LINES if any(word in line for word in options.about)]
    if not lines:
        parser.error("none of the monkey's lines has such a word")
    with TemporaryDirectory() as folder:
        for seed in options.seed:
            with scripted_api() as api:
                monkey = Monkey(seed, folder, api, lines)
                try:
                    monkey.play(options.keys // len(options.seed))
                except Fault as fault:
                    faults += 1
                    print(f"Seed {seed}: FAULT. {fault}")
            print(f"Seed {seed}: {monkey.sent:,} keys; longest wait {monkey.longest_wait:.1f} s.")
            for where, counts in (("on", monkey.screens), ("after", monkey.tools)):
                listed = ", ".join(f"{name} {n:,}" for name, n in counts.most_common())
                print(f"  Bursts ended {where} {listed}", flush=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Faults: {faults}. The app used {used.ru_utime + used.ru_stime:,.0f} s of CPU.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
