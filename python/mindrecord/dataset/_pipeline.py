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
    """The methods of `Dataset` that run a pipeline or ask about it, as opposed to those that add a step."""

    # Which columns MindSpore's sink mode gives the network. Empty means all.
    input_indexs: tuple[int, ...] = ()

    def __init__(self, node: Node) -> None:
        self._node = node

    def _iterator(self, node: Node, num_epochs: int, output_numpy: bool, as_dicts: bool) -> Iterator:
        return Iterator(node.plan, Context(), num_epochs, output_numpy, as_dicts, self.get_init_step())

    def create_dict_iterator(self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False) -> Iterator:
        """Returns an iterator that gives each row or batch as a dict by column name.

        Create it once and loop over it in every epoch: each loop has a new order, whereas a new iterator starts again
        at the first epoch.

        Args:
            num_epochs: How many `for` loops the iterator allows, each of which is one epoch. -1 means any number.
            output_numpy: Give plain NumPy arrays. Otherwise numbers come as `mindspore.Tensor` if MindSpore has been
                imported, and else as NumPy arrays that also have an `asnumpy()` method.
            do_copy: Ignored, since the loader never overwrites an array that it has given you.
        """
        return self._iterator(self._node, num_epochs, output_numpy, as_dicts=True)

    def create_tuple_iterator(
        self,
        columns: Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> Iterator:
        """Returns an iterator that gives each row or batch as a list of values, one for each column.

        Args:
            columns: The columns to give, in order. By default, all.
            num_epochs: How many `for` loops the iterator allows, each of which is one epoch. -1 means any number.
            output_numpy: Give plain NumPy arrays. Otherwise numbers come as `mindspore.Tensor` if MindSpore has been
                imported, and else as NumPy arrays that also have an `asnumpy()` method.
            do_copy: Ignored, since the loader never overwrites an array that it has given you.
        """
        node = self._node if columns is None else self._node.then("project", columns=checks.names("columns", columns))
        return self._iterator(node, num_epochs, output_numpy, as_dicts=False)

    def __iter__(self) -> Iterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """Returns the number of rows in an epoch, or of batches after `batch`. An endless `repeat` counts as one pass.

        It reads no rows, unless the pipeline has a step whose size depends on them, such as a `filter` or a generator
        without a length. That step is then run once.
        """
        return self._node.count()

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> list[Any]:
        """Returns the row or batch at this position of the first epoch, as a list of arrays."""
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
        """Returns the shape of each column, which it finds by running the pipeline for its first row or batch.

        Args:
            estimate: Look at the first ten instead, and give `None` for an axis whose length varies among them.
        """
        rows = self._first_rows(_ESTIMATE_ROWS if checks.flag("estimate", estimate) else 1)
        shapes = ([np.shape(value) for value in column] for column in zip(*rows))
        return [[axis[0] if len(set(axis)) == 1 else None for axis in zip(*column)] for column in shapes]

    def output_types(self) -> list[np.dtype[Any]]:
        """Returns the NumPy dtype of each column, which it finds by running the pipeline for its first row or batch."""
        types = [np.asarray(value).dtype for row in self._first_rows(1) for value in row]
        return [np.dtype(dtype.kind) if dtype.kind in "SU" else dtype for dtype in types]

    def get_batch_size(self) -> int:
        """Returns the batch size of the last `batch` step: 1 if there is none, and -1 if a function chooses it."""
        return self._node.batch_size()

    def get_repeat_count(self) -> int:
        """Returns the count of the last `repeat` step: 1 if there is none, and -1 if it is endless."""
        return self._node.repeat_count()

    def num_classes(self) -> int | None:
        """Returns the number of classes if the source is an `ImageFolderDataset`, and otherwise `None`."""
        return self._node.num_classes()

    def get_class_indexing(self) -> dict[str, int]:
        """Returns `{class name: label}` for the source's `label` column, or `{}` if it has no class names."""
        return self._node.class_indexing()

    def set_init_step(self, init_step: int) -> None:
        """Makes new iterators start partway through training, to resume from a step count. It acts in place.

        `Iterator.load_state_dict` is the safer way to resume, since it also restores the seed and checks that the data
        is the same.

        Args:
            init_step: The number of rows or batches consumed so far, over all epochs.
        """
        self._node.init_step = checks.integer("init_step", init_step)

    def get_init_step(self) -> int:
        """Returns the step that `set_init_step` has set on this dataset or an earlier step of it, or 0."""
        return self._node.first_step()

    def reset(self) -> None:
        """Does nothing. It exists because MindSpore's `Model` calls it after each epoch."""
        return

    def to_mindspore(self) -> Any:
        """Wraps the pipeline in a `mindspore.dataset.Dataset`, for code that accepts no other type.

        It imports MindSpore. Decode or drop any column of raw bytes first, since MindSpore would lose their trailing
        zeros.
        """
        from ._bridge import Bridge

        return Bridge(self._node, self)

    def device_que(
        self, send_epoch_end: bool = True, create_data_info_queue: bool = False, queue_name: str = ""
    ) -> Any:
        """Returns MindSpore's queue that feeds the device. `Model` calls it in dataset sink mode.

        Args:
            send_epoch_end: Passed on to MindSpore's method of this name.
            create_data_info_queue: Passed on likewise.
            queue_name: Passed on likewise.
        """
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
        """Runs the pipeline for one epoch, and writes its rows as a MindRecord dataset.

        The first row determines the schema. Only the first axis of an array may vary from row to row. Class names are
        stored too, unless a function has changed their column.

        Args:
            file_name: The path or `s3://` URL of the new dataset.
            num_files: The number of shards, from 1 to 1,000.
            file_type: Must be `"mindrecord"`.
            keep_types: Keep the columns' exact types and names. Otherwise, as in MindSpore, narrow types such as
                `uint8` are widened, and punctuation in a name becomes `_`.
            overwrite: Replace an existing dataset of that name.
            durable: Sync the files to the disk before returning.
            storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence
                over the `AWS_*` environment variables.

        Raises:
            RuntimeError: The dataset exists already, there are no rows, or a row does not fit the schema.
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
