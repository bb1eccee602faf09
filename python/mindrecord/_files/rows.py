"""A dataset as a sequence of rows."""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, SupportsIndex, overload

import numpy as np

from .. import _native
from .._base import paths as _paths
from . import frames
from .opening import PinnedFiles

Row = dict[str, Any]

# A subclass's `__getitem__` may itself call `__getitems__`.
_in_subclass = contextvars.ContextVar("in_subclass", default=False)

_NOTEBOOK_ROWS = 10
# Longer bytes than a digest are files, which nobody reads in print.
_LONGEST_PRINTED = 32


class RowWithBytes(Row):
    """A row that prints the size of its bytes in place of them."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{name!r}: {_printed(value)}" for name, value in self.items()) + "}"


def _printed(value: object) -> str:
    return f"<{len(value):,} bytes>" if isinstance(value, bytes) and len(value) > _LONGEST_PRINTED else repr(value)


class Rows(Sequence[Row]):
    """A dataset as a read-only sequence of rows. `mindrecord.open` returns one, and takes the same arguments.

    A row is a dict of Python numbers, strings, bytes and NumPy arrays. Rows are read when you ask for them:

    - `rows[3]` is one row.
    - A slice, a list of positions or a boolean mask gives a list of rows.
    - `rows["label"]` is a whole column: a NumPy array if it holds numbers of one shape, and otherwise a list.

    It works as a map-style dataset in PyTorch's `DataLoader`; to transform the rows, subclass it and override
    `__getitem__`. It is also an Arrow stream, and a notebook shows it as a table with thumbnails.

    A pickle holds only the arguments. It opens the files again on first use, and raises if they have changed.
    Credentials are pickled only for workers of `multiprocessing` and Ray. An encryption key never is, so a spawned
    process must call `set_enc_key` itself.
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
        self._has_bytes = any(field["type"] == "bytes" for field in self._opened.schema().fields().values())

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
        """Returns the class names of a label column, in the order of their labels, or `[]` if it has none.

        Args:
            column: The column that holds the labels.
        """
        return self._reader.schema().details(column)[1]

    def __len__(self) -> int:
        return len(self._reader)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, index: str) -> Any: ...
    @overload
    def __getitem__(self, index: slice | Iterable[SupportsIndex]) -> list[Row]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._fetch(range(len(self))[index])
        if isinstance(index, str):
            return frames.read_columns(self._select([index]))[index]
        if isinstance(index, (list, range)) or getattr(index, "ndim", 0) > 0:
            return self._take(self._positions(np.asarray(index)))
        return self._take([index])[0]

    def _positions(self, index: np.ndarray[Any, Any]) -> Any:
        if index.ndim != 1 or (index.size > 0 and index.dtype.kind not in "biu"):
            raise TypeError("a list must have the positions of rows; for several columns, use to_pandas(columns)")
        if index.dtype.kind != "b":
            return index.tolist()
        if len(index) != len(self):
            raise IndexError(f"the mask has {len(index)} values, but the dataset has {len(self)} rows")
        return np.flatnonzero(index).tolist()

    def _select(self, columns: Sequence[str]) -> _native.Reader:
        fields = self._reader.schema().fields()
        for name in columns:
            if name not in fields:
                raise KeyError(f"there is no column {name!r}; the columns are {list(fields)}")
        return self._reader.select(list(columns))

    def _fetch(self, positions: Sequence[int]) -> list[Row]:
        rows = self._reader.take(positions)
        return list(map(RowWithBytes, rows)) if self._has_bytes else rows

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
        return self._fetch([row % length for row in rows])

    def __iter__(self) -> Iterator[Row]:
        if type(self).__getitem__ is not Rows.__getitem__:
            return (self[index] for index in range(len(self)))
        rows = self._reader.scan(0, len(self))
        return map(RowWithBytes, rows) if self._has_bytes else rows

    def to_pandas(self, columns: Sequence[str] | None = None) -> Any:
        """Reads the rows into a pandas `DataFrame`.

        Args:
            columns: The fields to read, in order. By default, all.
        """
        if isinstance(columns, str):
            raise TypeError("columns must be a list of names")
        if columns is None:
            return frames.to_pandas(self._reader)
        return frames.to_pandas(self._select(columns))[list(columns)]

    def to_polars(self) -> Any:
        """Returns a Polars `LazyFrame` of the rows. A query on it reads only the fields that it uses."""
        return frames.to_polars(self._reader)

    def to_duckdb(self, connection: Any = None) -> Any:
        """Returns a DuckDB relation of the rows. A query on it reads only the fields that it uses.

        It needs both `duckdb` and `pyarrow`.

        Args:
            connection: The DuckDB connection that the relation belongs to. By default, DuckDB's global one.
        """
        return frames.to_duckdb(self._reader, connection)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Returns the rows as an Arrow stream, with all their fields. Arrays become lists."""
        return _native.arrow_stream(self._reader)

    def _repr_html_(self) -> str:
        """A notebook shows the first rows as a table, with small pictures of their images."""
        shown = f"The first {_NOTEBOOK_ROWS} of " if len(self) > _NOTEBOOK_ROWS else ""
        return f"{self._reader.head_as_html(_NOTEBOOK_ROWS)}<p>{shown}{len(self):,} rows</p>"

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
    """Opens a dataset as a sequence of rows, which can be indexed, sliced and iterated over.

    ```python
    rows = mindrecord.open("train.mindrecord", where="label in (1, 4)")
    print(len(rows), rows[0])
    ```

    Args:
        path: The dataset. The path of one shard, or the name that the dataset was written under, opens all of its
            shards. A folder opens every dataset in it, a glob pattern the files that match, and a list exactly those
            files, in that order. Any of these may be an `s3://` URL.
        columns: The fields to read. By default, all.
        where: A condition that rows must meet, such as `"label in (1, 4) and id >= 50"`. It compares number and string
            fields with `==`, `!=`, `<`, `<=`, `>`, `>=`, `in` and `not in`, and joins comparisons with `and`, `or`,
            `not` and parentheses. Put text in quotes, doubling any quote within it, and a field name that is not a
            plain word in backquotes. A label can be given by its class name.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.

    Raises:
        FileNotFoundError: There is no such dataset.
        RuntimeError: A file is damaged, or the files have different fields or class names.
    """
    return Rows(path, columns, where, storage_options=storage_options)
