"""The base of every source whose rows can be read by number."""

from __future__ import annotations

import copy

from ..._base import checks
from .._dataset import Dataset
from .._nodes.node import Node
from .._nodes.source import PartialSample, Sampled
from ..samplers import DistributedSampler, RandomSampler, Sampler, SequentialSampler, Shuffle, _as_sampler, _level


def choose_sampler(
    num_samples: int | None, shuffle: object, sampler: object, num_shards: int | None, shard_id: int | None
) -> Sampler:
    """The sampler that the usual arguments of a source stand for."""
    limit, level = checks.optional_integer("num_samples", num_samples) or None, _level(shuffle)
    checks.optional_integer("num_shards", num_shards, 1)
    checks.optional_integer("shard_id", shard_id, 0)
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
    if level == Shuffle.PARTIAL and limit is not None:
        return PartialSample(False, limit, level)
    return RandomSampler(limit is not None, limit, level)


class SampledDataset(Dataset):
    """A source whose order, sharding and resuming are arithmetic on row numbers."""

    _node: Sampled

    def use_sampler(self, new_sampler: Sampler) -> None:
        """Replaces the sampler, in place."""
        self._node.sampler = _as_sampler(new_sampler)
        Node.generation += 1

    def add_sampler(self, new_sampler: Sampler) -> None:
        """Puts a sampler after the present one, in place."""
        added = copy.copy(_as_sampler(new_sampler))
        added.add_child(self._node.sampler)
        self.use_sampler(added)
