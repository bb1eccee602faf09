"""What can be done with a finished pipeline: iterating over it, asking about it and saving it."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native, _paths
from .. import config as encryption
from . import _checks, config
from ._context import Context, iteration_seed
from .iterators import Iterator

# The rows that `output_shapes(estimate=True)` compares.
_ESTIMATE_ROWS = 10


class Pipeline(abc.ABC):
    """The part of `Dataset` that uses a pipeline."""

    _inputs: Sequence[Pipeline] = ()
    _init_step: int | None = None
    # Goes up whenever a sampler changes in place, which outdates the sizes that pipelines remember.
    _generation = 0
    _size: tuple[int, int] | None = None
    _lookup: tuple[object, Iterator] | None = None

    @abc.abstractmethod
    def _plan(self, context: Context) -> _native.Plan:
        """The engine's form of this pipeline."""

    def _has_sharding(self) -> bool:
        return any(dataset._has_sharding() for dataset in self._inputs)

    def _quiet_plan(self) -> _native.Plan:
        return self._plan(Context(iteration_seed(), processes=False))

    def create_dict_iterator(self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False) -> Iterator:
        """Returns an iterator of dicts, good for `num_epochs` loops or with -1 for any number.

        Without `output_numpy`, arrays of numbers answer ``asnumpy()``. They are MindSpore's tensors if it has been
        imported. `do_copy` has no effect, since no array is ever reused.
        """
        return Iterator(self, Context(iteration_seed()), num_epochs, output_numpy, as_dicts=True)

    def create_tuple_iterator(
        self,
        columns: Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> Iterator:
        """As `create_dict_iterator`, with each row a list of `columns`, by default all."""
        columns = None if columns is None else _checks.names("columns", columns)
        return Iterator(self, Context(iteration_seed()), num_epochs, output_numpy, as_dicts=False, columns=columns)

    def __iter__(self) -> Iterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """Returns the rows or batches in an epoch; an endless repeat counts once.

        It reads nothing, except that a filter, or a generator of unknown length, is run through once.
        """
        if self._size is None or self._size[0] != Pipeline._generation:
            self._size = (Pipeline._generation, self._quiet_plan().size())
        return self._size[1]

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> list[Any]:
        """Returns a row of the first epoch, as a list of arrays."""
        index, settings = _checks.integer("the index", index), (Pipeline._generation, config._chosen_seed())
        if self._lookup is None or self._lookup[0] != settings:
            self._lookup = (settings, Iterator(self, Context(iteration_seed(), processes=False), -1, True, False))
        loader = self._lookup[1]._loader
        loader.seek(0, index)
        row: list[Any] | None = loader.next()
        loader.seek(0, 0)
        if row is None:
            raise RuntimeError(f"there is no row {index}: the dataset has {len(self)}")
        return row

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lookup": None, "_size": None}

    def get_col_names(self) -> list[str]:
        """Returns the names of the columns, in order."""
        return self._quiet_plan().columns()

    def _first_rows(self, count: int) -> list[list[Any]]:
        loader = _native.Loader(self._quiet_plan().take(count), iteration_seed(), 1, False, None)
        with contextlib.closing(loader):
            return list(iter(loader.next, None))

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """Returns the shapes of the first row. With `estimate`, an axis that varies in the first ten is ``None``."""
        rows = self._first_rows(_ESTIMATE_ROWS if _checks.flag("estimate", estimate) else 1)
        shapes = ([np.shape(value) for value in column] for column in zip(*rows))
        return [[axis[0] if len(set(axis)) == 1 else None for axis in zip(*column)] for column in shapes]

    def output_types(self) -> list[np.dtype[Any]]:
        """Returns the types of the first row. Strings and bytes have no length in theirs."""
        types = [np.asarray(value).dtype for row in self._first_rows(1) for value in row]
        return [np.dtype(dtype.kind) if dtype.kind in "SU" else dtype for dtype in types]

    def get_batch_size(self) -> int:
        """Returns the size of the last ``batch``: 1 if there is none, and -1 if a function gives it."""
        return self._inputs[0].get_batch_size() if self._inputs else 1

    def get_repeat_count(self) -> int:
        """Returns the count of the last ``repeat``: 1 if there is none, and -1 if it is endless."""
        return self._inputs[0].get_repeat_count() if self._inputs else 1

    def num_classes(self) -> int | None:
        """Returns the number of classes, if the source knows."""
        return self._inputs[0].num_classes() if self._inputs else None

    def get_class_indexing(self) -> dict[str, int]:
        """Returns the label of each class name, if the source has names."""
        return self._inputs[0].get_class_indexing() if self._inputs else {}

    def set_init_step(self, init_step: int) -> None:
        """Makes iterators start this many rows or batches in, counted through the epochs."""
        self._init_step = _checks.integer("init_step", init_step)

    def get_init_step(self) -> int:
        """Returns what `set_init_step` set, here or on an earlier step."""
        if self._init_step is not None:
            return self._init_step
        return self._inputs[0].get_init_step() if len(self._inputs) == 1 else 0

    def reset(self) -> None:
        """Does nothing, since every iterator starts afresh. MindSpore's ``Model`` calls it."""
        return

    def save(
        self,
        file_name: _paths.Path,
        num_files: int = 1,
        file_type: str = "mindrecord",
        *,
        keep_types: bool = False,
        overwrite: bool = False,
        storage_options: _paths.StorageOptions = None,
    ) -> None:
        """Writes one epoch as a MindRecord dataset of `num_files` shards. The first row fixes the schema.

        Narrow types are widened and punctuation in names becomes ``_``, as in MindSpore, unless `keep_types` is set.
        `storage_options` are for an ``s3://`` URL.
        """
        if file_type != "mindrecord":
            raise ValueError(f'file_type must be "mindrecord", not {file_type!r}')
        if not isinstance(num_files, int) or not 1 <= num_files <= 1000:
            raise ValueError(f"num_files must be an integer from 1 to 1000, not {num_files!r}")
        key, overwrite = encryption._encryption(writing=True), _checks.flag("overwrite", overwrite)
        options = _native.WriteOptions(
            shards=num_files, overwrite=overwrite, encryption=key, storage=_paths.storage(storage_options)
        )
        path, keep_types = _paths.writable(file_name), _checks.flag("keep_types", keep_types)
        with contextlib.closing(Context(iteration_seed())) as context:
            self._plan(context).save(path, context.seed, keep_types, options)

    # Hidden from type checkers, which would take it to allow any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            raise AttributeError(f"mindrecord's datasets do not offer {name!r}. Any Python function can go in map().")
