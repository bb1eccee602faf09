"""The seeds of an iteration, and the random stream of transforms that are called at once."""

from __future__ import annotations

import contextlib
import functools
import os
import random
import threading
from collections.abc import Iterator

from .. import config


def iteration_seed() -> int:
    """The configured seed, or else a random one."""
    seed = config._chosen_seed()
    return int.from_bytes(os.urandom(4), "little") if seed is None else seed


class _Row(threading.local):
    seed: int | None = None
    stream: random.Random | None = None
    worker: int | None = None


_row = _Row()
# It has no state for a forked process to share.
_unseeded = random.SystemRandom()


def row_seed(seed: int | None, worker: int | None = None) -> None:
    """Make this thread's calls of random transforms draw from a stream with this seed, or with None stop that."""
    _row.seed = seed
    _row.stream = None
    _row.worker = worker


def dealt_worker() -> int | None:
    """The number of the worker to which the present row was dealt, in a step that has a `Dealing`."""
    return _row.worker


class _Passing(random.Random):
    """A generator whose first 64 bits are its own seed.

    A transform takes its seed from those bits, so it then makes the same choices as it would in the engine.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._first: int | None = seed

    def getrandbits(self, k: int, /) -> int:
        if k != 64 or self._first is None:
            return super().getrandbits(k)
        first = self._first
        self._first = None
        return first


@contextlib.contextmanager
def salted(salt: int | None) -> Iterator[None]:
    """Gives a transform a stream of its own for this row, which is that of any other with the same salt."""
    if salt is None or _row.seed is None:
        yield
        return
    before = _row.stream
    _row.stream = _Passing(_row.seed ^ salt)
    try:
        yield
    finally:
        _row.stream = before


@functools.lru_cache(maxsize=1)
def _configured_stream(seed: int, _times_set: int) -> random.Random:
    """Starts again whenever the seed is set, even to the same value."""
    return random.Random(seed)


def stream() -> random.Random:
    if _row.seed is None:
        seed = config._chosen_seed()
        return _unseeded if seed is None else _configured_stream(seed, config._times_seeded)
    if _row.stream is None:
        _row.stream = random.Random(_row.seed)
    return _row.stream
