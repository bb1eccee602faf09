"""Rows on their way between two processes. Large arrays go through unnamed shared memory, and the rest is pickled.

The sender lays each column's arrays back to back in a *slab*, just as a batch has them, so the receiver can take that
memory over. When the last of its arrays is gone, the receiver's next message gives the slab back.
"""

from __future__ import annotations

import collections
import itertools
import os
import pickle
import weakref
from multiprocessing import reduction
from typing import Any, NamedTuple

import numpy as np

from ... import _native


def _can_share() -> bool:
    try:
        os.close(_native.Mapping.new_file())
    except (AttributeError, OSError):
        return False
    return True


# A pipe is as quick for a smaller array.
_LARGE = 32 << 10 if _can_share() else float("inf")
_SPARE_SLABS = 4
# A program that keeps arrays in more slabs than this gets copies from then on.
_MOST_LEASES = 256

# One that the collector found in a cycle would close itself without a trace, and we would close its number again.
_connections: set[object] = set()
_leases: set[object] = set()
_forks = [0]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _forks.__setitem__(0, _forks[0] + 1))


class _Placed(NamedTuple):
    slab: int
    offset: int
    dtype: str
    shape: tuple[int, ...]


def _nests_arrays(value: object) -> bool:
    """It looks only at the first item, since a list of numbers may be long."""
    return type(value) is list and bool(value) and isinstance(value[0], (list, np.ndarray, _Placed))


class Channel:
    """One end of a connection. One thread at a time may use it.

    With `feeds_engine`, the rows that it receives must go to the engine alone, which may change their memory.
    """

    def __init__(self, connection: Any, feeds_engine: bool = False) -> None:
        self._feeds_engine = feeds_engine
        self.connection = connection
        self._numbers = itertools.count()
        _connections.add(connection)
        self._own: dict[int, _native.Mapping] = {}
        self._theirs: dict[int, _native.Mapping] = {}
        self._spare: list[int] = []
        # For the next message: its rows, each column's slab and where its arrays end, and the news of slabs.
        self._rows: list[bytes] = []
        self._ends: dict[int, tuple[int, int]] = {}
        self._filled: list[int] = []
        self._made: dict[int, int] = {}
        self._dropped: list[int] = []
        self._returned: collections.deque[tuple[int, bool]] = collections.deque()

    def add(self, row: tuple[Any, ...], more: int) -> None:
        """Copies a row into the next message, in which `more` will follow it."""
        placed = [self._place(value, column, more) for column, value in enumerate(row)]
        self._rows.append(pickle.dumps(placed, pickle.HIGHEST_PROTOCOL))

    def _place(self, value: Any, column: int, more: int) -> Any:
        if _nests_arrays(value):
            return [self._place(item, column, more + len(value) - 1 - at) for at, item in enumerate(value)]
        if type(value) is not np.ndarray or value.nbytes < _LARGE or value.dtype.kind not in "biufS":
            return value
        slab, end = self._ends.get(column, (None, 0))
        offset = end + -end % value.dtype.alignment
        if slab is None or offset + value.nbytes > len(self._own[slab]):
            slab = self._take_slab(value.nbytes * (more + 1))
            offset = 0
        self._ends[column] = (slab, offset + value.nbytes)
        if slab in self._made:
            self._own[slab].populate(offset, value.nbytes)
        np.ndarray(value.shape, value.dtype, self._own[slab].lease(), offset)[...] = value
        return _Placed(slab, offset, value.dtype.str, value.shape)

    def _take_slab(self, size: int) -> int:
        fitting = [slab for slab in self._spare if len(self._own[slab]) >= size]
        if fitting:
            self._spare.remove(slab := min(fitting, key=lambda slab: len(self._own[slab])))
        else:
            slab = next(self._numbers)
            descriptor = _native.Mapping.new_file()
            try:
                # Later arrays may be larger, and pages that are never written take no memory.
                os.ftruncate(descriptor, size + size // 2)
                self._own[slab], self._made[slab] = _native.Mapping(descriptor), descriptor
            except OSError as error:
                os.close(descriptor)
                raise MemoryError(f"cannot share {size} bytes with a worker process: {error}") from None
        self._filled.append(slab)
        return slab

    def forget_rows(self) -> None:
        self._rows = []

    def send(self, note: object) -> None:
        """Sends the rows that were added, with anything that can be pickled."""
        returned = [self._returned.popleft() for _ in range(len(self._returned))]
        message = (self._rows, note, self._filled, list(self._made), self._dropped, returned)
        made = self._made
        self._rows = []
        self._ends = {}
        self._filled = []
        self._made = {}
        self._dropped = []
        try:
            self.connection.send(message)
            for descriptor in made.values():
                # Only Windows, where nothing is shared, needs the number of the receiving process.
                reduction.send_handle(self.connection, descriptor, 0)
        finally:
            for descriptor in made.values():
                os.close(descriptor)

    def receive(self) -> tuple[list[tuple[Any, ...]], Any]:
        rows, note, filled, made, dropped, returned = self.connection.recv()
        for slab in made:
            with open(reduction.recv_handle(self.connection), "rb", 0) as file:
                self._theirs[slab] = _native.Mapping(file.fileno())
        for slab in dropped:
            del self._theirs[slab]
        self._take_back(returned)
        leases = {slab: self._lease(slab) for slab in filled}
        may_keep = len(_leases) <= _MOST_LEASES
        return [tuple(_found(value, leases, may_keep) for value in pickle.loads(row)) for row in rows], note

    def _take_back(self, returned: list[tuple[int, bool]]) -> None:
        spare = sorted(self._spare + [slab for slab, _ in returned], key=lambda slab: -len(self._own[slab]))
        self._spare = [slab for slab in spare if (slab, False) not in returned][:_SPARE_SLABS]
        for slab in set(spare) - set(self._spare):
            del self._own[slab]
            self._dropped.append(slab)

    def _lease(self, slab: int) -> Any:
        lease: Any = self._theirs[slab].lease()
        lease.is_for_engine = self._feeds_engine
        key = object()
        forks = _forks[0]
        returned = self._returned

        def end() -> None:
            _leases.discard(key)
            # A child that was forked meanwhile may still have the arrays, so the slab must never be written again.
            returned.append((slab, forks == _forks[0]))

        _leases.add(key)
        weakref.finalize(lease, end)
        return lease

    def close(self) -> None:
        """Slabs that arrays still use last as long as those do."""
        self.connection.close()
        _connections.discard(self.connection)
        self._own = {}
        self._theirs = {}


def _found(value: Any, leases: dict[int, Any], may_keep: bool) -> Any:
    if type(value) is not _Placed:
        return [_found(item, leases, may_keep) for item in value] if _nests_arrays(value) else value
    array = np.ndarray(value.shape, value.dtype, leases[value.slab], value.offset)
    return array if may_keep else array.copy()
