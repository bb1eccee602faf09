"""Transforms of any array. Give one to `map`, or call it."""

from typing import TYPE_CHECKING, Any

from .._advice import not_offered
from . import c_transforms, py_transforms, transforms
from .transforms import *  # noqa: F403

# Type checkers follow the star imports, but not a list that is computed.
if not TYPE_CHECKING:
    __all__ = ["c_transforms", "py_transforms", "transforms"]
    __all__ += transforms.__all__


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
