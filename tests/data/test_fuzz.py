"""Whatever a file holds, an import ends in sound bars or in a clear error."""

import gzip
import os
import random
import shutil

import numpy as np
import pandas as pd
import pytest

from barb.errors import BarbError
from barb.market.store import Store
from barb.settings import Settings
from tests.data.samples import run, steps

ROUNDS = int(os.environ.get("BARB_FUZZ_ROUNDS", "20"))

MINUTES = steps(pd.date_range("2024-11-03 00:00", periods=12, freq="15min"))
DAYS = steps(pd.bdate_range("2024-03-11", periods=8))
SEEDS = {
    "zoned": MINUTES.tz_localize("UTC").to_csv().encode(),
    "european": MINUTES.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M").encode(),
    "bare": DAYS.to_csv(header=False, date_format="%m/%d/%y").encode(),
    "epoch": MINUTES.set_axis(MINUTES.index.astype(int)).to_csv(sep="\t").encode(),
    "contracts": pd.concat([DAYS.assign(symbol="NQH4"), DAYS.assign(symbol="NQM4", volume=20)])
    .to_csv()
    .encode(),
    "parquet": DAYS.to_parquet(),
}
PIECES = [
    *(b",", b";", b'"', b"\n", b"\r", b"\t", b" ", b"-", b":", b".", b"/", b"\0", b"\xff", b"0"),
    *(b"NaN", b"inf", b"1e999", b"-1e300", b"9" * 25, b"1900", b"9999", b"+99:00", b" PM", b"Z"),
    *(b"open", b"time", b"\x1b[31m", "²٣．€".encode(), b"NQZ9", b"24:00"),
]
FLAGS = [[], [], ["--stamp", "close"], ["--tz", "America/Chicago"], ["--date-order", "dmy"]]


def mutated(content, chance):
    for _ in range(chance.randint(1, 4)):
        at, length = chance.randrange(len(content) + 1), chance.choice([0, 1, 1, 4, 40, 4_000])
        piece = chance.choice([*PIECES, b"", content[at // 2 : at]])
        if chance.random() < 0.25:
            content = content.replace(content[at : at + chance.randint(1, 4)] or b"?", piece[:9])
        else:
            content = content[:at] + piece + content[at + length :]
    return gzip.compress(content) if chance.random() < 0.05 else content


@pytest.mark.parametrize("seed", SEEDS)
def test_mutated_files(tmp_path, home, seed):
    imported = 0
    for number in range(ROUNDS):
        chance = random.Random(f"{seed} {number}")
        if chance.random() < 0.7:
            shutil.rmtree(home, ignore_errors=True)
        symbol = chance.choice(["X", "NQ", "EURUSD"])
        (tmp_path / "file").write_bytes(mutated(SEEDS[seed], chance))
        try:
            said = run("import", tmp_path / "file", "--symbol", symbol, *chance.choice(FLAGS))
        except BarbError as error:
            said = str(error).replace("\n", "\0")
        else:
            imported += 1
            for history in Store(Settings()).load(symbol).histories:
                bars = history.bars
                assert (np.diff(bars.time) > 0).all(), number
                assert np.isfinite(bars.high - bars.low).all(), number
                assert ((bars.low <= bars.close) & (bars.close <= bars.high)).all(), number
        assert said.replace("\n", "").isprintable(), number
    assert imported or seed == "parquet"
