"""Between Arrow's nested lists, in which arrays are read and written, and Ray's tensor types.

Only the latter reach a function in Ray as NumPy arrays, and come back from it with their type and shape.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from ray.data.extensions import (
    ArrowPythonObjectType,
    ArrowTensorArray,
    ArrowVariableShapedTensorArray,
    ArrowVariableShapedTensorType,
    get_arrow_extension_tensor_types,
)


def to_tensors(table: Any) -> Any:
    """A table as it is read, with each array field as tensors."""
    for position, field in enumerate(table.schema):
        if pa.types.is_list(field.type) or pa.types.is_fixed_size_list(field.type):
            column = _tensors(table[position].combine_chunks())
            table = table.set_column(position, field.with_type(column.type), column)
    return table


def _tensors(lists: Any) -> Any:
    shape: list[int] = []
    lengths = []
    level = lists
    while pa.types.is_list(level.type) or pa.types.is_fixed_size_list(level.type):
        if pa.types.is_list(level.type):
            lengths = level.value_lengths().to_numpy()[:: math.prod(shape)].tolist()
        shape.append(getattr(level.type, "list_size", -1))
        level = level.flatten()
    numbers = level.to_numpy(zero_copy_only=False)
    if -1 not in shape:
        return ArrowTensorArray.from_numpy(numbers.reshape(len(lists), *shape))
    if not lengths:
        return pa.nulls(0, ArrowVariableShapedTensorType(level.type, len(shape)))
    rows = np.split(numbers, np.cumsum(lengths[:-1], dtype=np.int64) * -math.prod(shape))
    return ArrowVariableShapedTensorArray.from_numpy([row.reshape(shape) for row in rows])


def to_lists(tables: Sequence[Any], types: Mapping[str, str], path: str) -> list[Any]:
    """The blocks of one shard with their tensors as lists, which are of fixed length wherever all rows agree."""
    tables = [_unnested(table, types, path) for table in tables]
    shapes: dict[str, set[tuple[int, ...]]] = {}
    for table in tables:
        for field, column in zip(table.schema, table.columns):
            if _is_tensor(field.type):
                shapes.setdefault(field.name, set()).update(_shapes(field, column))
    common = {name: _common_shape(name, found, path) for name, found in shapes.items()}
    for number, table in enumerate(tables):
        for position, field in enumerate(table.schema):
            if _is_tensor(field.type):
                column = _lists(table[position], common[field.name])
                tables[number] = tables[number].set_column(position, field.with_type(column.type), column)
    return tables


def _is_tensor(kind: Any) -> bool:
    return isinstance(kind, get_arrow_extension_tensor_types())


def _holds(kind: Any, wanted: Any) -> bool:
    return isinstance(kind, wanted) or any(_holds(kind.field(n).type, wanted) for n in range(kind.num_fields))


def _unnested(table: Any, types: Mapping[str, str], path: str) -> Any:
    """The table with the tensors in its structs as dotted columns. Pickles must have been asked for."""
    special = (*get_arrow_extension_tensor_types(), ArrowPythonObjectType)
    for position, field in enumerate(table.schema):
        if _is_tensor(field.type) or not _holds(field.type, special):
            continue
        if pa.types.is_struct(field.type):
            members = table.select([position]).flatten()
            table = table.remove_column(position)
            for member, column in zip(members.schema, members.columns):
                table = table.append_column(member, column)
            return _unnested(table, types, path)
        if not isinstance(field.type, ArrowPythonObjectType) or types.get(field.name) != "bytes":
            raise ValueError(
                f"{path}: column {field.name!r} holds Python objects, which Ray has pickled; make them numbers, text, "
                f"bytes or arrays, or drop the column. To store the pickles, give types={{{field.name!r}: 'bytes'}}"
            )
    return table


def _shapes(field: Any, column: Any) -> set[tuple[int, ...]]:
    """Those of the rows, and that of the dataset's field if the column still fits it."""
    if not isinstance(field.type, ArrowVariableShapedTensorType):
        return {tuple(field.type.shape)}
    found = {tuple(shape) for chunk in column.chunks for shape in chunk.storage.flatten()[1].drop_null().to_pylist()}
    described = json.loads((field.metadata or {}).get(b"mindrecord", "{}")).get("type", "")
    stored = tuple(json.loads(described[described.index("[") :])) if "[" in described else None

    def fits(shape: tuple[int, ...]) -> bool:
        return stored is not None and len(shape) == len(stored) and all(a in (b, -1) for a, b in zip(stored, shape))

    return {stored} if stored and all(map(fits, found)) else found or {(-1,) + (1,) * (field.type.ndim - 1)}


def _common_shape(name: str, shapes: set[tuple[int, ...]], path: str) -> list[int]:
    shape = [lengths[0] if len(set(lengths)) == 1 and lengths[0] else -1 for lengths in zip(*shapes)]
    if len(set(map(len, shapes))) > 1 or shape.count(-1) > 1:
        raise ValueError(
            f"{path}: the arrays of column {name!r} may differ in the length of one axis only, but have shapes such "
            f"as {min(shapes)} and {max(shapes)}; resize or pad them, or flatten them and keep the shape in a column"
        )
    return shape


def _lists(column: Any, shape: list[int]) -> Any:
    rows: list[Any] = []
    for chunk in column.drop_null().chunks if column.null_count else column.chunks:
        if len(chunk):
            rows.extend(chunk.to_numpy_ndarray() if hasattr(chunk, "to_numpy_ndarray") else chunk.to_numpy())
    lists = pa.array(np.concatenate(rows, axis=None)) if rows else pa.array([], column.type.value_type)
    for axis in reversed(range(len(shape))):
        if shape[axis] == -1:
            lengths = np.repeat(np.array([row.shape[axis] for row in rows], np.int64), math.prod(shape[:axis]))
            lists = pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]), lists)
        else:
            lists = pa.FixedSizeListArray.from_arrays(lists, shape[axis])
    if column.null_count:
        is_missing = column.is_null().to_numpy()
        lists = lists.take(pa.array(np.cumsum(~is_missing) - 1, mask=is_missing))
    return lists
