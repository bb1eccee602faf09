"""The home of these transforms before MindSpore 1.8."""

from .transforms import *  # noqa: F403
from .transforms import OneHot
from .transforms import __getattr__ as __getattr__

OneHotOp = OneHot
