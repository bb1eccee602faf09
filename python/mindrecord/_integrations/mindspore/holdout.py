"""Training and held-out sets that a script cuts from shuffled rows with `take` and `skip`.

MindSpore shuffles the rows anew for each epoch and iterator, so the sets overlap. Here each becomes a split of ours.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from mindspore.dataset.engine.datasets import SkipDataset, TakeDataset

from ...dataset import Dataset
from ...dataset._arguments.sharding import Split
from .corrections import Correction
from .facts import Declined, Translated


class Holdout(NamedTuple):
    whole: Any
    positions: slice
    randomize: bool = False

    def translate(self, whole: Translated) -> Translated:
        if whole.dataset.get_repeat_count() == -1:
            raise Declined("its rows have no end")
        if whole.raw:
            raise Declined("raw bytes cannot pass into its engine unchanged")
        total = self.whole.get_dataset_size()
        rows = Dataset(Split(whole.dataset._node, total, range(total)[self.positions], self.randomize))
        return dataclasses.replace(whole, dataset=rows, corrections=frozenset()).correcting([Correction.SPLIT])


def _of_split(take: Any) -> Holdout:
    """For a dataset that is no source, MindSpore's `split` makes a shuffle, a skip and a take, as far as needed."""
    randomize, start = take.noted_split
    whole = take.children[0]
    for _ in range(randomize + bool(start)):
        whole = whole.children[0]
    return Holdout(whole, slice(start, start + take.count), randomize)


def _beside_its_rest(node: Any) -> Holdout | None:
    """The holdout for a `take` with a matching `skip` of the same rows, or the reverse. Either alone is none."""
    whole = node.children[0]
    siblings = [parent() for parent in whole.parent]
    takes = [one.count for one in siblings if isinstance(one, TakeDataset) and one.count > 0]
    skips = [one.count for one in siblings if isinstance(one, SkipDataset)]
    if isinstance(node, TakeDataset):
        return Holdout(whole, slice(node.count)) if any(0 < node.count <= skip for skip in skips) else None
    return Holdout(whole, slice(node.count, None)) if any(take <= node.count for take in takes) else None


def holdout_of(node: Any) -> Holdout | None:
    if not isinstance(node, (TakeDataset, SkipDataset)):
        return None
    found = _of_split(node) if hasattr(node, "noted_split") else _beside_its_rest(node)
    return found if found is not None and found.whole.is_shuffled() else None
