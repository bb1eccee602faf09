"""What the converters share."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .. import _native, config
from .._base import paths as _paths
from ..common.exceptions import PathNotExistsError
from ..common.status import SUCCESS, MSRStatus

# MindSpore's figure. Files that are opened in one list must agree on the page size.
PAGE_SIZE = 64 << 20


def partitions(number: object) -> int:
    if not isinstance(number, int) or isinstance(number, bool):
        raise ValueError(f"partition_number must be an integer, not {number!r}")
    return number


def path_argument(name: str, value: object) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise ValueError(f"{name} must be a path, not {value!r}")
    return _paths.writable(value) if name == "destination" else _paths.text(value)


def names_argument(name: str, value: object) -> list[str] | None:
    if value is not None and not (isinstance(value, (list, tuple)) and all(isinstance(item, str) for item in value)):
        raise ValueError(f"{name} must be a list of names, not {value!r}")
    return list(value) if value else None


def write_options(sources: list[str], shards: int = 1, page_size: int | None = None) -> _native.WriteOptions:
    """The options for a dataset whose permissions are no wider than those of the `sources`."""
    encryption = config._encryption(writing=True)
    return _native.WriteOptions(shards=shards, page_size=page_size, encryption=encryption, sources=sources)


class CifarToMR:
    """What the two CIFAR converters share."""

    _classes: int
    _parts: tuple[str, str]

    def __init__(self, source: _paths.Path, destination: _paths.Path) -> None:
        self.source = _paths.text(source)
        names = os.listdir(self.source)
        for part in self._parts:
            if not any(name.startswith(part) for name in names):
                raise PathNotExistsError(f"{self.source} has no {part}; name the folder that the archive unpacks to")
        self.destination = _paths.writable(destination)

    def run(self, fields: Sequence[str] | None = None) -> MSRStatus:
        """The same as `transform`, but returns `SUCCESS`."""
        index = names_argument("fields", fields)
        splits = [
            (_native.open_cifar(self.source, self._classes, usage), self.destination + suffix, f"img_{usage}")
            for usage, suffix in (("train", ""), ("test", "_test"))
        ]
        _native.convert_pixels(splits, True, index, write_options(_paths.with_contents(self.source)))
        return SUCCESS

    def transform(self, fields: Sequence[str] | None = None) -> None:
        """Writes the training and the test dataset. Neither appears until both are written.

        Args:
            fields: The fields to index. By default, `id` and the labels.
        """
        self.run(fields)
