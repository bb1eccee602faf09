"""MindSpore's samplers as ours."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine.samplers import IterSampler

from .. import dataset as ours
from .corrections import Correction
from .facts import Declined, Place, check_arguments, differs

_PLAIN = ["SequentialSampler", "RandomSampler", "DistributedSampler", "SubsetSampler", "SubsetRandomSampler"]
_BUILT_IN = {getattr(theirs, name): getattr(ours, name) for name in [*_PLAIN, "WeightedRandomSampler", "PKSampler"]}


class _Users(ours.Sampler):
    """A sampler that derives from MindSpore's `Sampler`, which has a copy for each iterator."""

    def __init__(self, sampler: Any) -> None:
        super().__init__(sampler.num_samples)
        self._sampler = copy.deepcopy(sampler)
        self._has_run = False

    def __iter__(self) -> Iterator[int]:
        self._sampler.dataset_size = self.dataset_size
        if self._has_run:
            self._sampler.reset()
        self._has_run = True
        rows: Iterator[int] = iter(self._sampler)
        return rows


def _is_random(sampler: ours.Sampler) -> bool:
    is_in_order = isinstance(sampler, ours.DistributedSampler) and sampler.shuffle == ours.Shuffle.FALSE
    return not (is_in_order or type(sampler) in (ours.SequentialSampler, ours.SubsetSampler))


def _fixed_order(sampler: Any, rows: int, is_mind: bool) -> list[int]:
    """The shuffle of a `split`. It must be MindSpore's very own, since that may run another of the parts."""
    if is_mind:
        batch: Any = next(
            iter(ours.GeneratorDataset(range(rows), "row").batch(rows).create_tuple_iterator(None, 1, True))
        )
        return list(batch[0].tolist())
    alone = copy.copy(sampler)
    alone.child_sampler = None
    numbers = theirs.GeneratorDataset(range(rows), "row", sampler=alone)
    return [numbers[position] for position in range(rows)]


def _one(sampler: Any, is_mind: bool, place: Place) -> ours.Sampler:
    if isinstance(sampler, theirs.Sampler):
        differs(type(sampler) is not IterSampler, "the calls of this sampler")
        if place.resumes:
            raise Declined("only MindSpore winds a sampler of yours forward, to resume")
        return _Users(sampler)
    if type(sampler) not in _BUILT_IN:
        raise Declined(f"mindrecord does not offer {type(sampler).__name__}")
    names = [name for name in inspect.signature(_BUILT_IN[type(sampler)]).parameters if hasattr(sampler, name)]
    check_arguments(sampler, {*names, "num_class"})
    made: ours.Sampler = _BUILT_IN[type(sampler)](**{name: getattr(sampler, name) for name in names})
    if isinstance(made, ours.DistributedSampler):
        made._seed = sampler.seed
        differs(made.offset >= 0 and not is_mind, "this rank's share")
    is_whole = isinstance(made, ours.RandomSampler) and not (made.replacement or made.num_samples)
    is_alike = is_mind and (is_whole or isinstance(made, ours.DistributedSampler))
    differs(_is_random(made) and not (is_alike and sampler.child_sampler is None), "the seeded order")
    return made


def _give(dataset: Any, sampler: Any, is_mind: bool, place: Place) -> None:
    if sampler.child_sampler is not None:
        _give(dataset, sampler.child_sampler, is_mind, place)
    if getattr(sampler, "reshuffle_each_epoch", True):
        made = _one(sampler, is_mind, place)
    else:
        differs(_is_random(dataset._node.sampler), "a split of shuffled rows")
        made = ours.SubsetSampler(_fixed_order(sampler, len(dataset), is_mind))
    (dataset.use_sampler if sampler.child_sampler is None else dataset.add_sampler)(made)


def give_sampler(dataset: Any, node: Any, place: Place) -> set[Correction]:
    """Puts a source's chain of samplers on our source."""
    _give(dataset, node.sampler, isinstance(node, theirs.MindDataset), place)
    return set()
