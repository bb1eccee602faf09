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
    """Decode a JPEG, PNG, BMP, GIF, TIFF or WebP file to RGB uint8. Grey is expanded, and alpha is dropped.

    Args:
        to_pil: Have Pillow decode it, and give its image.
        upright: Whether to turn the image as its EXIF tag says. By default, photos that mindrecord converted are
            turned, and all others stay as they are stored.
        unchanged: Keep the file's channels and depth, and a palette's indices. One channel has no axis.
        allow_truncated: Take a JPEG that is cut short, with a warning, and fill in what it lacks.
        to_8_bits: Take the high byte of a grey image of 16 bits, which is otherwise an error.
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
    """`Decode`, then `RandomResizedCrop`."""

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
    """Turn an array of up to 4 channels into a PIL image."""

    def __init__(self) -> None:
        super().__init__(native=False)

    def _apply(self, value: Any, seed: Seed) -> Any:
        from ._pil import from_array

        if is_pil(value):
            return value
        if not isinstance(value, np.ndarray):
            raise TypeError(f"ToPIL needs an array or a PIL image, but got {type(value).__name__}")
        return from_array(value)
