"""MindSpore's samplers as ours."""

from __future__ import annotations

import copy
import inspect
import json
from collections.abc import Iterator
from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine.samplers import IterSampler

from ... import dataset as ours
from ..._native import sampled_length, stored_shuffle
from ...dataset._runtime.seeds import iteration_seed
from . import splits
from .corrections import Correction
from .facts import Declined, Place, check_arguments, chosen_seed, differs

_KINDS = ("Sequential", "Random", "Distributed", "Subset", "SubsetRandom", "WeightedRandom", "PK")
_BUILT_IN = {getattr(theirs, f"{kind}Sampler"): getattr(ours, f"{kind}Sampler") for kind in _KINDS}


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


def _is_users(sampler: Any) -> bool:
    return isinstance(sampler, theirs.Sampler)


def _counterpart(sampler: Any) -> Any:
    names = [name for name in inspect.signature(_BUILT_IN[type(sampler)]).parameters if hasattr(sampler, name)]
    made = _BUILT_IN[type(sampler)](**{name: getattr(sampler, name) for name in names})
    if isinstance(made, ours.DistributedSampler):
        made._seed = sampler.seed
    return made


def _fitted(sampler: Any, rows: int) -> Any:
    """Our form of a sampler that picks from this many rows of an indexed source."""
    made = _counterpart(sampler)
    if getattr(sampler, "shuffle", None) in (theirs.Shuffle.FILES, theirs.Shuffle.INFILE, theirs.Shuffle.PARTIAL):
        raise Declined("this source has no such shuffle")
    if isinstance(made, ours.SequentialSampler) and made.start_index >= rows:
        raise Declined("its sampler starts past the last row")
    if isinstance(made, ours.SubsetSampler) and not (
        0 < len(made.indices) <= rows and min(made.indices) >= 0 and max(made.indices) < rows
    ):
        raise Declined("its sampler names a row that does not exist")
    if isinstance(made, ours.WeightedRandomSampler):
        drawable = rows if made.replacement else sum(map(bool, made.weights))
        if len(made.weights) > rows or min(rows, made.num_samples or rows) > drawable:
            raise Declined("its sampler's weights do not fit the rows")
    # On these sources, MindSpore makes no more draws than there are rows, even with replacement.
    if made.num_samples and getattr(made, "replacement", False):
        made.num_samples = min(rows, made.num_samples)
    return made


def _varies(sampler: Any) -> bool:
    if type(sampler) is theirs.RandomSampler:
        return bool(sampler.reshuffle_each_epoch)
    if type(sampler) is theirs.DistributedSampler:
        return bool(sampler.shuffle != theirs.Shuffle.FALSE)
    return type(sampler) not in (theirs.SequentialSampler, theirs.SubsetSampler)


def _indexed(chain: list[Any], dataset: Any, rows: int) -> tuple[list[ours.Sampler], set[Correction]]:
    """For any source but a `MindDataset`."""
    kinds = [type(sampler) for sampler in chain]
    has_labels = isinstance(dataset, (ours.ImageFolderDataset, ours.Cifar10Dataset, ours.MnistDataset))
    if theirs.PKSampler in kinds and not (has_labels and len(chain) == 1 and chain[0].class_column == "label"):
        raise Declined("mindrecord offers PKSampler only by itself, on a source's column of labels")
    made = [_fitted(chain[0], rows)] if chain else []
    given = rows
    for sampler in chain[1:]:
        given = sampled_length(json.dumps(made[-1]._specs(dataset._node)), given)
        made.append(_fitted(sampler, given))
    # Under a seed, MindSpore gives every epoch the weighted sample of the first.
    keeps_sample = theirs.WeightedRandomSampler in kinds and chosen_seed() is not None
    corrections = {Correction.SAME_SAMPLE} if keeps_sample else set()
    split = _split_at(chain)
    if split is None:
        return made, corrections
    varies = any(map(_varies, chain[:split]))
    specs = [spec for sampler in made[: split + 1] for spec in sampler._specs(dataset._node)]
    seed_of_later = iteration_seed() if varies else None
    part = splits.of_indexed(specs, rows, theirs.config.get_seed(), seed_of_later)
    return [part, *made[split + 1 :]], {Correction.SPLIT} if varies else corrections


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
        made = [splits.of_stored(rows, taken, theirs.config.get_seed(), True in shuffles, False in shuffles)]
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


def give_sampler(dataset: Any, node: Any, place: Place) -> set[Correction]:
    """Puts a source's chain of samplers on our source, which has all its rows so far."""
    chain = _chain(node.sampler)
    rows = dataset._node.count_rows()
    for sampler in chain:
        if not _is_users(sampler) and type(sampler) not in _BUILT_IN:
            raise Declined(f"mindrecord does not offer {type(sampler).__name__}")
        if not _is_users(sampler):
            check_arguments(sampler, inspect.signature(_BUILT_IN[type(sampler)]).parameters)
    if any(map(_is_users, chain)):
        if place.resumes or len(chain) > 1:
            raise Declined("only MindSpore winds a sampler of yours forward to resume, or puts it in a chain")
        dataset.use_sampler(_Users(chain[0], rows))
        return set()
    # With `num_samples` and a shuffle, MindSpore chooses a sampler that draws with replacement.
    repeats_rows = bool(node.num_samples and getattr(chain[0], "replacement", False))
    if repeats_rows:
        chain[0] = theirs.RandomSampler(False, chain[0].num_samples, chain[0].shuffle)
    samplers, corrections = (
        _stored(chain, rows) if isinstance(node, theirs.MindDataset) else _indexed(chain, dataset, rows)
    )
    for position, sampler in enumerate(samplers):
        (dataset.add_sampler if position else dataset.use_sampler)(sampler)
    return (corrections - {Correction.SAME_SAMPLE}) | {Correction.NUM_SAMPLES} if repeats_rows else corrections
