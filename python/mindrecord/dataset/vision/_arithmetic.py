"""Scaling values and moving the channels."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.checks import flag
from ..transforms import _arguments as check
from ..transforms._transform import Seed, is_pil
from ._image import OfImage

__all__ = ["HWC2CHW", "Normalize", "NormalizePad", "Rescale", "ToTensor"]


class Normalize(OfImage):
    """Computes `(image - mean) / std` for each channel, as `float32`.

    It does not divide by 255, so give `mean` and `std` on the scale that the image has.

    Args:
        mean: The mean of each channel, or a list of one value for all. Each is from 0 to 255.
        std: The standard deviation of each channel, as many as there are means. Each is above 0 and at most 255.
        is_hwc: Whether the channels are the last axis. Pass `False` after `HWC2CHW` or `ToTensor`.
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        values = {"mean": check.numbers_of("mean", mean), "std": check.numbers_of("std", std)}
        super().__init__({"op": "Normalize", **values, "is_hwc": flag("is_hwc", is_hwc)})


class Rescale(OfImage):
    """Computes `image * rescale + shift`, as `float32`.

    Args:
        rescale: The factor, such as `1 / 255`.
        shift: The number that is added afterwards.
    """

    def __init__(self, rescale: float, shift: float) -> None:
        values = {"rescale": check.number("rescale", rescale), "shift": check.number("shift", shift)}
        super().__init__({"op": "Rescale", **values})


class HWC2CHW(OfImage):
    """Transposes an image from `(height, width, channels)` to `(channels, height, width)`.

    An image with two axes stays as it is.
    """

    def __init__(self) -> None:
        super().__init__({"op": "HWC2CHW"})


class ToTensor(OfImage):
    """Transposes an image to `(channels, height, width)` and divides it by 255. The result is a NumPy array.

    It divides even if the image holds floats. An image with two axes gets one channel.

    Args:
        output_type: The type of the result.
    """

    # MindSpore divides a PIL image in double precision, except in `map`. That changes the last bit.
    _in_map = False

    def __init__(self, output_type: Any = np.float32) -> None:
        name = check.dtype_name("output_type", output_type)
        if name == "str":
            raise TypeError("output_type must be a number type, such as np.float32")
        super().__init__({"op": "ToTensor", "output_type": name})

    def _parts(self) -> list[Callable[..., Any]]:
        twin = copy.copy(self)
        twin._in_map = True
        return [twin]

    def _apply(self, value: Any, seed: Seed) -> Any:
        if self._in_map or not is_pil(value):
            return super()._apply(value, seed)
        planes = np.atleast_3d(np.asarray(value)).transpose(2, 0, 1)
        return (planes / 255.0).astype(self._steps[0]["output_type"], order="C")


class NormalizePad(OfImage):
    """Normalizes an image as `Normalize` does, and adds one more channel that is all zeros.

    Args:
        mean: The mean of each channel, or a list of one value for all. Each is from 0 to 255.
        std: The standard deviation of each channel, as many as there are means. Each is above 0 and at most 255.
        dtype: The type of the result, `"float32"` or `"float16"`.
        is_hwc: Whether the channels are the last axis. Pass `False` after `HWC2CHW` or `ToTensor`.
    """

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32", is_hwc: bool = True
    ) -> None:
        values = {"mean": check.numbers_of("mean", mean), "std": check.numbers_of("std", std)}
        name = check.dtype_name("dtype", dtype)
        super().__init__({"op": "NormalizePad", **values, "dtype": name, "is_hwc": flag("is_hwc", is_hwc)})
