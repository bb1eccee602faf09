"""The home of the transforms of arrays before MindSpore 1.8."""

from . import transforms as _current
from .transforms import *  # noqa: F403
from .transforms import __getattr__ as __getattr__


class Decode(_current.Decode):  # type: ignore[no-redef]
    """Decode an image file to an RGB array."""

    def __init__(self, rgb: bool = True) -> None:
        if rgb is not True:
            raise ValueError("Decode gives RGB only; for BGR, map `lambda image: image[..., ::-1]` after it")
        super().__init__()
