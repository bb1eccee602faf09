"""Transforms of images. This package replaces `mindspore.dataset.vision`.

Pass a transform to `Dataset.map`, or call it on a NumPy array. An image is an RGB array of shape
`(height, width, channels)`, or a grey one of shape `(height, width)`. A size is `(height, width)`.

PIL images are accepted too. A transform that gives a PIL image back in MindSpore does so here, by calling Pillow, which
is slower and gives slightly different pixels.

A random transform that is given several columns makes the same choices for each, which keeps an image and its mask
aligned. Transforms cannot move boxes or keypoints; use a function of your own for those.

An invalid argument raises `TypeError` or `ValueError` when the transform is created, and data that it cannot handle
raises `RuntimeError`.
"""

from typing import TYPE_CHECKING, Any

from .._advice import not_offered
from . import c_transforms, py_transforms, transforms, utils
from .transforms import *  # noqa: F403

# Type checkers follow the star imports, but not a list that is computed.
if not TYPE_CHECKING:
    __all__ = ["c_transforms", "py_transforms", "transforms", "utils"]
    __all__ += transforms.__all__


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
