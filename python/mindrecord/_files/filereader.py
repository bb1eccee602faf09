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
    """Reads rows in stored order, as dicts of numbers, strings, bytes and NumPy arrays.

    Args:
        file_name: A data file, which stands for its whole shard set; a folder or a pattern; or a list of files.
        num_consumer: An upper limit on threads. Reading uses one beside the caller's.
        columns: The fields to read, by default all.
        operator: Unused.
        storage_options: Credentials, endpoint and cache for an ``s3://`` URL, in place of the ``AWS_*`` variables.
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
        """Yields the rows that have not been read yet."""
        # Not `yield from`, which would close the rows when a loop is left early.
        for row in self._rows:  # noqa: UP028
            yield row

    def len(self) -> int:
        """Returns the number of rows."""
        return self._length

    def schema(self) -> dict[str, dict[str, Any]]:
        """Returns all the fields, as `FileWriter.add_schema` takes them."""
        return self._schema.fields()

    def close(self) -> None:
        """Closes the files."""
        self._rows.close()

    def __enter__(self) -> FileReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
