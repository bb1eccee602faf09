"""Augmentation policies."""

from __future__ import annotations

from collections.abc import Sequence

from .._runtime.seeds import stream
from ..transforms import _arguments as check
from ..transforms._compound import Compound, Function
from ..transforms._transform import Geometric, Step
from ._image import OfImage, fill_of, method_of
from .utils import AutoAugmentPolicy, Inter

__all__ = ["AutoAugment", "RandAugment", "RandomSelectSubpolicy", "TrivialAugmentWide"]


def _shared(interpolation: object, fill_value: object) -> Step:
    method = method_of("interpolation", interpolation)
    if method == "antialias":
        raise ValueError("Inter.ANTIALIAS is for resizing; use Inter.BICUBIC")
    return {"interpolation": method, "fill_value": fill_of(fill_value)}


class RandAugment(Geometric, OfImage):
    """Make `num_ops` changes, each drawn from fourteen, whose strength is `magnitude` of `num_magnitude_bins`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(
            {
                "op": "RandAugment",
                "num_ops": check.length("num_ops", num_ops, 0),
                "magnitude": check.length("magnitude", magnitude, 0),
                "num_magnitude_bins": check.length("num_magnitude_bins", num_magnitude_bins),
                **_shared(interpolation, fill_value),
            }
        )


class TrivialAugmentWide(Geometric, OfImage):
    """Make one change of any strength."""

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        bins = check.length("num_magnitude_bins", num_magnitude_bins)
        super().__init__({"op": "TrivialAugmentWide", "num_magnitude_bins": bins, **_shared(interpolation, fill_value)})


class AutoAugment(Geometric, OfImage):
    """Make one of the pairs of changes that were learnt on a dataset."""

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        name = check.member("policy", policy, AutoAugmentPolicy).value
        super().__init__({"op": "AutoAugment", "policy": name, **_shared(interpolation, fill_value)})


class RandomSelectSubpolicy(Compound):
    """Pick one of the lists of (transform, probability), and run each of its transforms with its probability."""

    def __init__(self, policy: Sequence[Sequence[tuple[Function, float]]]) -> None:
        transforms: list[Function] = []
        # The position among all transforms, and the probability.
        self._policy: list[list[tuple[int, float]]] = []
        for subpolicy in check.sequence("policy", policy):
            pairs = [check.sequence("an entry of policy", pair, 2) for pair in check.sequence("policy", subpolicy)]
            self._policy.append([(at, check.number("prob", pair[1])) for at, pair in enumerate(pairs, len(transforms))])
            transforms += [transform for transform, _ in pairs]
        super().__init__(transforms)

    def _steps_of(self, members: list[list[Step]]) -> list[Step]:
        policy = [[(members[at], prob) for at, prob in subpolicy] for subpolicy in self._policy]
        return [{"op": "RandomSelectSubpolicy", "policy": policy}]

    def _pick(self) -> Sequence[Function]:
        return [self.transforms[at] for at, prob in stream().choice(self._policy) if stream().random() < prob]
