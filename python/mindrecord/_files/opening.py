"""Opening a dataset with the process's settings."""

from __future__ import annotations

import hashlib

from .. import _native, config
from .._base.credentials import GuardedOptions
from .._base.paths import StorageOptions, anchored, storage


def open_reader(
    paths: str | list[str],
    storage_options: StorageOptions,
    missing: type[Exception] = RuntimeError,
    allow_damage: bool = False,
) -> _native.Reader:
    """Opens a dataset with the process's key, and raises ``missing`` if it is not there."""
    key = config._encryption()
    checks_hashes = config._checks_hashes()
    return _native.Reader(paths, key, checks_hashes, allow_damage, missing, storage(storage_options))


class PinnedFiles:
    """Where a dataset is, and which version of it was opened first. A pickle of this opens only that version."""

    def __init__(
        self,
        paths: str | list[str],
        storage_options: StorageOptions,
        missing: type[Exception],
        allow_damage: bool = False,
    ) -> None:
        self.paths = paths
        self._storage = GuardedOptions(storage(storage_options))
        self._missing = missing
        self._allow_damage = allow_damage
        self._version: str | None = None

    def open(self) -> _native.Reader:
        reader = open_reader(self.paths, self._storage.values, self._missing, self._allow_damage)
        version = hashlib.sha256(repr([shard[1] for shard in reader.layout()]).encode()).hexdigest()[:16]
        if self._version not in (None, version):
            raise RuntimeError(f"{self.paths} has changed since it was opened; open it again")
        self._version = version
        self.paths = anchored(self.paths)
        return reader
