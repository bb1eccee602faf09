"""Transforms of images. Arrays are (height, width, channels) and RGB; sizes are (height, width)."""

from typing import Any

from .._advice import not_offered
from ..transforms import TypeCast
from ._arithmetic import HWC2CHW, Normalize, NormalizePad, Rescale, ToTensor
from ._color import (
    AutoContrast,
    ConvertColor,
    Equalize,
    GaussianBlur,
    Grayscale,
    Invert,
    RandomColor,
    RandomColorAdjust,
    RandomGrayscale,
    RandomPosterize,
    RandomSharpness,
    RandomSolarize,
)
from ._decoding import Decode, RandomCropDecodeResize, ToPIL
from ._geometry import (
    CenterCrop,
    Crop,
    HorizontalFlip,
    Pad,
    RandomAffine,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResize,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
    Resize,
    VerticalFlip,
)
from ._patches import CutMixBatch, CutOut, MixUpBatch, RandomErasing
from ._policies import AutoAugment, RandAugment, RandomSelectSubpolicy, TrivialAugmentWide
from .utils import AutoAugmentPolicy, Border, ConvertMode, ImageBatchFormat, Inter

__all__ = [
    "HWC2CHW",
    "AutoAugment",
    "AutoAugmentPolicy",
    "AutoContrast",
    "Border",
    "CenterCrop",
    "ConvertColor",
    "ConvertMode",
    "Crop",
    "CutMixBatch",
    "CutOut",
    "Decode",
    "Equalize",
    "GaussianBlur",
    "Grayscale",
    "HorizontalFlip",
    "ImageBatchFormat",
    "Inter",
    "Invert",
    "MixUpBatch",
    "Normalize",
    "NormalizePad",
    "Pad",
    "RandAugment",
    "RandomAffine",
    "RandomColor",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSelectSubpolicy",
    "RandomSharpness",
    "RandomSolarize",
    "RandomVerticalFlip",
    "Rescale",
    "Resize",
    "ToPIL",
    "ToTensor",
    "ToType",
    "TrivialAugmentWide",
    "VerticalFlip",
]

ToType = TypeCast


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
