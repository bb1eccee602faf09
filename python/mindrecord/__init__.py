"""Read, write and load MindRecord datasets. Stands in for ``mindspore.mindrecord``."""

from . import _native
from ._base import extension as _extension
from ._files.rows import Rows as Rows
from ._files.rows import open as open
from ._files.write import write as write
from ._mindspore.launch import run as run
from .common.exceptions import *  # noqa: F403
from .common.status import FAILED, SUCCESS
from .config import set_dec_mode, set_enc_key, set_enc_mode
from .config import set_hash_mode as set_hash_mode
from .filereader import FileReader
from .filewriter import FileWriter
from .mindpage import MindPage
from .tools.cifar10_to_mr import Cifar10ToMR
from .tools.cifar100_to_mr import Cifar100ToMR
from .tools.csv_to_mr import CsvToMR
from .tools.imagenet_to_mr import ImageNetToMR
from .tools.mnist_to_mr import MnistToMR
from .tools.tfrecord_to_mr import TFRecordToMR

__version__: str = _native.__version__

# ``open``, ``run`` and ``write`` are left out, so that a star import does not hide the built-in.
__all__ = [
    "FAILED",
    "SUCCESS",
    "Cifar10ToMR",
    "Cifar100ToMR",
    "CsvToMR",
    "FileReader",
    "FileWriter",
    "ImageNetToMR",
    "MindPage",
    "MnistToMR",
    "TFRecordToMR",
    "set_dec_mode",
    "set_enc_key",
    "set_enc_mode",
]

_extension.prepare()
