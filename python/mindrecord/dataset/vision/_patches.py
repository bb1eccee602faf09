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
    """Set `num_patches` squares of side `length` to zero. They may reach past the edges."""

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        counts = {"length": check.length("length", length), "num_patches": check.length("num_patches", num_patches)}
        super().__init__({"op": "CutOut", **counts, "is_hwc": flag("is_hwc", is_hwc)})


class RandomErasing(OfImage):
    """With probability `prob`, fill a rectangle of an image whose channels come first.

    `scale` bounds its share of the area, and `ratio` its width over height. `value` is a number, one for each channel,
    or ``"random"`` for normal noise. `inplace` has no effect.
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
    """Of batches of images and one-hot labels: blend each row with another, by a share from Beta(alpha, alpha)."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__({"op": "MixUpBatch", "alpha": check.number("alpha", alpha)})


class CutMixBatch(Transform):
    """Of batches of images and one-hot labels: with probability `prob`, paste a part of another image into each."""

    def __init__(self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0) -> None:
        layout = check.member("image_batch_format", image_batch_format, ImageBatchFormat)
        numbers = {"alpha": check.number("alpha", alpha), "prob": check.number("prob", prob)}
        super().__init__({"op": "CutMixBatch", "is_hwc": layout == ImageBatchFormat.NHWC, **numbers})
