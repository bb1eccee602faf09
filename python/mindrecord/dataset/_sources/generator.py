"""Python objects as the source of a pipeline."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import sys
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Callable

import numpy as np

from ... import _native
from ..._base import checks
from ..._base.text import call_text, function_name
from .. import config
from .._runtime.context import Context, Row
from .._spec import Step, Workers
from ..samplers import Sampler, SequentialSampler, Shuffle
from .sampled import Sampled, SampledDataset, choose_sampler
from .schema import Schema


class _Replayed:
    """An iterator that can be run through again. It keeps the rows that it has given."""

    def __init__(self, rows: Iterator[Any]) -> None:
        self._rows = rows
        self._lock = threading.Lock()
        self._given: list[Any] = []

    def __iter__(self) -> Iterator[Any]:
        for position in itertools.count():
            with self._lock:
                if position == len(self._given):
                    self._given += map(copy.deepcopy, itertools.islice(self._rows, 1))
            if position == len(self._given):
                return
            yield self._given[position]


@dataclasses.dataclass
class _Rows:
    """Turns what a source gives into rows."""

    source: Any
    types: list[str | None] | None

    def row(self, item: Any) -> Row:
        row = tuple(item) if isinstance(item, (tuple, list, Iterator)) else (item,)
        for value, expected in zip(row, self.types or ()):
            # The engine makes an int64 of an int, even where NumPy would not, as on Windows.
            dtype = np.dtype(np.int64) if type(value) is int else np.asarray(value).dtype
            if expected is not None and expected != ("string" if dtype.kind in "SU" else dtype.name):
                raise TypeError(f"a value is {dtype}, but column_types says {expected}")
        return row

    def at(self, index: int) -> Row:
        return self.row(self.source[np.int64(index)])

    def in_order(self) -> Iterator[Row]:
        source = self.source
        if callable(source) and not isinstance(source, Iterable):
            source = source()
        return map(self.row, source)


def _type_name(dtype: Any) -> str | None:
    """The name of a NumPy or MindSpore type. `None` allows any."""
    if dtype is None:
        return None
    name = np.dtype(dtype).name if isinstance(dtype, (type, np.dtype)) else str(dtype).lower()
    return "string" if name in ("str", "bytes") else name


def _collate(items: list[Any]) -> Any:
    if isinstance(items[0], (tuple, list)):
        return tuple(np.stack(column) for column in zip(*items))
    return np.stack(items)


@dataclasses.dataclass
class _Batched:
    """An indexable source, read in the batches that a batch sampler names."""

    source: Any
    batches: Iterable[Sequence[int]]
    collate: Callable[[list[Any]], Any]

    def __iter__(self) -> Iterator[Any]:
        return (self.collate([self.source[index] for index in batch]) for batch in self.batches)


@dataclasses.dataclass(eq=False)
class _Generated(Sampled):
    name: str
    rows: _Rows
    columns: list[str]
    indexable: bool
    # The object whose `len` is the length of an epoch. It is asked anew for each iterator.
    sized: Sized | None
    in_processes: bool | None

    takes_any_index = True

    def source(self, context: Context) -> _native.Source:
        asked = self.workers or config.get_num_parallel_workers()
        # Elsewhere workers are spawned, which would run a script without a `__main__` guard again.
        by_default = asked > 1 and sys.platform == "linux"
        in_processes = by_default if self.in_processes is None else self.in_processes
        run = context.runner(
            "read", self.rows.at, self.worker_count(Workers(self.workers, True)) if in_processes else None
        )
        return _native.Source.of_function(self.name, run, self.columns, len(self.rows.source))

    def takes_all_rows(self) -> bool:
        return self.indexable and super().takes_all_rows()

    def runs_user_code(self) -> bool:
        return True

    def steps(self, context: Context) -> Sequence[Step]:
        if self.indexable:
            return super().steps(context)
        length = None if self.sized is None else len(self.sized)
        stream = _native.Callback.stream(context.reader(self.rows.in_order), self.columns, length)
        limit = self.sampler.num_samples
        return [Step("stream", {"stream": stream}), *([Step("take", {"count": limit})] if limit else [])]

    def data_key(self) -> Hashable:
        source = self.rows.source
        return tuple(map(id, source.given if isinstance(source, _Slices) else [source])), self.selection()

    def describe(self) -> str:
        settings = self.settings() if self.indexable else {"num_samples": self.sampler.num_samples}
        return f"{self.name}({function_name(self.rows.source)}, {call_text('', self.columns, **settings)[1:]}"


class GeneratorDataset(SampledDataset):
    """Takes the rows of a pipeline from a Python object.

    A source with `__getitem__` and `__len__`, such as a list or a map-style dataset of PyTorch's, is **shuffled by
    default**, and can be sampled, sharded and read by several workers. Any other source is read in order, by one
    worker.

    Args:
        source: An object that can be indexed, an iterable, or a function that returns an iterable for each epoch. A
            tuple or list that it gives has one value for each column, and anything else is a single column. Prefer a
            generator function to a generator object, whose rows have to be kept in memory for later epochs.
        column_names: The names of the columns.
        column_types: A NumPy or MindSpore type for each column, against which values are checked. `None` in the list
            allows any type.
        schema: Instead of `column_names`, a `Schema` or the path of its JSON file. Only its names are used.
        num_samples: The most rows in an epoch, for each rank. `None` or 0 means all.
        num_parallel_workers: The number of workers that call `__getitem__` at once.
        shuffle: Whether to shuffle a source that can be indexed. The default, `None`, shuffles.
        sampler: A `Sampler`, or a list of row numbers, that chooses the rows and their order. It cannot be combined
            with `shuffle`, `num_samples`, `num_shards` or `shard_id`.
        num_shards: The number of ranks in data-parallel training. Give it together with `shard_id`.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        python_multiprocessing: Whether the workers are processes instead of threads. By default they are on Linux, if
            there are several. In those processes `random`, NumPy and PyTorch are seeded anew for each row.
        max_rowsize: Accepted for MindSpore's scripts, and ignored.
        batch_sampler: An iterable of lists of row numbers, as in PyTorch. Each list becomes one batch. It cannot be
            combined with `sampler`, `shuffle`, `num_samples` or sharding.
        collate_fn: A function that makes a batch from the list of items that `batch_sampler` has named. By default each
            column is stacked.

    Raises:
        ValueError: There are no column names, or a source that cannot be indexed is to be sampled or sharded.
    """

    _node: _Generated

    def __init__(
        self,
        source: Any,
        column_names: str | Sequence[str] | None = None,
        column_types: Sequence[Any] | None = None,
        schema: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | Shuffle | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool | None = None,
        max_rowsize: object = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
    ) -> None:
        indexable = hasattr(source, "__getitem__") and isinstance(source, Sized)
        if not (hasattr(source, "__getitem__") or isinstance(source, Iterable) or callable(source)):
            raise TypeError(f"source must be indexable, iterable or a function, not {type(source).__name__}")
        if column_names is None and schema is None:
            raise ValueError("give column_names, or a schema")
        columns = checks.names("column_names", _schema_names(schema) if column_names is None else column_names)
        if not indexable and any(argument is not None for argument in (sampler, num_shards, batch_sampler)):
            raise ValueError("only a source with __getitem__ and __len__ can be sampled or sharded")
        if batch_sampler is None and collate_fn is not None:
            raise ValueError("collate_fn joins the rows that batch_sampler names; give that too")
        if batch_sampler is not None and any(
            given is not None for given in (sampler, shuffle, num_shards, num_samples)
        ):
            raise ValueError("batch_sampler replaces sampler, shuffle, num_samples and the sharding; leave them out")
        workers = checks.workers(num_parallel_workers)
        chosen = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)

        items = source if batch_sampler is None else batch_sampler
        sized = items if isinstance(items, Sized) else None
        indexable = indexable and batch_sampler is None
        if batch_sampler is not None:
            source = _Batched(source, batch_sampler, collate_fn or _collate)
        elif isinstance(source, Iterator) and type(source).__module__ in ("builtins", "itertools"):
            source = _Replayed(source)
        if not indexable:
            chosen = SequentialSampler(num_samples=num_samples)
        rows = _Rows(source, None if column_types is None else [_type_name(dtype) for dtype in column_types])
        if python_multiprocessing is not None:
            checks.flag("python_multiprocessing", python_multiprocessing)
        name = type(self).__name__
        super().__init__(_Generated(chosen, workers, name, rows, columns, indexable, sized, python_multiprocessing))

    def use_sampler(self, new_sampler: Sampler) -> None:
        """Replaces the source's sampler, along with its shuffling and sharding. It changes the dataset in place.

        Args:
            new_sampler: The sampler to use from now on.

        Raises:
            ValueError: The source cannot be indexed.
        """
        if not self._node.indexable:
            raise ValueError("only a source with __getitem__ and __len__ can be sampled or sharded")
        super().use_sampler(new_sampler)


def _schema_names(schema: Any) -> list[str]:
    return [column["name"] for column in (schema if isinstance(schema, Schema) else Schema(schema)).columns]


class _Slices:
    def __init__(self, columns: Iterable[Any]) -> None:
        # Datasets that are made of the same objects have the same rows.
        self.given = list(columns)
        self._columns = [np.asarray(column) for column in self.given]
        self._columns = [np.asarray(column.tolist()) if column.dtype == object else column for column in self._columns]
        if not self._columns or any(column.ndim == 0 for column in self._columns) or len(self._columns[0]) == 0:
            raise ValueError("data must have at least one row")
        if len({len(column) for column in self._columns}) > 1:
            raise ValueError("all columns of data must have as many rows")

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, index: int) -> Row:
        return tuple(column[index, ...] for column in self._columns)


class NumpySlicesDataset(GeneratorDataset):
    """Takes the rows of a pipeline from arrays in memory, by slicing their first axis. **It shuffles by default.**

    Args:
        data: A dict with an array or list for each column, or a tuple of them. A single array or list is one column.
            All columns must have the same number of rows.
        column_names: The names of the columns. By default the dict's keys, or else `column_0`, `column_1` and so on.
        num_samples: The most rows in an epoch, for each rank. With shuffling, each epoch picks other rows, and none
            twice. `None` or 0 means all.
        num_parallel_workers: The number of threads that slice the arrays.
        shuffle: Whether to shuffle the rows anew in each epoch. **The default, `None`, shuffles.**
        sampler: A `Sampler`, or a list of row numbers, that chooses the rows and their order. It cannot be combined
            with `shuffle`, `num_samples`, `num_shards` or `shard_id`.
        num_shards: The number of ranks in data-parallel training. Give it together with `shard_id`.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
    """

    def __init__(
        self,
        data: Any,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | Shuffle | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        if not isinstance(data, (Mapping, tuple, list, np.ndarray)):
            raise TypeError(f"data must be a dict, a tuple, a list or an array, not {type(data).__name__}")
        columns = list(data.values()) if isinstance(data, Mapping) else data if isinstance(data, tuple) else [data]
        default = list(data) if isinstance(data, Mapping) else [f"column_{number}" for number in range(len(columns))]
        slices = _Slices(columns)
        names = checks.names("column_names", column_names or default)
        if len(names) != len(columns):
            raise ValueError(f"column_names has {len(names)} names for {len(columns)} columns")
        super().__init__(
            slices, names, None, None, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, False
        )


class PaddedDataset(GeneratorDataset):
    """A few filler rows, to append to a dataset with `+` so that its rows divide evenly among the ranks.

    Args:
        padded_samples: The rows, as dicts of NumPy arrays that all have the same keys. They are not shuffled.
    """

    def __init__(self, padded_samples: Sequence[Mapping[str, Any]]) -> None:
        if not isinstance(padded_samples, (list, tuple)) or not all(isinstance(row, Mapping) for row in padded_samples):
            raise TypeError("padded_samples must be a list of dicts")
        if not padded_samples or any(row.keys() != padded_samples[0].keys() for row in padded_samples):
            raise ValueError("padded_samples must have at least one dict, and all must have the same keys")
        names = list(padded_samples[0])
        super().__init__([tuple(row[name] for name in names) for row in padded_samples], names, shuffle=False)
