"""MNIST to MindRecord."""

from __future__ import annotations

import glob
import os

from .. import _native
from .._base import paths as _paths
from .._files.filewriter import FileWriter
from ..common.status import SUCCESS, MSRStatus
from . import _common

__all__ = ["MnistToMR"]


class MnistToMR:
    """Converts MNIST or Fashion-MNIST to rows of ``label`` and ``data``, which is a grey JPEG file.

    Args:
        source: The folder of the four files, gzipped or not.
        destination: The datasets get ``_train.mindrecord`` and ``_test.mindrecord`` added to this.
        partition_number: The number of shards of each.
    """

    def __init__(self, source: _paths.Path, destination: _paths.Path, partition_number: int = 1) -> None:
        self.source = _paths.text(source)
        self.destination = _paths.writable(destination)
        self.partition_number = _common.partitions(partition_number)
        self._writer("train")

    def _writer(self, usage: str) -> FileWriter:
        writer = FileWriter(f"{self.destination}_{usage}.mindrecord", self.partition_number)
        writer.set_page_size(_common.PAGE_SIZE)
        return _common.prepare(writer, {"label": "int64", "data": "bytes"}, "mnist_schema", ["label"])

    def run(self) -> MSRStatus:
        """Converts as `transform` does, and returns ``SUCCESS``."""
        if not glob.glob(os.path.join(glob.escape(self.source), "*idx3-ubyte*")):
            raise FileNotFoundError(f"{self.source} has no MNIST file such as train-images-idx3-ubyte.gz")
        sources = {usage: _native.open_mnist(self.source, usage) for usage in ("train", "test")}
        _common.write_all(
            _paths.with_contents(self.source),
            *((self._writer(usage), _common.jpeg_rows(rows, ["label"])) for usage, rows in sources.items()),
        )
        return SUCCESS

    def transform(self) -> None:
        """Writes both datasets."""
        self.run()
