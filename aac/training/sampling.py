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


def weighted(weights: Sequence[float], rng: np.random.Generator) -> list[int]:
    """Each index as often as its weight, rounded up or down at random. The total never varies."""
    if all(weight == 1 for weight in weights):
        return list(range(len(weights)))
    order = rng.permutation(len(weights))
    totals = np.ceil(np.asarray(weights)[order].cumsum().round(6)).astype(int)
    return np.repeat(order, np.diff(totals, prepend=0)).tolist()


def one_of_each(clips: Sequence[int], rng: np.random.Generator) -> list[int]:
    """One random sample of each clip, given each sample's clip."""
    return sorted(
        {clips[sample]: sample for sample in rng.permutation(len(clips)).tolist()}.values()
    )
