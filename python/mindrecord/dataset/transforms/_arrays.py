"""Transforms of labels and sequences."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.checks import INT64_MAX, integer
from . import _arguments as check
from ._transform import Seed, Step, Transform

__all__ = ["Concatenate", "Duplicate", "Fill", "Mask", "OneHot", "PadEnd", "Relational", "Slice", "TypeCast"]

_INT64 = (-INT64_MAX - 1, INT64_MAX)


class TypeCast(Transform):
    """Convert to a MindSpore dtype, a NumPy dtype or the type so named. Floats truncate and integers wrap."""

    def __init__(self, data_type: Any) -> None:
        name = check.dtype_name("data_type", data_type)
        if name == "str":
            super().__init__(native=False)
        else:
            super().__init__({"op": "TypeCast", "data_type": name})

    def _apply(self, value: Any, seed: Seed) -> Any:
        if not self._native and np.asarray(value).dtype.kind != "U":
            raise RuntimeError(f"TypeCast: only strings can be cast to strings, not {np.asarray(value).dtype}")
        return super()._apply(value, seed)


class OneHot(Transform):
    """Turn each integer label into a row of `num_classes` values, of the label's type or, if smoothed, float64."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        classes = check.length("num_classes", num_classes)
        rate = check.number("smoothing_rate", smoothing_rate)
        super().__init__({"op": "OneHot", "num_classes": classes, "smoothing_rate": rate})


class PadEnd(Transform):
    """Pad or cut each axis at its end to `pad_shape`, where None keeps an axis. Pads with 0 or "" by default."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: float | str | bytes | None = None) -> None:
        lengths = check.sequence("pad_shape", pad_shape)
        shape = [None if length is None else check.length("pad_shape", length) for length in lengths]
        super().__init__(
            {
                "op": "PadEnd",
                "pad_shape": shape,
                "pad_value": None if pad_value is None else _element("pad_value", pad_value),
            }
        )


def _element(name: str, value: object) -> Step:
    if isinstance(value, (numbers.Integral, np.bool_)):
        return {"int": integer(name, int(value), *_INT64)}
    if isinstance(value, numbers.Real):
        return {"float": repr(float(value))}
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, bytes):
        return {"bytes": list(value)}
    raise TypeError(f"{name} must be a number, a str or bytes, not {value!r}")


class Slice(Transform):
    """Select along the leading axes, none of which is dropped.

    Each argument is for one axis: an index, a list of indices, a `slice`, or `None`, `True` or `...` for all of it.
    """

    def __init__(self, *slices: Any) -> None:
        super().__init__({"op": "Slice", "slices": [_selection(one) for one in slices]})


def _selection(option: Any) -> Step:
    if option is None or option is True or option is ...:
        option = slice(None)
    if not isinstance(option, slice):
        indices = option if check.is_sequence(option) else [option]
        return {"indices": [integer("an index", index, *_INT64) for index in indices]}
    parts = {"start": option.start, "stop": option.stop, "step": 1 if option.step is None else option.step}
    return {"range": {name: at if at is None else integer(name, at, *_INT64) for name, at in parts.items()}}


class Fill(Transform):
    """Set every element to `fill_value`, which is cast to the array's type."""

    def __init__(self, fill_value: float | str | bytes) -> None:
        super().__init__({"op": "Fill", "fill_value": _element("fill_value", fill_value)})


class Relational(enum.IntEnum):
    """How `Mask` compares."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


class Mask(Transform):
    """Compare each element with `constant`, cast to the array's type, and give the answers as `dtype`."""

    def __init__(self, operator: Relational, constant: float | str | bytes, dtype: Any = bool) -> None:
        relation = check.member("operator", operator, Relational).name.lower()
        name = check.dtype_name("dtype", dtype)
        super().__init__(
            {"op": "Mask", "operator": relation, "constant": _element("constant", constant), "dtype": name}
        )


class Duplicate(Transform):
    """Make two columns of one."""

    def __init__(self) -> None:
        super().__init__({"op": "Duplicate"})


class Concatenate(Transform):
    """Join columns of one axis and one type, after the array `prepend` and before the array `append`."""

    def __init__(self, axis: int = 0, prepend: Any = None, append: Any = None) -> None:
        integer("axis", axis, -1, 0)
        given = {"prepend": prepend, "append": append}
        ends = {name: [] if end is None else check.sequence(name, end) for name, end in given.items()}
        super().__init__({"op": "Concatenate", **{name: [_element(name, one) for one in ends[name]] for name in ends}})
