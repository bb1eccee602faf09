"""A pipeline and the steps that can be added to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable, Union

from .. import _native, _warn
from . import _checks, _steps
from ._context import Context
from ._pipeline import Pipeline
from ._transform import flatten

if TYPE_CHECKING:
    from ._combined import Split

Names = Union[str, Sequence[str]]
Function = Callable[..., Any]


def _optional_names(name: str, value: object) -> list[str] | None:
    return None if value is None else _checks.names(name, value)


def _batch_size(size: int | Function) -> int | Function:
    return size if callable(size) else _checks.integer("batch_size", size, 1, _checks.INT32_MAX)


def _count_or_all(name: str, count: int | None) -> int | None:
    if count is None or _checks.integer(name, count, -1) == -1:
        return None
    return _checks.integer(name, count, 1)


class Dataset(Pipeline):
    """A lazy pipeline. Each step returns a new one, and nothing is read until it is iterated over.

    Wrong arguments raise `TypeError` or `ValueError` at once. Whatever depends on the data or on column names, and
    any exception in users' code, raises `RuntimeError` on use.
    """

    def map(
        self,
        operations: Function | Sequence[Function],
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = False,
        column_order: Names | None = None,
        max_rowsize: object = None,
        cache: object = None,
        callbacks: object = None,
        offload: object = None,
    ) -> Dataset:
        """Applies transforms or functions, in turn, to `input_columns`: by default the first column.

        A function returns one value or a tuple. With as many outputs as inputs each takes its input's place;
        otherwise they come first. With `python_multiprocessing`, functions run in worker processes, where
        ``random`` and NumPy are seeded for each row. `column_order` projects afterwards. The rest have no effect.
        """
        listed: list[Any] = list(operations) if isinstance(operations, (list, tuple)) else [operations]
        if not listed or not all(callable(operation) for operation in listed):
            raise ValueError(f"operations must be a transform or function, or a list of them, not {operations!r}")
        if callbacks:
            _warn.warn("map's callbacks are never called by mindrecord")
        step = _steps.Map(
            flatten(listed),
            _optional_names("input_columns", input_columns),
            _optional_names("output_columns", output_columns),
            _checks.workers(num_parallel_workers),
            _checks.flag("python_multiprocessing", python_multiprocessing),
        )
        return Step(self, step) if column_order is None else Step(self, step).project(column_order)

    def batch(
        self,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Function | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        python_multiprocessing: bool = False,
        pad_info: Mapping[str, Any] | None = None,
        column_order: Names | None = None,
        max_rowsize: object = None,
    ) -> Dataset:
        """Stacks rows on a new first axis. `batch_size` may be a function of a `BatchInfo`.

        `per_batch_map` gets a list for each of `input_columns` and then a `BatchInfo`, and returns a tuple of lists,
        which `output_columns` names. `pad_info` is as for `padded_batch`.
        """
        if per_batch_map is not None and not callable(per_batch_map):
            raise TypeError(f"per_batch_map must be a function, not {per_batch_map!r}")
        if per_batch_map is None and (input_columns is not None or output_columns is not None):
            raise ValueError("input_columns and output_columns are those of per_batch_map; give that too")
        step = _steps.Batch(
            _batch_size(batch_size),
            _checks.flag("drop_remainder", drop_remainder),
            _checks.workers(num_parallel_workers),
            _steps.padding(pad_info),
            per_batch_map,
            _optional_names("input_columns", input_columns),
            _optional_names("output_columns", output_columns),
            _checks.flag("python_multiprocessing", python_multiprocessing),
        )
        return Step(self, step) if column_order is None else Step(self, step).project(column_order)

    def padded_batch(
        self,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Pads or cuts rows to one shape, then stacks them.

        `pad_info` is ``{column: (shape, value)}``, where ``None`` for the shape or an axis means the batch's largest.
        ``{}`` pads every column with zeros.
        """
        return self.batch(batch_size, drop_remainder, num_parallel_workers, pad_info=pad_info)

    def filter(
        self, predicate: Function, input_columns: Names | None = None, num_parallel_workers: int | None = None
    ) -> Dataset:
        """Keeps the rows for which `predicate` of `input_columns`, by default all, is true."""
        if not callable(predicate):
            raise TypeError(f"predicate must be a function, not {predicate!r}")
        inputs = _optional_names("input_columns", input_columns)
        return Step(self, _steps.Filter(predicate, inputs, _checks.workers(num_parallel_workers)))

    def _then(self, method: str, *arguments: Any) -> Dataset:
        return Step(self, _steps.Plain(method, arguments))

    def repeat(self, count: int | None = None) -> Dataset:
        """Makes one epoch of `count` epochs, or with ``None`` or -1 of endlessly many."""
        return self._then("repeat", _count_or_all("count", count))

    def shuffle(self, buffer_size: int) -> Dataset:
        """Shuffles through a buffer of this many rows."""
        return self._then("shuffle", _checks.integer("buffer_size", buffer_size, 2, _checks.INT32_MAX))

    def project(self, columns: Names) -> Dataset:
        """Keeps these columns, in this order."""
        return self._then("project", _checks.names("columns", columns))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Renames columns in place."""
        old, new = _checks.names("input_columns", input_columns), _checks.names("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError("input_columns and output_columns must be equally long")
        return self._then("rename", old, new)

    def take(self, count: int = -1) -> Dataset:
        """Ends each epoch after `count` rows; -1 means all."""
        limit = _count_or_all("count", _checks.integer("count", count, -1))
        return self._then("skip", 0) if limit is None else self._then("take", limit)

    def skip(self, count: int) -> Dataset:
        """Leaves out the first `count` rows of each epoch."""
        return self._then("skip", _checks.integer("count", count))

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Gives this dataset's rows and then the others'. They need the same columns in the same order."""
        from ._combined import Concat

        return Concat([self, *_listed(datasets)])

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Puts the others' columns beside this dataset's, as far as the shortest goes."""
        from ._combined import Zip

        return Zip([self, *_listed(datasets)])

    def split(self, sizes: Sequence[int] | Sequence[float], randomize: bool = True) -> tuple[Split, ...]:
        """Cuts the rows into parts, by counts or by fractions. Each part has the same rows in every epoch."""
        from ._combined import split

        return split(self, sizes, _checks.flag("randomize", randomize))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Returns ``apply_func(self)``."""
        if not callable(apply_func):
            raise TypeError(f"apply_func must be a function, not {apply_func!r}")
        result = apply_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"apply_func must return a dataset, not {type(result).__name__}")
        return result


def _listed(datasets: object) -> list[Dataset]:
    listed: list[Any] = list(datasets) if isinstance(datasets, (list, tuple)) else [datasets]
    if not all(isinstance(dataset, Dataset) for dataset in listed):
        raise TypeError("datasets must be a dataset of mindrecord.dataset, or a list of them")
    return listed


class Step(Dataset):
    """A dataset with one more step."""

    def __init__(self, dataset: Dataset, step: Callable[[_native.Plan, Context], _native.Plan]) -> None:
        self._inputs, self._step = [dataset], step

    def _plan(self, context: Context) -> _native.Plan:
        return self._step(self._inputs[0]._plan(context), context)

    def get_batch_size(self) -> int:
        if not isinstance(self._step, _steps.Batch):
            return super().get_batch_size()
        return -1 if callable(self._step.size) else self._step.size

    def get_repeat_count(self) -> int:
        if isinstance(self._step, _steps.Plain) and self._step.method == "repeat":
            return self._step.arguments[0] or -1
        return super().get_repeat_count()
