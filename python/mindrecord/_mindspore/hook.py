"""Importing this module puts our engine under MindSpore's datasets."""

from __future__ import annotations

from typing import Any, Callable

import mindspore.dataset as theirs

from ..dataset import _bridge
from ..dataset._bridge import asking, question, wrap
from . import files, iterators, options, report
from .translation import Part, bridged, translate

Method = Callable[..., Any]

# These answer from the steps, which a bridge would hide.
for _name in ("get_batch_size", "get_repeat_count", "num_classes", "to_json"):
    asking(_name)


def _rewrite(dataset: Any, getter_mode: bool) -> Any:
    if question.get() not in ("", "get_dataset_size") or _lists_classes(dataset, getter_mode):
        return dataset
    part = translate(dataset)
    tree = bridged(part)
    if not (getter_mode or question.get()):
        report.tell(part)
    return tree


def _lists_classes(dataset: Any, getter_mode: bool) -> bool:
    """A source that is asked about itself may be asked for its classes."""
    return getter_mode and not dataset.children


_bridge.rewrite = _rewrite


def _whole(dataset: Any) -> Part | None:
    """The translation, if it leaves MindSpore nothing to do."""
    part = translate(dataset)
    return None if part.ours is None else part


@wrap(theirs.Dataset, "get_dataset_size")
def _size(method: Method, dataset: Any) -> Any:
    if dataset.dataset_size is None and (part := _whole(dataset)):
        dataset.dataset_size = part.dataset.get_dataset_size()
    return method(dataset)


@wrap(theirs.Dataset, "save")
def _save(method: Method, dataset: Any, *args: Any, **kwargs: Any) -> Any:
    if options.is_set("exact") or not (part := _whole(dataset)):
        return method(dataset, *args, **kwargs)
    report.tell(part.served())
    return part.dataset.save(*args, **kwargs)


def _iterating(name: str, as_dicts: bool) -> None:
    """Rows that go straight to Python need not cross into MindSpore's engine and back."""

    @wrap(theirs.Dataset, f"create_{name}_iterator")
    def _(method: Method, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        if theirs.Dataset._noop_mode() or not (part := _whole(dataset)):
            return method(dataset, *args, **kwargs)
        report.tell(part.served())
        make = iterators.DictIterator if as_dicts else iterators.TupleIterator
        return make(dataset, part.dataset, *args, **kwargs)


_iterating("dict", True)
_iterating("tuple", False)


@wrap(theirs.transforms.Slice, "__init__")
def _note_slices(method: Method, transform: Any, *slices: Any) -> None:
    method(transform, *slices)
    transform.noted_slices = slices


if not options.is_set("exact"):
    files.rebind()
