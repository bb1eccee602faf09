"""Stops what is still running when the interpreter exits."""

from __future__ import annotations

import atexit
import threading
import weakref
from typing import Protocol


class Closable(Protocol):
    def close(self) -> None: ...


running: weakref.WeakValueDictionary[int, Closable] = weakref.WeakValueDictionary()
begun = threading.Event()


def _stop_all() -> None:
    begun.set()
    # A copy, since daemon threads may add to it.
    for reference in running.valuerefs():
        if (one := reference()) is not None:
            one.close()


def come_first() -> None:
    """Has everything stopped before the exit handlers that were registered so far run."""
    atexit.register(_stop_all)


come_first()
