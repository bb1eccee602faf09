"""Transforms of any array. Give one to `map`, or call it."""

from typing import Any

from .._advice import not_offered
from . import c_transforms, py_transforms, transforms
from .transforms import (
    Compose,
    Concatenate,
    Duplicate,
    Fill,
    Mask,
    OneHot,
    PadEnd,
    RandomApply,
    RandomChoice,
    RandomOrder,
    Relational,
    Slice,
    TypeCast,
)

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "Relational",
    "Slice",
    "TypeCast",
    "c_transforms",
    "py_transforms",
    "transforms",
]


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
