"""CSV to MindRecord."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .. import _native
from .._base import paths as _paths
from .._files.filewriter import FileWriter
from . import _common

__all__ = ["CsvToMR"]


class CsvToMR:
    """Converts a CSV file that has a header. Every column is indexed.

    A column is int64, float64, int32 (for ``True`` and ``False``) or string, by all of its cells. An empty text
    cell is ``""``, and an empty number is NaN in a float column. A malformed file is a `ValueError`.

    Args:
        source: The CSV file, in any common encoding.
        destination: The dataset.
        columns_list: The columns to keep, by default all.
        partition_number: The number of shards, each a consecutive range of the rows.
    """

    def __init__(
        self,
        source: _paths.Path,
        destination: _paths.Path,
        columns_list: Sequence[str] | None = None,
        partition_number: int = 1,
    ) -> None:
        self.source = _common.path_argument("source", source)
        self.destination = _common.path_argument("destination", destination)
        self.columns_list = _common.names_argument("columns_list", columns_list)
        self.partition_number = _common.partitions(partition_number)
        # The writer's own checks of the name and the number of shards.
        FileWriter(self.destination, self.partition_number)

    def run(self) -> None:
        """Converts as `transform` does."""
        if not os.path.isfile(self.source):
            raise FileNotFoundError(f"{self.source}: no such file; check the path")
        options = _common.write_options([], self.partition_number, _common.PAGE_SIZE)
        _native.convert_csv(self.source, self.destination, options, self.columns_list)

    def transform(self) -> None:
        """Writes the dataset."""
        self.run()
