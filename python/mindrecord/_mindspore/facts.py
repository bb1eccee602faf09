"""What the rules know of a pipeline, and how they refuse."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..dataset import Dataset
from . import options

# What a column may be known to hold: bytes as they are stored, or an image of uint8.
BYTES = "bytes"
PIXELS = "pixels"


class Declined(Exception):
    """A step stays with MindSpore. The text completes "because"."""


class Place(NamedTuple):
    """What comes after a step."""

    # Whether a later step may end a pass early, or never end it.
    is_cut: bool
    resumes: bool


@dataclasses.dataclass(frozen=True)
class Translated:
    dataset: Dataset
    holds: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # Whether we save more on an item than it costs to hand it to MindSpore's engine.
    pays: bool = False

    def then(self, dataset: Dataset, replaced: Iterable[str] = (), pays: bool = False) -> Translated:
        gone = set(replaced)
        holds = {name: self.holds[name] for name in dataset.get_col_names() if name in self.holds and name not in gone}
        return Translated(dataset, holds, self.pays or pays)

    def holding(self, holds: Mapping[str, str]) -> Translated:
        return Translated(self.dataset, {**self.holds, **holds}, self.pays).then(self.dataset)


def differs(condition: object, what: str) -> None:
    """Declines under `--exact`."""
    if condition and options.is_set("exact"):
        raise Declined(f"{what} would differ")


def check_attributes(theirs: Any, known: Iterable[str]) -> None:
    """An attribute that no rule knows may change the rows. What `Model` leaves, and methods put in place, do not."""
    for name, value in vars(theirs).items():
        is_method = callable(value) and hasattr(type(theirs), name) and not name.startswith("parse")
        if name not in known and not name.startswith("__") and not is_method:
            raise Declined(f"mindrecord does not know the attribute {name!r} of {type(theirs).__name__}")
