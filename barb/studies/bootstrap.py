"""The circular block bootstrap. It draws runs of trades or days, since losses come in runs."""

import math
from collections.abc import Sequence

import numpy as np

from barb.market.bars import Ints

Seed = int | Sequence[int]


def block_length(count: int) -> int:
    return round(math.pow(count, 1 / 3))


def block_starts(count: int, shape: tuple[int, int], seed: Seed) -> Ints:
    return np.random.default_rng(seed).integers(count, size=shape)


def resample(count: int, samples: int, blocks: int, seed: Seed) -> Ints:
    """For each sample, the places of its blocks one after another."""
    starts = block_starts(count, (samples, blocks), seed)
    return (starts[..., None] + np.arange(block_length(count))).reshape(samples, -1) % count
