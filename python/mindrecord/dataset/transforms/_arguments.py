"""Checks of transforms' arguments. Each returns the value as JSON can hold it; the engine checks most ranges."""

from __future__ import annotations

import enum
import math
import numbers
from typing import Any, TypeVar

import numpy as np

from ..._base.checks import INT32_MAX, INT64_MAX, integer

INT64_RANGE = (-INT64_MAX - 1, INT64_MAX)

_Choice = TypeVar("_Choice", bound=enum.Enum)


def length(name: str, value: object, least: int = 1) -> int:
    """A size or a count."""
    return integer(name, value, least, INT32_MAX)


def number(name: str, value: object) -> float:
    """A finite number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def is_sequence(value: object) -> bool:
    """Whether this is a list, a tuple or a 1-D array."""
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim == 1)


def sequence(name: str, value: Any, count: int | None = None) -> list[Any]:
    """A sequence, of this length if one is given."""
    if not is_sequence(value) or count not in (None, len(value)):
        raise TypeError(f"{name} must be a list or tuple{f' of length {count}' if count else ''}, not {value!r}")
    return list(value)


def numbers_of(name: str, value: object, count: int | None = None) -> list[float]:
    """A sequence of finite numbers."""
    return [number(name, one) for one in sequence(name, value, count)]


def element(name: str, value: object) -> dict[str, Any]:
    """A value to pad, fill or compare with."""
    if isinstance(value, (numbers.Integral, np.bool_)):
        return {"int": integer(name, int(value), *INT64_RANGE)}
    if isinstance(value, numbers.Real):
        # JSON has no numbers for infinity and NaN.
        return {"float": repr(float(value))}
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, bytes):
        return {"bytes": list(value)}
    raise TypeError(f"{name} must be a number, a str or bytes, not {value!r}")


def dtype_name(name: str, value: Any) -> str:
    """NumPy's name for a MindSpore dtype, a NumPy dtype or the name of either. Text is `str`."""
    if isinstance(value, str) or type(value).__module__.startswith("mindspore"):
        value = str(value).lower() if str(value)[1:2].isalpha() else value
        value = "str" if value == "string" else value
    try:
        dtype = None if value is None else np.dtype(value)
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or not (dtype.kind == "U" or (dtype.kind in "biuf" and dtype.itemsize <= 8)):
        raise TypeError(f"{name} must be a bool, integer or float type, such as np.int32 or 'float32', not {value!r}")
    return "str" if dtype.kind == "U" else str(dtype.name)


def member(name: str, value: object, choices: type[_Choice]) -> _Choice:
    """A member of an enumeration, or of MindSpore's of that name."""
    if not isinstance(value, enum.Enum) or type(value).__name__ != choices.__name__:
        raise TypeError(f"{name} must be a member of {choices.__name__}, not {value!r}")
    return choices[value.name]
