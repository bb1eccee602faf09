"""The rows of a source that MindSpore's `split` has cut up with a chain of samplers."""

from __future__ import annotations

import json
import threading

import numpy as np

from ..._native import sampled_rows, stored_shuffle
from ...dataset.samplers import Sampler, SamplerSpec, _ByEpoch

Rows = np.ndarray


def of_indexed(samplers: list[SamplerSpec], rows: int, seed: int, seed_of_later: int | None) -> Sampler:
    """The rows that the samplers give in their first epoch. With a seed for them, later epochs have another order."""
    first = sampled_rows(json.dumps(samplers), rows, seed, 0)

    def of_epoch(epoch: int) -> Rows:
        if epoch == 0 or seed_of_later is None:
            return np.asarray(first)
        shuffled = json.dumps([{"shuffled": "global"}])
        return np.asarray(first[sampled_rows(shuffled, len(first), (seed_of_later + epoch) % 2**32, 0)])

    return _ByEpoch(len(first), of_epoch)


class _Stored:
    """A split of a `MindDataset`, which takes its span once and then shuffles only that, again in each epoch."""

    def __init__(self, rows: int, span: slice, seed: int, is_shuffled: bool, is_randomized: bool) -> None:
        self._total = rows
        self._span = span
        self._seed = seed
        self._is_shuffled = is_shuffled
        self._is_randomized = is_randomized
        self._lock = threading.Lock()
        self._epoch = -1
        self._rows = np.empty(0, np.int64)

    def _shuffled(self, numbers: Rows, epoch: int) -> Rows:
        for seed in [self._seed + epoch + 1] * self._is_shuffled + [self._seed] * self._is_randomized:
            numbers = numbers[stored_shuffle(len(numbers), seed % 2**32)]
        return numbers

    def __call__(self, epoch: int) -> Rows:
        with self._lock:
            if not 0 <= self._epoch <= epoch:
                self._epoch = 0
                self._rows = self._shuffled(np.arange(self._total), 0)[self._span]
            while self._epoch < epoch:
                self._epoch += 1
                self._rows = self._shuffled(self._rows, self._epoch)
            return self._rows


def of_stored(rows: int, span: slice, seed: int, is_shuffled: bool, is_randomized: bool) -> Sampler:
    return _ByEpoch(len(range(rows)[span]), _Stored(rows, span, seed, is_shuffled, is_randomized))
