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
    """Applies RandAugment to an RGB `uint8` image: operations that are picked at random from 14, at a fixed strength.

    The operations and their ranges are those of the paper, as in torchvision. The greatest magnitude shears by 0.3,
    translates by 45% of a side, rotates by 30 degrees, posterizes to 4 bits, or changes the brightness, colour,
    contrast or sharpness by 90%.

    Args:
        num_ops: The number of operations for each image.
        magnitude: Their strength, from 0 to `num_magnitude_bins - 1`.
        num_magnitude_bins: The number of levels on the scale of `magnitude`, at least 2.
        interpolation: How the pixels of a rotation, shear or translation are computed.
        fill_value: The colour of pixels that lie outside the original image: one value from 0 to 255, or
            `(red, green, blue)`.
    """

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
    """Applies TrivialAugment to an RGB `uint8` image: one random operation, at a random strength.

    The operations and their ranges are those of the paper, as in torchvision. The greatest strength shears by 0.99,
    translates by 32 pixels, rotates by 135 degrees, posterizes to 2 bits, or changes the brightness, colour, contrast
    or sharpness by 99%.

    Args:
        num_magnitude_bins: The number of strengths to pick from, at least 2.
        interpolation: How the pixels of a rotation, shear or translation are computed.
        fill_value: The colour of pixels that lie outside the original image: one value from 0 to 255, or
            `(red, green, blue)`.
    """

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        bins = check.length("num_magnitude_bins", num_magnitude_bins)
        super().__init__({"op": "TrivialAugmentWide", "num_magnitude_bins": bins, **_shared(interpolation, fill_value)})


class AutoAugment(Geometric, OfImage):
    """Applies AutoAugment to an RGB `uint8` image: a pair of operations, picked at random from a learned policy.

    The operations have the same ranges as in `RandAugment`.

    Args:
        policy: The dataset on which the policy was learned.
        interpolation: How the pixels of a rotation, shear or translation are computed.
        fill_value: The colour of pixels that lie outside the original image: one value from 0 to 255, or
            `(red, green, blue)`.
    """

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        name = check.member("policy", policy, AutoAugmentPolicy).value
        super().__init__({"op": "AutoAugment", "policy": name, **_shared(interpolation, fill_value)})


class RandomSelectSubpolicy(Compound):
    """Picks one of several lists of transforms at random, and applies each transform in it with its own probability.

    Args:
        policy: A list of sub-policies, each of which is a list of `(transform, probability)` pairs.
    """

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
