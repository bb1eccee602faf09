"""Importing this module puts our engine under MindSpore's datasets."""

from __future__ import annotations

import time
from typing import Any, Callable

import mindspore.dataset as theirs
from mindspore.dataset.engine.datasets import TransferDataset
from mindspore.dataset.engine.iterators import Iterator
from mindspore.dataset.transforms.transforms import TensorOperation

from ...dataset import _bridge
from ...dataset._bridge import asking, question, wrap
from . import eager, files, iterators, legacy, options, report, settings
from .facts import Declined
from .translation import Assignment, bridged, prepare_to_resume, translate

Method = Callable[..., Any]

# These answer from the steps, which a bridge would hide.
for _name in ("get_batch_size", "get_repeat_count", "num_classes", "to_json"):
    asking(_name)


def _rewrite(dataset: Any, getter_mode: bool) -> Any:
    if question.get() not in ("", "get_dataset_size") or _lists_classes(dataset, getter_mode):
        return dataset
    step = translate(dataset)
    tree = bridged(step)
    if not (getter_mode or question.get()):
        report.tell(step)
        if dataset.get_init_step():
            prepare_to_resume(dataset)
    return tree


def _lists_classes(dataset: Any, getter_mode: bool) -> bool:
    """Whether MindSpore may be asking a bare source for its classes, which a bridge would hide."""
    return getter_mode and not dataset.children


_bridge.rewrite = _rewrite


def _whole(dataset: Any) -> Assignment | None:
    """The translation, if it leaves MindSpore nothing to do."""
    try:
        settings.check("iterator")
    except Declined:
        return None
    step = translate(dataset)
    return None if step.ours is None else step


@wrap(theirs.Dataset, "get_dataset_size")
def _size(method: Method, dataset: Any) -> Any:
    if dataset.dataset_size is None and (step := _whole(dataset)):
        dataset.dataset_size = step.dataset.get_dataset_size()
    return method(dataset)


@wrap(theirs.Dataset, "save")
def _save(method: Method, dataset: Any, *args: Any, **kwargs: Any) -> Any:
    if options.is_set("exact") or not (step := _whole(dataset)):
        return method(dataset, *args, **kwargs)
    report.tell(step.served())
    return step.dataset.save(*args, **kwargs)


def _iterating(name: str, as_dicts: bool) -> None:
    """Rows that go straight to Python need not cross into MindSpore's engine and back."""

    @wrap(theirs.Dataset, f"create_{name}_iterator")
    def _(method: Method, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        if theirs.Dataset._noop_mode() or not (step := _whole(dataset)):
            return method(dataset, *args, **kwargs)
        report.tell(step.served())
        make = iterators.DictIterator if as_dicts else iterators.TupleIterator
        return make(dataset, step.dataset, *args, **kwargs)


_iterating("dict", True)
_iterating("tuple", False)


@wrap(theirs.transforms.Slice, "__init__")
def _note_slices(method: Method, transform: Any, *slices: Any) -> None:
    method(transform, *slices)
    transform.noted_slices = slices


@wrap(theirs.Dataset, "split")
def _note_split(method: Method, dataset: Any, sizes: Any, randomize: bool = True) -> Any:
    parts = method(dataset, sizes, randomize)
    start = 0
    for part in parts:
        part.noted_split = (randomize, start)
        start += part.count
    return parts


@wrap(Iterator, "_reset")
def _reset_iterator(method: Method, iterator: Any, *position: int) -> None:
    prepare_to_resume(iterator._Iterator__ori_dataset)
    method(iterator, *position)


@wrap(TransferDataset, "_reset")
def _reset_queue(method: Method, queue: Any, *position: int) -> None:
    prepare_to_resume(queue)
    method(queue, *position)


@wrap(Iterator, "__next__")
def _timed(method: Method, iterator: Any) -> Any:
    start = time.perf_counter()
    try:
        return method(iterator)
    finally:
        report.tally.seconds_waited += time.perf_counter() - start


legacy.install()
if not options.is_set("exact"):
    wrap(TensorOperation, "__call__")(eager.call)
    files.rebind()
