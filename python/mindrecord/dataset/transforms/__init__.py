"""Transforms of labels, sequences and other arrays. This package replaces `mindspore.dataset.transforms`.

Pass a transform to `Dataset.map`, or call it on a NumPy array. An invalid argument raises `TypeError` or `ValueError`
when the transform is created, and data that it cannot handle raises `RuntimeError`. So does a result of
`OneHot`, `PadEnd` or `Slice` of more than 2 GiB.
"""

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
