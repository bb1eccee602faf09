"""What the converters share."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _native
from .._base import paths as _paths
from .._files.filewriter import FileWriter
from ..common.exceptions import PathNotExistsError
from ..common.status import SUCCESS, MSRStatus

Row = dict[str, Any]

# MindSpore's figures. Files that are opened in one list must agree on the page size.
PAGE_SIZE = 64 << 20
ROWS_PER_CALL = 256
# Rows of large images are handed over sooner, which bounds the memory.
_BYTES_PER_CALL = 64 << 20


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


def prepare(writer: FileWriter, types: Mapping[str, str], description: str, index: Sequence[str] | None) -> FileWriter:
    writer.add_schema({name: {"type": kind} for name, kind in types.items()}, description)
    if index:
        writer.add_index(index)
    return writer


def write_all(sources: list[str], *outputs: tuple[FileWriter, Iterable[Row]]) -> None:
    """Writes each writer's rows, and commits none before all are written. None is more open than the `sources`."""
    with contextlib.ExitStack() as stack:
        for writer, rows in outputs:
            writer._set(sources=sources)
            stack.enter_context(writer)
            for batch in _batches(iter(rows)):
                writer.write_raw_data(batch)


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while True:
        batch = []
        size = 0
        for row in itertools.islice(rows, ROWS_PER_CALL):
            batch.append(row)
            size += sum(len(value) for value in row.values() if isinstance(value, bytes))
            if size > _BYTES_PER_CALL:
                break
        if not batch:
            return
        yield batch


def jpeg_rows(source: _native.Source, labels: Sequence[str]) -> Iterator[Row]:
    for start in range(0, sum(source.files()), ROWS_PER_CALL):
        for number, (data, values) in enumerate(_native.jpeg_rows(source, start, start + ROWS_PER_CALL), start):
            yield {"id": number, "data": data, **dict(zip(labels, values))}


class CifarToMR:
    """What the two CIFAR converters share."""

    _classes: int
    _labels: tuple[str, ...]
    _parts: tuple[str, str]

    def __init__(self, source: _paths.Path, destination: _paths.Path) -> None:
        self.source = _paths.text(source)
        names = os.listdir(self.source)
        for part in self._parts:
            if not any(name.startswith(part) for name in names):
                raise PathNotExistsError(f"{self.source} has no {part}; name the folder that the archive unpacks to")
        self.destination = _paths.writable(destination)

    def run(self, fields: Sequence[str] | None = None) -> MSRStatus:
        """Converts as `transform` does, and returns ``SUCCESS``."""
        index = names_argument("fields", fields)
        outputs = []
        types = {"id": "int64", **dict.fromkeys(self._labels, "int64"), "data": "bytes"}
        for usage, suffix in (("train", ""), ("test", "_test")):
            writer = prepare(FileWriter(self.destination + suffix), types, f"img_{usage}", index)
            source = _native.open_cifar(self.source, self._classes, usage)
            outputs.append((writer, jpeg_rows(source, self._labels)))
        write_all(_paths.with_contents(self.source), *outputs)
        return SUCCESS

    def transform(self, fields: Sequence[str] | None = None) -> None:
        """Writes both datasets, with `fields` as their index, or by default every number."""
        self.run(fields)
