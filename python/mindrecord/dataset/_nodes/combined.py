"""Nodes that are made of several, and the parts of one."""

from __future__ import annotations

import copy
import itertools
import json
import math
from collections.abc import Sequence

from ... import _native
from ..._base.text import call_text
from .. import config
from .._runtime.context import Context
from ..samplers import DistributedSampler, Shuffle
from .node import Node
from .source import Sampled


class Zip(Node):
    def __init__(self, inputs: list[Node]) -> None:
        self.inputs = inputs

    def plan(self, context: Context) -> _native.Plan:
        return _native.Plan.zip([node.plan(context) for node in self.inputs])

    def describe(self) -> str:
        return "zip"


class Shardable(Node):
    """A node that is no source, but takes a `DistributedSampler`."""

    sampler: DistributedSampler | None = None

    def use_sampler(self, sampler: DistributedSampler) -> None:
        if not isinstance(sampler, DistributedSampler):
            raise TypeError("this dataset takes only a DistributedSampler; give other samplers to its source")
        if sampler.num_samples or sampler.child_sampler is not None:
            raise ValueError("the DistributedSampler of this dataset can have neither num_samples nor a child")
        if super().has_sharding():
            raise RuntimeError("the dataset is sharded already")
        self.sampler = sampler
        Node.generation += 1

    def has_sharding(self) -> bool:
        return self.sampler is not None or super().has_sharding()


class Concat(Shardable):
    def __init__(self, inputs: list[Node]) -> None:
        self.inputs = [part for node in inputs for part in self._parts(node)]

    @staticmethod
    def _parts(node: Node) -> Sequence[Node]:
        return node.inputs if isinstance(node, Concat) and node.sampler is None else [node]

    def plan(self, context: Context) -> _native.Plan:
        if self.sampler is None:
            return _native.Plan.concat([node.plan(context) for node in self.inputs])
        plans = [(self._sampled(node, self.sampler).plan(context.unranked()), node.count()) for node in self.inputs]
        return _native.Plan.concat_sharded(plans, json.dumps(self.sampler._sharding()))

    @staticmethod
    def _sampled(node: Node, sampler: DistributedSampler) -> Node:
        """A source that gives all its rows takes the sampler in place of its own, as in MindSpore."""
        if not (isinstance(node, Sampled) and node.takes_all_rows()):
            return node
        sharded = copy.copy(node)
        sharded.sampler = copy.copy(sampler)
        return sharded

    def describe(self) -> str:
        return "concat" if self.sampler is None else call_text("concat", sampler=self.sampler)


class Split(Shardable):
    def __init__(self, whole: Node, total: int, rows: tuple[int, int], randomize: bool) -> None:
        self.inputs, self._total, self._rows, self._randomize = [whole], total, rows, randomize
        self._seed = config.get_seed()

    def plan(self, context: Context) -> _native.Plan:
        sampler, sharding = self.sampler or context.sampler(self._randomize), None
        if sampler is not None:
            # The first release gave a rank the same rows in every epoch.
            fixed = sampler.shuffle == Shuffle.FALSE or context.is_first_release()
            shuffle = Shuffle.FALSE if fixed else sampler.shuffle
            sharding = json.dumps(sampler._sharding(shuffle=shuffle.value, share="blocks"))
        whole = self.inputs[0].plan(context.unranked())
        return whole.part(self._total, self._rows, self._randomize, self._seed, sharding)

    def describe(self) -> str:
        return call_text("split", rows=range(*self._rows), randomize=self._randomize, sampler=self.sampler)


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


def split(whole: Node, sizes: Sequence[int] | Sequence[float], randomize: bool) -> list[Split]:
    if not isinstance(sizes, (list, tuple)):
        raise TypeError(f"sizes must be a list of counts or of fractions, not {sizes!r}")
    counts = all(isinstance(size, int) and size > 0 for size in sizes)
    fractions = all(isinstance(size, float) and 0 < size <= 1 for size in sizes)
    if not sizes or not (counts or (fractions and math.isclose(sum(sizes), 1, abs_tol=1e-5))):
        raise ValueError(f"sizes must be counts above 0, or fractions that add up to 1, not {sizes!r}")
    if whole.has_sharding():
        raise RuntimeError("a sharded dataset cannot be split; split first, then shard each part")
    total = whole.count()
    ends = list(itertools.accumulate(_counts(sizes, total)))
    return [Split(whole, total, rows, randomize) for rows in zip([0, *ends], ends)]
