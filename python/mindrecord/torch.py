"""Use a pipeline with PyTorch's `DataLoader`. Importing this module imports PyTorch."""

from __future__ import annotations

import os
import traceback
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import torch.distributed
import torch.utils.data

from ._base import checks
from ._integrations.torch.schedule import Schedule, Start
from ._integrations.torch.seed import can_reach_ranks, check_seeds_agree, torch_seed
from ._integrations.torch.values import for_torch
from .dataset import Dataset, config, iterators
from .dataset._runtime.context import Context
from .dataset._spec import Node

__all__ = ["IterableDataset"]


def _process_group() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_world_size(), torch.distributed.get_rank()
    return 1, 0


def _calling_modules() -> Iterator[str]:
    """The modules on the call stack. A forked worker inherits its parent's stack, so it sees the same ones."""
    return (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))


def _is_called_by_accelerate() -> bool:
    return "accelerate.data_loader" in _calling_modules()


def _is_starting_workers() -> bool:
    """Whether the caller is PyTorch's DataLoader, or one like torchdata's."""
    is_in_loader = any(module.endswith("dataloader") for module in _calling_modules())
    return is_in_loader and torch.utils.data.get_worker_info() is None


def _is_idle_worker() -> bool:
    worker = torch.utils.data.get_worker_info()
    return worker is not None and worker.id > 0


