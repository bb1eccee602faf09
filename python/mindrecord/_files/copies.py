"""Splitting, merging and comparing datasets."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native, config
from .._base import paths as _paths
from .._base.sizes import byte_size
from .editing import column_names
from .opening import open_reader


def _write_options(shard_size: int | str | None, storage: _paths.StorageOptions, **others: Any) -> _native.WriteOptions:
    size = None if shard_size is None else byte_size(shard_size)
    encryption = config._encryption(writing=True)
    return _native.WriteOptions(shard_size=size, storage=_paths.storage(storage), encryption=encryption, **others)


def split(
    path: _paths.Paths,
    parts: Mapping[Any, float],
    *,
    on: str | Sequence[str] | None = None,
    group: str | Sequence[str] | None = None,
    stratify: str | None = None,
    seed: int = 0,
    shards: int = 1,
    shard_size: int | str | None = None,
    overwrite: bool = False,
    durable: bool = True,
    storage_options: _paths.StorageOptions = None,
) -> list[int]:
    """Divides a dataset into new ones, so that a row stays on its side when others are added or removed.

    Returns the number of rows in each part.

    Args:
        path: The dataset, as `mindrecord.open` takes it. It is only read.
        parts: Each new dataset and its share, such as ``{"train.mindrecord": 0.8, "val.mindrecord": 0.2}``.
        on: The columns whose hash decides a row's part. By default ``file_name``, or else ``id``, or else all but
            labels.
        group: As `on`, for columns that many rows share, such as a patient. Those rows stay together.
        stratify: A column each of whose classes is divided by the shares.
        seed: Another seed gives another split.
        shards: The number of shards of each part.
        shard_size: In place of `shards`, start a new shard at this size, such as ``"1GB"``.
        overwrite: Replace datasets of the parts' names.
        durable: Sync the files before returning.
        storage_options: Credentials and endpoint for ``s3://`` URLs, in place of the ``AWS_*`` variables.
    """
    if on is not None and group is not None:
        raise TypeError("give only one of on and group")
    options = _write_options(shard_size, storage_options, shards=shards, overwrite=overwrite, durable=durable)
    source = open_reader(_paths.texts(path), storage_options, FileNotFoundError)
    shares = [(_paths.writable(name), share) for name, share in parts.items()]
    return _native.split(source, shares, column_names(on) + column_names(group), stratify, seed, options)


def merge(
    sources: _paths.Paths,
    path: _paths.Path,
    *,
    shards: int = 1,
    shard_size: int | str | None = None,
    overwrite: bool = False,
    durable: bool = True,
    storage_options: _paths.StorageOptions = None,
) -> int:
    """Joins datasets of the same columns and classes by copying their pages, and returns the number of rows.

    Args:
        sources: Datasets, folders of them or patterns. Rows keep their order.
        path: The new dataset.
        shards: The number of shards, each a consecutive range of the rows.
        shard_size: In place of `shards`, start a new shard at this size, such as ``"1GB"``.
        overwrite: Replace a dataset of this name, once the new one is whole.
        durable: Sync the files before returning.
        storage_options: Credentials and endpoint for ``s3://`` URLs, in place of the ``AWS_*`` variables.
    """
    options = _write_options(shard_size, storage_options, shards=shards, overwrite=overwrite, durable=durable)
    return _native.merge(column_names(_paths.texts(sources)), _paths.writable(path), options)


@dataclasses.dataclass(frozen=True)
class Diff:
    """How a dataset differs from an older one. It is true if it does in anything but the order of its rows."""

    added_columns: list[str]
    removed_columns: list[str]
    retyped_columns: list[str]
    """The columns whose types or class names differ."""
    added: list[int]
    """The rows that only the new dataset has, by their numbers there."""
    removed: list[int]
    """The rows that only the old dataset has, by their numbers there."""
    changed: list[tuple[int, int, list[str]]]
    """For each row whose values differ: its old number, its new number, and those columns."""
    is_reordered: bool

    def __bool__(self) -> bool:
        columns = self.added_columns or self.removed_columns or self.retyped_columns
        return bool(columns or self.added or self.removed or self.changed)


def diff(
    old: _paths.Paths,
    new: _paths.Paths,
    on: str | Sequence[str] | None = None,
    *,
    storage_options: _paths.StorageOptions = None,
) -> Diff:
    """Compares two datasets, row by row and value by value.

    Args:
        old: The earlier dataset, as `mindrecord.open` takes it.
        new: The later dataset.
        on: The columns by which rows are paired. By default they are paired by position.
        storage_options: Credentials and endpoint for ``s3://`` URLs, in place of the ``AWS_*`` variables.
    """
    earlier, later = (open_reader(_paths.texts(path), storage_options, FileNotFoundError) for path in (old, new))
    return Diff(**_native.diff(earlier, later, column_names(on)))
