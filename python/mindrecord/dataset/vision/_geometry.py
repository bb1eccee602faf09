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
    """Resize to (height, width), or so that the shorter side is the int `size` and the longer is rounded down."""

    def __init__(self, size: int | Sequence[int], interpolation: Inter = Inter.LINEAR) -> None:
        method = method_of("interpolation", interpolation)
        super().__init__({"op": "Resize", "size": _resize_to(size), "interpolation": method})


class RandomResize(Geometric, OfImage):
    """`Resize` by one of `NEAREST`, `LINEAR`, `CUBIC` and `AREA`."""

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__({"op": "RandomResize", "size": _resize_to(size)})

    def _random_geometry(self) -> list[str]:
        return []


class Crop(Geometric, OfImage):
    """Take the part whose top and left are `coordinates`."""

    def __init__(self, coordinates: Sequence[int], size: int | Sequence[int]) -> None:
        corner = [check.length("coordinates", at, 0) for at in check.sequence("coordinates", coordinates, 2)]
        super().__init__({"op": "Crop", "coordinates": corner, "size": sides_of(size)})


class CenterCrop(Geometric, KeepsPil):
    """Take the middle, padding with zeros if the image is too small. An int `size` means a square."""

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__({"op": "CenterCrop", "size": sides_of(size)})


class Pad(Geometric, KeepsPil):
    """Add a border. `padding` is one int, (left and right, top and bottom) or (left, top, right, bottom)."""

    def __init__(
        self, padding: int | Sequence[int], fill_value: int | Sequence[int] = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__({"op": "Pad", **_border(padding, fill_value, padding_mode)})


class RandomCrop(Geometric, KeepsPil):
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
        super().__init__({"op": "RandomCrop", "size": sides_of(size), "pad_if_needed": needed, **border})


class RandomResizedCrop(Geometric, KeepsPil):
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
    """Mirror left and right."""

    def __init__(self) -> None:
        super().__init__({"op": "HorizontalFlip"})


class VerticalFlip(Geometric, OfImage):
    """Mirror top and bottom."""

    def __init__(self) -> None:
        super().__init__({"op": "VerticalFlip"})


class RandomHorizontalFlip(Geometric, KeepsPil):
    """Mirror left and right with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__({"op": "RandomHorizontalFlip", "prob": check.number("prob", prob)})


class RandomVerticalFlip(Geometric, KeepsPil):
    """Mirror top and bottom with probability `prob`."""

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
    """Turn anticlockwise by an angle within `degrees`, about `center`, which is (x, y) and by default the middle.

    `expand` makes room for the corners.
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
    """Turn, move, scale and shear about the middle, each by an amount from its range.

    `translate`, in shares of the size, and `shear`, in degrees, are a range for x, and perhaps one for y. For a PIL
    image, as in MindSpore, the first two values of `translate` are the most for x and for y.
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
