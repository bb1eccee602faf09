"""The nodes that add one step to another."""

from __future__ import annotations

import abc
import dataclasses
import json
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Callable, Optional

import numpy as np

from ... import _native
from ..._base import checks
from ..._base.text import call_text, function_name
from .._runtime.context import Context, Row, default_workers
from ..transforms._transform import Transform
from ..vision import Decode, RandomCropDecodeResize
from .node import Node

Function = Callable[..., Any]
Padding = tuple[Optional[list[Optional[int]]], Any]


class BatchInfo:
    """Tells a function of a batch where that batch is."""

    def __init__(self, epoch: int, number: int) -> None:
        self._epoch, self._number = epoch, number

    def get_batch_num(self) -> int:
        """Returns the number of the batch within its epoch, from 0."""
        return self._number

    def get_epoch_num(self) -> int:
        """Returns the number of the epoch, from 0."""
        return self._epoch


def _name(*functions: Function) -> str:
    return ", ".join(map(function_name, functions))


def _as_row(result: Any) -> Row:
    return tuple(result) if isinstance(result, tuple) else (result,)


@dataclasses.dataclass
class _InTurn:
    operations: list[Function]

    def __call__(self, *values: Any) -> Row:
        for operation in self.operations:
            values = _as_row(operation(*values))
        return values


def _function(
    context: Context, operations: list[Function], outputs: int, workers: int = 1, in_processes: bool = False
) -> _native.Function:
    run = context.runner(f"map({_name(*operations)})", _InTurn(operations), workers, in_processes)
    return _native.Function(_name(*operations), run, outputs)


@dataclasses.dataclass(eq=False)
class Step(Node):
    input: Node

    def __post_init__(self) -> None:
        self.inputs = [self.input]

    def plan(self, context: Context) -> _native.Plan:
        return self.extend(self.input.plan(context), context)

    @abc.abstractmethod
    def extend(self, plan: _native.Plan, context: Context) -> _native.Plan:
        """Adds this step to the plan of its input."""


@dataclasses.dataclass(eq=False)
class Map(Step):
    operations: list[Function]
    columns: list[str] | None
    outputs: list[str] | None
    workers: int | None
    in_processes: bool

    def extend(self, plan: _native.Plan, context: Context) -> _native.Plan:
        inputs, workers = self.columns or plan.columns()[:1], default_workers(self.workers)
        outputs, rest = self.outputs or inputs, list(self.operations)
        # What follows a Python function runs with it, because it may be handed a PIL image or several values.
        while rest and len(inputs) == 1 and isinstance(rest[0], Transform) and (spec := rest[0]._spec()) is not None:
            decoder = rest[0]._decoder and _function(context, [rest[0]._decoder], 1)
            plan = plan.transform(inputs[0], json.dumps(spec), decoder or None).with_workers(workers)
            del rest[0]
        if not rest:
            return plan if outputs == inputs else plan.rename(inputs, outputs)
        if len(rest) == 1 and isinstance(rest[0], Transform) and rest[0]._native and rest[0]._chain.outputs:
            return plan.transform_columns(json.dumps(rest[0]._steps[0]), inputs, outputs).with_workers(workers)
        function = _function(context, rest, len(outputs), workers, self.in_processes)
        plan = plan.map(function, inputs, outputs).with_workers(workers)
        return (
            plan.skip_undecodable() if any(isinstance(one, (Decode, RandomCropDecodeResize)) for one in rest) else plan
        )

    def describe(self) -> str:
        columns = {"input_columns": self.columns, "output_columns": self.outputs}
        how = {"num_parallel_workers": self.workers, "python_multiprocessing": self.in_processes or None}
        return call_text("map", self.operations, **columns, **how)


@dataclasses.dataclass(eq=False)
class Filter(Step):
    predicate: Function
    columns: list[str] | None
    workers: int | None

    def _verdict(self, *values: Any) -> Row:
        return (bool(self.predicate(*values)),)

    def extend(self, plan: _native.Plan, context: Context) -> _native.Plan:
        workers = default_workers(self.workers)
        function = _native.Function(_name(self.predicate), context.runner("filter", self._verdict, workers, False), 1)
        return plan.filter(function, self.columns or plan.columns()).with_workers(workers)

    def describe(self) -> str:
        return call_text("filter", self.predicate, input_columns=self.columns, num_parallel_workers=self.workers)


