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
    """`(x - mean) / std` as float32, with a value for each channel or one for all. Nothing is divided by 255."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        values = {"mean": check.numbers_of("mean", mean), "std": check.numbers_of("std", std)}
        super().__init__({"op": "Normalize", **values, "is_hwc": flag("is_hwc", is_hwc)})


class Rescale(OfImage):
    """`x * rescale + shift` as float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        values = {"rescale": check.number("rescale", rescale), "shift": check.number("shift", shift)}
        super().__init__({"op": "Rescale", **values})


class HWC2CHW(OfImage):
    """Move channels to the first axis. A 2-D image stays as it is."""

    def __init__(self) -> None:
        super().__init__({"op": "HWC2CHW"})


class ToTensor(OfImage):
    """Move channels to the first axis, adding one to a 2-D image, and divide by 255, whatever the type."""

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
    """`Normalize` to float32 or float16, and add a channel of zeros."""

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32", is_hwc: bool = True
    ) -> None:
        values = {"mean": check.numbers_of("mean", mean), "std": check.numbers_of("std", std)}
        name = check.dtype_name("dtype", dtype)
        super().__init__({"op": "NormalizePad", **values, "dtype": name, "is_hwc": flag("is_hwc", is_hwc)})
