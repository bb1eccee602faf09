"""`mindspore.mindrecord` has no plan to replace, so its names are bound to our classes."""

from __future__ import annotations

import sys
from typing import Any, Callable

from mindspore.mindrecord import config as their_config

from ... import config
from ..._files import filereader, filewriter, mindpage
from ...common import exceptions, status
from ...tools import cifar10_to_mr, cifar100_to_mr, csv_to_mr, imagenet_to_mr, mnist_to_mr, tfrecord_to_mr

_CLASSES = [
    filereader.FileReader,
    filewriter.FileWriter,
    mindpage.MindPage,
    cifar10_to_mr.Cifar10ToMR,
    cifar100_to_mr.Cifar100ToMR,
    csv_to_mr.CsvToMR,
    imagenet_to_mr.ImageNetToMR,
    mnist_to_mr.MnistToMR,
    tfrecord_to_mr.TFRecordToMR,
]


def _for_both(name: str) -> Callable[..., None]:
    """MindSpore's `MindDataset` decrypts by its own settings."""
    theirs = getattr(their_config, name)
    ours = getattr(config, name)

    def set_both(*args: Any, **kwargs: Any) -> None:
        theirs(*args, **kwargs)
        ours(*args, **kwargs)

    return set_both


def rebind() -> None:
    ours: dict[str, Any] = {one.__name__: one for one in _CLASSES}
    ours |= {
        name: one for name, one in vars(exceptions).items() if getattr(one, "__module__", "") == exceptions.__name__
    }
    ours |= {name: _for_both(name) for name in ("set_enc_key", "set_enc_mode", "set_dec_mode")}
    ours |= {"SUCCESS": status.SUCCESS, "FAILED": status.FAILED}
    if their_config.ENC_KEY is not None:
        config._key = their_config.ENC_KEY
        config._enc_mode = their_config.ENC_MODE
        config._dec_mode = their_config.DEC_MODE
    for path, module in list(sys.modules.items()):
        # The classes under `core` go on with MindSpore's own statuses and errors.
        if path == "mindspore" or (path.startswith("mindspore.mindrecord") and ".core" not in path):
            vars(module).update({name: one for name, one in ours.items() if name in vars(module) and name[0] != "_"})
