"""Choices that image transforms take."""

import enum

__all__ = ["AutoAugmentPolicy", "Border", "ConvertMode", "ImageBatchFormat", "Inter"]


class Inter(enum.IntEnum):
    """Interpolation methods, for resizing and warping.

    Arrays get the pixels that OpenCV computes, except with `PILCUBIC`. PIL images are resized by Pillow, which
    antialiases.

    Attributes:
        NEAREST: The nearest pixel. It makes no new values, so it suits masks.
        ANTIALIAS: Pillow's Lanczos filter. It only resizes PIL images.
        BILINEAR: Linear in both directions. `LINEAR` is the same.
        BICUBIC: Cubic in both directions. `CUBIC` is the same.
        AREA: The mean over the area that a new pixel covers, which suits shrinking.
        PILCUBIC: Pillow's antialiased bicubic filter. It only resizes, and arrays must be `uint8`.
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
    """What padding is filled with.

    Attributes:
        CONSTANT: The fill value.
        EDGE: The nearest pixel of the image.
        REFLECT: The image's mirror image, without repeating its edge: `c b | a b c`.
        SYMMETRIC: The image's mirror image, with its edge repeated: `b a | a b c`.
    """

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class AutoAugmentPolicy(str, enum.Enum):
    """The dataset on which a policy of `AutoAugment` was learned."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class ImageBatchFormat(enum.IntEnum):
    """The layout of a batch of images: `NHWC` has the channels last, and `NCHW` has them before the height."""

    NHWC = 0
    NCHW = 1


class ConvertMode(enum.IntEnum):
    """The conversions of `ConvertColor`, with OpenCV's names and numbers."""

    COLOR_BGR2BGRA = 0
    COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = 1
    COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = 2
    COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = 3
    COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = 4
    COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = 5
    COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = 8
    COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = 9
    COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11
