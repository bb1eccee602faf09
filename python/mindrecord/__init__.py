"""Read, write and load MindRecord datasets. Stands in for ``mindspore.mindrecord``."""

from . import _native, _warn
from ._rows import Rows as Rows
from ._rows import open as open
from .common.exceptions import *  # noqa: F403
from .common.status import FAILED, SUCCESS
from .config import set_dec_mode, set_enc_key, set_enc_mode
from .config import set_hash_mode as set_hash_mode
from .filereader import FileReader
from .filewriter import FileWriter
from .mindpage import MindPage

__version__: str = _native.__version__

# ``open`` and ``write`` are left out, so that a star import does not hide the built-in.
__all__ = [
    "FAILED",
    "SUCCESS",
    "FileReader",
    "FileWriter",
    "MindPage",
    "set_dec_mode",
    "set_enc_key",
    "set_enc_mode",
]

if _native.DEBUG_BUILD:
    _warn.warn("this is a debug build of mindrecord, many times slower than a release build", RuntimeWarning)
