"""Which samples make up each step of an epoch."""

from collections.abc import Sequence

import numpy as np

BUCKET_BATCHES = 16
"""Length buckets sort this many batches' worth of shuffled samples at a time."""


def shuffled_batches(
    lengths: Sequence[int], size: int, buckets: bool, rng: np.random.Generator
) -> list[list[int]]:
    """Every sample's index once, given each sample's length."""
    order = rng.permutation(len(lengths)).tolist()
    if buckets:
        span = size * BUCKET_BATCHES
        pools = (order[start : start + span] for start in range(0, len(order), span))
        order = [index for pool in pools for index in sorted(pool, key=lengths.__getitem__)]
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def one_of_each(clips: Sequence[int], rng: np.random.Generator) -> list[int]:
    """One random sample of each clip, given each sample's clip."""
    return sorted(
        {clips[sample]: sample for sample in rng.permutation(len(clips)).tolist()}.values()
    )
