"""Opening a dataset with the process's settings."""

from __future__ import annotations

from .. import _native, config
from .._base.paths import StorageOptions, storage


def open_reader(
    paths: str | list[str],
    storage_options: StorageOptions,
    missing: type[Exception] = RuntimeError,
    allow_damage: bool = False,
) -> _native.Reader:
    """Opens a dataset with the process's key, and raises ``missing`` if it is not there."""
    key, checks_hashes = config._encryption(), config._checks_hashes()
    return _native.Reader(paths, key, checks_hashes, allow_damage, missing, storage(storage_options))
