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
    """Converts MNIST or Fashion-MNIST to a training and a test dataset, like MindSpore's class of this name.

    Call `transform` to convert. Each row has `label` and `data`, which is the image as a grey JPEG file of quality 95.
    The JPEG encoder is not OpenCV's, so the bytes differ from MindSpore's.

    Args:
        source: The folder of the four IDX files, gzipped or not.
        destination: The start of both datasets' paths. `_train.mindrecord` and `_test.mindrecord` are appended to it.
        partition_number: The number of files (shards) of each dataset.
    """

    def __init__(self, source: _paths.Path, destination: _paths.Path, partition_number: int = 1) -> None:
        self.source = _paths.text(source)
        self.destination = _paths.writable(destination)
        self.partition_number = _common.partitions(partition_number)
        # The writer's own checks of the name and the number of shards.
        FileWriter(f"{self.destination}_train.mindrecord", self.partition_number)

    def run(self) -> MSRStatus:
        """The same as `transform`, but returns `SUCCESS`."""
        if not glob.glob(os.path.join(glob.escape(self.source), "*idx3-ubyte*")):
            raise FileNotFoundError(f"{self.source} has no MNIST file such as train-images-idx3-ubyte.gz")
        splits = [
            (_native.open_mnist(self.source, usage), f"{self.destination}_{usage}.mindrecord", "mnist_schema")
            for usage in ("train", "test")
        ]
        options = _common.write_options(_paths.with_contents(self.source), self.partition_number, _common.PAGE_SIZE)
        _native.convert_pixels(splits, False, ["label"], options)
        return SUCCESS

    def transform(self) -> None:
        """Writes the training and the test dataset. Neither appears until both are written.

        Raises:
            FileNotFoundError: The folder has no MNIST files.
        """
        self.run()
