"""The names that the package offers."""

from ._files.copies import diff as diff
from ._files.copies import merge as merge
from ._files.copies import split as split
from ._files.editing import Editor as Editor
from ._files.editing import edit as edit
from ._files.filereader import FileReader as FileReader
from ._files.filewriter import FileWriter as FileWriter
from ._files.mindpage import MindPage as MindPage
from ._files.rows import Rows as Rows
from ._files.rows import open as open
from ._files.write import write as write
from ._integrations.mindspore.launch import run as run
from .common.exceptions import *  # noqa: F403
from .common.status import FAILED as FAILED
from .common.status import SUCCESS as SUCCESS
from .config import set_dec_mode as set_dec_mode
from .config import set_enc_key as set_enc_key
from .config import set_enc_mode as set_enc_mode
from .config import set_hash_mode as set_hash_mode
from .tools.cifar10_to_mr import Cifar10ToMR as Cifar10ToMR
from .tools.cifar100_to_mr import Cifar100ToMR as Cifar100ToMR
from .tools.csv_to_mr import CsvToMR as CsvToMR
from .tools.imagenet_to_mr import ImageNetToMR as ImageNetToMR
from .tools.mnist_to_mr import MnistToMR as MnistToMR
from .tools.tfrecord_to_mr import TFRecordToMR as TFRecordToMR
