"""The columns of a source that has no types of its own."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base import checks
from ..._base import paths as _paths
from ..transforms._arguments import dtype_name


class Schema:
    """Selects the features that a `TFRecordDataset` reads, and gives each a type and a shape.

    Args:
        schema_file: A JSON file to load, in the form that `to_json` gives. By default the schema starts empty.
    """

    def __init__(self, schema_file: _paths.Path | None = None) -> None:
        if not isinstance(schema_file, (str, os.PathLike, type(None))):
            raise TypeError(f"a schema must be a Schema or the path of its JSON, not {schema_file!r}")
        self.columns: list[dict[str, Any]] = []
        self._settings: dict[str, Any] = {}
        if schema_file is None:
            return
        if not os.path.isfile(schema_file):
            raise ValueError(f"{schema_file}: no such schema file; check the path")
        try:
            with open(schema_file, "rb") as file:
                self.from_json(json.load(file))
        except (RuntimeError, ValueError) as error:
            raise RuntimeError(f"{schema_file} is not a schema: {error}") from None

    def add_column(self, name: str, de_type: Any, shape: Sequence[int] | None = None) -> None:
        """Adds a column.

        Args:
            name: The name of the feature.
            de_type: A MindSpore or NumPy type, its name, or `"string"`.
            shape: The shape of each value, in which one axis may be -1. By default, one axis of any length.
        """
        if not isinstance(name, str) or not isinstance(shape, (list, tuple, type(None))):
            raise TypeError(f"a column needs a name and a list as its shape, not {name!r} and {shape!r}")
        kind = dtype_name("de_type", de_type)
        column: dict[str, Any] = {"name": name, "rank": 1, "type": "string" if kind == "str" else kind}
        if shape is not None:
            column.update(rank=len(shape), shape=[checks.integer("an axis", axis, -1) for axis in shape])
        if not name or column.get("shape", []).count(-1) > 1:
            raise ValueError(f"column {name!r} needs a name, and a shape with at most one -1")
        self.columns.append(column)

    def parse_columns(self, columns: Sequence[Mapping[str, Any]] | Mapping[str, Mapping[str, Any]]) -> None:
        """Replaces all columns.

        Args:
            columns: A list of dicts with the keys `name`, `type` and optionally `shape`, or a dict of such dicts by
                name.

        Raises:
            RuntimeError: A column is malformed.
        """
        parsed = Schema()
        try:
            named = sorted(columns.items()) if isinstance(columns, Mapping) else [(c["name"], c) for c in columns]
            for name, column in named:
                parsed.add_column(name, column["type"], column.get("shape", [] if column.get("rank") == 0 else None))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RuntimeError(f"each column needs a name, a type and perhaps a shape: {error}") from None
        self.columns = parsed.columns

    def from_json(self, json_obj: Mapping[str, Any]) -> None:
        """Replaces the schema by one that was parsed from JSON.

        Args:
            json_obj: A dict with `columns`, as `parse_columns` takes them, and optionally `numRows`, which limits the
                rows of an epoch.
        """
        if not isinstance(json_obj, Mapping) or "columns" not in json_obj:
            raise RuntimeError('a schema must be an object with "columns"')
        if not isinstance(json_obj.get("numRows", 0), int) or json_obj.get("numRows", 0) < 0:
            raise RuntimeError('"numRows" must be a count')
        self.parse_columns(json_obj["columns"])
        self._settings = {key: json_obj[key] for key in ("datasetType", "numRows") if key in json_obj}

    def to_json(self) -> str:
        """Returns the schema as JSON text."""
        return json.dumps({"columns": self.columns, **self._settings}, indent=2, sort_keys=True)

    def __str__(self) -> str:
        return self.to_json()

    @staticmethod
    def get_num_rows(schema: Schema | _paths.Path) -> int:
        """Returns the `numRows` of a schema, or 0 if it has none.

        Args:
            schema: A `Schema`, or the path of its JSON file.
        """
        return int((schema if isinstance(schema, Schema) else Schema(schema))._settings.get("numRows", 0))
