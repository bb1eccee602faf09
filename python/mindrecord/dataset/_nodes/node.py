"""The base of all nodes."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

from ... import _native
from .. import config
from .._runtime.context import Context


class Node(abc.ABC):
    """A source or a step. What it does not know itself, it asks of its first input."""

    inputs: Sequence[Node] = ()
    init_step: int | None = None
    # Goes up whenever a sampler changes in place, which outdates the sizes that nodes remember.
    generation = 0
    _counted: tuple[object, int] | None = None

    @abc.abstractmethod
    def plan(self, context: Context) -> _native.Plan:
        """The engine's form of the pipeline up to here."""

    @abc.abstractmethod
    def describe(self) -> str:
        """This step and its arguments."""

    def count(self) -> int:
        """The rows or batches in the first epoch, under the seed that is set."""
        size = self.remembered_count()
        if size is None:
            settings, context = (Node.generation, config._chosen_seed()), Context(processes=False)
            size = self.plan(context).size(context.seeds)
            self._counted = (settings, size)
        return size

    def remembered_count(self) -> int | None:
        settings, size = self._counted or (None, None)
        return size if settings == (Node.generation, config._chosen_seed()) else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_counted": None}

    def has_sharding(self) -> bool:
        return any(node.has_sharding() for node in self.inputs)

    def first_step(self) -> int:
        if self.init_step is not None:
            return self.init_step
        return self.inputs[0].first_step() if len(self.inputs) == 1 else 0

    def batch_size(self) -> int:
        return self.inputs[0].batch_size() if self.inputs else 1

    def repeat_count(self) -> int:
        return self.inputs[0].repeat_count() if self.inputs else 1

    def num_classes(self) -> int | None:
        return self.inputs[0].num_classes() if self.inputs else None

    def class_indexing(self) -> dict[str, int]:
        return self.inputs[0].class_indexing() if self.inputs else {}
