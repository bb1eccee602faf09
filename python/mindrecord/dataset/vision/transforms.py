"""Transforms of images. Arrays are (height, width, channels) and RGB; sizes are (height, width)."""

from __future__ import annotations

import copy
import enum
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..._base.checks import flag, integer
from .._advice import not_offered
from ..transforms import _arguments as check
from ..transforms._transform import Step, Transform, is_pil
from ..transforms.transforms import TypeCast
from .utils import Border, Inter

__all__ = [
    "HWC2CHW",
    "Border",
    "CenterCrop",
    "Decode",
    "Inter",
    "Normalize",
    "Pad",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "Rescale",
    "Resize",
    "ToPIL",
    "ToTensor",
    "ToType",
]

_Choice = TypeVar("_Choice", bound=enum.Enum)
_METHODS = ["nearest", "antialias", "linear", "cubic", "area", "pilcubic"]

ToType = TypeCast


def _choice(name: str, value: object, choices: type[_Choice]) -> _Choice:
    # MindSpore's own members are accepted too.
    if not isinstance(value, enum.Enum) or type(value).__name__ != choices.__name__:
        raise TypeError(f"{name} must be a member of {choices.__name__}, not {value!r}")
    return choices[value.name]


def _size(size: object) -> list[int]:
    sides = check.sequence("size", size, 2) if check.is_sequence(size) else [size, size]
    return [check.length("size", side) for side in sides]


def _border(padding: Any, fill_value: object, padding_mode: object) -> Step:
    sides = [check.length("padding", side, 0) for side in (padding if check.is_sequence(padding) else [padding] * 2)]
    if len(sides) not in (2, 4):
        raise ValueError(f"padding must have 2 or 4 values, not {len(sides)}")
    fill = check.sequence("fill_value", fill_value, 3) if check.is_sequence(fill_value) else [fill_value] * 3
    return {
        "padding": (sides * 2)[:4],
        "fill_value": [integer("fill_value", value, 0, 255) for value in fill],
        "padding_mode": _choice("padding_mode", padding_mode, Border).value,
    }


def _file(transform: Transform, value: object) -> np.ndarray[Any, Any]:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, np.ndarray) and (value.dtype.kind, value.ndim) in (("S", 0), ("S", 1), ("u", 1)):
        return value
    found = f"{value.dtype} of shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
    raise TypeError(f"{type(transform).__name__} needs an image file as bytes or a 1-D uint8 array, but got {found}")


class _OfImage(Transform):
    """Takes an array or a PIL image, and gives an array."""

    def _apply(self, value: Any, seed: int) -> Any:
        if not isinstance(value, np.ndarray) and not is_pil(value):
            raise TypeError(f"{type(self).__name__} needs an array or a PIL image, but got {type(value).__name__}")
        return super()._apply(value, seed)


class _KeepsPil(_OfImage):
    """Gives a PIL image for a PIL image."""

    def __init__(self, step: Step) -> None:
        # The engine lacks this filter, but still checks the other settings.
        native = step.get("interpolation") != "antialias"
        super().__init__(step if native else {**step, "interpolation": "linear"}, native=native)
        self._settings = {name: value for name, value in step.items() if name != "op"}

    def _apply(self, value: Any, seed: int) -> Any:
        if is_pil(value):
            from . import _pil

            return _pil.STEPS[self._steps[0]["op"]](value, random.Random(seed), **self._settings)
        if not self._native:
            raise TypeError("Inter.ANTIALIAS needs a PIL image; put ToPIL() first, or use Inter.PILCUBIC")
        return super()._apply(value, seed)


class Decode(Transform):
    """Decode a JPEG, PNG, BMP, TIFF or WebP file to RGB uint8, or with `to_pil` have Pillow decode it.

    Grey is expanded, alpha is dropped and EXIF rotation is ignored.
    """

    def __init__(self, to_pil: bool = False) -> None:
        super().__init__({"op": "Decode"}, native=not flag("to_pil", to_pil))

    def _apply(self, value: Any, seed: int) -> Any:
        if self._native:
            return super()._apply(_file(self, value), seed)
        from . import _pil

        return _pil.decode(_file(self, value).tobytes())


class ToPIL(Transform):
    """Turn an array of up to 4 channels into a PIL image."""

    def __init__(self) -> None:
        super().__init__(native=False)

    def _apply(self, value: Any, seed: int) -> Any:
        from . import _pil

        if is_pil(value):
            return value
        if not isinstance(value, np.ndarray):
            raise TypeError(f"ToPIL needs an array or a PIL image, but got {type(value).__name__}")
        return _pil.from_array(value)


