"""Resizing, cropping, padding, mirroring and warping. Sizes are (height, width)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._base.checks import flag
from ..transforms import _arguments as check
from ..transforms._transform import Geometric, Step
from ._image import KeepsPil, OfImage, fill_of, method_of, sides_of
from .utils import Border, Inter

__all__ = [
    "CenterCrop",
    "Crop",
    "HorizontalFlip",
    "Pad",
    "RandomAffine",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "VerticalFlip",
]


def _border(padding: Any, fill_value: object, padding_mode: object) -> Step:
    sides = [check.length("padding", side, 0) for side in (padding if check.is_sequence(padding) else [padding] * 2)]
    if len(sides) not in (2, 4):
        raise ValueError(f"padding must have 2 or 4 values, not {len(sides)}")
    return {
        "padding": (sides * 2)[:4],
        "fill_value": fill_of(fill_value),
        "padding_mode": check.member("padding_mode", padding_mode, Border).value,
    }


def _resize_to(size: object) -> int | list[int]:
    return sides_of(size) if check.is_sequence(size) else sides_of(size)[0]


class Resize(Geometric, KeepsPil):
    """Resizes an image.

    Args:
        size: `(height, width)`, or the length of the shorter side. The longer side then keeps the aspect ratio, rounded
            down.
        interpolation: How the new pixels are computed. For arrays, only `Inter.AREA` and `Inter.PILCUBIC` antialias.
            Use `Inter.NEAREST` for a mask.
    """

    def __init__(self, size: int | Sequence[int], interpolation: Inter = Inter.LINEAR) -> None:
        method = method_of("interpolation", interpolation)
        super().__init__({"op": "Resize", "size": _resize_to(size), "interpolation": method})


class RandomResize(Geometric, OfImage):
    """Resizes an image with an interpolation that is picked at random: nearest, linear, cubic or area.

    Args:
        size: `(height, width)`, or the length of the shorter side.
    """

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__({"op": "RandomResize", "size": _resize_to(size)})

    def _random_geometry(self) -> list[str]:
        return []


class Crop(Geometric, OfImage):
    """Crops a fixed rectangle, which must lie within the image.

    Args:
        coordinates: The rectangle's `(top, left)` corner, in pixels.
        size: `(height, width)`, or one number for a square.
    """

    def __init__(self, coordinates: Sequence[int], size: int | Sequence[int]) -> None:
        corner = [check.length("coordinates", at, 0) for at in check.sequence("coordinates", coordinates, 2)]
        super().__init__({"op": "Crop", "coordinates": corner, "size": sides_of(size)})


class CenterCrop(Geometric, KeepsPil):
    """Crops the centre of an image. An image that is too small is padded with zeros first.

    Args:
        size: `(height, width)`, or one number for a square.
    """

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__({"op": "CenterCrop", "size": sides_of(size)})


class Pad(Geometric, KeepsPil):
    """Adds a border around an image.

    Args:
        padding: The border's width in pixels: one number for all sides, `(left and right, top and bottom)`, or
            `(left, top, right, bottom)`.
        fill_value: The colour of a `Border.CONSTANT` border: one value from 0 to 255, or `(red, green, blue)`.
        padding_mode: What the border is filled with.
    """

    def __init__(
        self, padding: int | Sequence[int], fill_value: int | Sequence[int] = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__({"op": "Pad", **_border(padding, fill_value, padding_mode)})


class RandomCrop(Geometric, KeepsPil):
    """Crops a rectangle of a fixed size at a random position.

    Args:
        size: `(height, width)`, or one number for a square.
        padding: A border to add before cropping, given as for `Pad`.
        pad_if_needed: Pad an image that is still smaller than `size`. Otherwise such an image is an error.
        fill_value: The colour of a `Border.CONSTANT` border: one value from 0 to 255, or `(red, green, blue)`.
        padding_mode: What the border is filled with.
    """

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
        super().__init__({"op": "RandomCrop", "size": sides_of(size), "pad_if_needed": needed, **border})


class RandomResizedCrop(Geometric, KeepsPil):
    """Crops a rectangle of random area, aspect ratio and position, and resizes it to a fixed size.

    Args:
        size: The size of the result: `(height, width)`, or one number for a square.
        scale: The range of the crop's area, as a fraction of the image's.
        ratio: The range of the crop's width divided by its height.
        interpolation: How the new pixels are computed.
        max_attempts: How often to draw a crop that fits in the image, before taking the centre instead.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        super().__init__(
            {
                "op": "RandomResizedCrop",
                "size": sides_of(size),
                "scale": check.numbers_of("scale", scale, 2),
                "ratio": check.numbers_of("ratio", ratio, 2),
                "interpolation": method_of("interpolation", interpolation),
                "max_attempts": check.length("max_attempts", max_attempts),
            }
        )


