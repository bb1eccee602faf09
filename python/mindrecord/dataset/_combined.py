"""Datasets that are made of several, and the parts of one."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Sequence

from .. import _native
from . import config
from ._context import Context
from ._dataset import Dataset, _listed
from ._pipeline import Pipeline
from ._sources import SampledDataset
from .samplers import DistributedSampler, Shuffle


class Zip(Dataset):
    """The columns of several datasets side by side."""

    def __init__(self, datasets: list[Dataset]) -> None:
        self._inputs = datasets

    def _plan(self, context: Context) -> _native.Plan:
        return _native.Plan.zip([dataset._plan(context) for dataset in self._inputs])


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Puts the columns of several datasets side by side, as far as the shortest goes."""
    listed = _listed(datasets)
    if len(listed) < 2:
        raise ValueError("zip needs at least two datasets")
    return Zip(listed)


class _Shardable(Dataset):
    """A dataset that is no source, but can be shared out among ranks."""

    _sampler: DistributedSampler | None = None

    def use_sampler(self, new_sampler: DistributedSampler) -> None:
        """Shards this dataset, in place."""
        if not isinstance(new_sampler, DistributedSampler):
            raise TypeError("this dataset takes only a DistributedSampler; give other samplers to its source")
        if new_sampler.num_samples or new_sampler.child_sampler is not None:
            raise ValueError("the DistributedSampler of this dataset can have neither num_samples nor a child")
        if super()._has_sharding():
            raise RuntimeError("the dataset is sharded already")
        self._sampler = new_sampler
        Pipeline._generation += 1

    add_sampler = use_sampler

    def _has_sharding(self) -> bool:
        return self._sampler is not None or super()._has_sharding()


class Concat(_Shardable):
    """The rows of several datasets in turn. Sharding it repeats no row."""

    def __init__(self, datasets: list[Dataset]) -> None:
        self._inputs = [part for dataset in datasets for part in self._parts(dataset)]

    @staticmethod
    def _parts(dataset: Dataset) -> Sequence[Pipeline]:
        return dataset._inputs if isinstance(dataset, Concat) and dataset._sampler is None else [dataset]

    def _plan(self, context: Context) -> _native.Plan:
        if self._sampler is None:
            return _native.Plan.concat([dataset._plan(context) for dataset in self._inputs])
        plans, dealt = [], 0
        for dataset in self._inputs:
            sampler = copy.copy(self._sampler)
            sampler.offset, size = dealt % sampler.num_shards, dataset.get_dataset_size()
            plans.append(self._share(dataset, size, sampler, context.unranked()))
            dealt += size
        return _native.Plan.concat(plans)

    @staticmethod
    def _share(dataset: Pipeline, size: int, sampler: DistributedSampler, context: Context) -> _native.Plan:
        if isinstance(dataset, SampledDataset) and dataset._takes_all_rows():
            sharded = copy.copy(dataset)
            sharded._sampler = sampler
            return sharded._plan(context)
        # The same blocks, of an order that is fixed so that all ranks agree on it.
        base, extra = divmod(size + sampler.offset, sampler.num_shards)
        start, end = (
            k * base + min(k, extra) - min(k, sampler.offset) for k in (sampler.shard_id, sampler.shard_id + 1)
        )
        return dataset._plan(context).part(size, [(start, end)], sampler.shuffle != Shuffle.FALSE, sampler._seed)


class Split(_Shardable):
    """One part of a dataset. It has the same rows in every epoch and, with the same seed, in every process."""

    def __init__(self, dataset: Dataset, total: int, rows: range, randomize: bool) -> None:
        self._inputs, self._total, self._rows, self._randomize = [dataset], total, rows, randomize
        self._seed = config.get_seed()

    def _plan(self, context: Context) -> _native.Plan:
        sampler, rows = self._sampler, self._rows
        count, rank, equal = (sampler.num_shards, sampler.shard_id, True) if sampler else context.rank or (1, 0, True)
        longest = -(-len(rows) // count)
        # A block that runs past the end wraps to the start.
        first = rank * longest % max(len(rows), 1) if equal else rank * longest
        blocks = [rows[first : first + longest], rows[: max(first + longest - len(rows), 0) if equal else 0]]
        ranges = [(block.start, block.stop) for block in blocks if block]
        return self._inputs[0]._plan(context.unranked()).part(self._total, ranges, self._randomize, self._seed)


def _counts(sizes: Sequence[int] | Sequence[float], total: int) -> list[int]:
    if all(isinstance(size, int) for size in sizes):
        if sum(sizes) != total:
            raise RuntimeError(f"the sizes add up to {sum(sizes)}, but the dataset has {total} rows")
        return [int(size) for size in sizes]
    counts = [round(size * total) for size in sizes]
    surplus = total - sum(counts)
    # The first part that can bear it makes up for the rounding.
    bearer = next((part for part, count in enumerate(counts) if count + surplus > 0), 0)
    counts[bearer] += surplus
    if min(counts) < 1:
        raise RuntimeError(f"a part of {total} rows would be empty; give it a larger fraction")
    return counts


def split(dataset: Dataset, sizes: Sequence[int] | Sequence[float], randomize: bool) -> tuple[Split, ...]:
    if not isinstance(sizes, (list, tuple)):
        raise TypeError(f"sizes must be a list of counts or of fractions, not {sizes!r}")
    counts = all(isinstance(size, int) and size > 0 for size in sizes)
    fractions = all(isinstance(size, float) and 0 < size <= 1 for size in sizes)
    if not sizes or not (counts or (fractions and math.isclose(sum(sizes), 1, abs_tol=1e-5))):
        raise ValueError(f"sizes must be counts above 0, or fractions that add up to 1, not {sizes!r}")
    if dataset._has_sharding():
        raise RuntimeError("a sharded dataset cannot be split; split first, then give each part a DistributedSampler")
    total = dataset.get_dataset_size()
    ends = list(itertools.accumulate(_counts(sizes, total)))
    return tuple(
        Split(dataset, total, range(ends[part - 1] if part else 0, end), randomize) for part, end in enumerate(ends)
    )