class Resize(_KeepsPil):
    """Resize to (height, width), or so that the shorter side is the int `size` and the longer is rounded down."""

    def __init__(self, size: int | Sequence[int], interpolation: Inter = Inter.LINEAR) -> None:
        sides, method = _size(size), _METHODS[_choice("interpolation", interpolation, Inter)]
        super().__init__(
            {"op": "Resize", "size": sides if check.is_sequence(size) else sides[0], "interpolation": method}
        )


class CenterCrop(_KeepsPil):
    """Take the middle, padding with zeros if the image is too small. An int `size` means a square."""

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__({"op": "CenterCrop", "size": _size(size)})


class Pad(_KeepsPil):
    """Add a border. `padding` is one int, (left and right, top and bottom) or (left, top, right, bottom)."""

    def __init__(
        self, padding: int | Sequence[int], fill_value: int | Sequence[int] = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__({"op": "Pad", **_border(padding, fill_value, padding_mode)})


class RandomCrop(_KeepsPil):
    """Pad as `Pad` does, then take a part at random. `pad_if_needed` pads an image that is still too small."""

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        border = _border(0 if padding is None else padding, fill_value, padding_mode)
        needed = flag("pad_if_needed", pad_if_needed)
        super().__init__({"op": "RandomCrop", "size": _size(size), "pad_if_needed": needed, **border})


def _resized_crop(size: object, scale: object, ratio: object, interpolation: object, max_attempts: object) -> Step:
    return {
        "op": "RandomResizedCrop",
        "size": _size(size),
        "scale": check.numbers_of("scale", scale, 2),
        "ratio": check.numbers_of("ratio", ratio, 2),
        "interpolation": _METHODS[_choice("interpolation", interpolation, Inter)],
        "max_attempts": check.length("max_attempts", max_attempts),
    }


class RandomResizedCrop(_KeepsPil):
    """Take a part whose share of the area is within `scale` and whose width over height is within `ratio`; resize it.

    After `max_attempts` draws that do not fit, the middle is taken. An int `size` means a square.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        super().__init__(_resized_crop(size, scale, ratio, interpolation, max_attempts))


class RandomCropDecodeResize(Transform):
    """`Decode`, then `RandomResizedCrop`."""

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        crop = _resized_crop(size, scale, ratio, interpolation, max_attempts)
        if crop["interpolation"] == "antialias":
            raise ValueError("Inter.ANTIALIAS needs a PIL image; use Inter.PILCUBIC")
        super().__init__({"op": "Decode"}, crop)

    def _apply(self, value: Any, seed: int) -> Any:
        return super()._apply(_file(self, value), seed)


class RandomHorizontalFlip(_KeepsPil):
    """Mirror left and right with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__({"op": "RandomHorizontalFlip", "prob": check.number("prob", prob)})


class RandomColorAdjust(_KeepsPil):
    """Change the colours of an RGB image in four ways, in random order, each by an amount drawn from its range.

    A number `v` stands for the range `(max(0, 1 - v), 1 + v)`, or for hue `(-v, v)` with `v` at most 0.5.
    """

    def __init__(
        self,
        brightness: float | Sequence[float] = (1, 1),
        contrast: float | Sequence[float] = (1, 1),
        saturation: float | Sequence[float] = (1, 1),
        hue: float | Sequence[float] = (0, 0),
    ) -> None:
        ranges = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
        super().__init__({"op": "RandomColorAdjust", **{name: _range(name, value) for name, value in ranges.items()}})


def _range(name: str, value: object) -> list[float]:
    if check.is_sequence(value):
        return check.numbers_of(name, value, 2)
    spread = check.number(name, value)
    if spread < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return [-spread, spread] if name == "hue" else [max(0.0, 1 - spread), 1 + spread]


class Normalize(_OfImage):
    """`(x - mean) / std` as float32, with a value for each channel or one for all. Nothing is divided by 255."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        values = {"mean": check.numbers_of("mean", mean), "std": check.numbers_of("std", std)}
        super().__init__({"op": "Normalize", **values, "is_hwc": flag("is_hwc", is_hwc)})


class Rescale(_OfImage):
    """`x * rescale + shift` as float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        values = {"rescale": check.number("rescale", rescale), "shift": check.number("shift", shift)}
        super().__init__({"op": "Rescale", **values})


class HWC2CHW(_OfImage):
    """Move channels to the first axis. A 2-D image stays as it is."""

    def __init__(self) -> None:
        super().__init__({"op": "HWC2CHW"})


class ToTensor(_OfImage):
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

    def _apply(self, value: Any, seed: int) -> Any:
        if self._in_map or not is_pil(value):
            return super()._apply(value, seed)
        planes = np.atleast_3d(np.asarray(value)).transpose(2, 0, 1)
        return (planes / 255.0).astype(self._steps[0]["output_type"], order="C")


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
