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
    """Changes the brightness, contrast, saturation and hue of an RGB image by random amounts, in random order.

    The image must be `uint8` or `float32`. The defaults change nothing.

    Args:
        brightness: The range `(min, max)` of the factor, where 1 changes nothing. A number `v` means
            `(max(0, 1 - v), 1 + v)`.
        contrast: The range of the factor, given as for `brightness`.
        saturation: The range of the factor, given as for `brightness`.
        hue: The range of the shift, in turns of the colour wheel, within -0.5 and 0.5. A number `v` means `(-v, v)`.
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
    """Changes the saturation of an RGB image by a random factor.

    Args:
        degrees: The range `(min, max)` of the factor. 0 gives a grey image, and 1 changes nothing.
    """

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        super().__init__({"op": "RandomColor", "degrees": check.numbers_of("degrees", degrees, 2)})


class RandomSharpness(KeepsPil):
    """Sharpens or blurs an image by a random factor.

    Args:
        degrees: The range `(min, max)` of the factor. Below 1 it blurs, and above 1 it sharpens.
    """

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        super().__init__({"op": "RandomSharpness", "degrees": check.numbers_of("degrees", degrees, 2)})


class AutoContrast(KeepsPil):
    """Stretches each channel so that its darkest value becomes 0 and its brightest 255.

    Args:
        cutoff: The percentage of pixels, below 50, to disregard at each end of the histogram.
        ignore: A pixel value, or a list of them, to disregard, such as that of the background.
    """

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        values = [] if ignore is None else sorted({integer("ignore", value, 0, 255) for value in pair_of(ignore)})
        super().__init__({"op": "AutoContrast", "cutoff": check.number("cutoff", cutoff), "ignore": values})


class Equalize(KeepsPil):
    """Equalizes the histogram of each channel."""

    def __init__(self) -> None:
        super().__init__({"op": "Equalize"})


class Invert(KeepsPil):
    """Inverts the colours of an image, by computing `255 - image`."""

    def __init__(self) -> None:
        super().__init__({"op": "Invert"})


class GaussianBlur(OfImage):
    """Blurs an image with a Gaussian kernel.

    Args:
        kernel_size: The kernel's size in pixels, which must be odd: one number, or `(width, height)`.
        sigma: The standard deviation in pixels: one number, or `(horizontal, vertical)`. By default it is
            `0.15 * width + 0.35`.
    """

    def __init__(self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] | None = None) -> None:
        lengths = [check.length("kernel_size", one) for one in check.sequence("kernel_size", pair_of(kernel_size), 2)]
        given = check.numbers_of("sigma", pair_of(0 if sigma is None else sigma), 2)
        # One sigma that follows from the size is that of the width.
        sigmas = given if any(given) or np.size(np.asarray(sigma)) == 2 else [0.15 * lengths[0] + 0.35] * 2
        super().__init__({"op": "GaussianBlur", "kernel_size": lengths, "sigma": sigmas})


def _byte_range(name: str, value: object) -> list[int]:
    return [integer(name, end, 0, 255) for end in check.sequence(name, pair_of(value), 2)]


class RandomPosterize(OfImage):
    """Reduces the number of colours, by keeping a random number of the highest bits of each value.

    Args:
        bits: The range `(min, max)` of the bits to keep, from 1 to 8, or one fixed number. 8 changes nothing.
    """

    def __init__(self, bits: int | Sequence[int] = (8, 8)) -> None:
        super().__init__({"op": "RandomPosterize", "bits": _byte_range("bits", bits)})


class RandomSolarize(OfImage):
    """Inverts the pixel values that lie in a random interval.

    Args:
        threshold: The range `(min, max)`, within 0 and 255, from which both ends of the interval are drawn. If the two
            are equal, all values from there up are inverted.
    """

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        super().__init__({"op": "RandomSolarize", "threshold": _byte_range("threshold", threshold)})


class Grayscale(KeepsPil):
    """Converts a `uint8` image to grey.

    Args:
        num_output_channels: 1 gives the shape `(height, width)`, and 3 gives three equal channels.
    """

    def __init__(self, num_output_channels: int = 1) -> None:
        count = integer("num_output_channels", num_output_channels)
        super().__init__({"op": "Grayscale", "num_output_channels": count})


class RandomGrayscale(KeepsPil):
    """Converts a `uint8` image to grey with a given probability. An RGB image keeps its three channels.

    Args:
        prob: The probability, from 0 to 1.
    """

    def __init__(self, prob: float = 0.1) -> None:
        super().__init__({"op": "RandomGrayscale", "prob": check.number("prob", prob)})


class ConvertColor(OfImage):
    """Converts an image between the RGB, BGR, RGBA, BGRA and grey layouts.

    Args:
        convert_mode: The conversion, such as `ConvertMode.COLOR_RGB2BGR`.
    """

    def __init__(self, convert_mode: ConvertMode) -> None:
        mode = check.member("convert_mode", convert_mode, ConvertMode)
        super().__init__({"op": "ConvertColor", "convert_mode": mode.value})
