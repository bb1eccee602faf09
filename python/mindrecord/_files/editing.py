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
    """What an edit has changed, or what a dry run would."""

    rows: int
    """The rows that are left."""
    changed_rows: int
    changed_values: dict[str, int]
    """For each column, how many of its values were replaced by others."""
    added_columns: list[str]
    deleted_rows: int
    dropped_columns: list[str]
    can_be_undone: bool
    holds_earlier_values: bool
    """Whether values that edits have replaced are still inside the data files, until `Editor.purge`."""
    rewritten: list[str]
    """The data files that are written again."""


class Editor:
    """Changes to one dataset, which take effect together or not at all. Made by `mindrecord.edit`.

    Row numbers, keys and conditions all mean the dataset as it was opened. A call that raises changes nothing.
    """

    def __init__(self, path: _paths.Path, *, dry_run: bool = False, durable: bool = True) -> None:
        self.report: Edited | None = None
        """What the commit has changed, once it is made."""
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
        """Gives rows new values, and adds the columns that are new. Labels may be given by their class names.

        New numbers and strings can be undone. Bytes and arrays cannot, and their shards are written again.

        Args:
            data: A data frame, a dict of columns, a list of dicts, a file, or whatever else `mindrecord.write` takes.
                With `on`, a column may be a dict from keys to values.
            on: The columns by which rows are found. Each key must match exactly one row. Without `on`, `rows` or
                `where`, the data has a value for every row, in order.
            rows: The rows' numbers, or a mask of truth values. The data has a value for each, in that order.
            where: A condition. The data is then a dict of single values, for all the rows that meet it.
            options: How to read the data, as in `mindrecord.write`: ``columns``, ``types``, ``classes``, ``fill`` and
                those for CSV files.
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
        """Gives a column a value for every row, in order."""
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
        """Removes rows for good: their bytes leave both files and the history.

        Args:
            which: A condition such as ``"label == 'unknown'"``, a list of keys, or a table of keys as `set` takes it.
                A string is the path of a table if such a file exists.
            on: The columns by which rows are found. A table of one column needs none, and nor does one that
                ``mindrecord check`` wrote. Each key must match a row.
            rows: In place of `which`, the rows' numbers or a mask of truth values.
            all_matches: Let a key match several rows, and delete them all.
            options: How to read the table, as in `set`.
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
        """Removes columns for good: their bytes leave both files and the history."""
        self._editor.drop([name for names in columns for name in column_names(names)])
        self._has_changes = True

    def undo(self) -> None:
        """Takes back the dataset's last edit. This commit can then make no other change, but for a `purge`."""
        self._editor.undo()
        self._has_changes = True

    def purge(self) -> None:
        """Removes all earlier values from the files. No edit so far can be undone after that."""
        self._editor.purge()
        self._has_changes = True

    def commit(self) -> Edited:
        """Makes all the changes visible at once. The end of a ``with`` block does this."""
        self._is_open = False
        self.report = Edited(**self._editor.commit())
        return self.report

    def discard(self) -> None:
        """Ends the edit and leaves the dataset as it was. An exception in a ``with`` block does this."""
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
    """Opens a dataset to correct values, add or drop columns and delete rows, in place and as one commit.

    ::

        with mindrecord.edit("train.mindrecord") as edit:
            edit.set(fixes, on="file_name")
            edit.delete("width < 32")

    Args:
        path: Any shard of the dataset, or the name it was written under.
        dry_run: Write nothing. The editor's ``report`` then tells what would change.
        durable: Sync the files before the commit returns.
    """
    return Editor(path, dry_run=dry_run, durable=durable)
