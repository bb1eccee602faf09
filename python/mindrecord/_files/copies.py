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
    """Splits a dataset into new ones, such as a training and a validation set.

    A hash of each row's key decides where the row goes, so it stays in the same split when other rows are added,
    removed or reordered. The shares are therefore approximate, unless you stratify. Rows keep their order.

    Args:
        path: The dataset, in any form that `mindrecord.open` takes. It is not changed.
        parts: The path and the share of each new dataset, such as `{"train.mindrecord": 0.8, "val.mindrecord": 0.2}`.
        on: The key column or columns. By default `file_name`, or else `id`, or else all columns but the labels.
        group: Instead of `on`, a key that many rows share, such as a patient's id. Such rows stay together.
        stratify: A label column. Each of its classes is then divided by the shares, exact to a row or a group. When the
            data changes, only rows at a boundary can move to another split.
        seed: Another seed gives another split.
        shards: The number of shards of each new dataset.
        shard_size: Instead of `shards`, start a new shard at this size: a number of bytes, or text such as `"1GB"`.
        overwrite: Replace existing datasets of those names.
        durable: Sync the files to the disk before returning.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.

    Returns:
        The number of rows in each new dataset, in the order of `parts`.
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
    """Joins datasets into a new one, without decoding their rows. They need the same columns and class names.

    Args:
        sources: The datasets, as paths, folders or glob patterns. They are not changed, and rows keep their order.
        path: The path of the new dataset.
        shards: The number of shards. Each gets a consecutive range of the rows.
        shard_size: Instead of `shards`, start a new shard at this size: a number of bytes, or text such as `"1GB"`.
        overwrite: Replace an existing dataset of that name, once the new one is complete.
        durable: Sync the files to the disk before returning.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.

    Returns:
        The number of rows in the new dataset.
    """
    options = _write_options(shard_size, storage_options, shards=shards, overwrite=overwrite, durable=durable)
    return _native.merge(column_names(_paths.texts(sources)), _paths.writable(path), options)


@dataclasses.dataclass(frozen=True)
class Diff:
    """The differences between two datasets. It is truthy if they differ in anything but the order of their rows."""

    added_columns: list[str]
    """The columns that only the new dataset has."""
    removed_columns: list[str]
    """The columns that only the old dataset has."""
    retyped_columns: list[str]
    """The columns whose types or class names differ."""
    added: list[int]
    """The rows that only the new dataset has, by their numbers there."""
    removed: list[int]
    """The rows that only the old dataset has, by their numbers there."""
    changed: list[tuple[int, int, list[str]]]
    """For each row whose values differ: its old number, its new number, and those columns."""
    is_reordered: bool
    """Whether the rows that both datasets have are in another order."""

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
    """Finds the rows and columns that were added, removed or changed between two versions of a dataset.

    Labels are compared by their class names, if they have any.

    Args:
        old: The earlier dataset, in any form that `mindrecord.open` takes.
        new: The later dataset.
        on: The key column or columns by which rows are paired. By default they are paired by position.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.
    """
    earlier, later = (open_reader(_paths.texts(path), storage_options, FileNotFoundError) for path in (old, new))
    return Diff(**_native.diff(earlier, later, column_names(on)))
