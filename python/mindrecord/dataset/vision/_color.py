"""Changes of colour, tone and sharpness."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._base.checks import integer
from ..transforms import _arguments as check
from ._image import KeepsPil, OfImage, pair_of
from .utils import ConvertMode

__all__ = [
    "AutoContrast",
    "ConvertColor",
    "Equalize",
    "GaussianBlur",
    "Grayscale",
    "Invert",
    "RandomColor",
    "RandomColorAdjust",
    "RandomGrayscale",
    "RandomPosterize",
    "RandomSharpness",
    "RandomSolarize",
]


class RandomColorAdjust(KeepsPil):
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


class RandomColor(KeepsPil):
    """Change the saturation by a factor within `degrees`. 0 is grey."""

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        super().__init__({"op": "RandomColor", "degrees": check.numbers_of("degrees", degrees, 2)})


class RandomSharpness(KeepsPil):
    """Change the sharpness by a factor within `degrees`. Below 1 it blurs."""

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        super().__init__({"op": "RandomSharpness", "degrees": check.numbers_of("degrees", degrees, 2)})


class AutoContrast(KeepsPil):
    """Stretch each channel over 0 to 255. `cutoff` per cent at each end, and the values in `ignore`, do not count."""

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        values = [] if ignore is None else sorted({integer("ignore", value, 0, 255) for value in pair_of(ignore)})
        super().__init__({"op": "AutoContrast", "cutoff": check.number("cutoff", cutoff), "ignore": values})


class Equalize(KeepsPil):
    """Even out each channel's histogram."""

    def __init__(self) -> None:
        super().__init__({"op": "Equalize"})


class Invert(KeepsPil):
    """`255 - x`."""

    def __init__(self) -> None:
        super().__init__({"op": "Invert"})


class GaussianBlur(OfImage):
    """Blur. Each argument is one value or (across, down). By default `sigma` follows from the odd `kernel_size`."""

    def __init__(self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] | None = None) -> None:
        lengths = [check.length("kernel_size", one) for one in check.sequence("kernel_size", pair_of(kernel_size), 2)]
        given = check.numbers_of("sigma", pair_of(0 if sigma is None else sigma), 2)
        # One sigma that follows from the size is that of the width.
        sigmas = given if any(given) or np.size(np.asarray(sigma)) == 2 else [0.15 * lengths[0] + 0.35] * 2
        super().__init__({"op": "GaussianBlur", "kernel_size": lengths, "sigma": sigmas})


def _byte_range(name: str, value: object) -> list[int]:
    return [integer(name, end, 0, 255) for end in check.sequence(name, pair_of(value), 2)]


class RandomPosterize(OfImage):
    """Keep a number of the high bits within `bits`."""

    def __init__(self, bits: int | Sequence[int] = (8, 8)) -> None:
        super().__init__({"op": "RandomPosterize", "bits": _byte_range("bits", bits)})


class RandomSolarize(OfImage):
    """Draw two values within `threshold`, and invert those between them, or above them if they are equal."""

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        super().__init__({"op": "RandomSolarize", "threshold": _byte_range("threshold", threshold)})


class Grayscale(KeepsPil):
    """Make an image grey, with 1 or 3 channels. One has no axis."""

    def __init__(self, num_output_channels: int = 1) -> None:
        count = integer("num_output_channels", num_output_channels)
        super().__init__({"op": "Grayscale", "num_output_channels": count})


class RandomGrayscale(KeepsPil):
    """Make an image grey with probability `prob`. It keeps its three channels."""

    def __init__(self, prob: float = 0.1) -> None:
        super().__init__({"op": "RandomGrayscale", "prob": check.number("prob", prob)})


class ConvertColor(OfImage):
    """Reorder, add, drop or mix channels, as OpenCV does."""

    def __init__(self, convert_mode: ConvertMode) -> None:
        mode = check.member("convert_mode", convert_mode, ConvertMode)
        super().__init__({"op": "ConvertColor", "convert_mode": mode.value})
