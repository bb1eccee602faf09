"""The defects of MindSpore's that give a model wrong data, and that `mindrecord run` does not copy."""

from __future__ import annotations

import enum
import sys

from ..._native import corrections_made
from . import ledger


class Correction(enum.Enum):
    """Each value is printed after the word "corrected"."""

    POLICY = "an augmentation policy: MindSpore's blanks up to a quarter of the images, and this one follows its paper"
    FILL = "the fill of RandomRotation: MindSpore swaps its red and blue"
    NORMALIZE_PAD = "NormalizePad: with channels last, MindSpore scrambles the pixels"
    SMOOTHING = "OneHot of several labels with smoothing: MindSpore marks only the last"
    PAD_VALUE = "the value of PadEnd: MindSpore rounds it to float32"
    UPRIGHT = "photos that mindrecord has converted: MindSpore leaves them on their side, and here they are upright"
    ONE_DRAW = (
        "a random transform that Python calls: under a seed MindSpore gives every row the same draws, "
        "and here each row has its own"
    )
    NUM_SAMPLES = "num_samples: with a shuffle MindSpore repeats rows, and here none comes twice in an epoch"
    SAME_SAMPLE = (
        "a random sampler: in later epochs MindSpore keeps to the rows of the first, and here each draws afresh"
    )
    CLASS_SAMPLER = "PKSampler: on a MindDataset, MindSpore gives a file's first row for every pick"
    SPLIT = "a split of shuffled rows: MindSpore gives the splits common rows, and here each keeps its own"

    def tell(self) -> None:
        """Prints the correction, unless another process of this run already has."""
        if ledger.note(self.name):
            print(f"mindrecord: corrected {self.value}; --exact leaves it to MindSpore", file=sys.stderr)


def tell_those_made() -> None:
    """Prints the corrections that depend on the data, if the transforms have made any."""
    for name in corrections_made():
        Correction[name].tell()
