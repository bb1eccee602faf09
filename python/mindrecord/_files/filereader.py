"""Reading a dataset from start to end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .._base import paths as _paths
from ..common.exceptions import ParamTypeError, ParamValueError
from .opening import open_reader


def _check_consumers(num_consumer: object) -> None:
    if num_consumer is not None and (not isinstance(num_consumer, int) or num_consumer < 1):
        raise ParamValueError(f"num_consumer must be an integer of at least 1, not {num_consumer!r}")


class FileReader:
    """Reads a dataset once, from its first row to its last.

    Each row is a dict of Python numbers, strings, bytes and NumPy arrays. For random access or filtering, use
    `mindrecord.open`. In a `with` block the reader is closed at the end.

    Args:
        file_name: The dataset, in any form that `mindrecord.open` takes.
        num_consumer: Accepted for MindSpore's scripts. One thread reads ahead, whatever the value.
        columns: The fields to read. By default, all.
        operator: Accepted for MindSpore's scripts, and ignored.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.

    Raises:
        RuntimeError: A file is missing or damaged, or a column does not exist.
    """

    def __init__(
        self,
        file_name: _paths.Paths,
        num_consumer: int = 4,
        columns: Sequence[str] | None = None,
        operator: object = None,
        *,
        storage_options: _paths.StorageOptions = None,
    ) -> None:
        paths = _paths.texts(file_name)
        _check_consumers(num_consumer)
        if columns and not (isinstance(columns, (list, tuple)) and all(isinstance(name, str) for name in columns)):
            raise ParamTypeError("columns must be a list of field names")
        reader = open_reader(paths, storage_options)
        self._schema = reader.schema()
        self._length = len(reader)
        self._rows = (reader.select(list(dict.fromkeys(columns))) if columns else reader).scan(0, self._length)

    def get_next(self) -> Iterator[dict[str, Any]]:
        """Yields the rows in stored order. A later call goes on after the last row that was given."""
        # Not `yield from`, which would close the rows when a loop is left early.
        for row in self._rows:  # noqa: UP028
            yield row

    def len(self) -> int:
        """Returns the number of rows in the dataset."""
        return self._length

    def schema(self) -> dict[str, dict[str, Any]]:
        """Returns all fields of the dataset, whatever `columns` is, in the form that `FileWriter.add_schema` takes."""
        return self._schema.fields()

    def close(self) -> None:
        """Closes the files. `get_next` yields nothing afterwards."""
        self._rows.close()

    def __enter__(self) -> FileReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
