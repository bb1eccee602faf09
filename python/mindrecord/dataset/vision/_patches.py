"""Filling parts of an image, and mixing the images of a batch."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.checks import flag
from ..transforms import _arguments as check
from ..transforms._transform import Transform
from ._image import OfImage
from .utils import ImageBatchFormat

__all__ = ["CutMixBatch", "CutOut", "MixUpBatch", "RandomErasing"]


class CutOut(OfImage):
    """Sets squares at random positions of an image to zero. A square may lie partly outside the image.

    Args:
        length: The side of each square, in pixels.
        num_patches: The number of squares.
        is_hwc: Whether the channels are the last axis. Pass `False` after `HWC2CHW` or `ToTensor`.
    """

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        counts = {"length": check.length("length", length), "num_patches": check.length("num_patches", num_patches)}
        super().__init__({"op": "CutOut", **counts, "is_hwc": flag("is_hwc", is_hwc)})


class RandomErasing(OfImage):
    """Fills a random rectangle of an image whose **channels come first**, as after `ToTensor` or `HWC2CHW`.

    Args:
        prob: The probability of erasing anything, from 0 to 1.
        scale: The range of the rectangle's area, as a fraction of the image's.
        ratio: The range of the rectangle's width divided by its height.
        value: What to fill it with: a number, one for each channel, or `"random"` for standard normal noise.
        inplace: Ignored. The input is never changed.
        max_attempts: How often to draw a rectangle that fits in the image, before leaving the image as it is.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | str | Sequence[float] = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        if isinstance(value, str) and value != "random":
            raise ValueError(f'value must be a number, one for each channel, or "random", not {value!r}')
        listed = value if check.is_sequence(value) else [value]
        super().__init__(
            {
                "op": "RandomErasing",
                "prob": check.number("prob", prob),
                "scale": check.numbers_of("scale", scale, 2),
                "ratio": check.numbers_of("ratio", ratio, 2),
                "value": [] if isinstance(value, str) else check.numbers_of("value", listed),
                "max_attempts": check.length("max_attempts", max_attempts),
            }
        )


class MixUpBatch(Transform):
    """Applies mixup to a batch: blends each image, and its label, with another of the batch.

    Use it after `OneHot` and `batch`, in a `map` over the image and the label column. The labels become `float32`.

    Args:
        alpha: The blending weight of each batch is drawn from `Beta(alpha, alpha)`. It must be above 0.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__({"op": "MixUpBatch", "alpha": check.number("alpha", alpha)})


class CutMixBatch(Transform):
    """Applies CutMix to a batch: pastes a rectangle of another image into each, and mixes their labels by area.

    Use it after `OneHot` and `batch`, in a `map` over the image and the label column. The labels become `float32`.

    Args:
        image_batch_format: Whether the channels are last or first.
        alpha: The share of an image that is replaced is drawn from `Beta(alpha, alpha)`. It must be above 0.
        prob: The probability, from 0 to 1, that an image is changed.
    """

    def __init__(self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0) -> None:
        layout = check.member("image_batch_format", image_batch_format, ImageBatchFormat)
        numbers = {"alpha": check.number("alpha", alpha), "prob": check.number("prob", prob)}
        super().__init__({"op": "CutMixBatch", "is_hwc": layout == ImageBatchFormat.NHWC, **numbers})
