"""The base of every source whose rows can be read by number."""

from __future__ import annotations

import abc
import contextlib
import copy
from collections.abc import Sequence
from typing import Any

from .. import _native
from . import _checks
from ._context import Context, default_workers
from ._dataset import Dataset
from ._pipeline import Pipeline
from .samplers import (
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    Shuffle,
    _as_sampler,
    _encode,
    _level,
)


def choose_sampler(
    num_samples: int | None, shuffle: object, sampler: object, num_shards: int | None, shard_id: int | None
) -> Sampler:
    """The sampler that the usual arguments of a source stand for."""
    limit, level = _checks.optional_integer("num_samples", num_samples) or None, _level(shuffle)
    _checks.optional_integer("num_shards", num_shards, 1)
    _checks.optional_integer("shard_id", shard_id, 0)
    if sampler is not None:
        if any(argument is not None for argument in (num_samples, shuffle, num_shards, shard_id)):
            raise RuntimeError("a sampler replaces shuffle, num_samples, num_shards and shard_id; leave them out")
        return _as_sampler(sampler)
    if num_shards is not None and shard_id is not None:
        return DistributedSampler(num_shards, shard_id, level, limit)
    if num_shards is not None or shard_id is not None:
        raise RuntimeError("num_shards and shard_id go together; give both")
    if level == Shuffle.FALSE:
        return SequentialSampler(num_samples=limit)
    return RandomSampler(limit is not None, limit, level)


class SampledDataset(Dataset):
    """A source whose order, sharding and resuming are arithmetic on row numbers."""

    # How a sharded source deals out its rows, and whether short shards wrap.
    _share = "strided"
    _equal = True
    # The rows that a shuffle keeps together.
    _block: int | None = None
    _opened: _native.Source | None = None

    def __init__(
        self,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        self._workers = _checks.workers(num_parallel_workers)
        self._sampler = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)

    @abc.abstractmethod
    def _open(self) -> _native.Source:
        """Opens the rows. It is called on first use, and again after pickling."""

    def _source(self, context: Context) -> _native.Source:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_opened": None}

    def _count_rows(self) -> int:
        return sum(self._source(Context(0, processes=False)).files())

    def _class_values(self, column: str) -> Sequence[Any]:
        """One column of every row, in stored order."""
        plan = _native.Plan.from_source(self._source(Context(0, processes=False)), []).project([column])
        with contextlib.closing(_native.Loader(plan, 0, 1, False, None)) as loader:
            return [value.item() for (value,) in iter(loader.next, None)]

    def _has_sharding(self) -> bool:
        return any(isinstance(sampler, DistributedSampler) for sampler in self._sampler._chain())

    def _takes_all_rows(self) -> bool:
        """Whether the sampler gives every row once, so that sharding can take its place."""
        sampler = self._sampler
        if sampler.num_samples or sampler.child_sampler is not None:
            return False
        in_order = isinstance(sampler, SequentialSampler) and sampler.start_index == 0
        return in_order or (isinstance(sampler, RandomSampler) and not sampler.replacement)

    def _samplers(self, context: Context) -> list[Sampler]:
        chain = self._sampler._chain()
        if context.rank is None or self._has_sharding():
            return chain
        count, rank, equal = context.rank
        replaces = self._takes_all_rows()
        sharding = DistributedSampler(count, rank, getattr(self._sampler, "shuffle", False) if replaces else False)
        sharding._equal, sharding._seed = equal, context.seed
        return [sharding] if replaces else [*chain, sharding]

    def _plan(self, context: Context) -> _native.Plan:
        steps = [step for sampler in self._samplers(context) for step in sampler._steps(self)]
        plan = _native.Plan.from_source(self._source(context), _encode(steps))
        return plan.with_workers(default_workers(self._workers))

    def use_sampler(self, new_sampler: Sampler) -> None:
        """Replaces the sampler, in place."""
        self._sampler = _as_sampler(new_sampler)
        Pipeline._generation += 1

    def add_sampler(self, new_sampler: Sampler) -> None:
        """Puts a sampler after the present one, in place."""
        added = copy.copy(_as_sampler(new_sampler))
        added.add_child(self._sampler)
        self.use_sampler(added)
