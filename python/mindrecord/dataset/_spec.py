"""A pipeline as the engine's spec: a tree of steps, whose arguments are plain data or stand for Python objects."""

from __future__ import annotations

import abc
import json
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._base.text import call_text
from . import config
from ._runtime.context import Context
from .samplers import DistributedSampler


class Deferred(abc.ABC):
    """An argument that is made anew for each use of a pipeline."""

    @abc.abstractmethod
    def resolve(self, context: Context, workers: int | None) -> object:
        """An object of the extension, for a step with this many workers."""


class Workers(NamedTuple):
    """The number that the user has asked for. The default depends on the settings at the time of use."""

    asked: int | None
    run_user_code: bool = False


class Step(NamedTuple):
    """One entry of the spec. `steps/mod.rs` of the loader lists the kinds, and each kind's file its arguments."""

    kind: str
    arguments: dict[str, Any]
    # For a step that does work of its own.
    workers: Workers | None = None


class Dealing(NamedTuple):
    """Makes a step draw MindSpore's random numbers for a seed.

    MindSpore *deals* rows to a step's workers round-robin, and each worker has its own generators. So the step must
    have exactly as many workers, and give each the same rows.
    """

    workers: int
    seed: int
    # Whether the rows that resuming skips are made all the same.
    makes_skipped: bool


class Call(NamedTuple):
    """A call of the user's, as a printed pipeline shows it."""

    name: str
    arguments: tuple[object, ...] = ()
    keywords: dict[str, object] | None = None


class Node:
    """What one call adds to a pipeline: some steps in a row, of which the first takes the inputs."""

    init_step: int | None = None
    # For each of its steps that has workers.
    dealing: Dealing | None = None
    # Goes up whenever a sampler changes in place, which outdates what nodes remember.
    generation = 0
    _counted: tuple[object, int] | None = None

    def __init__(self, inputs: Sequence[Node], steps: Sequence[Step], call: Call) -> None:
        self.inputs = inputs
        self._steps = steps
        self.call = call

    def then(self, kind: str, **arguments: Any) -> Node:
        """Adds a step whose arguments are the user's own."""
        given = tuple(value for value in arguments.values() if value is not None)
        return Node([self], [Step(kind, arguments)], Call(kind, given))

    def steps(self, context: Context) -> Sequence[Step]:
        return self._steps

    def spec_inputs(self) -> Sequence[Node]:
        return self.inputs

    def argument(self, kind: str, name: str) -> Any:
        """An argument of the node's first step, or `None` if that step is not of this kind."""
        return self._steps[0].arguments.get(name) if self._steps and self._steps[0].kind == kind else None

    def plan(self, context: Context) -> _native.Plan:
        """The engine's form of the pipeline up to here."""
        entries: list[dict[str, Any]] = []
        attachments: list[object] = []

        def attach(value: object) -> object:
            attachments.append(value)
            return {"attachment": len(attachments) - 1}

        self._add_entries(entries, context)
        context.node = self
        return _native.Plan(json.dumps(entries, default=attach), attachments)

    def _add_entries(self, entries: list[dict[str, Any]], context: Context) -> int:
        inputs = [node._add_entries(entries, context) for node in self.spec_inputs()]
        for step in self.steps(context):
            workers = None if step.workers is None else self.worker_count(step.workers)
            arguments = {
                name: value.resolve(context, workers) if isinstance(value, Deferred) else value
                for name, value in step.arguments.items()
            }
            entries.append({"step": {step.kind: arguments}, "inputs": inputs, "workers": workers})
            if self.dealing is not None and step.workers is not None:
                entries.append({"step": {"dealt": self.dealing._asdict()}, "inputs": [len(entries) - 1]})
            inputs = [len(entries) - 1]
        return inputs[0]

    def worker_count(self, workers: Workers) -> int | None:
        """The number of workers for one of its steps, or `None` to let the engine decide."""
        return config._workers(*workers) if self.dealing is None else self.dealing.workers

    def inspect(self) -> _native.Plan:
        """A plan that starts no worker process, for questions about columns and sizes. It is not for reading rows."""
        return self.plan(Context(processes=False))

    def describe(self) -> str:
        return call_text(self.call.name, *self.call.arguments, **(self.call.keywords or {}))

    def count(self) -> int:
        """The rows or batches in the first epoch, under the seed that is set."""
        size = self.remembered_count()
        if size is None:
            settings = (Node.generation, config._chosen_seed())
            context = Context(processes=False)
            size = self.plan(context).size(context)
            self._counted = (settings, size)
        return size

    def remembered_count(self) -> int | None:
        settings, size = self._counted or (None, None)
        return size if settings == (Node.generation, config._chosen_seed()) else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_counted": None}

    def lineage(self) -> Iterator[Node]:
        """This node, its first input, and so on down to a source."""
        node = self
        yield node
        while node.inputs:
            node = node.inputs[0]
            yield node

    def runs_python(self) -> bool:
        """Whether a source or a function of the user's makes any of its values."""
        is_own = any(step.workers is not None and step.workers.run_user_code for step in self._steps)
        return is_own or any(node.runs_python() for node in self.inputs)

    def is_dealt(self) -> bool:
        return self.dealing is not None or any(node.is_dealt() for node in self.inputs)

    def has_sharding(self) -> bool:
        return self.call.name == "shard" or any(node.has_sharding() for node in self.inputs)

    def sharded_by(self, sampler: DistributedSampler) -> Node:
        """This node as an input of a concatenation that has the sampler."""
        return self

    def data_key(self) -> Hashable | None:
        """For a source, a value that equals that of any other source with the same rows."""
        return None

    def foreign_paths(self) -> list[str]:
        """The files of other formats that its rows come from, and their folders."""
        return [path for node in self.inputs for path in node.foreign_paths()]

    def reads_files(self) -> bool:
        """Whether it is a source whose `data_key` means the same rows for as long as the process lives."""
        return False

    def first_step(self) -> int:
        if self.init_step is not None:
            return self.init_step
        return self.inputs[0].first_step() if len(self.inputs) == 1 else 0

    def batch_size(self) -> int:
        size = next((node.argument("batch", "size") for node in self.lineage() if node.call.name == "batch"), 1)
        return size if isinstance(size, int) else -1

    def repeat_count(self) -> int:
        return next(
            (node.argument("repeat", "count") or -1 for node in self.lineage() if node.call.name == "repeat"), 1
        )

    def num_classes(self) -> int | None:
        return self.inputs[0].num_classes() if self.inputs else None

    def class_indexing(self) -> dict[str, int]:
        """The label of each class name. A concatenation or a mix has those of all its inputs."""
        inputs = self.inputs if self.call.name in ("concat", "mix") else self.inputs[:1]
        return {name: label for node in inputs for name, label in node.class_indexing().items()}
