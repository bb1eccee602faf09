"""Transforms of labels and sequences."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.checks import integer
from . import _arguments as check
from ._transform import Seed, Step, Transform

__all__ = ["Concatenate", "Duplicate", "Fill", "Mask", "OneHot", "PadEnd", "Relational", "Slice", "TypeCast"]


class TypeCast(Transform):
    """Converts an array to another type. Floats are truncated towards zero, and integers that do not fit wrap around.

    Args:
        data_type: A MindSpore or NumPy dtype, or its name, such as `"float32"`.
    """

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
    """Converts integer labels to one-hot vectors.

    The result has the labels' type, or `float64` with smoothing.

    Args:
        num_classes: The length of each vector. Labels must be from 0 to `num_classes - 1`.
        smoothing_rate: The share of the probability, from 0 to 1, that is spread evenly over all classes.
    """

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        classes = check.length("num_classes", num_classes)
        rate = check.number("smoothing_rate", smoothing_rate)
        super().__init__({"op": "OneHot", "num_classes": classes, "smoothing_rate": rate})


class PadEnd(Transform):
    """Pads an array at the end of each axis to a given shape, and truncates an axis that is longer.

    Args:
        pad_shape: The length of each axis. `None` leaves an axis as it is.
        pad_value: The value to pad with. By default 0, or an empty string. An integer array must be able to hold it.
    """

    def __init__(self, pad_shape: Sequence[int | None], pad_value: float | str | bytes | None = None) -> None:
        lengths = check.sequence("pad_shape", pad_shape)
        shape = [None if length is None else check.length("pad_shape", length) for length in lengths]
        super().__init__(
            {
                "op": "PadEnd",
                "pad_shape": shape,
                "pad_value": None if pad_value is None else check.element("pad_value", pad_value),
            }
        )


class Slice(Transform):
    """Selects part of an array. Unlike NumPy's indexing, it never removes an axis.

    Args:
        *slices: One selection for each of the leading axes: an index, a list of indices or a `slice`. `None`, `True` or
            `...` keeps the whole axis.
    """

    def __init__(self, *slices: Any) -> None:
        super().__init__({"op": "Slice", "slices": [_selection(one) for one in slices]})


def _selection(option: Any) -> Step:
    if option is None or option is True or option is ...:
        option = slice(None)
    if not isinstance(option, slice):
        indices = option if check.is_sequence(option) else [option]
        return {"indices": [integer("an index", index, *check.INT64_RANGE) for index in indices]}
    parts = {"start": option.start, "stop": option.stop, "step": 1 if option.step is None else option.step}
    return {"range": {name: at if at is None else integer(name, at, *check.INT64_RANGE) for name, at in parts.items()}}


class Fill(Transform):
    """Replaces every element of an array with one value.

    Args:
        fill_value: The value, which is cast to the array's type.
    """

    def __init__(self, fill_value: float | str | bytes) -> None:
        super().__init__({"op": "Fill", "fill_value": check.element("fill_value", fill_value)})


class Relational(enum.IntEnum):
    """The comparison that `Mask` makes: `==`, `!=`, `>`, `>=`, `<` or `<=`."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


class Mask(Transform):
    """Compares every element of an array with a constant, and gives the results as an array of the same shape.

    Args:
        operator: The comparison, such as `Relational.NE`.
        constant: The right-hand side, which is cast to the array's type.
        dtype: The type of the result.
    """

    def __init__(self, operator: Relational, constant: float | str | bytes, dtype: Any = bool) -> None:
        relation = check.member("operator", operator, Relational).name.lower()
        name = check.dtype_name("dtype", dtype)
        super().__init__(
            {"op": "Mask", "operator": relation, "constant": check.element("constant", constant), "dtype": name}
        )


class Duplicate(Transform):
    """Copies one column into two. Give `map` two `output_columns` for them."""

    def __init__(self) -> None:
        super().__init__({"op": "Duplicate"})


class Concatenate(Transform):
    """Joins one or more columns end to end into one. They must have one axis, and the same type.

    Args:
        axis: 0 or -1, which both mean the only axis.
        prepend: An array to put before them.
        append: An array to put after them.
    """

    def __init__(self, axis: int = 0, prepend: Any = None, append: Any = None) -> None:
        integer("axis", axis, -1, 0)
        given = {"prepend": prepend, "append": append}
        ends = {name: [] if end is None else check.sequence(name, end) for name, end in given.items()}
        super().__init__(
            {"op": "Concatenate", **{name: [check.element(name, one) for one in ends[name]] for name in ends}}
        )
