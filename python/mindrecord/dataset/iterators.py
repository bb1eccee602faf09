"""Iterators over a pipeline."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

import numpy as np

from .. import _native
from .._base import checks
from .._base.warnings import warn
from . import config
from ._guards import check_epoch
from ._runtime.context import Context
from ._runtime.running import Running
from ._runtime.stats import Stats

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Tensor(np.ndarray):
    """A NumPy array with the `asnumpy()` and `numpy()` methods of a MindSpore tensor."""

    def asnumpy(self) -> NDArray[Any]:
        """Returns a plain NumPy array that shares this one's memory."""
        return self.view(np.ndarray)

    numpy = asnumpy


def _as_tensors(value: Any, convert: Callable[[Any], Any]) -> Any:
    """The value with all numbers in it converted, also those within a dictionary."""
    if isinstance(value, np.ndarray):
        return convert(value) if value.dtype.kind in "biuf" else value
    if isinstance(value, dict):
        return {key: _as_tensors(item, convert) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_as_tensors(item, convert) for item in value)
    return _as_tensors(np.array(value), convert) if isinstance(value, (int, float, np.generic)) else value


class SkippedRow(NamedTuple):
    """A damaged row that `on_damage="skip"` has left out.

    Attributes:
        path: The data file that holds the row.
        row: The number of the row within that file, from 0.
        reason: What is wrong with it.
    """

    path: str
    row: int
    reason: str


class Iterator:
    """Runs a pipeline and gives its rows or batches.

    `Dataset.create_dict_iterator` and `Dataset.create_tuple_iterator` return one. Each `for` loop over it runs to the
    end of an epoch, so after a `break` the next loop gives the rest of that epoch. Any thread may use it.

    Small rows and batches can share one block of memory, so copy an array that you keep for long.
    """

    def __init__(
        self,
        plan: Callable[[Context], _native.Plan],
        context: Context,
        num_epochs: int,
        output_numpy: bool,
        as_dicts: bool,
        first_step: int = 0,
        prefetch: int | None = None,
    ) -> None:
        self._epochs_left = checks.integer("num_epochs", num_epochs, -1)
        if num_epochs == 0:
            raise RuntimeError("num_epochs must be at least 1, or -1 for no limit")
        # A script that trains with MindSpore needs that framework's own tensors.
        framework = None if checks.flag("output_numpy", output_numpy) else sys.modules.get("mindspore")
        self._convert: Callable[[Any], Any] | None = getattr(getattr(framework, "Tensor", None), "from_numpy", None)
        subclass = None if output_numpy or self._convert else Tensor
        epochs = None if num_epochs == -1 else num_epochs
        self._running = Running(plan, context, epochs, prefetch or config.get_prefetch_size(), as_dicts, subclass)
        self._is_guarded = context.is_for_reading
        self._is_at_new_place = True
        self._reported = 0
        if first_step:
            self._running.loader.seek(None, first_step)

    def __iter__(self) -> Iterator:
        return self

    def __next__(self) -> Any:
        if self._is_at_new_place:
            self._begin()
        try:
            row = self._running.loader.next()
        except RuntimeError:
            self._running.raise_if_stopped()
            raise
        if row is None:
            self._epochs_left -= 1
            self._is_at_new_place = True
            self._report_damage()
            raise StopIteration
        return row if self._convert is None else self._converted(row, self._convert)

    def _begin(self) -> None:
        if self._epochs_left == 0:
            raise RuntimeError("the iterator has given all its epochs; make a new one, or raise num_epochs")
        self._running.raise_if_stopped()
        if self._is_guarded:
            check_epoch(self._running.context.node, self._running.loader.epoch() == 0 and self._epochs_left <= 1)
        self._is_at_new_place = False

    @staticmethod
    def _converted(row: Any, convert: Callable[[Any], Any]) -> Any:
        for key in row if isinstance(row, dict) else range(len(row)):
            row[key] = _as_tensors(row[key], convert)
        return row

    def _report_damage(self) -> None:
        skipped = self.skipped
        if len(skipped) > self._reported:
            self._reported = len(skipped)
            listed = "; ".join(f"{path}, row {row}" for path, row, _ in skipped[:5])
            more = "; and more" if len(skipped) > 5 else ""
            warn(f"{len(skipped)} damaged rows were skipped: {listed}{more}. The iterator's `skipped` lists them")

    @property
    def skipped(self) -> list[SkippedRow]:
        """The damaged rows that `on_damage="skip"` has left out so far. Each is listed once."""
        return [SkippedRow(*entry) for entry in self._running.loader.skipped()]

    def get_col_names(self) -> list[str]:
        """Returns the names of the columns."""
        return list(self._running.columns)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last row or batch that was given, to save with a checkpoint.

        It is a small dict that can be stored as JSON. If the ranks are in step, any one rank's state serves for all. It
        does not include state that your own functions keep, such as their random generators.
        """
        state: dict[str, Any] = json.loads(self._running.loader.state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from a saved position, with the same order and the same random augmentations.

        The rows that were already consumed are not read again, unless a step such as `filter` needs them to find its
        position. The number of ranks and the batch size may differ from those of the saved run; the rest of the epoch
        is then divided among the new ranks.

        Files that MindSpore wrote have no digest, so they are recognised by their sizes and 16 of their rows.

        Args:
            state: What `state_dict` returned, in this or any earlier version of mindrecord.

        Raises:
            ValueError: The state is from other data or another pipeline, or the new ranks or batch size would lose or
                repeat rows. The message says why.
        """
        if not isinstance(state, Mapping):
            raise TypeError(f"a state is the dict that state_dict gave, not {type(state).__name__}")
        self._running.loader.restore(json.dumps(dict(state)))
        self._is_at_new_place = True
        # A run that an earlier release began goes on with its rows, whatever they are.
        self._is_guarded = self._is_guarded and "plan" not in self.state_dict()

    def seek(self, epoch: int, step: int = 0) -> None:
        """Moves to any position, forwards or backwards.

        Args:
            epoch: The epoch, from 0.
            step: The number of rows or batches of that epoch to pass over. If it has fewer, this moves to its end.
        """
        self._running.loader.seek(checks.integer("epoch", epoch), checks.integer("step", step))
        self._is_at_new_place = True

    def stats(self) -> Stats:
        """Returns the time that each step has taken so far. Print it for a table that names the bottleneck."""
        return Stats._from_engine(*self._running.loader.stats(), self._running.context.process_seconds())

    def stop(self) -> None:
        """Stops the iterator's background work and its worker processes. Garbage collection does so too."""
        self._running.close()

    release = stop
