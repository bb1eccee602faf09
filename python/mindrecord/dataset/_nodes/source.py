"""The node of every source whose rows can be read by number."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

from ... import _native
from .._runtime.context import Context, default_workers
from ..samplers import DistributedSampler, RandomSampler, Sampler, SequentialSampler, _encode
from .node import Node


class PartialSample(RandomSampler):
    """``Shuffle.PARTIAL`` with ``num_samples``, for which the first release drew with replacement."""


@dataclasses.dataclass(eq=False)
class Sampled(Node):
    """A subclass has either `open`, if the rows can be opened once for all uses, or `source`."""

    sampler: Sampler
    workers: int | None

    def __post_init__(self) -> None:
        self.share, self.equal = "strided", True
        self.block: int | None = None
        self._opened: _native.Source | None = None

    def open(self) -> _native.Source:
        """Opens the rows. It is called on first use, and again after pickling."""
        raise NotImplementedError

    def source(self, context: Context) -> _native.Source:
        if self._opened is None:
            self._opened = self.open()
        return self._opened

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
        context = Context(0, processes=False)
        plan = _native.Plan.from_source(self.source(context), []).project([column])
        with contextlib.closing(_native.Loader(plan, context.seeds, 1, False, None)) as loader:
            for row, (value,) in enumerate(iter(loader.next, None)):
                classes.setdefault(value.item(), []).append(row)
        return [classes[value] for value in sorted(classes)]

    def has_sharding(self) -> bool:
        return any(isinstance(sampler, DistributedSampler) for sampler in self.sampler._chain())

    def takes_all_rows(self) -> bool:
        """Whether the sampler gives every row once, so that sharding can take its place."""
        sampler = self.sampler
        if sampler.num_samples or sampler.child_sampler is not None:
            return False
        in_order = isinstance(sampler, SequentialSampler) and sampler.start_index == 0
        return in_order or (isinstance(sampler, RandomSampler) and not sampler.replacement)

    def _samplers(self, context: Context) -> list[Sampler]:
        chain, replaces = self.sampler._chain(), self.takes_all_rows()
        if isinstance(chain[0], PartialSample) and context.is_first_release():
            chain[0] = RandomSampler(True, chain[0].num_samples)
        sharding = context.sampler(getattr(self.sampler, "shuffle", False) if replaces else False)
        if sharding is None or self.has_sharding():
            return chain
        return [sharding] if replaces else [*chain, sharding]

    def plan(self, context: Context) -> _native.Plan:
        steps = [step for sampler in self._samplers(context) for step in sampler._steps(self)]
        lent = [context.lend(step) if callable(step) else step for step in steps]
        return _native.Plan.from_source(self.source(context), _encode(lent)).with_workers(default_workers(self.workers))
