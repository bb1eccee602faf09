"""What the rules know of a pipeline, and how they refuse."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mindspore.dataset import config

from ...dataset import Dataset
from . import costs, options
from .corrections import Correction

# MindSpore takes this seed to mean that there is none.
NO_SEED = 5489


class Declined(Exception):
    """Leaves a step to MindSpore. `--explain` prints the message after the word "because"."""


class Place(NamedTuple):
    """What the later steps of a pipeline mean for this one."""

    # Whether a later step may end a pass early.
    is_cut: bool
    resumes: bool
    # Whether a later step keeps MindSpore from leaving out, at the source, the rows that resuming skips.
    makes_skipped: bool


@dataclasses.dataclass(frozen=True)
class Translated:
    dataset: Dataset
    # The columns that hold bytes as they are stored.
    raw: frozenset[str] = frozenset()
    # What MindSpore would spend on an item up to here, where reading a small row counts as 1.
    work: float = 1.0
    # The corrections that this step makes, without those of its inputs.
    corrections: frozenset[Correction] = frozenset()

    def then(self, dataset: Dataset, replaced: Iterable[str] = (), work: float | None = None) -> Translated:
        """After a step that replaces these columns, and with which an item takes this work in all."""
        raw = self.raw.difference(replaced).intersection(dataset.get_col_names())
        return Translated(dataset, raw, self.work + costs.STEP if work is None else work)

    def with_raw(self, columns: Iterable[str]) -> Translated:
        return dataclasses.replace(self, raw=self.raw.union(columns).intersection(self.dataset.get_col_names()))

    def correcting(self, corrections: Iterable[Correction]) -> Translated:
        """Records that this step makes these corrections. Under `--exact` it declines instead."""
        corrections = frozenset(corrections)
        if corrections and options.is_set("exact"):
            raise Declined(f"--exact is set, and mindrecord would correct {min(one.value for one in corrections)}")
        # A correction is worth the cost of handing items over.
        work = max(self.work, costs.HANDOVER) if corrections else self.work
        return dataclasses.replace(self, corrections=self.corrections | corrections, work=work)


def chosen_seed() -> int | None:
    seed: int = config.get_seed()
    return None if seed == NO_SEED else seed


def differs(condition: object, what: str) -> None:
    """Declines if `condition` holds and a seed is set, since only then could a script notice the difference."""
    if condition and chosen_seed() is not None:
        raise Declined(f"under a seed, {what} would differ")


@functools.cache
def _parameters(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


def check_arguments(theirs: object, known: Collection[str]) -> None:
    """Declines an object that has an argument which no rule knows, or whose `parse` the script has replaced."""
    kind: type = type(theirs)
    for name in _parameters(kind):
        if name not in known:
            raise Declined(f"mindrecord does not know the argument {name!r} of {kind.__name__}")
    if any(name.startswith("parse") and hasattr(kind, name) for name in vars(theirs)):
        raise Declined(f"the script has replaced how {kind.__name__} is built")
