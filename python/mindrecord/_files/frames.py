"""A dataset as columns: for NumPy, pandas, Polars and DuckDB. Each reads only the fields that it is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _native


def read_columns(reader: _native.Reader) -> dict[str, Any]:
    """Returns every field, as one array if it has numbers of one shape and otherwise as a list."""
    fields = reader.schema().fields()
    values: dict[str, list[Any]] = {name: [] for name in _in_row_order(reader)}
    for row in reader.scan(0, len(reader)):
        for name, value in row.items():
            values[name].append(value)
    return {name: _stacked(column, fields[name]) for name, column in values.items()}


def _stacked(values: list[Any], field: dict[str, Any]) -> Any:
    shape = field.get("shape", [])
    if field["type"] in ("string", "bytes") or -1 in shape:
        return values
    return np.array(values, field["type"]).reshape(len(values), *shape)


def _in_row_order(reader: _native.Reader) -> list[str]:
    """Numbers and strings come first. A query that only counts rows reads the first column."""
    fields = reader.schema().fields()
    return sorted(fields, key=lambda name: fields[name]["type"] == "bytes" or bool(fields[name].get("shape")))


def to_pandas(reader: _native.Reader) -> Any:
    import pandas as pd

    columns = read_columns(reader)
    for name, column in columns.items():
        if getattr(column, "ndim", 1) > 1:
            columns[name] = list(column)
    return pd.DataFrame({name: pd.Series(column) for name, column in columns.items()})


class ArrowStream:
    """A reader's rows as an Arrow stream, in which the fields are sorted by name."""

    def __init__(self, reader: _native.Reader) -> None:
        self._reader = reader

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.arrow_stream(self._reader)


def _stream(reader: _native.Reader, names: Sequence[str]) -> ArrowStream:
    """A stream of these fields. A query that needs none gets the cheapest one, by which it can count the rows."""
    return ArrowStream(reader.select(list(names) or _in_row_order(reader)[:1]))


def to_polars(reader: _native.Reader) -> Any:
    import polars as pl
    from polars.io.plugins import register_io_source

    names = _in_row_order(reader)
    empty = pl.DataFrame(_stream(reader.slice(0, 0), names)).select(pl.selectors.by_name(names))
    stored_bytes = sum(shard[2] for shard in reader.layout())
    stored_rows = sum(sum(shard[3]) for shard in reader.layout())
    step = max(1, (256 << 20) * stored_rows // max(1, stored_bytes))

    def scan(columns: list[str] | None, predicate: Any, limit: int | None, _batch_size: int | None) -> Iterator[Any]:
        wanted = names if columns is None else columns
        read = {*wanted, *([] if predicate is None else predicate.meta.root_names())}
        # Polars asks for the first rows of the source, and then tests those.
        end = len(reader) if limit is None else min(limit, len(reader))
        for start in range(0, end, step):
            frame = pl.DataFrame(_stream(reader.slice(start, min(start + step, end)), sorted(read)))
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame[wanted] if wanted else frame

    return register_io_source(scan, schema=empty.schema)


def to_duckdb(reader: _native.Reader, connection: Any) -> Any:
    import duckdb
    import pyarrow as pa
    import pyarrow.dataset

    stored = pa.RecordBatchReader.from_stream(_stream(reader, _in_row_order(reader))).schema
    schema = pa.schema([stored.field(name) for name in _in_row_order(reader)])

    def is_tested(name: str, condition: Any) -> bool:
        others = pa.schema([field for field in schema if field.name != name])
        try:
            pyarrow.dataset.Scanner.from_batches(iter(()), schema=others, filter=condition)
        except pa.ArrowInvalid:
            return True
        return False

    # DuckDB tells only a dataset of pyarrow's which columns it needs. From a stream it takes them all.
    class Scannable(pyarrow.dataset.InMemoryDataset):  # type: ignore[misc]
        def scanner(self, columns: list[str] | None = None, filter: Any = None) -> Any:
            wanted = schema.names if columns is None else columns
            read = [name for name in schema.names if name in wanted or (filter is not None and is_tested(name, filter))]
            batches = pa.RecordBatchReader.from_stream(_stream(reader, read))
            chosen = {name: pyarrow.dataset.field(name) for name in wanted}
            return pyarrow.dataset.Scanner.from_batches(batches, columns=chosen, filter=filter)

    return (connection or duckdb).from_arrow(Scannable(schema.empty_table()))
