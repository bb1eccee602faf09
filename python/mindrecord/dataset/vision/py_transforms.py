"""The home of the transforms of PIL images before MindSpore 1.8. Two of them had other defaults."""

from collections.abc import Sequence

from . import transforms as _current
from .transforms import *  # noqa: F403
from .transforms import __getattr__ as __getattr__


class Decode(_current.Decode):  # type: ignore[no-redef]
    """Decode an image file to a PIL image."""

    def __init__(self, to_pil: bool = True) -> None:
        super().__init__(to_pil)


class Normalize(_current.Normalize):  # type: ignore[no-redef]
    """`(x - mean) / std` on an image with its channels first, as `ToTensor` gives."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = False) -> None:
        super().__init__(mean, std, is_hwc)
