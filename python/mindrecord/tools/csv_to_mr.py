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
    """Converts a CSV file with a header line to a dataset, like MindSpore's class of this name.

    Call `transform` to convert. Each column's type is inferred from all of its cells: int64, float64, int32 (for `True`
    and `False`) or string. Every column is indexed.

    Unlike MindSpore, it keeps rows with empty cells: an empty text is `""`, and an empty number is NaN in a float
    column. Cells such as `00123` and `NA` stay text. The encoding, the delimiter and title lines are detected.

    Args:
        source: The CSV file.
        destination: The path of the dataset to write.
        columns_list: The columns to keep. By default, all of them.
        partition_number: The number of files (shards) to write. Each holds consecutive rows.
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
        """The same as `transform`."""
        if not os.path.isfile(self.source):
            raise FileNotFoundError(f"{self.source}: no such file; check the path")
        options = _common.write_options([], self.partition_number, _common.PAGE_SIZE)
        _native.convert_csv(self.source, self.destination, options, self.columns_list)

    def transform(self) -> None:
        """Writes the dataset.

        Raises:
            FileNotFoundError: The CSV file does not exist.
            ValueError: The file is malformed. The message names the line.
            RuntimeError: `columns_list` names a column that the file lacks.
        """
        self.run()
