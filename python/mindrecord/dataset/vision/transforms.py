"""Transforms of images. Arrays are (height, width, channels) and RGB; sizes are (height, width)."""

from typing import TYPE_CHECKING, Any

from .._advice import not_offered
from ..transforms import TypeCast
from . import _arithmetic, _color, _decoding, _geometry, _patches, _policies, utils
from ._arithmetic import *  # noqa: F403
from ._color import *  # noqa: F403
from ._decoding import *  # noqa: F403
from ._geometry import *  # noqa: F403
from ._patches import *  # noqa: F403
from ._policies import *  # noqa: F403
from .utils import *  # noqa: F403

# Type checkers follow the star imports, but not a list that is computed.
if not TYPE_CHECKING:
    __all__ = ["ToType"]
    __all__ += _arithmetic.__all__
    __all__ += _color.__all__
    __all__ += _decoding.__all__
    __all__ += _geometry.__all__
    __all__ += _patches.__all__
    __all__ += _policies.__all__
    __all__ += utils.__all__

ToType = TypeCast


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
