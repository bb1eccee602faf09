"""Concatenations and splits, which are no sources but take a `DistributedSampler`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ..._base.text import call_text
from .. import config
from .._runtime.context import Context
from .._spec import Call, Node, Step
from ..samplers import DistributedSampler


class Shardable(Node):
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

    def describe(self) -> str:
        keywords = {**(self.call.keywords or {}), "sampler": self.sampler}
        return call_text(self.call.name, **keywords)


class Concat(Shardable):
    def __init__(self, inputs: list[Node]) -> None:
        opened = (node.inputs if isinstance(node, Concat) and node.sampler is None else [node] for node in inputs)
        super().__init__(list(itertools.chain.from_iterable(opened)), [], Call("concat"))

    def spec_inputs(self) -> Sequence[Node]:
        return self.inputs if self.sampler is None else [node.sharded_by(self.sampler) for node in self.inputs]

    def steps(self, context: Context) -> Sequence[Step]:
        if self.sampler is None:
            return [Step("concat", {})]
        return [Step("concat", {"sharding": (self.sampler._sharding(), [node.count() for node in self.inputs])})]


class Split(Shardable):
    def __init__(self, whole: Node, total: int, rows: range, randomize: bool) -> None:
        super().__init__([whole], [], Call("split", (), {"rows": rows, "randomize": randomize}))
        ranges = [{"start": rows.start, "end": rows.stop}]
        self._split = {"total": total, "ranges": ranges, "randomize": randomize, "seed": config.get_seed()}

    def steps(self, context: Context) -> Sequence[Step]:
        sharding = None if self.sampler is None else self.sampler._sharding(share="blocks")
        return [Step("split", {"split": self._split, "sharding": sharding})]


def _counts(sizes: Sequence[int] | Sequence[float], total: int) -> list[int]:
    if all(isinstance(size, int) for size in sizes):
        if sum(sizes) != total:
            raise RuntimeError(f"the sizes add up to {sum(sizes)}, but the dataset has {total} rows")
        return [int(size) for size in sizes]
    counts = [round(size * total) for size in sizes]
    surplus = total - sum(counts)
    # The first split that can bear it makes up for the rounding.
    bearer = next((number for number, count in enumerate(counts) if count + surplus > 0), 0)
    counts[bearer] += surplus
    if min(counts) < 1:
        raise RuntimeError(f"a split of {total} rows would be empty; give it a larger fraction")
    return counts


def split(whole: Node, sizes: Sequence[int] | Sequence[float], randomize: bool) -> list[Split]:
    if not isinstance(sizes, (list, tuple)):
        raise TypeError(f"sizes must be a list of counts or of fractions, not {sizes!r}")
    counts = all(isinstance(size, int) and size > 0 for size in sizes)
    fractions = all(isinstance(size, float) and 0 < size <= 1 for size in sizes)
    if not sizes or not (counts or (fractions and math.isclose(sum(sizes), 1, abs_tol=1e-5))):
        raise ValueError(f"sizes must be counts above 0, or fractions that add up to 1, not {sizes!r}")
    if whole.has_sharding():
        raise RuntimeError("a sharded dataset cannot be split; split first, then shard each split")
    total = whole.count()
    ends = list(itertools.accumulate(_counts(sizes, total)))
    return [Split(whole, total, range(start, end), randomize) for start, end in zip([0, *ends], ends)]
