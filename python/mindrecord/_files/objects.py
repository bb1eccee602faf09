"""Turns the values that `write` is given into the few types that the extension knows."""

from __future__ import annotations

import datetime
import decimal
import os
import sys
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _native

_duration_text = _native.Converter.duration_text
# The decimals of a second that each of NumPy's finer units has, and the seconds in each coarser one.
_DECIMALS = {"ms": 3, "us": 6, "ns": 9, "ps": 12, "fs": 15, "as": 18}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "D": 86400, "W": 7 * 86400}


def simplify(value: Any) -> Any:
    """Turns a value into a type that the extension knows. A ``Decimal`` is one."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, decimal.Decimal):
        return value
    if isinstance(value, (np.ndarray, np.generic)):
        return _simplify_array(value)
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return _short_fraction(value.astimezone(datetime.timezone.utc).replace(tzinfo=None).isoformat()) + "Z"
    if isinstance(value, (datetime.date, datetime.time)):
        return _short_fraction(value.isoformat())
    if isinstance(value, datetime.timedelta):
        # A pandas Timedelta has nanoseconds too.
        return _duration_text(
            1000 * (value // datetime.timedelta(microseconds=1)) + getattr(value, "nanoseconds", 0), 9
        )
    if isinstance(value, (os.PathLike, uuid.UUID)):
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, (int, Mapping)):
        return int(value) if isinstance(value, int) else dict(value)
    if hasattr(value, "asnumpy"):
        return value.asnumpy()
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        return np.asarray(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"MindRecord cannot hold a {type(value).__name__}; give a number, text, bytes or an array")


def _simplify_array(array: Any) -> Any:
    kind = array.dtype.kind
    if kind in "Mm" and array.ndim > 0:
        return list(array)
    if np.ma.is_masked(array) or kind in "OSUT":
        return array.tolist()
    if kind in "Mm" and np.isnat(array):
        return None
    if kind == "M":
        return _short_fraction(str(array))
    if kind == "m":
        return _numpy_duration(array)
    if kind == "V" and array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(f"MindRecord has nothing like the type {array.dtype}; convert the array first")
    return np.array(array, dtype=array.dtype.newbyteorder("="), order="C")


def _short_fraction(text: str) -> str:
    """ISO text with 0, 3, 6 or 9 decimals, as few as will do. A time in an Arrow column is stored with as many."""
    while "." in text and text.endswith("000"):
        text = text[:-3]
    return text.removesuffix(".")


def _numpy_duration(value: Any) -> str:
    unit, step = np.datetime_data(value.dtype)
    if unit not in _DECIMALS and unit not in _SECONDS:
        raise TypeError(f"a {value.dtype} has no fixed length in seconds; convert it to days or a finer unit")
    return _duration_text(int(value.astype(np.int64)) * step * _SECONDS.get(unit, 1), _DECIMALS.get(unit, 0))
