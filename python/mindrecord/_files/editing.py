"""Correcting a dataset in place."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _native, config
from .._base import paths as _paths
from .._base.warnings import warn
from . import options as _options
from .write import _files, _write_objects

_CSV_OPTIONS = {"decimal", "delimiter", "drop_lines", "header_line", "keep_lines", "no_header", "no_quotes", "quotes"}
_TABLE_OPTIONS = {"base64", "classes", "columns", "encoding", "fill", "format", "null", "types", *_CSV_OPTIONS}


def column_names(names: str | Iterable[str] | None) -> list[str]:
    """None, one name or several, as a list."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


@dataclasses.dataclass(frozen=True)
class Edited:
    """A summary of what an edit has changed, or of what a dry run would change."""

    rows: int
    """The number of rows in the dataset afterwards."""
    changed_rows: int
    """The number of rows that were given new values."""
    changed_values: dict[str, int]
    """For each column, the number of values that were replaced by different ones."""
    added_columns: list[str]
    """The names of the new columns."""
    deleted_rows: int
    """The number of rows that were deleted."""
    dropped_columns: list[str]
    """The names of the columns that were removed."""
    can_be_undone: bool
    """Whether `Editor.undo` can revert this edit."""
    holds_earlier_values: bool
    """Whether the data files still contain values that edits have replaced. `Editor.purge` removes those."""
    rewritten: list[str]
    """The data files that had to be rewritten as a whole."""


class Editor:
    """Collects changes to one dataset, and commits them together. `mindrecord.edit` returns one.

    Row numbers, keys and conditions always refer to the dataset as it was when the editor opened it, whatever changes
    you have made since. A call that raises has no effect. New values are held in memory until the commit.
    """

    def __init__(self, path: _paths.Path, *, dry_run: bool = False, durable: bool = True) -> None:
        self.report: Edited | None = None
        """A summary of the changes. It is `None` until the commit."""
        self._has_changes = False
        self._is_open = False
        self._path = _paths.text(path)
        options = _native.WriteOptions(durable=durable, encryption=config._encryption(writing=True))
        self._editor = _native.Editor(self._path, options, dry_run)
        self._is_open = True

    def set(
        self,
        data: Any,
        on: str | Sequence[str] | None = None,
        *,
        rows: Any = None,
        where: str | None = None,
        **options: Any,
    ) -> None:
        """Sets values in existing rows. A column that the dataset lacks is added, and needs a value for every row.

        Choose the rows with one of `on`, `rows` and `where`. With none of them, `data` must have a value for every row,
        in order. A label can be given by its class name.

        Changes to numbers and strings are made in place, and can be undone. Changes to bytes and arrays rewrite the
        shards that they touch, and cannot.

        ```python
        edit.set({"file_name": ["0.jpg", "1.jpg"], "label": ["dog", "cat"]}, on="file_name")
        edit.set({"label": "cat"}, where="patient == 7")
        edit["score"] = scores
        ```

        Args:
            data: The new values: a data frame, a dict of columns, a list of dicts, the path of a file, or anything else
                that `mindrecord.write` takes. With one key column, it may also be `{column: {key: value}}`.
            on: The key column or columns of `data`, by which rows are looked up. Each key must match exactly one row.
            rows: Row numbers, from 0, or a boolean mask. `data` has a value for each of these rows, in that order.
            where: A condition, as in `mindrecord.open`. `data` is then a dict with one value for each column, which all
                matching rows get.
            **options: How to read `data`, as in `mindrecord.write`: `columns`, `types`, `classes`, `fill`, `format`,
                `null`, `base64`, `encoding` and the options for CSV files.
        """
        keys = column_names(on)
        if bool(keys) + (rows is not None) + (where is not None) > 1:
            raise TypeError("give only one of on, rows and where")
        if where is not None:
            if not isinstance(data, Mapping):
                raise TypeError("with where, the data is a dict with one value for each column")
            self._editor.set_rows(self._table([data], [], options), self._editor.rows_where(where), True)
        elif rows is not None:
            self._editor.set_rows(self._table(data, [], options), self._numbers(rows), False)
        else:
            if not keys:
                _check_in_order(data)
            self._editor.set(self._table(_keyed(data, keys), keys, options), keys)
        self._has_changes = True

    def __setitem__(self, column: str, values: Any) -> None:
        """Sets or adds a whole column, from a value for every row in order."""
        _check_in_order(values)
        self.set({column: values})

    def delete(
        self,
        which: Any = None,
        on: str | Sequence[str] | None = None,
        *,
        rows: Any = None,
        all_matches: bool = False,
        **options: Any,
    ) -> None:
        """Deletes rows permanently. Their shards are rewritten, and no edit up to this one can be undone.

        Args:
            which: The rows to delete: a condition such as `"label == 'unknown'"`, a list of keys, or a table of keys in
                any form that `set` takes. A string is taken as the path of a table if that file exists.
            on: The key column or columns. A list of keys needs it. A table needs none if it has only one column, or if
                `mindrecord check` wrote it. Each key must match a row.
            rows: Instead of `which`, row numbers or a boolean mask.
            all_matches: Allow a key to match several rows, and delete them all.
            **options: How to read the table, as in `set`.
        """
        keys = column_names(on)
        if (which is None) == (rows is None):
            raise TypeError("give either a condition or keys, or rows")
        if rows is not None:
            self._editor.delete(self._numbers(rows))
        elif isinstance(which, str) and not os.path.exists(which):
            self._editor.delete_where(which)
        else:
            self._editor.delete_listed(self._table(_as_table(which, keys), keys, options), keys, all_matches)
        self._has_changes = True

    def drop(self, *columns: str | Iterable[str]) -> None:
        """Removes columns permanently. All shards are rewritten, and no edit up to this one can be undone.

        Args:
            *columns: Column names, or lists of them.
        """
        self._editor.drop([name for names in columns for name in column_names(names)])
        self._has_changes = True

    def undo(self) -> None:
        """Reverts the dataset's most recent edit. It cannot be combined with other changes, except `purge`."""
        self._editor.undo()
        self._has_changes = True

    def purge(self) -> None:
        """Removes the old values that earlier edits have left in the files. Those edits can no longer be undone."""
        self._editor.purge()
        self._has_changes = True

    def commit(self) -> Edited:
        """Applies all changes at once and closes the editor. The end of a `with` block calls it.

        Returns:
            A summary of the changes, which is also kept as `report`.
        """
        self._is_open = False
        self.report = Edited(**self._editor.commit())
        return self.report

    def discard(self) -> None:
        """Closes the editor and leaves the dataset as it was. An exception in a `with` block calls it."""
        self._is_open = False
        self._editor.discard()

    def __enter__(self) -> Editor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.discard()
        elif self._is_open:
            self.commit()

    def __del__(self) -> None:
        if self._is_open and self._has_changes:
            warn(f"an edit of {self._path} was never committed, so nothing changed; call commit(), or use `with`")

    def _table(self, data: Any, keys: list[str], options: dict[str, Any]) -> _native.TableLoader:
        for name in options.keys() - _TABLE_OPTIONS:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        if options.get("columns") is not None:
            options["columns"] = list(dict.fromkeys(column_names(options["columns"]) + keys))
        loader = self._editor.loader(_options.keywords(**options))
        files = _files(data)
        if files is not None:
            loader.write_files(files)
        elif not (isinstance(data, (list, tuple)) and not data):
            _write_objects(loader, data.to_frame() if _is_pandas(data, "Series") else data)
        return loader

    def _numbers(self, rows: Any) -> list[int]:
        length = len(self._editor)
        given = np.asarray(rows if hasattr(rows, "__array__") else list(rows))
        if given.dtype == bool:
            _check_in_order(rows)
            if given.shape != (length,):
                raise ValueError(f"a mask needs one truth value for each of the {length} rows, but has {given.size}")
            given = np.flatnonzero(given)
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            raise TypeError("rows must be a list of row numbers, or a mask of truth values")
        for row in given[(given < 0) | (given >= length)]:
            raise ValueError(f"{self._path}: there is no row {row}: the dataset has {length} rows, counted from 0")
        numbers: list[int] = given.tolist()
        return numbers


