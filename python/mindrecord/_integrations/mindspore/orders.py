"""The rows that MindSpore's samplers give in each epoch. `MindDataset` has its own, which our engine knows.

Each function in `BY_SAMPLER` takes one of MindSpore's samplers, the number of rows that it picks from, and the seed.
"""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, NamedTuple

import mindspore.dataset as theirs
import numpy as np

from ..._native import Twister, stored_shuffle
from .corrections import Correction
from .facts import Declined

Rows = np.ndarray


class Order(NamedTuple):
    length: int
    # From the number of a pass, counted from 0, to its rows.
    rows: Callable[[int], Rows]
    varies: bool = False
    correction: Correction | None = None

    def picking(self, picks: Order) -> Order:
        """The rows at the positions that another order gives."""
        varies = self.varies or picks.varies
        return Order(
            picks.length, lambda epoch: self.rows(epoch)[picks.rows(epoch)], varies, self.correction or picks.correction
        )

    def first(self, count: int | None) -> Order:
        length = min(self.length, count or self.length)
        return self._replace(length=length, rows=lambda epoch: self.rows(epoch)[:length])


def twister(seed: int) -> Twister:
    return Twister(seed % 2**32)


class Reshuffled:
    """Rows that each epoch shuffles again, as the one before has left them."""

    def __init__(self, rows: Callable[[], Rows], shuffle: Callable[[Rows, int], Rows]) -> None:
        self._start = rows
        self._shuffle = shuffle
        self._lock = threading.Lock()
        self._epoch = -1
        self._rows = np.empty(0, np.int64)

    def __call__(self, epoch: int) -> Rows:
        with self._lock:
            if not 0 <= self._epoch <= epoch:
                self._epoch = -1
                self._rows = self._start()
            while self._epoch < epoch:
                self._epoch += 1
                self._rows = self._shuffle(self._rows, self._epoch)
            return self._rows


def _sequential(sampler: Any, rows: int, _: int) -> Order:
    start = sampler.start_index or 0
    if not 0 <= start < rows:
        raise Declined("its sampler starts outside the rows")
    return Order(rows - start, lambda _: np.arange(start, rows)).first(sampler.num_samples)


def shuffled(rows: int, seed: int) -> Order:
    return Order(
        rows, Reshuffled(lambda: np.arange(rows), lambda numbers, epoch: twister(seed + epoch).shuffled(numbers)), True
    )


def kept_apart(split: Order, seed: int) -> Order:
    """A split that keeps the rows of its first epoch, in another order in each later one."""
    first = functools.cache(lambda: split.rows(0))
    return Order(
        split.length,
        lambda epoch: twister(seed + epoch).shuffled(first()) if epoch else first(),
        True,
        Correction.SPLIT,
    )


def of_stored_split(rows: int, span: slice, seed: int, is_shuffled: bool, is_randomized: bool) -> Order:
    """A split of a `MindDataset`, which takes its span once and then shuffles only that, with another generator."""

    def shuffle(numbers: Rows, epoch: int) -> Rows:
        seeds = [seed + epoch + 1] * is_shuffled + [seed] * is_randomized
        return functools.reduce(
            lambda numbers, seed: numbers[stored_shuffle(len(numbers), seed % 2**32)], seeds, numbers
        )

    by_epoch = Reshuffled(
        lambda: shuffle(np.arange(rows), 0)[span], lambda numbers, epoch: shuffle(numbers, epoch) if epoch else numbers
    )
    return Order(len(range(rows)[span]), by_epoch, True)


def _random(sampler: Any, rows: int, seed: int) -> Order:
    length = min(rows, sampler.num_samples or rows)
    if not sampler.reshuffle_each_epoch:
        once = shuffled(rows, seed)
        return Order(rows, lambda _: once.rows(0)).first(length)
    if sampler.replacement:
        return Order(length, lambda epoch: twister(seed + epoch).below(rows, length), True)
    return shuffled(rows, seed).first(length)


def _distributed(sampler: Any, rows: int, _: int) -> Order:
    """Its seed is the one at its making, so that ranks without one agree."""
    shards = sampler.num_shards
    if not 0 <= sampler.shard_id < shards or sampler.offset > shards:
        raise Declined("its shard is not among the shards")
    if sampler.offset >= 0:
        positions = np.arange((sampler.shard_id - sampler.offset) % shards, rows, shards)
    else:
        positions = np.arange(sampler.shard_id, -(-rows // shards) * shards, shards) % rows
    if sampler.shuffle == theirs.Shuffle.FALSE:
        return Order(len(positions), lambda _: positions).first(sampler.num_samples)
    whole = shuffled(rows, sampler.seed + 1)
    return Order(len(positions), lambda epoch: whole.rows(epoch)[positions], True).first(sampler.num_samples)


def _subset(sampler: Any, rows: int, _: int) -> Order:
    indices = np.array(sampler.indices, np.int64)
    if not 0 < len(indices) <= rows or indices.max() >= rows or indices.min() < 0:
        raise Declined("its sampler names a row that there is not")
    return Order(len(indices), lambda _: indices).first(sampler.num_samples)


def _subset_random(sampler: Any, rows: int, seed: int) -> Order:
    listed = _subset(sampler, rows, seed)
    return Order(
        listed.length, Reshuffled(lambda: listed.rows(0), lambda numbers, _: twister(seed).shuffled(numbers)), True
    )


def _weighted(sampler: Any, rows: int, seed: int) -> Order:
    weights = np.array(sampler.weights, np.float64)
    length = min(rows, sampler.num_samples or rows)
    drawable = len(weights) if sampler.replacement else np.count_nonzero(weights)
    if len(weights) > rows or weights.min() < 0 or not weights.any() or (not sampler.replacement and length > drawable):
        raise Declined("its sampler's weights do not fit the rows")

    def with_replacement(epoch: int) -> Rows:
        ends = np.cumsum(weights / np.cumsum(weights)[-1])
        ends[-1] = 1
        return np.asarray(np.searchsorted(ends, twister(seed + epoch).fractions(length)))

    def by_race(epoch: int) -> Rows:
        with np.errstate(divide="ignore"):
            times = -np.log(1 - twister(seed + epoch).fractions(len(weights))) / weights
        return np.argsort(times, kind="stable")[:length]

    # MindSpore gives every epoch the seed of the first.
    return Order(length, with_replacement if sampler.replacement else by_race, True, Correction.SAME_SAMPLE)


BY_SAMPLER: dict[type, Callable[[Any, int, int], Order]] = {
    theirs.SequentialSampler: _sequential,
    theirs.RandomSampler: _random,
    theirs.DistributedSampler: _distributed,
    theirs.SubsetSampler: _subset,
    theirs.SubsetRandomSampler: _subset_random,
    theirs.WeightedRandomSampler: _weighted,
}
