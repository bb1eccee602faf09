"""Read, write and edit MindRecord datasets. This package replaces `mindspore.mindrecord`.

`write` and `FileWriter` create a dataset, `open` and `FileReader` read one, and `edit` corrects one in place. To train
on a dataset, use `mindrecord.dataset`.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import _native

__version__: str = _native.__version__

# A star import gives MindSpore's names alone, so that it hides neither the built-in ``open`` nor a script's own names.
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

if TYPE_CHECKING:
    from ._names import *  # noqa: F403
else:

    class _StarNames(list):
        """``help`` shows the names that are ``in`` this list, while a star import takes its items."""

        def __contains__(self, name: str) -> bool:
            is_function = callable(globals().get(name)) and name.islower() and not name.startswith("_")
            return is_function or name == "Rows" or super().__contains__(name)

    __all__ = _StarNames(__all__)

    # The command needs none of the names, and NumPy would be most of its time to start.
    def __dir__() -> list[str]:
        offered = vars(_import_module("._names", __name__))
        globals().update({name: offered[name] for name in list(offered) if name[0] != "_" and name not in globals()})
        return list(globals())

    def __getattr__(name: str) -> object:
        if name == "config":
            return _import_module(".config", __name__)
        if name.startswith("_") or name not in __dir__():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]