def _is_pandas(data: Any, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, name) for name in classes))


def _check_in_order(data: Any) -> None:
    """Values are taken by position, which is not what pandas means once they have been sorted or filtered."""
    for values in data.values() if isinstance(data, Mapping) else [data]:
        if _is_pandas(values, "DataFrame", "Series") and not np.array_equal(values.index, np.arange(len(values))):
            raise ValueError(
                "the data's index is not 0, 1, 2 and so on, so its order may not be the dataset's. Say with on which "
                "column finds the rows, or call sort_index() first"
            )


def _keyed(data: Any, keys: list[str]) -> Any:
    """Columns that are dicts from keys to values, as rows."""
    columns = data.values() if isinstance(data, Mapping) else []
    if len(keys) != 1 or not columns or not all(isinstance(column, Mapping) for column in columns):
        return data
    rows: dict[Any, dict[str, Any]] = {}
    for name, column in data.items():
        for key, value in column.items():
            rows.setdefault(key, {keys[0]: key})[name] = value
    return list(rows.values())


def _as_table(which: Any, keys: list[str]) -> Any:
    """A plain list of keys, as a table of one column."""
    if isinstance(which, (set, frozenset, range)):
        which = list(which)
    is_array = getattr(which, "ndim", None) == 1 and not getattr(getattr(which, "dtype", None), "names", None)
    if not is_array and not (isinstance(which, (list, tuple)) and which and not isinstance(which[0], Mapping)):
        return which
    if len(keys) != 1:
        raise TypeError("for a list of keys, say with on which column they are of; give row numbers or a mask as rows")
    return {keys[0]: which}


def edit(path: _paths.Path, *, dry_run: bool = False, durable: bool = True) -> Editor:
    """Opens a dataset to correct values, add or drop columns and delete rows, in place.

    The changes are committed together at the end of the `with` block, or not at all if it raises. MindSpore can still
    read the result. A dataset in a bucket cannot be edited.

    ```python
    with mindrecord.edit("train.mindrecord") as edit:
        edit.set(fixes, on="file_name")
        edit.delete("width < 32")
    ```

    Args:
        path: Any shard of the dataset, or the name that it was written under.
        dry_run: Write nothing. After the commit, the editor's `report` says what would have changed.
        durable: Sync the files to the disk before the commit returns. `False` is faster and still safe if the process
            is killed, but a power cut may then damage the dataset.
    """
    return Editor(path, dry_run=dry_run, durable=durable)
