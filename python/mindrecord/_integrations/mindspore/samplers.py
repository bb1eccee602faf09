"""MindSpore's samplers as ours."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Iterator
from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine.samplers import IterSampler

from ... import dataset as ours
from ..._native import stored_shuffle
from ...dataset.samplers import _ByEpoch
from . import orders
from .corrections import Correction
from .facts import Declined, Place, check_arguments, chosen_seed, differs
from .orders import Order

_BUILT_IN = {kind: getattr(ours, kind.__name__) for kind in [*orders.BY_SAMPLER, theirs.PKSampler]}


class _Users(ours.Sampler):
    """A sampler that derives from MindSpore's `Sampler`, which has a copy for each iterator."""

    def __init__(self, sampler: Any, rows: int) -> None:
        super().__init__(sampler.num_samples)
        self._sampler = copy.deepcopy(sampler) if type(sampler) is not IterSampler else sampler
        self._sampler.dataset_size = rows
        self._has_run = False

    def __iter__(self) -> Iterator[int]:
        if self._has_run:
            self._sampler.reset()
        self._has_run = True
        rows: Iterator[int] = iter(self._sampler)
        return rows


def _chain(sampler: Any) -> list[Any]:
    """Each sampler after the one that it picks from."""
    return [] if sampler is None else [*_chain(sampler.child_sampler), sampler]


def _takes_all(sampler: Any) -> bool:
    return type(sampler) is theirs.SequentialSampler and not (sampler.start_index or sampler.num_samples)


def _split_at(chain: list[Any]) -> int | None:
    """The position of the range that `split` takes, which it always follows with another sampler."""
    is_range = [type(one) is theirs.SequentialSampler and bool(one.num_samples) for one in chain[:-1]]
    return is_range.index(True, 1) if True in is_range[1:] else None


def seed_of_order(is_split: bool = False) -> int:
    """Without a seed it is any number, but the splits of one dataset must agree on the order that they cut up."""
    if is_split or chosen_seed() is not None:
        return int(theirs.config.get_seed())
    return int.from_bytes(os.urandom(4), "little")


def by_epoch(order: Order) -> ours.Sampler:
    return _ByEpoch(order.length, order.rows)


def is_users(sampler: Any) -> bool:
    return isinstance(sampler, theirs.Sampler)


def _counterpart(sampler: Any) -> Any:
    names = [name for name in inspect.signature(_BUILT_IN[type(sampler)]).parameters if hasattr(sampler, name)]
    made = _BUILT_IN[type(sampler)](**{name: getattr(sampler, name) for name in names})
    if isinstance(made, ours.DistributedSampler):
        made._seed = sampler.seed
    return made


def _ordinary(chain: list[Any], rows: int, place: Place) -> tuple[list[ours.Sampler], set[Correction]]:
    """For any source but a `MindDataset`."""
    if any(type(sampler) is theirs.PKSampler for sampler in chain):
        differs(True, "the picks of PKSampler")
        return [_counterpart(sampler) for sampler in chain], set()
    if any(
        getattr(sampler, "shuffle", None) not in (None, theirs.Shuffle.FALSE, theirs.Shuffle.GLOBAL)
        for sampler in chain
    ):
        raise Declined("this source has no such shuffle")
    if all(type(sampler) is theirs.SequentialSampler for sampler in chain):
        return [_counterpart(sampler) for sampler in chain], set()
    split = _split_at(chain)
    seed = seed_of_order(place.is_split or split is not None)
    order = None
    for position, sampler in enumerate(chain):
        picks = orders.BY_SAMPLER[type(sampler)](sampler, rows if order is None else order.length, seed)
        order = picks if order is None else order.picking(picks)
        if position == split and order.varies:
            order = orders.kept_apart(order, seed_of_order())
    assert order is not None
    is_sound = order.correction is None or (order.correction is Correction.SAME_SAMPLE and seed != chosen_seed())
    return [by_epoch(order)], set() if is_sound else {order.correction}  # type: ignore[arg-type]


