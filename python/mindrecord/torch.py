"""A pipeline as a PyTorch dataset. Importing this module imports PyTorch."""

from __future__ import annotations

import multiprocessing
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.distributed
import torch.utils.data

from .dataset import Dataset, config, iterators
from .dataset._context import Context, iteration_seed

__all__ = ["IterableDataset"]


def _as_tensor(value: Any) -> Any:
    return torch.from_numpy(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value


class IterableDataset(torch.utils.data.IterableDataset):  # type: ignore[misc, type-arg, unused-ignore]
    """Gives a pipeline's rows or batches as dicts of tensors, without a copy. Strings and bytes stay NumPy arrays.

    Each loop is one epoch, or the rest of one. Sources that are not sharded yet are shared out among the ranks of
    ``torch.distributed``, which must all have the same seed, or none. Iterate over it directly or through
    ``DataLoader(dataset, batch_size=None)``: the pipeline has threads of its own, and needs no ``num_workers``.

    Args:
        pipeline: A dataset of `mindrecord.dataset`.
        equal_shards: Whether short shards wrap, so that all ranks take as many steps. ``False`` suits evaluation.
    """

    def __init__(self, pipeline: Dataset, equal_shards: bool = True) -> None:
        if not isinstance(pipeline, Dataset):
            raise TypeError(f"pipeline must be a dataset of mindrecord.dataset, not {type(pipeline).__name__}")
        self._pipeline, self._equal = pipeline, equal_shards
        self._iterator: iterators.Iterator | None = None
        # What a DataLoader's worker needs, which may start with no settings and outside the process group.
        self._seed, self._ranks, self._epoch = config._chosen_seed(), self._find_ranks(), 0
        self._in_worker = self._restored = False
        self._used_by_workers: Any = multiprocessing.RawValue("b", 0)

    @staticmethod
    def _find_ranks() -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_world_size(), torch.distributed.get_rank()
        return 1, 0

    def __getstate__(self) -> dict[str, Any]:
        shared = self._used_by_workers if multiprocessing.context.get_spawning_popen() else None
        return {
            **vars(self),
            "_iterator": None,
            "_ranks": max(self._ranks, self._find_ranks()),
            "_used_by_workers": shared,
        }

    def _context(self, processes: bool) -> Context:
        (count, rank), worker = max(self._ranks, self._find_ranks()), torch.utils.data.get_worker_info()
        if worker is not None:
            # Workers of one rank take the turns that the rank would have taken.
            count, rank = count * worker.num_workers, worker.id * count + rank
        if worker is not None and worker.num_workers > 1 and self._pipeline._has_sharding():
            raise RuntimeError(
                "every DataLoader worker would give the same rows; leave the sharding out of the pipeline"
            )
        shared = config.get_seed() if count > 1 else iteration_seed()
        seed = self._seed if self._seed is not None and config._chosen_seed() is None else shared
        return Context(seed, (count, rank, self._equal), processes)

    def _started(self) -> iterators.Iterator:
        in_worker = torch.utils.data.get_worker_info() is not None
        if self._iterator is None or in_worker != self._in_worker:
            if self._restored:
                raise RuntimeError("a loaded state cannot be handed to another process; use num_workers=0 to resume")
            self._iterator, self._in_worker = (
                iterators.Iterator(self._pipeline, self._context(True), -1, True, True),
                in_worker,
            )
            if self._epoch:
                self._iterator._loader.seek(self._epoch, 0)
            if in_worker and self._used_by_workers is not None:
                self._used_by_workers.value = 1
        return self._iterator

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return ({name: _as_tensor(value) for name, value in row.items()} for row in self._started())

    def __len__(self) -> int:
        return self._pipeline._plan(self._context(False)).size()

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of `epoch`, unless it is in that epoch. Needed only with a DataLoader's workers."""
        self._epoch = epoch
        if self._iterator is not None and self._iterator._loader.epoch() != epoch:
            self._iterator._loader.seek(epoch, 0)

    def _own_iterator(self) -> iterators.Iterator:
        used = self._used_by_workers is not None and self._used_by_workers.value
        if used and torch.utils.data.get_worker_info() is None:
            raise RuntimeError("the position is in the DataLoader's workers; use num_workers=0 to save it")
        return self._started()

    def state_dict(self) -> dict[str, Any]:
        """Returns the position just after the last row given. Any one rank's state serves for all."""
        return self._own_iterator().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from a saved position, also with another number of ranks."""
        self._own_iterator().load_state_dict(state)
        self._restored = True
