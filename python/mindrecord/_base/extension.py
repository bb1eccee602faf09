"""Hands the extension what it needs from Python."""

import builtins
import os

import numpy as np

from .. import _native
from . import values
from .warnings import warn


class MemoryError(builtins.MemoryError, RuntimeError):
    """Rows or batches do not fit in memory. MindSpore's callers catch `RuntimeError` for all that a pipeline raises."""


class Undecodable(RuntimeError):
    """A value is no image that can be decoded."""


class Lease(np.ndarray):
    """Shared memory from a worker process, which that process does not reuse while this array lives."""

    # If true, only the engine gets views of it, so the engine may take the memory over instead of copying it.
    is_for_engine = False


def prepare() -> None:
    conversions = {"as_field_value": values.as_field_value, "as_tensor": values.as_tensor}
    types = {"memory_error": MemoryError, "undecodable": Undecodable, "lease": Lease}
    _native.set_helpers({**conversions, **types, "collate": values.collate, "warn": warn})
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_native.note_fork)
    if _native.DEBUG_BUILD:
        warn("this is a debug build of mindrecord, many times slower than a release build", RuntimeWarning)
