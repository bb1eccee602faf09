"""Wraps one of our pipelines as a dataset of MindSpore's. Importing this module imports MindSpore.

Sink mode needs MindSpore's engine, which takes rows from Python only through a `GeneratorDataset`. MindSpore restarts
that source for each epoch and never tells it where training has resumed, so the source has to infer its position.
"""

from __future__ import annotations

import collections
import contextvars
import functools
import threading
import time
import weakref
from collections import abc
from typing import Any, Callable

import mindspore.dataset as theirs
import numpy as np
from mindspore.dataset.engine import datasets, iterators

from ._runtime import exit
from ._runtime.context import Context
from ._spec import Node
from .iterators import Iterator

# The method of a dataset for which MindSpore is building a tree, if it is one that `asking` has wrapped.
question = contextvars.ContextVar("question", default="")


class Feed:
    """The Python source that one of MindSpore's execution trees reads. It has its own iterator over our pipeline."""

    # How long MindSpore has waited for rows, summed over all feeds of the process.
    seconds_waited = 0.0

    def __init__(self, origin: _Origin, is_query: bool) -> None:
        self._node = origin.node
        self._allows_bytes = origin.allows_bytes
        self._is_query = is_query
        self._epoch = 0
        self._thread: int | None = None

    def _is_new_tree(self) -> bool:
        """Whether MindSpore has rebuilt its tree, as fault recovery does. The only sign is a new reading thread."""
        last = self._thread
        self._thread = threading.get_native_id()
        if last not in (None, self._thread) and self._node.is_dealt():
            # MindSpore starts its workers again, and with them their generators.
            vars(self).pop("_rows").stop()
        return last != self._thread

    @functools.cached_property
    def _rows(self) -> Iterator:
        context = Context(processes=not self._is_query)
        prefetch = 1 if self._is_query else None
        rows = Iterator(self._node.plan, context, -1, True, False, prefetch=prefetch)
        # MindSpore's own exit handler ends its thread, which would otherwise report that we have stopped.
        del exit.running[id(rows._running)]
        return rows

    def start(self) -> object:
        """Forks any worker processes now. MindSpore's threads, and the device's queue, must not be running then."""
        return self._rows

    def _next_row(self) -> tuple[Any, ...]:
        start = time.perf_counter()
        row = next(self._rows)
        Feed.seconds_waited += time.perf_counter() - start
        for name, value in zip(self._rows._running.columns, row):
            if isinstance(value, np.ndarray) and value.dtype.kind == "S" and not self._allows_bytes:
                raise RuntimeError(
                    f"column {name!r} holds bytes, whose trailing zeros MindSpore would drop; decode it, leave it out "
                    "with project, or make it uint8 with np.frombuffer"
                )
        return tuple(row)


class _Steps(Feed):
    """The feed for epochs of a known length. MindSpore indexes it by step, and it seeks when a step is out of order."""

    def __init__(self, origin: _Origin, is_query: bool) -> None:
        super().__init__(origin, is_query)
        self._size = origin.node.count()
        self._next = 0
        self.sampler = _EpochCounter(self._size)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, step: int) -> tuple[Any, ...]:
        if self._is_new_tree():
            self._epoch = max(self.sampler.requests.pop(self._thread, 0) - 1, 0)
            self._rows.seek(self._epoch, int(step))
        elif step != self._next:
            if self._next == self._size:
                # Dealt steps keep their generators only if the epoch is read to its end.
                next(self._rows, None)
            self._epoch += int(step < self._next)
            self._rows.seek(self._epoch, int(step))
        self._next = step + 1
        return self._next_row()


class _EpochCounter(theirs.Sampler):  # type: ignore[misc]
    """A sampler that counts how many epochs each thread asks it for.

    To resume, MindSpore asks for one epoch after another before it reads a row, so the count tells the feed its epoch.
    It is only reliable at that point: with unlimited epochs, later requests come from other threads.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.requests: collections.Counter[int | None] = collections.Counter()

    def get_indices(self) -> Any:
        self.requests[threading.get_native_id()] += 1
        return np.arange(self.num_samples)


class _Passes(Feed):
    """The feed for epochs of unknown length. It must be told its first epoch, within which MindSpore skips rows."""

    first = 0

    def __iter__(self) -> abc.Iterator[tuple[Any, ...]]:
        self._epoch = self.first if self._is_new_tree() else self._epoch + 1
        self._rows.seek(self._epoch)
        return iter(self._next_row, None)


class _Origin:
    """A bridge's placeholder source, until its tree is built. MindSpore deep-copies all of a dataset but its source."""

    def __init__(self, node: Node, owner: object, allows_bytes: bool) -> None:
        self.node = node
        self.owner = owner
        self.allows_bytes = allows_bytes

    def __call__(self) -> abc.Iterator[Any]:
        return iter(_Passes(self, False))


