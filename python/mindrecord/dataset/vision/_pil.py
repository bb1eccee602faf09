"""Image transforms on PIL images, where MindSpore gives Pillow's pixels and not OpenCV's.

This module is imported only when a PIL image is needed. Each function in `STEPS` takes an image, a random stream
and the settings of its step. They choose their crops and amounts themselves, and not through the engine: MindSpore
rounds differently for PIL images, and a seed must keep its augmentations from release to release.
"""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import numpy as np

from ... import _native
from ..._base.extension import Undecodable
from ..._base.warnings import warn

try:
    from PIL import Image, ImageEnhance, ImageOps
except ImportError as error:
    raise ImportError("PIL images need Pillow: run `pip install pillow`") from error

_END_OF_JPEG = b"\xff\xd9"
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


class _Unreadable(Undecodable, ValueError):
    """MindSpore raises `ValueError` for a file that Pillow cannot read."""


def decode(
    file: bytes,
    upright: bool | None = None,
    unchanged: bool = False,
    allow_truncated: bool = False,
    to_8_bits: bool = False,
) -> Image.Image:
    """Any image that Pillow reads."""
    upright = file.endswith(_native.Chain.UPRIGHT_MARK) if upright is None else upright
    file = file.removesuffix(_native.Chain.UPRIGHT_MARK)
    try:
        image: Image.Image = Image.open(io.BytesIO(file))
        _check_size(image.height, image.width)
        image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        is_cut = file.startswith(b"\xff\xd8") and "truncated" in str(error)
        if is_cut and allow_truncated and not file.endswith(_END_OF_JPEG):
            warn("Decode: a JPEG lacks a part, which was filled in")
            return decode(file + _END_OF_JPEG, upright, unchanged)
        advice = "replace the image" + (", or pass allow_truncated=True" if is_cut and not allow_truncated else "")
        raise _Unreadable(f"Decode: Pillow cannot read these {len(file)} bytes ({error}); {advice}") from error
    image = (ImageOps.exif_transpose(image) or image) if upright else image
    if unchanged:
        return image
    if image.mode[0] in "IF":
        image = _high_byte(image, to_8_bits)
    return image.convert("RGB")


def _high_byte(image: Image.Image, is_asked: bool) -> Image.Image:
    """Pillow's own conversion of a deep grey image makes every level above 255 white."""
    if not is_asked or image.mode == "F":
        advice = "" if image.mode == "F" else ", or take the high byte with Decode(to_8_bits=True)"
        raise RuntimeError(
            "Decode: the image is grey with more than 8 bits, as scans and depth maps are, and most of its levels "
            f"would be lost; keep them with Decode(unchanged=True){advice}"
        )
    return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))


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


def _fill(image: Image.Image, fill_value: Sequence[int]) -> Any:
    """The colour, which is red, green and blue, in the image's own bands."""
    if len(image.getbands()) < 3:
        return fill_value[0]
    return Image.new("RGB", (1, 1), tuple(fill_value)).convert(image.mode).getpixel((0, 0))


def _pad(
    image: Image.Image, _: Random, padding: Sequence[int], fill_value: Sequence[int], padding_mode: Any
) -> Image.Image:
    left, top, right, bottom = padding
    _check_size(top + image.height + bottom, left + image.width + right)
    padded = ImageOps.expand(image, (left, top, right, bottom), _fill(image, fill_value))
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


def _rotate(
    image: Image.Image, draws: Random, degrees: Sequence[float], resample: str, fill_value: Sequence[int], **place: Any
) -> Image.Image:
    return image.rotate(draws.uniform(*degrees) % 360, _FILTERS[resample], fillcolor=_fill(image, fill_value), **place)


def _affine(image: Image.Image, draws: Random, resample: str, fill_value: Sequence[int], **ranges: Any) -> Image.Image:
    turn = draws.uniform(*ranges["degrees"])
    scale = draws.uniform(*ranges["scale"])
    across, down = (math.radians(turn + draws.uniform(*shear)) for shear in ranges["shear"])
    moved = [round(draws.uniform(-most, most) * side) for most, side in zip(ranges["translate"][0], image.size)]
    back = np.array([[math.cos(across), math.sin(across)], [-math.sin(down), math.cos(down)]])
    back /= scale * math.cos(across - down)
    middle = (np.array(image.size) + 1) / 2
    matrix = np.column_stack([back, middle - back @ (middle + moved)]).ravel().tolist()
    return image.transform(
        image.size, Image.Transform.AFFINE, matrix, _FILTERS[resample], fillcolor=_fill(image, fill_value)
    )


def _grey(image: Image.Image, _: Random, num_output_channels: int) -> Image.Image:
    return image.convert("L").convert("L" if num_output_channels == 1 else "RGB")


def _perhaps_grey(image: Image.Image, draws: Random, prob: float) -> Image.Image:
    return _grey(image, draws, 3) if draws.random() < prob and image.mode != "L" else image


STEPS: dict[str, Callable[..., Image.Image]] = {
    "Resize": _resize,
    "CenterCrop": _center_crop,
    "Pad": _pad,
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "RandomHorizontalFlip": _flip,
    "RandomColorAdjust": _adjust_colors,
    "RandomVerticalFlip": lambda image, draws, prob: ImageOps.flip(image) if draws.random() < prob else image,
    "RandomRotation": _rotate,
    "RandomAffine": _affine,
    "RandomColor": lambda image, draws, degrees: ImageEnhance.Color(image).enhance(draws.uniform(*degrees)),
    "RandomSharpness": lambda image, draws, degrees: ImageEnhance.Sharpness(image).enhance(draws.uniform(*degrees)),
    "AutoContrast": lambda image, _, cutoff, ignore: ImageOps.autocontrast(image, cutoff, ignore),
    "Equalize": lambda image, _: ImageOps.equalize(image),
    "Invert": lambda image, _: ImageOps.invert(image),
    "Grayscale": _grey,
    "RandomGrayscale": _perhaps_grey,
}
