"""MindSpore's iterators, over a pipeline that is all ours."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore.dataset.engine import iterators as theirs

from ...dataset import Dataset
from ...dataset._runtime.context import Context
from ...dataset.iterators import Iterator
from .corrections import tell_those_made
from .translation import prepare_to_resume

# Older releases of MindSpore make tensors of text too.
_SAMPLE_TEXT = theirs._transform_md_to_tensor(theirs.cde.Tensor(np.array("a")), True)
_KEPT_KINDS = "SU" if isinstance(_SAMPLE_TEXT, np.ndarray) else ""
_convert_members = vars(theirs)["__convert_python"]


class _Direct:
    """It derives from MindSpore's class only for `isinstance`, and uses none of its state."""

    def __init__(self, dataset: Any, ours: Dataset, epochs: int, output_numpy: bool | None, as_dicts: bool) -> None:
        self.dataset = dataset
        self._epochs = epochs
        self._output_numpy = bool(output_numpy)
        self._node = ours._node
        self._as_dicts = as_dicts
        self._rows = self._start()
        # Only Python code makes columns of dicts.
        self._converts = not output_numpy or self._node.runs_python()
        if dataset.get_init_step():
            self._move(dataset.get_init_step(), dataset.get_dataset_size())

    def _start(self) -> Iterator:
        rows = Iterator(self._node.plan, Context(), self._epochs, True, self._as_dicts)
        rows._running.loader.count_waits()
        return rows

    def __next__(self) -> Any:
        try:
            row = self._rows.__next__()
        except StopIteration:
            tell_those_made()
            raise
        return self._converted(row) if self._converts else row

    def _converted(self, row: Any) -> Any:
        for key in row if isinstance(row, dict) else range(len(row)):
            if isinstance(value := row[key], dict):
                row[key] = _convert_members(value, self._output_numpy, False)
            elif not self._output_numpy and isinstance(value, np.ndarray) and value.dtype.kind not in _KEPT_KINDS:
                row[key] = mindspore.Tensor.from_numpy(value)
        return row

    def _reset(self, step: int, dataset_size: int) -> None:
        if self._node.is_dealt():
            # MindSpore starts its workers again.
            self._rows.stop()
            self._rows = self._start()
        self._move(step, dataset_size)

    def _move(self, step: int, dataset_size: int) -> None:
        prepare_to_resume(self.dataset)
        epoch, rest = divmod(step, dataset_size)
        if mindspore.dataset.config.get_fast_recovery():
            self._rows.seek(epoch, rest)
        else:
            self._replay(epoch, rest)
        self._rows._epochs_left = -1 if self._epochs == -1 else max(self._epochs - epoch, 1)

    def _replay(self, epochs: int, steps: int) -> None:
        """Reads its way there, so that whatever draws or counts is as it was."""
        self._rows._epochs_left = -1
        self._rows.seek(0)
        for count in [*[None] * epochs, steps]:
            collections.deque(itertools.islice(self._rows, count), maxlen=0)

    def get_col_names(self) -> list[str]:
        return self._rows.get_col_names()

    def stop(self) -> None:
        self._rows.stop()

    release = stop

    def __del__(self) -> None:
        """Our iterator ends by itself."""


class DictIterator(_Direct, theirs.DictIterator):  # type: ignore[misc]
    def __init__(
        self, dataset: Any, ours: Dataset, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> None:
        super().__init__(dataset, ours, num_epochs, output_numpy, True)


class TupleIterator(_Direct, theirs.TupleIterator):  # type: ignore[misc]
    def __init__(
        self,
        dataset: Any,
        ours: Dataset,
        columns: Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> None:
        super().__init__(dataset, ours if columns is None else ours.project(columns), num_epochs, output_numpy, False)
