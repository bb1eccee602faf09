"""Transforms of any array."""

from typing import TYPE_CHECKING, Any

from .._advice import not_offered
from . import _arrays, _compound
from ._arrays import *  # noqa: F403
from ._compound import *  # noqa: F403

# Type checkers follow the star imports, but not a list that is computed.
if not TYPE_CHECKING:
    __all__ = []
    __all__ += _arrays.__all__
    __all__ += _compound.__all__


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
