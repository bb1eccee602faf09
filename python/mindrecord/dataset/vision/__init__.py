"""Transforms of images. Give one to `map`, or call it."""

from typing import Any

from .._advice import not_offered
from . import c_transforms, py_transforms, transforms, utils
from .transforms import (
    HWC2CHW,
    CenterCrop,
    Decode,
    Normalize,
    Pad,
    RandomColorAdjust,
    RandomCrop,
    RandomCropDecodeResize,
    RandomHorizontalFlip,
    RandomResizedCrop,
    Rescale,
    Resize,
    ToPIL,
    ToTensor,
    ToType,
)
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
    "c_transforms",
    "py_transforms",
    "transforms",
    "utils",
]


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
