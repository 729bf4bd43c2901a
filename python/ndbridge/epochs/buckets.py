"""Puts rows of like length into one batch: see docs/architecture.md for the order."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import offsets_of, positions
from ..read.hashing import hash_of, permutation
from .order import epoch_key
from .settings import BatchSettings
from .steps import Share, Steps


@dataclass(frozen=True)
class Pool:
    """Steps of one rank, among which its rows change places."""

    key: int | None
    firsts: Array  # the first position of each step
    sizes: Array

    @property
    def bounds(self) -> tuple[int, int]:
        return int(self.firsts[0]), int(self.firsts[-1] + self.sizes[-1])

    @property
    def positions(self) -> Array:
        return positions(self.firsts, self.sizes)

    def arranged(self, lengths: Array) -> Array:
        """For each of its positions, which of the rows with these lengths goes there."""
        narrow = lengths.astype(np.min_scalar_type(lengths.max()))  # which sorts far faster
        by_length = narrow.argsort(kind="stable")
        if self.key is None:
            return by_length
        turns, starts = permutation(self.key, len(self.sizes)), np.empty_like(self.sizes)
        starts[turns] = offsets_of(self.sizes[turns])[:-1]
        return by_length.take(positions(starts, self.sizes))


def pool_at(position: int, plan: BatchSettings, window: int) -> Pool:
    """The pool that holds a position. Pools count from the epoch's start, even after a resume."""
    steps = Steps(plan.at(plan.epoch, 0))
    total = len(steps)
    count = min(-(-plan.rows // window), total)
    pools = range(count)
    number = bisect_right(pools, position, key=lambda n: steps.span(n * total // count)[0]) - 1
    own = range(number * total // count, (number + 1) * total // count)
    key = None  # the same on all ranks, so that their batches of one step are alike in length
    if plan.seed is not None:
        key = hash_of(hash_of(epoch_key(plan.seed, plan.epoch), 3), number)
    return Pool(key, *Share(steps, own).spans(0, len(own)))
