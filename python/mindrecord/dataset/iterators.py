"""Iterators over a pipeline."""

from __future__ import annotations

import json
import sys
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

import numpy as np

from .. import _native, _warn
from . import _checks, config
from ._context import Context

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._pipeline import Pipeline


class Tensor(np.ndarray):
    """A NumPy array that also answers the two calls by which scripts get one from a MindSpore tensor."""

    def asnumpy(self) -> NDArray[Any]:
        """Returns a plain array over the same memory."""
        return self.view(np.ndarray)

    numpy = asnumpy


class SkippedRow(NamedTuple):
    """A damaged row that ``on_damage="skip"`` left out: its file, its number there, and what is wrong."""

    path: str
    row: int
    reason: str


def _close(loader: _native.Loader, context: Context) -> None:
    # Worker processes go first, which frees the threads that wait for them.
    context.close()
    loader.close()


class Iterator:
    """Gives a pipeline's rows or batches. Each ``for`` loop over it is one epoch, or the rest of one.

    Made by `Dataset.create_dict_iterator` and `Dataset.create_tuple_iterator`.
    """

    def __init__(
        self,
        dataset: Pipeline,
        context: Context,
        num_epochs: int,
        output_numpy: bool,
        as_dicts: bool,
        columns: list[str] | None = None,
    ) -> None:
        self._epochs_left = _checks.integer("num_epochs", num_epochs, -1)
        if num_epochs == 0:
            raise RuntimeError("num_epochs must be at least 1, or -1 for no limit")
        # A script that trains with MindSpore needs that framework's own tensors.
        framework = None if _checks.flag("output_numpy", output_numpy) else sys.modules.get("mindspore")
        self._convert: Callable[[Any], Any] | None = getattr(getattr(framework, "Tensor", None), "from_numpy", None)
        subclass = None if output_numpy or self._convert else Tensor
        try:
            plan = dataset._plan(context) if columns is None else dataset._plan(context).project(columns)
            self._loader = _native.Loader(plan, context.seed, config.get_prefetch_size(), as_dicts, subclass)
        except BaseException:
            context.close()
            raise
        self._finalizer = weakref.finalize(self, _close, self._loader, context)
        self._columns = plan.columns()
        self._reported = 0
        if dataset.get_init_step():
            self._loader.seek(*divmod(dataset.get_init_step(), max(dataset.get_dataset_size(), 1)))

    def __iter__(self) -> Iterator:
        return self

    def __next__(self) -> Any:
        if self._epochs_left == 0:
            raise RuntimeError("the iterator has given all its epochs; make a new one, or raise num_epochs")
        row = self._loader.next()
        if row is None:
            self._epochs_left -= 1
            self._report_damage()
            raise StopIteration
        return row if self._convert is None else self._converted(row, self._convert)

    @staticmethod
    def _converted(row: Any, convert: Callable[[Any], Any]) -> Any:
        for key in row if isinstance(row, dict) else range(len(row)):
            if isinstance(row[key], np.ndarray) and row[key].dtype.kind in "biuf":
                row[key] = convert(row[key])
        return row

    def _report_damage(self) -> None:
        skipped = self.skipped
        if len(skipped) > self._reported:
            self._reported = len(skipped)
            listed = "; ".join(f"{path}, row {row}" for path, row, _ in skipped[:5])
            more = "; and more" if len(skipped) > 5 else ""
            _warn.warn(f"{len(skipped)} damaged rows were skipped: {listed}{more}. The iterator's `skipped` lists them")

    @property
    def skipped(self) -> list[SkippedRow]:
        """The damaged rows that have been left out so far, each once."""
        return [SkippedRow(*entry) for entry in self._loader.skipped()]

    def get_col_names(self) -> list[str]:
        """Returns the names of the columns."""
        return list(self._columns)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position just after the last row given, as a small dict that JSON can hold."""
        state: dict[str, Any] = json.loads(self._loader.state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from a saved position, with its seeds. Raises `ValueError` if it is of other data or steps."""
        if not isinstance(state, Mapping):
            raise TypeError(f"a state is the dict that state_dict gave, not {type(state).__name__}")
        self._loader.restore(json.dumps(dict(state)))

    def stop(self) -> None:
        """Ends the threads and processes now. Dropping the iterator does so too."""
        self._finalizer()

    release = stop