class Bridge(theirs.GeneratorDataset):  # type: ignore[misc]
    """A dataset of MindSpore's that gives the rows or batches of one of our pipelines.

    `owner` is the dataset on which `Model` sets `__total_batch__`. `allows_bytes` lets bytes through although they lose
    their trailing zeros, for values from users' code, to which MindSpore would have done the same.
    """

    source: Any

    def __init__(self, node: Node, owner: object, allows_bytes: bool = False) -> None:
        self._is_query = False
        super().__init__(
            _Origin(node, owner, allows_bytes), node.plan(Context(processes=False)).columns(), shuffle=False
        )
        self._batch_size = node.batch_size()
        self._repeat_count = node.repeat_count()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._origin().owner if name == "__total_batch__" else super(), name)

    def _origin(self) -> _Origin:
        origin: _Origin = vars(self).get("origin") or self.source
        return origin

    def num_classes(self) -> int | None:
        return self._origin().node.num_classes()

    def get_class_indexing(self) -> dict[str, int]:
        return self._origin().node.class_indexing()

    def get_dataset_size(self) -> int:
        return self._origin().node.count()

    def get_init_step(self) -> int:
        return super().get_init_step() or self._origin().node.first_step()

    def add_sampler(self, new_sampler: object) -> None:
        raise RuntimeError("this dataset takes no sampler; sample, shard or split the pipeline before to_mindspore")

    def pre_parse(self, getter_mode: bool) -> None:
        self._is_query = getter_mode

    def parse(self, children: Any = None) -> Any:
        """Builds the node of MindSpore's tree. MindSpore calls it on a copy of the dataset, made for that tree."""
        self.origin = self._origin()
        node = self.origin.node
        counts = question.get() == "get_dataset_size"
        plan = node.plan(Context(processes=False))
        # A dealt step resumes as MindSpore's does only if it is not given the rows that are skipped.
        seeks = plan.can_seek() or (plan.is_sized() and node.is_dealt())
        if (seeks or (counts and (plan.is_sized() or node.repeat_count() == -1))) and node.count():
            self.source = _Steps(self.origin, self._is_query or counts)
            self.source_len = len(self.source)
            # For the size of a sampler in Python, MindSpore would read all rows.
            self.sampler = theirs.SequentialSampler() if counts else self.source.sampler
        else:
            self.source = _Passes(self.origin, self._is_query or counts)
        if not (self._is_query or question.get()):
            self.source.start()
        return super().parse(children)


def _passes(tree: Any, repeats: int = 1) -> list[tuple[_Passes, int]]:
    """The feeds that must be told their first pass, and how many passes over each make an epoch."""
    if isinstance(tree, Bridge):
        return [(tree.source, repeats)] if isinstance(tree.source, _Passes) else []
    # A shuffle of MindSpore's own turns fast recovery off, but only once the tree is built.
    repeats = 0 if isinstance(tree, datasets.ShuffleDataset) else repeats
    repeats *= max(tree.count, 1) if isinstance(tree, datasets.RepeatDataset) else 1
    return [feed for child in tree.children for feed in _passes(child, repeats)]


def _tell(feeds: list[tuple[_Passes, int]], step: int, size: int) -> None:
    """Sets each feed's first epoch. Without fast recovery that is 0, since MindSpore replays all earlier epochs."""
    for feed, repeats in feeds:
        feed.first = step // size * repeats if theirs.config.get_fast_recovery() else 0


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator that replaces a method. The new function gets the original method, and then its arguments."""

    def replace(function: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: function(original, *args, **kwargs)))

    return replace


def asking(name: str) -> None:
    """Wraps a method of MindSpore's datasets, so that `question` holds its name while it runs."""

    @wrap(theirs.Dataset, name)
    def _(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        asked = question.set(name)
        try:
            return method(*args, **kwargs)
        finally:
            question.reset(asked)


_latest_feeds: weakref.WeakKeyDictionary[Any, list[tuple[_Passes, int]]] = weakref.WeakKeyDictionary()


# Makes the tree that is run for a dataset. `mindrecord run` replaces it.
rewrite: Callable[[Any, bool], Any] = lambda dataset, getter_mode: dataset  # noqa: E731
asking("get_dataset_size")


@wrap(theirs.Dataset, "create_ir_tree")
def _create_ir_tree(create: Callable[..., Any], dataset: Any, getter_mode: bool = False) -> tuple[Any, Any]:
    built, copy = create(rewrite(dataset, getter_mode), getter_mode)
    if not (getter_mode or question.get()) and (feeds := _passes(copy)):
        if isinstance(dataset, datasets.TransferDataset):
            _latest_feeds[dataset] = feeds
        if dataset.get_init_step():
            _tell(feeds, dataset.get_init_step(), dataset.get_dataset_size())
    return built, copy


@wrap(datasets.TransferDataset, "_reset")
def _reset_queue(reset: Callable[..., None], queue: Any, step: int, dataset_size: int) -> None:
    _tell(_latest_feeds.get(queue, []), step, dataset_size)
    reset(queue, step, dataset_size)


@wrap(iterators.Iterator, "_reset")
def _reset_iterator(reset: Callable[..., None], iterator: Any, step: int, dataset_size: int) -> None:
    _tell(_passes(iterator.dataset), step, dataset_size)
    reset(iterator, step, dataset_size)
