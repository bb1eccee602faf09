"""Image transforms on PIL images, where MindSpore gives Pillow's pixels and not OpenCV's.

This module is imported only when a PIL image is needed. Each function in `STEPS` takes an image, a random stream
and the settings of its step.
"""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import numpy as np

from mindrecord import _native

try:
    from PIL import Image, ImageEnhance, ImageOps
except ImportError as error:
    raise ImportError("PIL images need Pillow: run `pip install pillow`") from error

_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "antialias": Image.Resampling.LANCZOS,
    "linear": Image.Resampling.BILINEAR,
    "cubic": Image.Resampling.BICUBIC,
    "area": Image.Resampling.BOX,
    "pilcubic": Image.Resampling.BICUBIC,
}


def _check_size(height: int, width: int) -> None:
    if height * width > _native.MAX_PIXELS:
        raise RuntimeError(
            f"an image of height {height} and width {width} is past the limit of {_native.MAX_PIXELS} pixels"
        )


def decode(file: bytes) -> Image.Image:
    """Any image that Pillow reads, as RGB."""
    try:
        image = Image.open(io.BytesIO(file))
        _check_size(image.height, image.width)
        return image.convert("RGB")
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"Decode: Pillow cannot read these {len(file)} bytes ({error}); replace the image") from error


def from_array(array: np.ndarray[Any, Any]) -> Image.Image:
    """An array of up to 4 channels as an image."""
    if array.ndim not in (2, 3) or array.shape[2:] > (4,):
        raise ValueError(f"ToPIL needs the shape (height, width) or (height, width, 1 to 4), not {array.shape}")
    return Image.fromarray(array[:, :, 0] if array.shape[2:] == (1,) else array)


def _crop(image: Image.Image, top: int, left: int, size: Sequence[int]) -> Image.Image:
    _check_size(*size)
    return image.crop((left, top, left + size[1], top + size[0]))


def _resize(image: Image.Image, _: Random, size: int | Sequence[int], interpolation: str) -> Image.Image:
    if isinstance(size, int):
        shape = image.width / image.height
        size = (int(size / shape), size) if shape < 1 else (size, int(size * shape))
        if min(size) == min(image.size):
            return image
    _check_size(*size)
    return image.resize((size[1], size[0]), _FILTERS[interpolation])


def _center_crop(image: Image.Image, _: Random, size: Sequence[int]) -> Image.Image:
    return _crop(image, round((image.height - size[0]) / 2), round((image.width - size[1]) / 2), size)


def _crop_anywhere(image: Image.Image, draws: Random, size: Sequence[int]) -> Image.Image:
    if size[0] > image.height or size[1] > image.width:
        raise ValueError(f"the size {tuple(size)} is larger than the image, which is {image.size[::-1]}")
    return _crop(image, draws.randint(0, image.height - size[0]), draws.randint(0, image.width - size[1]), size)


def _pad(
    image: Image.Image, _: Random, padding: Sequence[int], fill_value: Sequence[int], padding_mode: Any
) -> Image.Image:
    left, top, right, bottom = padding
    _check_size(top + image.height + bottom, left + image.width + right)
    grey = len(image.getbands()) < 3
    padded = ImageOps.expand(image, (left, top, right, bottom), fill_value[0] if grey else tuple(fill_value))
    if padding_mode != "constant":
        pixels = np.asarray(image)
        pixels = np.pad(pixels, [(top, bottom), (left, right), (0, 0)][: pixels.ndim], padding_mode)
        padded.frombytes((np.packbits(pixels, axis=1) if image.mode == "1" else pixels).tobytes())
    return padded


def _random_crop(
    image: Image.Image, draws: Random, size: Sequence[int], padding: Sequence[int], pad_if_needed: bool, **border: Any
) -> Image.Image:
    if any(padding):
        image = _pad(image, draws, padding, **border)
    lacking = [max(0, size[1] - image.width), max(0, size[0] - image.height)]
    if pad_if_needed and any(lacking):
        image = _pad(image, draws, lacking * 2, **border)
    return _crop_anywhere(image, draws, size)


def _random_resized_crop(
    image: Image.Image, draws: Random, scale: Sequence[float], ratio: Sequence[float], max_attempts: int, **resize: Any
) -> Image.Image:
    for _ in range(max_attempts):
        area = image.height * image.width * draws.uniform(*scale)
        aspect = math.exp(draws.uniform(*map(math.log, ratio)))
        width = round(math.sqrt(area * aspect))
        height = round(width / aspect)
        if 0 < width <= image.width and 0 < height <= image.height:
            return _resize(_crop_anywhere(image, draws, (height, width)), draws, **resize)
    height = max(1, min(image.height, round(image.width / ratio[0])))
    width = max(1, min(image.width, round(image.height * ratio[1])))
    return _resize(_center_crop(image, draws, (height, width)), draws, **resize)


def _flip(image: Image.Image, draws: Random, prob: float) -> Image.Image:
    return ImageOps.mirror(image) if draws.random() < prob else image


def _turn_hue(image: Image.Image, turns: float) -> Image.Image:
    if image.mode in ("1", "L", "I", "F"):
        return image
    hue, *others = image.convert("HSV").split()
    turned = hue.point([(value + int(turns * 255)) % 256 for value in range(256)])
    return Image.merge("HSV", [turned, *others]).convert(image.mode)


def _adjust_colors(image: Image.Image, draws: Random, **ranges: Sequence[float]) -> Image.Image:
    kinds = {"brightness": ImageEnhance.Brightness, "contrast": ImageEnhance.Contrast, "saturation": ImageEnhance.Color}
    for name in draws.sample(list(ranges), len(ranges)):
        amount = draws.uniform(*ranges[name])
        image = _turn_hue(image, amount) if name == "hue" else kinds[name](image).enhance(amount)
    return image


STEPS: dict[str, Callable[..., Image.Image]] = {
    "Resize": _resize,
    "CenterCrop": _center_crop,
    "Pad": _pad,
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "RandomHorizontalFlip": _flip,
    "RandomColorAdjust": _adjust_colors,
}
