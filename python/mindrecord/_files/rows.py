"""A dataset as a sequence of rows."""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, SupportsIndex, overload

from .. import _native
from .._base import paths as _paths
from .opening import PinnedFiles

Row = dict[str, Any]

# A subclass's `__getitem__` may itself call `__getitems__`.
_in_subclass = contextvars.ContextVar("in_subclass", default=False)


class Rows(Sequence[Row]):
    """The rows of a dataset, each a dict as `FileReader` gives it. Made by `mindrecord.open`.

    It pickles as its arguments and opens its files again on first use, so it suits
    ``torch.utils.data.DataLoader``. Credentials go only to workers of ``multiprocessing`` and Ray. An encryption key
    is never pickled: a spawned process must set its own.
    """

    def __init__(
        self,
        path: _paths.Paths,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        *,
        storage_options: _paths.StorageOptions = None,
    ) -> None:
        if isinstance(columns, str) or not isinstance(where, (str, type(None))):
            raise TypeError('columns must be a list of names, and where a condition such as "label == 3"')
        self._files = PinnedFiles(_paths.texts(path), storage_options, FileNotFoundError)
        self._columns = None if columns is None else list(columns)
        self._where = where
        self._opened: _native.Reader | None = self._open()

    def _open(self) -> _native.Reader:
        reader = self._files.open()
        if self._where is not None:
            reader = reader.filter(self._where)
        if self._columns is not None:
            reader = reader.select(self._columns)
        return reader

    @property
    def _reader(self) -> _native.Reader:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    @property
    def schema(self) -> dict[str, dict[str, Any]]:
        """The fields, as `FileWriter.add_schema` takes them."""
        return self._reader.schema().fields()

    def class_names(self, column: str = "label") -> list[str]:
        """Returns the names that a label's values stand for, if the dataset was made from a folder of classes."""
        return self._reader.schema().details(column)[1]

    def __len__(self) -> int:
        return len(self._reader)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return self._reader.take(range(len(self))[index])
        return self._take([index])[0]

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Row]:
        """Returns the rows at these positions, read together unless a subclass has a `__getitem__` of its own."""
        if type(self).__getitem__ is Rows.__getitem__ or _in_subclass.get():
            return self._take(indices)
        entered = _in_subclass.set(True)
        try:
            return [self[index] for index in indices]
        finally:
            _in_subclass.reset(entered)

    def _take(self, indices: Iterable[SupportsIndex]) -> list[Row]:
        length = len(self)
        rows = [operator.index(index) for index in indices]
        for row in rows:
            if not -length <= row < length:
                raise IndexError(f"there is no row {row}: the dataset has {length} rows")
        return self._reader.take([row % length for row in rows])

    def __iter__(self) -> Iterator[Row]:
        if type(self).__getitem__ is not Rows.__getitem__:
            return (self[index] for index in range(len(self)))
        return self._reader.scan(0, len(self))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Returns the rows as an Arrow stream, which pyarrow, pandas, Polars and DuckDB take. Arrays become lists."""
        return _native.arrow_stream(self._reader)

    def __repr__(self) -> str:
        files = self._reader.files()
        place = repr(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        condition = "" if self._where is None else f" where {self._where}"
        fields = ", ".join(f"{name!r}: {field['type']}{field.get('shape', '')}" for name, field in self.schema.items())
        return f"<mindrecord.Rows: {len(self):,} rows of {place}{condition}; {fields}>"


def open(
    path: _paths.Paths,
    columns: Sequence[str] | None = None,
    where: str | None = None,
    *,
    storage_options: _paths.StorageOptions = None,
) -> Rows:
    """Opens a dataset as a sequence of rows.

    Args:
        path: A data file, which stands for its whole shard set; a folder or a pattern; or a list of files.
        columns: The fields to read, by default all.
        where: A condition on numbers and strings, such as ``"label in (1, 4) and id >= 50"``.
        storage_options: Credentials, endpoint and cache for an ``s3://`` URL, in place of the ``AWS_*`` variables.
    """
    return Rows(path, columns, where, storage_options=storage_options)
