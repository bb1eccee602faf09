"""What can be done with a finished pipeline: iterating over it, asking about it and saving it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .. import config as encryption
from .._base import checks
from .._base import paths as _paths
from . import config
from ._advice import not_a_method
from ._guards import check_epoch
from ._printing import tree_text
from ._runtime.context import Context
from ._spec import Node
from .iterators import Iterator

# The rows that `output_shapes(estimate=True)` compares.
_ESTIMATE_ROWS = 10


class Pipeline:
    """The part of `Dataset` that uses a pipeline."""

    # Which columns MindSpore's sink mode gives the network. Empty means all.
    input_indexs: tuple[int, ...] = ()

    def __init__(self, node: Node) -> None:
        self._node = node

    def _iterator(self, node: Node, num_epochs: int, output_numpy: bool, as_dicts: bool) -> Iterator:
        return Iterator(node.plan, Context(), num_epochs, output_numpy, as_dicts, self.get_init_step())

    def create_dict_iterator(self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False) -> Iterator:
        """Returns an iterator of dicts, good for `num_epochs` loops or with -1 for any number.

        Without `output_numpy`, arrays of numbers answer ``asnumpy()``. They are MindSpore's tensors if it has been
        imported. `do_copy` has no effect, since no array is ever reused.
        """
        return self._iterator(self._node, num_epochs, output_numpy, as_dicts=True)

    def create_tuple_iterator(
        self,
        columns: Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> Iterator:
        """As `create_dict_iterator`, with each row a list of `columns`, by default all."""
        node = self._node if columns is None else self._node.then("project", columns=checks.names("columns", columns))
        return self._iterator(node, num_epochs, output_numpy, as_dicts=False)

    def __iter__(self) -> Iterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """Returns the rows or batches in an epoch; an endless repeat counts once.

        It reads nothing, except that a filter, or a generator of unknown length, is run through once.
        """
        return self._node.count()

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> list[Any]:
        """Returns a row of the first epoch, as a list of arrays."""
        index = checks.integer("the index", index)
        settings = (Node.generation, config._chosen_seed())
        # An iterator remembers its order, so it is kept. Each thread has its own.
        kept = vars(self).setdefault("_lookups", threading.local())
        if getattr(kept, "settings", None) != settings:
            kept.rows = Iterator(self._node.plan, Context(processes=False), -1, True, False, prefetch=1)
            kept.settings = settings
        kept.rows.seek(0, index)
        row: list[Any] | None = next(kept.rows, None)
        kept.rows.seek(0, 0)
        if row is None:
            raise RuntimeError(f"there is no row {index}: the dataset has {len(self)}")
        return row

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lookups"}

    def __repr__(self) -> str:
        return tree_text(self._node)

    def get_col_names(self) -> list[str]:
        """Returns the names of the columns, in order."""
        return self._node.inspect().columns()

    def _first_rows(self, count: int) -> list[list[Any]]:
        rows = Iterator(self._node.then("take", count=count).plan, Context(processes=False), 1, True, False, prefetch=1)
        with contextlib.closing(rows._running):
            return list(rows)

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """Returns the shapes of the first row. With `estimate`, an axis that varies in the first ten is ``None``."""
        rows = self._first_rows(_ESTIMATE_ROWS if checks.flag("estimate", estimate) else 1)
        shapes = ([np.shape(value) for value in column] for column in zip(*rows))
        return [[axis[0] if len(set(axis)) == 1 else None for axis in zip(*column)] for column in shapes]

    def output_types(self) -> list[np.dtype[Any]]:
        """Returns the types of the first row. Strings and bytes have no length in theirs."""
        types = [np.asarray(value).dtype for row in self._first_rows(1) for value in row]
        return [np.dtype(dtype.kind) if dtype.kind in "SU" else dtype for dtype in types]

    def get_batch_size(self) -> int:
        """Returns the size of the last ``batch``: 1 if there is none, and -1 if a function gives it."""
        return self._node.batch_size()

    def get_repeat_count(self) -> int:
        """Returns the count of the last ``repeat``: 1 if there is none, and -1 if it is endless."""
        return self._node.repeat_count()

    def num_classes(self) -> int | None:
        """Returns the number of classes, if the source knows."""
        return self._node.num_classes()

    def get_class_indexing(self) -> dict[str, int]:
        """Returns the label of each class name, if the source has names."""
        return self._node.class_indexing()

    def set_init_step(self, init_step: int) -> None:
        """Makes iterators start this many rows or batches in, counted through the epochs."""
        self._node.init_step = checks.integer("init_step", init_step)

    def get_init_step(self) -> int:
        """Returns what `set_init_step` set, here or on an earlier step."""
        return self._node.first_step()

    def reset(self) -> None:
        """Does nothing, since every iterator starts afresh. MindSpore's ``Model`` calls it."""
        return

    def to_mindspore(self) -> Any:
        """Returns a real dataset of MindSpore's with these rows, for code that checks. No column may hold raw bytes."""
        from ._bridge import Bridge

        return Bridge(self._node, self)

    def device_que(
        self, send_epoch_end: bool = True, create_data_info_queue: bool = False, queue_name: str = ""
    ) -> Any:
        """Returns MindSpore's queue to the device, which sink mode asks for."""
        return self.to_mindspore().device_que(send_epoch_end, create_data_info_queue, queue_name)

    def save(
        self,
        file_name: _paths.Path,
        num_files: int = 1,
        file_type: str = "mindrecord",
        *,
        keep_types: bool = False,
        overwrite: bool = False,
        durable: bool = True,
        storage_options: _paths.StorageOptions = None,
    ) -> None:
        """Writes one epoch as a MindRecord dataset of `num_files` shards. The first row fixes the schema.

        The names of classes are kept, unless a function has changed their labels.
        Narrow types are widened and punctuation in names becomes ``_``, as in MindSpore, unless `keep_types` is set.
        `durable` syncs the files before it returns. `storage_options` are for an ``s3://`` URL.
        """
        if file_type != "mindrecord":
            raise ValueError(f'file_type must be "mindrecord", not {file_type!r}')
        if not isinstance(num_files, int) or not 1 <= num_files <= 1000:
            raise ValueError(f"num_files must be an integer from 1 to 1000, not {num_files!r}")
        options = _native.WriteOptions(
            shards=num_files,
            overwrite=checks.flag("overwrite", overwrite),
            durable=checks.flag("durable", durable),
            encryption=encryption._encryption(writing=True),
            storage=_paths.storage(storage_options),
            sources=self._node.foreign_paths(),
        )
        path = _paths.writable(file_name)
        checks.flag("keep_types", keep_types)
        check_epoch(self._node, is_first=True)
        with contextlib.closing(Context()) as context:
            self._node.plan(context).save(path, context, keep_types, options)

    # Hidden from type checkers, which would take it to allow any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            raise not_a_method(name)
