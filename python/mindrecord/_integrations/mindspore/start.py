"""What happens when MindSpore has been imported. It may be of any version."""

from __future__ import annotations

import importlib
import sys

from ... import _native
from ..._base.warnings import warn
from . import options

_VERSIONS = ("2.7", "2.8", "2.9", "2.10")


def start() -> None:
    version = str(getattr(sys.modules["mindspore"], "__version__", "of no known version"))
    if ".".join(version.split(".")[:2]) not in _VERSIONS:
        text = (
            f"mindrecord run supports MindSpore {_VERSIONS[0]} to {_VERSIONS[-1]}, so {version} runs its own datasets"
        )
        if options.is_set("strict"):
            raise RuntimeError(text)
        warn(text)
        return
    importlib.import_module(".hook", __package__)
    if not options.is_set("greeted"):
        options.turn_on("greeted")
        hint = "" if options.is_set("explain") else "; --explain shows where"
        print(f"mindrecord {_native.__version__} runs MindSpore's datasets wherever it can{hint}", file=sys.stderr)
