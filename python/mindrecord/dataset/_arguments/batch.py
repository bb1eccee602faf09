"""The arguments of the steps that make batches."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._base import checks
from ..._base.values import WholeBatch, by_key
from .._runtime.context import Context, Row
from .._spec import Deferred
from ..transforms._arguments import element
from .functions import Function, as_row


class BatchInfo:
    """The position of a batch. It is passed to a `batch_size` function and to `per_batch_map`."""

    def __init__(self, epoch: int, number: int) -> None:
        self._epoch = epoch
        self._number = number

    def get_batch_num(self) -> int:
        """Returns the number of the batch within its epoch, from 0."""
        return self._number

    def get_epoch_num(self) -> int:
        """Returns the number of the epoch, from 0."""
        return self._epoch


@dataclasses.dataclass
class _ChosenSize(Deferred):
    choose: Function

    def _size(self, epoch: int, number: int) -> int:
        size = operator.index(self.choose(BatchInfo(epoch, number)))
        return checks.integer("the batch size", size, 1, checks.INT32_MAX)

    def resolve(self, context: Context, workers: int | None) -> object:
        return _native.Callback.batch_size(context.lend(self._size))


def size(given: int | Function) -> int | Deferred:
    return _ChosenSize(given) if callable(given) else checks.integer("batch_size", given, 1, checks.INT32_MAX)


def _rows_of(column: list[Any] | np.ndarray[Any, Any] | dict[Any, Any]) -> Any:
    """A dictionary is the batch as it is, and a list of them becomes one of lists, as in MindSpore."""
    if isinstance(column, list) and column and all(isinstance(row, dict) for row in column):
        return [WholeBatch(by_key(column))]
    return [WholeBatch(column)] if isinstance(column, dict) else column


@dataclasses.dataclass
class PerBatch:
    """A `per_batch_map`, which the engine calls with a batch as one row."""

    function: Function

    def __call__(self, columns: Sequence[list[Any]], epoch: int, number: int) -> Row:
        result = as_row(self.function(*columns, BatchInfo(epoch, number)))
        if not all(isinstance(column, (list, np.ndarray, dict)) for column in result):
            raise TypeError("per_batch_map must return a list or an array for each column")
        return tuple(map(_rows_of, result))


def padding(pad_info: object) -> list[tuple[str, dict[str, object]]] | None:
    """Checks ``{column: (shape, value)}``."""
    if pad_info is None:
        return None
    if not isinstance(pad_info, Mapping):
        raise TypeError("pad_info must be a dict of column name to (shape, value)")
    checked: list[tuple[str, dict[str, object]]] = []
    for name, entry in pad_info.items():
        if entry is not None and not (isinstance(entry, (tuple, list)) and len(entry) == 2):
            raise ValueError(f"pad_info of column {name!r} must be a pair (shape, value)")
        shape, value = entry or (None, None)
        if not isinstance(shape, (list, tuple, type(None))):
            raise TypeError(f"the shape in pad_info of column {name!r} must be a list or None, not {shape!r}")
        filler = None if value is None else element(f"the value in pad_info of column {name!r}", value)
        axes = None if shape is None else [checks.optional_integer("a padded length", axis, 1) for axis in shape]
        checked.append((checks.names("a key of pad_info", name)[0], {"shape": axes, "value": filler}))
    return checked
