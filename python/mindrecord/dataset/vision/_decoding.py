"""From image files to pixels, and to PIL images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.checks import flag
from ..._base.extension import Undecodable
from ..transforms._transform import Geometric, Seed, Transform, is_pil
from ._geometry import RandomResizedCrop
from .utils import Inter

__all__ = ["Decode", "RandomCropDecodeResize", "ToPIL"]


class _Decoding(Transform):
    def _file(self, value: object) -> np.ndarray[Any, Any]:
        if isinstance(value, (bytes, bytearray, memoryview)):
            return np.frombuffer(value, np.uint8)
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "ui":
            return value
        if isinstance(value, np.ndarray) and value.ndim <= 1 and value.dtype.kind == "S":
            return value
        found = f"{value.dtype} of shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"{type(self).__name__} needs an image file as bytes or a 1-D uint8 array, but got {found}")

    def _apply(self, value: Any, seed: Seed) -> Any:
        try:
            return super()._apply(self._file(value), seed)
        except Undecodable:
            if self._decoder is None:
                raise
            return Transform(*self._steps[1:])._apply(self._decoder(value), seed)


class Decode(_Decoding):
    """Decodes a JPEG, PNG, BMP, GIF, TIFF or WebP file to an RGB `uint8` array of shape `(height, width, 3)`.

    It takes the file's contents as bytes or as a `uint8` array. Grey and palette images are expanded to three channels,
    and alpha is dropped. If a crop follows in the same `map`, only the needed part of a JPEG is decoded.

    A damaged file, or an image of more than `2**27` pixels, is an error. A JPEG that lacks only its end marker is
    accepted, and so is one with misnumbered restart markers, with a warning if a part of it stays grey.

    Args:
        to_pil: Decode with Pillow, and give a PIL image.
        upright: Whether to rotate the image as its EXIF orientation says. By default, photos that mindrecord's
            converter stored are rotated, and all others are not, as in MindSpore.
        unchanged: Keep the file's own channels and bit depth, and give a palette's indices instead of its colours, as a
            segmentation mask needs. An image with one channel then has two axes. CMYK still becomes RGB.
        allow_truncated: Accept a JPEG that is cut short, with a warning. The missing part is grey, or blurred in a
            progressive JPEG.
        to_8_bits: Reduce a 16-bit grey image to its high byte, as MindSpore does. Without this or `unchanged`, such an
            image is an error.
    """

    def __init__(
        self,
        to_pil: bool = False,
        *,
        upright: bool | None = None,
        unchanged: bool = False,
        allow_truncated: bool = False,
        to_8_bits: bool = False,
    ) -> None:
        given = {"unchanged": unchanged, "allow_truncated": allow_truncated, "to_8_bits": to_8_bits}
        self._options = {name: True for name, value in given.items() if flag(name, value)}
        if upright is not None:
            self._options["upright"] = flag("upright", upright)
        super().__init__({"op": "Decode", **self._options}, native=not flag("to_pil", to_pil))

    def _apply(self, value: Any, seed: Seed) -> Any:
        if self._native:
            return super()._apply(value, seed)
        from ._pil import decode

        return decode(self._file(value).tobytes(), **self._options)


class RandomCropDecodeResize(Geometric, _Decoding):
    """Decodes an image file, crops a random part and resizes it. It equals `Decode` and then `RandomResizedCrop`.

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
        self._crop = RandomResizedCrop(size, scale, ratio, interpolation, max_attempts)
        if not self._crop._native:
            raise ValueError("Inter.ANTIALIAS needs a PIL image; use Inter.PILCUBIC")
        super().__init__({"op": "Decode"}, *self._crop._steps)

    def _call_with(self, seed: Seed, inputs: tuple[Any, ...]) -> Any:
        if len(inputs) < 2:
            return super()._call_with(seed, inputs)
        # Only the decoded images show whether they have one size.
        decode = Decode(to_8_bits=self._steps[0].get("to_8_bits", False), upright=self._steps[0].get("upright"))
        decode._decoder = self._decoder
        return self._crop._call_with(seed, decode(*inputs))


class ToPIL(Transform):
    """Converts an array with up to four channels to a PIL image. It needs Pillow."""

    def __init__(self) -> None:
        super().__init__(native=False)

    def _apply(self, value: Any, seed: Seed) -> Any:
        from ._pil import from_array

        if is_pil(value):
            return value
        if not isinstance(value, np.ndarray):
            raise TypeError(f"ToPIL needs an array or a PIL image, but got {type(value).__name__}")
        return from_array(value)
