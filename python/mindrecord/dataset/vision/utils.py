"""Choices that image transforms take."""

import enum

__all__ = ["Border", "Inter"]


class Inter(enum.IntEnum):
    """How a resized image's pixels are computed.

    Arrays are resized as by OpenCV, or with `PILCUBIC` as by Pillow. PIL images are resized by Pillow, which
    antialiases. `ANTIALIAS` is its Lanczos filter, and takes PIL images only.
    """

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = 2
    LINEAR = 2
    BICUBIC = 3
    CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(str, enum.Enum):
    """What a border holds: the fill value, the nearest pixel, or the mirror image without or with the edge."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"
