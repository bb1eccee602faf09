"""The base of every source whose rows can be read by number."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

from ... import _native
from ..._base import checks
from .._dataset import Dataset
from .._runtime.context import Context
from .._spec import Call, Node, Step, Workers
from ..samplers import (
    DistributedSampler,
    RandomSampler,
    Sampler,
    SamplerSpec,
    SequentialSampler,
    Shuffle,
    _as_sampler,
    _level,
    _Sample,
)


def _bound(spec: SamplerSpec, context: Context) -> dict[str, object]:
    if isinstance(spec, dict):
        return {"built_in": spec}
    rows = _native.Callback.sampler(context.lend(spec))
    return {"custom": rows} if spec.length is None else {"by_epoch": {"length": spec.length, "rows": rows}}


@dataclasses.dataclass(eq=False)
class Sampled(Node):
    """The node of a source that takes a sampler.

    A subclass overrides `open` if its rows can be opened once for all uses, and otherwise `source`.
    """

    sampler: Sampler
    workers: int | None

    def __post_init__(self) -> None:
        super().__init__([], [], Call("source"))
        self.share = "strided"
        self.equal = True
        self.block: int | None = None
        self._opened: _native.Source | None = None

    takes_any_index = False

    def open(self) -> _native.Source:
        """Opens the rows. It is called on first use, and again after pickling."""
        raise NotImplementedError

    def source(self, context: Context) -> _native.Source:
        if self._opened is None:
            self._opened = self.open()
        return self._opened

    def runs_user_code(self) -> bool:
        return False

    def runs_python(self) -> bool:
        return self.runs_user_code()

    def reads_files(self) -> bool:
        return self.data_key() is not None and not self.runs_user_code()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_opened": None}

    def __copy__(self) -> Sampled:
        """A copy shares the open files."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _counted=None)
        return other

    def settings(self) -> dict[str, object]:
        return {"sampler": self.sampler, "num_parallel_workers": self.workers}

    def count_rows(self) -> int:
        return sum(self.source(Context(0, processes=False)).files())

    def class_rows(self, column: str) -> list[list[int]]:
        """The rows of each value of a column, in the order of the values."""
        classes: dict[Any, list[int]] = {}
        for row, value in enumerate(self._values(column)):
            classes.setdefault(value, []).append(row)
        return [classes[value] for value in sorted(classes)]

    def _values(self, column: str) -> list[Any]:
        context = Context(0, processes=False)
        source = self.source(context)
        if column == "label" and (labels := source.labels()) is not None:
            return labels
        in_order = Node([], [Step("source", {"source": source})], self.call)
        plan = in_order.then("project", columns=[column]).plan(context)
        with contextlib.closing(_native.Loader(plan, context, 1, 1, False, None)) as loader:
            return [value.item() for (value,) in iter(loader.next, None)]

    def has_sharding(self) -> bool:
        return any(isinstance(sampler, DistributedSampler) for sampler in self.sampler._chain())

    def takes_all_rows(self) -> bool:
        """Whether the sampler gives every row once, so that sharding can take its place."""
        sampler = self.sampler
        if sampler.num_samples or sampler.child_sampler is not None:
            return False
        in_order = isinstance(sampler, SequentialSampler) and sampler.start_index == 0
        return in_order or (isinstance(sampler, RandomSampler) and not sampler.replacement)

    def selection(self) -> str | None:
        """Its sampler as text, to tell two selections of the same rows apart. `None` if it gives all rows."""
        return None if self.takes_all_rows() else repr(self.sampler)

    def sharded_by(self, sampler: DistributedSampler) -> Node:
        """If it gives all its rows, it takes the sampler in place of its own, as in MindSpore."""
        if not self.takes_all_rows():
            return self
        sharded = copy.copy(self)
        sharded.sampler = copy.copy(sampler)
        return sharded

    def steps(self, context: Context) -> Sequence[Step]:
        samplers = [_bound(spec, context) for sampler in self.sampler._chain() for spec in sampler._specs(self)]
        sharding = {"share": self.share, "equal": self.equal, "block": self.block}
        arguments = {"source": self.source(context), "samplers": samplers, "rank_sharding": sharding}
        return [Step("source", arguments, Workers(self.workers, self.runs_user_code()))]


def choose_sampler(
    num_samples: int | None, shuffle: object, sampler: object, num_shards: int | None, shard_id: int | None
) -> Sampler:
    """The sampler that the usual arguments of a source stand for."""
    limit = checks.optional_integer("num_samples", num_samples) or None
    level = _level(shuffle)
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
    return RandomSampler(shuffle=level) if limit is None else _Sample(False, limit, level)


class SampledDataset(Dataset):
    """The base class of sources that take a sampler."""

    _node: Sampled

    def use_sampler(self, new_sampler: Sampler) -> None:
        """Replaces the source's sampler, along with its shuffling and sharding. It changes the dataset in place.

        Args:
            new_sampler: The sampler to use from now on.
        """
        self._node.sampler = _as_sampler(new_sampler)
        Node.generation += 1

    def add_sampler(self, new_sampler: Sampler) -> None:
        """Adds a sampler that chooses among the rows that the present one gives. It changes the dataset in place.

        Args:
            new_sampler: The sampler to apply after the present one.
        """
        added = copy.copy(_as_sampler(new_sampler))
        added.add_child(self._node.sampler)
        self.use_sampler(added)
