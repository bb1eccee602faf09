"""Writing a dataset in one call, with an inferred schema."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .. import _native, config
from .._base import paths as _paths
from .._base.warnings import warn
from . import huggingface as _huggingface
from . import options as _options
from .objects import simplify
from .rows import Rows

# Columns cross into the extension in slices of about this size, so a memory map is never loaded whole.
_SLICE_BYTES = 8 << 20
_SLICE_ROWS = 1024


def _slices(columns: Mapping[Any, Any]) -> Iterator[dict[Any, Any]]:
    whole = {}
    for name, column in columns.items():
        if (
            isinstance(column, (str, bytes, Mapping))
            or not hasattr(column, "__len__")
            or getattr(column, "ndim", 1) < 1
        ):
            raise ValueError(f"column {name!r} must be an array or a list, with one item for each row")
        whole[name] = _series(column) if hasattr(column, "iloc") else column
    lengths = {name: len(column) for name, column in whole.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns must have one length, but have {lengths}")
    rows = max(lengths.values(), default=0)
    size = sum(getattr(column, "nbytes", 0) for column in whole.values())
    step = min(_SLICE_ROWS, max(1, _SLICE_BYTES * rows // max(size, 1)))
    for start in range(0, max(rows, 1), step):
        yield {name: column[start : start + step] for name, column in whole.items()}


def _series(series: Any) -> Any:
    """A pandas column as an array, with None wherever pandas sees a missing value that is no float."""
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind != "O"
    return series.to_numpy() if is_plain else np.where(series.isna(), None, series.astype(object))


def _write_frame(converter: _native.Converter | _native.TableLoader, frame: Any) -> int:
    # An index without a name is dropped only if it is integers, which merely number the rows.
    is_data = len(frame) > 0 and any(
        frame.index.get_level_values(level).dtype.kind not in "iu"
        for level, name in enumerate(frame.index.names)
        if name is None
    )
    if is_data or any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    frame = frame.reset_index(drop=True).rename(columns=str)
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are called {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    try:
        stream = frame.__arrow_c_stream__()
    except (AttributeError, ImportError, NotImplementedError, OverflowError, TypeError, ValueError):
        # pyarrow is absent, or cannot hold a column, such as one of images.
        return converter.write_dicts(_slices(dict(frame.items())), True, simplify)
    return converter.write_stream(stream)


def _files(data: Any) -> list[str] | None:
    """The paths, if that is what the data is."""
    paths = data if isinstance(data, (list, tuple)) and data else [data]
    are_paths = all(isinstance(item, (str, bytes, os.PathLike)) for item in paths)
    return [os.fsdecode(item) for item in paths] if are_paths else None


def write(
    data: Any, path: _paths.Path, *, durable: bool = True, storage_options: _paths.StorageOptions = None, **options: Any
) -> int:
    """Writes a dataset in one call. The schema is inferred from all of the values.

    ```python
    mindrecord.write({"id": [1, 2], "text": ["a", "b"]}, "train.mindrecord")
    mindrecord.write("photos/", "photos.mindrecord", shards=8, resize=256)
    ```

    Lists of numbers become arrays, dicts and structs become dotted columns such as `user.name`, and dates become ISO
    8601 text. Other nested values become JSON text and missing numbers become NaN, each with a warning. A data frame's
    index becomes a column, unless it has no name and holds integers.

    The splits of a Hugging Face `DatasetDict` become a dataset each, written one after the other. Data beyond 32 MiB
    that is not in files waits in a temporary file beside `path`, or in memory if a key is set.

    Args:
        data: A dict of arrays or lists, an iterable of dicts, a pandas or Polars data frame, an Arrow table or stream,
            or a Hugging Face dataset. It can also be the path of a file or folder in any format that
            `mindrecord convert` reads, or a list of such paths.
        path: The path of the dataset, or an `s3://` URL. With several shards, each file gets its number appended.
        durable: Whether to sync the files to the disk before returning.
        storage_options: The credentials and endpoint for an `s3://` URL, instead of the `AWS_*` variables.
        **options: Any option of `mindrecord convert`, such as `shards=8`, `overwrite=True`, `columns=["id", "text"]`,
            `types={"zip": "string"}` or `classes={"label": ["cat", "dog"]}`. An option with a value for each column is
            a dict, and one with several values is a list. `help(mindrecord.write)` lists them all.

    Returns:
        The number of rows written.

    Raises:
        ValueError: The data is malformed or ambiguous, or MindRecord cannot hold a value. The message names the row and
            the column, and the dataset is not written.
    """
    files = _files(data)
    if files is not None and not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError("data comes first and the path second")
    keywords = _options.keywords(**options)
    storage = _paths.storage(storage_options)
    settings = _native.WriteOptions(durable=durable, storage=storage, encryption=config._encryption(writing=True))
    source = data._reader if isinstance(data, Rows) else None

    def converter(destination: str) -> _native.Converter:
        return _native.Converter(destination, settings, keywords, source, config._encryption())

    destination = _paths.writable(path)
    if files is not None:
        return converter(destination).write_files(files)
    splits = _huggingface.splits(data) if "split" not in keywords else {}
    if len(splits) < 2:
        return _write_objects(converter(destination), data)
    destinations = _native.Converter.split_destinations(destination, list(splits))
    converters = [converter(one) for one in destinations]
    rows = sum(map(_write_objects, converters, splits.values()))
    for name, one in zip(splits, destinations):
        warn(f"the split {name!r} was written to {one}, by itself")
    return rows


_options.describe(write)


def _write_objects(converter: _native.Converter | _native.TableLoader, data: Any) -> int:
    data = _huggingface.stream(data) or data
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        return _write_frame(converter, data)
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(data, polars.DataFrame):
        # Polars gives a column of nothing but nulls a buffer, which Arrow's rules forbid.
        data = data.cast({name: polars.String for name, kind in data.schema.items() if kind == polars.Null})
    if hasattr(data, "__arrow_c_stream__"):
        return converter.write_stream(data.__arrow_c_stream__())
    if isinstance(data, Mapping):
        return converter.write_dicts(_slices(data), True, simplify)
    return converter.write_dicts(data, False, simplify)