def padding(pad_info: object) -> dict[str, Padding] | None:
    """Checks ``{column: (shape, value)}``."""
    if pad_info is None:
        return None
    if not isinstance(pad_info, Mapping):
        raise TypeError("pad_info must be a dict of column name to (shape, value)")
    checked = {}
    for name, entry in pad_info.items():
        if entry is not None and not (isinstance(entry, (tuple, list)) and len(entry) == 2):
            raise ValueError(f"pad_info of column {name!r} must be a pair (shape, value)")
        shape, value = entry or (None, None)
        value = value.item() if isinstance(value, np.generic) else value.decode() if isinstance(value, bytes) else value
        if not isinstance(shape, (list, tuple, type(None))) or not isinstance(value, (int, float, str, type(None))):
            raise TypeError(f"pad_info of column {name!r} needs a list or None, and a number, a string or None")
        axes = None if shape is None else [checks.optional_integer("a padded length", axis, 1) for axis in shape]
        checked[checks.names("a key of pad_info", name)[0]] = (axes, value)
    return checked


def _padded(plan: _native.Plan, given: dict[str, Padding] | None) -> list[tuple[str, list[int | None] | None, Any]]:
    padded = dict.fromkeys(plan.columns(), (None, None)) if given == {} else given or {}
    return [(name, shape, value) for name, (shape, value) in padded.items()]


@dataclasses.dataclass(eq=False)
class Buckets(Step):
    columns: list[str]
    boundaries: list[int]
    sizes: list[int]
    length: Function | None
    padding: dict[str, Padding] | None
    pad_to_boundary: bool
    drop_remainder: bool

    def extend(self, plan: _native.Plan, context: Context) -> _native.Plan:
        length = self.length and _function(context, [self.length, np.int64], 1)
        buckets, flags = (self.boundaries, self.sizes), (self.pad_to_boundary, self.drop_remainder)
        return plan.bucket(self.columns, length or None, buckets, _padded(plan, self.padding), flags)

    def describe(self) -> str:
        return call_text("bucket_batch_by_length", self.columns, self.boundaries, self.sizes, pad_info=self.padding)


@dataclasses.dataclass(eq=False)
class Batch(Step):
    size: int | Function
    drop_remainder: bool
    workers: int | None
    padding: dict[str, Padding] | None = None
    function: Function | None = None
    columns: list[str] | None = None
    outputs: list[str] | None = None
    in_processes: bool = False

    def size_of(self, epoch: int, number: int) -> int:
        size = self.size(BatchInfo(epoch, number)) if callable(self.size) else self.size
        return checks.integer("the batch size", operator.index(size), 1, checks.INT32_MAX)

    def _mapped(self, columns: Sequence[list[Any]], epoch: int, number: int) -> Row:
        assert self.function is not None
        result = self.function(*columns, BatchInfo(epoch, number))
        if not all(isinstance(column, (list, np.ndarray, dict)) for column in _as_row(result)):
            raise TypeError("per_batch_map must return a list or an array for each column")
        return tuple([column] if isinstance(column, dict) else column for column in _as_row(result))

    def extend(self, plan: _native.Plan, context: Context) -> _native.Plan:
        function, workers = None, self.workers
        if self.function is not None:
            inputs, workers = self.columns or plan.columns(), default_workers(workers)
            outputs = self.outputs or inputs
            run = context.runner(f"batch({_name(self.function)})", self._mapped, workers, self.in_processes)
            function = (_native.Function(_name(self.function), run, len(outputs)), inputs, outputs)
        size = context.lend(self.size_of) if callable(self.size) else self.size
        return plan.batch(size, self.drop_remainder, _padded(plan, self.padding), function).with_workers(workers)

    def describe(self) -> str:
        settings = {"drop_remainder": self.drop_remainder or None, "pad_info": self.padding}
        return call_text("batch", self.size, **settings, per_batch_map=self.function, num_parallel_workers=self.workers)

    def batch_size(self) -> int:
        return -1 if callable(self.size) else self.size


@dataclasses.dataclass(eq=False)
class Plain(Step):
    """A step that is one call of the plan."""

    method: str
    arguments: tuple[Any, ...]

    def extend(self, plan: _native.Plan, context: Context) -> _native.Plan:
        longer: _native.Plan = getattr(plan, self.method)(*self.arguments)
        return longer

    def describe(self) -> str:
        return call_text(self.method, *(argument for argument in self.arguments if argument is not None))

    def repeat_count(self) -> int:
        return (self.arguments[0] or -1) if self.method == "repeat" else super().repeat_count()


class Shard(Plain):
    """Takes a rank's share of all the rows, which a framework must then not shard again."""

    def plan(self, context: Context) -> _native.Plan:
        return super().plan(context.unranked())

    def describe(self) -> str:
        count, rank, equal = self.arguments
        return call_text("shard", count, rank, equal_shards=None if equal else False)

    def has_sharding(self) -> bool:
        return True