class IterableDataset(torch.utils.data.IterableDataset):  # type: ignore[misc, type-arg, unused-ignore]
    """Wraps a pipeline as a PyTorch dataset that gives each row or batch as a dict of tensors, without copying.

    ```python
    train = IterableDataset(MindDataset("train.mindrecord").batch(64))
    for batch in DataLoader(train, batch_size=None):
        ...
    ```

    Strings and bytes stay NumPy arrays, which PyTorch's default collate function turns into lists.

    Each loop is a whole epoch in a new order, even after a `break`. If `mindrecord.dataset.config` has no seed, the
    order follows from PyTorch's seed at the first loop, which on several ranks is that of rank 0.

    A pipeline that is not sharded yet is divided among the ranks of `torch.distributed`, so you need no
    `DistributedSampler`. Leave the `DataLoader`'s `num_workers` at 0, since the pipeline has its own threads. If there
    are workers, only the first is used.

    Args:
        pipeline: A dataset of `mindrecord.dataset`.
        equal_shards: Repeat a few rows where needed, so that all ranks take the same number of steps. With `False` each
            row comes exactly once, as evaluation needs.
        shard: Whether to divide the rows among the ranks. Pass `False` if another library does that, as accelerate and
            the `Trainer` of transformers do.
        num_replicas: The number of shares, by default the world size. With tensor or pipeline parallelism, pass the
            size of the data-parallel group.
        rank: This process's share, which goes with `num_replicas`. Processes with the same `rank` get the same batches.
    """

    def __init__(
        self,
        pipeline: Dataset,
        equal_shards: bool = True,
        *,
        shard: bool = True,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        if not isinstance(pipeline, Dataset):
            raise TypeError(f"pipeline must be a dataset of mindrecord.dataset, not {type(pipeline).__name__}")
        if (num_replicas is None) != (rank is None):
            raise ValueError("num_replicas and rank go together; give both")
        self._pipeline = pipeline
        self._equal = checks.flag("equal_shards", equal_shards)
        self._shards = checks.flag("shard", shard)
        self._share: tuple[int, int] | None = None
        if num_replicas is not None:
            count = checks.integer("num_replicas", num_replicas, 1)
            self._share = (count, checks.integer("rank", rank, 0, count - 1))
        # What a DataLoader's worker needs, which may start with other seeds and outside the process group.
        self._seed = config._chosen_seed()
        self._torch_seed: int | None = None
        self._known_group = _process_group()
        self._under_accelerate = False
        _datasets.add(self)
        self._schedule = Schedule()
        self._length: tuple[object, int] | None = None
        # The iterator of the latest pass, and one that no pass is using, each with the process that made it.
        self._latest: tuple[int, iterators.Iterator] | None = None
        self._spare: tuple[int, iterators.Iterator] | None = None

    def __getstate__(self) -> dict[str, Any]:
        if _is_starting_workers():
            self._settle_seed()
        known = {"_known_group": self._group(), "_seed": self._chosen_seed()}
        return {**vars(self), **known, "_under_accelerate": _is_called_by_accelerate(), "_latest": None, "_spare": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        _datasets.add(self)

    def _group(self) -> tuple[int, int]:
        return max(self._known_group, _process_group())

    def _chosen_seed(self) -> int | None:
        return self._seed if config._chosen_seed() is None else config._chosen_seed()

    def _settle_seed(self) -> None:
        """Scripts often seed PyTorch after they have made their datasets, so this waits until rows are read."""
        chosen = self._chosen_seed()
        if chosen is not None and self._shards and torch.utils.data.get_worker_info() is None:
            check_seeds_agree(chosen, config._times_seeded)
        elif chosen is None and self._torch_seed is None:
            # Ranks that cannot reach each other must still agree.
            is_alone = self._group()[0] == 1 and (self._share is None or self._share[0] == 1)
            self._torch_seed = torch_seed() if is_alone or can_reach_ranks() else config.get_seed()

    def _context(self, processes: bool) -> Context:
        count, rank = (self._share or self._group()) if self._shards else (1, 0)
        if processes:
            self._settle_seed()
        seed = next(one for one in (self._chosen_seed(), self._torch_seed, config.get_seed()) if one is not None)
        context = Context(seed, (count, rank, self._equal), processes)
        if self._chosen_seed() is None and self._pipeline._node.has_sharding() and self._group()[0] == 1:
            context.seeds = (seed, config.get_seed())
        return context

    def _iterator_at(self, start: Start) -> iterators.Iterator:
        spare = self._spare
        self._spare = None
        if spare is not None and spare[0] == os.getpid():
            iterator = spare[1]
        else:
            iterator = iterators.Iterator(self._pipeline._node.plan, self._context(True), -1, True, True)
        if start.state is not None:
            iterator.load_state_dict(start.state)
        if start == Start(after_worker=start.after_worker) and self._pipeline.get_init_step():
            iterator._running.loader.seek(None, self._pipeline.get_init_step())
        elif not start.resumes:
            iterator.seek(start.epoch)
        return iterator

    def __iter__(self) -> Iterator[dict[str, Any]]:
        is_sharded = self._shards or self._pipeline._node.has_sharding()
        if self._group()[0] > 1 and is_sharded and (self._under_accelerate or _is_called_by_accelerate()):
            raise RuntimeError(
                "accelerate shares the batches out among the ranks, and so does this dataset, so most rows would never "
                "be seen; pass shard=False to mindrecord.torch.IterableDataset, and leave sharding out of the pipeline"
            )
        self._latest = None
        return iter(()) if _is_idle_worker() else self._pass()

    def _pass(self) -> Iterator[dict[str, Any]]:
        """One loop. It claims its epoch only when the first row is asked for, so an unused iterator skips no epoch."""
        rank = self._group()[1]
        in_worker = torch.utils.data.get_worker_info() is not None
        start = self._schedule.get(rank)
        iterator = self._iterator_at(start)
        self._schedule.put(rank, Start(iterator._running.loader.epoch() + 1, start.state, False, in_worker))
        self._latest = own = (os.getpid(), iterator)
        try:
            for row in iterator:
                yield {name: for_torch(value) for name, value in row.items()}
        finally:
            self._spare = own

    def __len__(self) -> int:
        context = self._context(False)
        settings = (context.seeds, context.rank, Node.generation)
        if self._length is None or self._length[0] != settings:
            self._length = (settings, self._pipeline._node.plan(context).size(context))
        return self._length[1]

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next loop. You need not call it, since each loop moves on to the next epoch.

        If a state from that epoch has just been loaded, the loop still resumes from it.

        Args:
            epoch: The epoch, from 0.
        """
        rank = self._group()[1]
        epoch = checks.integer("epoch", epoch)
        start = self._schedule.get(rank)
        self._schedule.put(rank, Start(epoch, start.state, start.resumes and start.epoch == epoch))
        self._latest = None

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last row or batch that was given, to save with a checkpoint.

        If the ranks are in step, any one rank's state serves for all.

        Raises:
            RuntimeError: The `DataLoader` has workers. Use `num_workers=0`, or torchdata's `StatefulDataLoader`.
        """
        start = self._schedule.get(self._group()[1])
        if _is_idle_worker():
            return {}
        if start.after_worker and torch.utils.data.get_worker_info() is None:
            raise RuntimeError(
                "the position is in the DataLoader's workers; use torchdata's StatefulDataLoader, or num_workers=0"
            )
        if self._latest is not None and self._latest[0] == os.getpid():
            return self._latest[1].state_dict()
        self._spare = (os.getpid(), self._iterator_at(start))
        return self._spare[1].state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop resume from a saved position, and give the rest of that epoch.

        The number of ranks and the batch size may differ from those of the saved run.

        Args:
            state: What `state_dict` returned.

        Raises:
            ValueError: The state is from other data or another pipeline, or the new ranks or batch size would lose or
                repeat rows.
        """
        if not isinstance(state, Mapping):
            raise TypeError(f"a state is the dict that state_dict gave, not {type(state).__name__}")
        if not _is_idle_worker():
            iterator = self._iterator_at(Start(0, dict(state), True))
            self._spare = (os.getpid(), iterator)
            self._latest = None
            self._schedule.put(self._group()[1], Start(iterator._running.loader.epoch(), iterator.state_dict(), True))


_datasets: weakref.WeakSet[IterableDataset] = weakref.WeakSet()


def _before_fork() -> None:
    """Fixes the seeds before a `DataLoader` forks, since it tells its dataset nothing and reseeds each worker."""
    if _datasets and _is_starting_workers():
        for dataset in list(_datasets):
            dataset._settle_seed()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
