"""Transforms of any array. Give one to `map`, or call it."""

from typing import Any

from .._advice import not_offered
from . import c_transforms, py_transforms, transforms
from .transforms import Compose, OneHot, PadEnd, Slice, TypeCast

__all__ = ["Compose", "OneHot", "PadEnd", "Slice", "TypeCast", "c_transforms", "py_transforms", "transforms"]


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