def _stored(chain: list[Any], rows: int) -> tuple[list[ours.Sampler], set[Correction]]:
    """For a `MindDataset`, whose samplers are our own."""
    made: list[ours.Sampler] = []
    split = _split_at(chain)
    if split is not None and any(type(sampler) is theirs.RandomSampler for sampler in chain[:split]):
        *before, span = (sampler for sampler in chain[: split + 1] if not _takes_all(sampler))
        shuffles = [sampler.reshuffle_each_epoch for sampler in before if _shuffles_all(sampler)]
        if len(shuffles) < len(before) or shuffles not in ([True], [False], [True, False]):
            raise Declined("mindrecord does not offer a split of such a sample")
        taken = slice(span.start_index, span.start_index + span.num_samples)
        made = [
            by_epoch(orders.of_stored_split(rows, taken, theirs.config.get_seed(), True in shuffles, False in shuffles))
        ]
        chain = chain[split + 1 :]
    chain = [sampler for sampler in chain if not _takes_all(sampler)]
    kinds = {type(sampler) for sampler in chain}
    is_plain = kinds <= {theirs.SequentialSampler, theirs.SubsetSampler} and not (made and chain)
    differs(len(made) + len(chain) > 1 and not is_plain, "the order of a chain of samplers")
    if theirs.WeightedRandomSampler in kinds:
        raise Declined("it has no weighted sampler for these files")
    if kinds == {theirs.SubsetRandomSampler} and (seed := chosen_seed()) is not None:
        # Every epoch has the same order.
        indices = chain[0].indices[: chain[0].num_samples or None]
        return [ours.SubsetSampler([indices[at] for at in stored_shuffle(len(indices), (seed + 1) % 2**32)])], set()
    applies = {
        Correction.CLASS_SAMPLER: theirs.PKSampler in kinds,
        Correction.SAME_SAMPLE: any(
            type(one) is theirs.RandomSampler and not _shuffles_all(one, any_level=True) for one in chain
        ),
    }
    return [*made, *map(_counterpart, chain)], {correction for correction, does in applies.items() if does}


def _shuffles_all(sampler: Any, any_level: bool = False) -> bool:
    is_whole = type(sampler) is theirs.RandomSampler and not (sampler.replacement or sampler.num_samples)
    return is_whole and (any_level or sampler.shuffle in (theirs.Shuffle.GLOBAL, theirs.Shuffle.ADAPTIVE))


def give_sampler(dataset: Any, node: Any, place: Place, rows: int | None = None) -> set[Correction]:
    """Puts a source's chain of samplers on our source, which has these rows or else its own."""
    chain = _chain(node.sampler)
    rows = len(dataset) if rows is None else rows
    for sampler in chain:
        if not is_users(sampler) and type(sampler) not in _BUILT_IN:
            raise Declined(f"mindrecord does not offer {type(sampler).__name__}")
        if not is_users(sampler):
            check_arguments(sampler, inspect.signature(_BUILT_IN[type(sampler)]).parameters)
    if any(map(is_users, chain)):
        if place.resumes or len(chain) > 1:
            raise Declined("only MindSpore winds a sampler of yours forward to resume, or puts it in a chain")
        dataset.use_sampler(_Users(chain[0], rows))
        return set()
    # With `num_samples` and a shuffle, MindSpore chooses a sampler that draws with replacement.
    repeats_rows = bool(node.num_samples and getattr(chain[0], "replacement", False))
    if repeats_rows:
        chain[0] = theirs.RandomSampler(False, chain[0].num_samples, chain[0].shuffle)
    samplers, corrections = (
        _stored(chain, rows) if isinstance(node, theirs.MindDataset) else _ordinary(chain, rows, place)
    )
    for position, sampler in enumerate(samplers):
        (dataset.add_sampler if position else dataset.use_sampler)(sampler)
    return (corrections - {Correction.SAME_SAMPLE}) | {Correction.NUM_SAMPLES} if repeats_rows else corrections