class HorizontalFlip(Geometric, OfImage):
    """Flips an image from left to right."""

    def __init__(self) -> None:
        super().__init__({"op": "HorizontalFlip"})


class VerticalFlip(Geometric, OfImage):
    """Flips an image upside down."""

    def __init__(self) -> None:
        super().__init__({"op": "VerticalFlip"})


class RandomHorizontalFlip(Geometric, KeepsPil):
    """Flips an image from left to right with a given probability.

    Args:
        prob: The probability, from 0 to 1.
    """

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__({"op": "RandomHorizontalFlip", "prob": check.number("prob", prob)})


class RandomVerticalFlip(Geometric, KeepsPil):
    """Flips an image upside down with a given probability.

    Args:
        prob: The probability, from 0 to 1.
    """

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__({"op": "RandomVerticalFlip", "prob": check.number("prob", prob)})


def _around_zero(name: str, value: object) -> list[float]:
    """A range, for which a number stands for that much to either side."""
    return (
        check.numbers_of(name, value, 2)
        if check.is_sequence(value)
        else [-check.number(name, value), check.number(name, value)]
    )


def _for_x_and_y(name: str, value: object) -> list[list[float]]:
    ends = (
        [0.0, 0.0]
        if value is None
        else check.numbers_of(name, value)
        if check.is_sequence(value)
        else _around_zero(name, value)
    )
    if len(ends) not in (2, 4):
        raise TypeError(f"{name} must have 2 or 4 values, not {len(ends)}")
    return [ends[:2], ends[2:] or [0.0, 0.0]]


class RandomRotation(Geometric, KeepsPil):
    """Rotates an image by a random angle.

    Args:
        degrees: The range `(min, max)` of the angle, anticlockwise. A number `d` means `(-d, d)`.
        resample: How the new pixels are computed.
        expand: Enlarge the result so that the corners are not cut off. It assumes a rotation about the centre.
        center: The point `(x, y)` to rotate about, in pixels from the top left corner. By default, the centre.
        fill_value: The colour of pixels that lie outside the original image: one value from 0 to 255, or
            `(red, green, blue)`.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(
            {
                "op": "RandomRotation",
                "degrees": _around_zero("degrees", degrees),
                "resample": method_of("resample", resample),
                "expand": flag("expand", expand),
                "center": None if center is None else check.numbers_of("center", center, 2),
                "fill_value": fill_of(fill_value),
            }
        )


class RandomAffine(Geometric, KeepsPil):
    """Rotates, translates, scales and shears an image about its centre, each by a random amount.

    Args:
        degrees: The range `(min, max)` of the rotation. A number `d` means `(-d, d)`.
        translate: The range of the shift, as fractions of the width and the height from -1 to 1: `(x_min, x_max)` or
            `(x_min, x_max, y_min, y_max)`. For a PIL image, as in MindSpore, the first two values are instead the
            greatest shifts along x and y. By default there is none.
        scale: The range `(min, max)` of the zoom factor. By default there is none.
        shear: The range of the shear in degrees: `(x_min, x_max)` or `(x_min, x_max, y_min, y_max)`. A number `d` means
            `(-d, d)` along x. By default there is none.
        resample: How the new pixels are computed.
        fill_value: The colour of pixels that lie outside the original image: one value from 0 to 255, or
            `(red, green, blue)`.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(
            {
                "op": "RandomAffine",
                "degrees": _around_zero("degrees", degrees),
                "translate": _for_x_and_y("translate", translate),
                "scale": [1, 1] if scale is None else check.numbers_of("scale", scale, 2),
                "shear": _for_x_and_y("shear", shear),
                "resample": method_of("resample", resample),
                "fill_value": fill_of(fill_value),
            }
        )
