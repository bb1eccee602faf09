"""Transforms of any array."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.checks import INT64_MAX, integer
from .._advice import not_offered
from . import _arguments as check
from ._transform import Step, Transform, flatten, is_pil

__all__ = ["Compose", "OneHot", "PadEnd", "Slice", "TypeCast"]

_INT64 = (-INT64_MAX - 1, INT64_MAX)


class Compose(Transform):
    """Run transforms and functions in turn. A function that returns a tuple passes on several arguments."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = check.sequence("transforms", transforms)
        if not self.transforms:
            raise ValueError("transforms must not be empty")
        for one in self.transforms:
            if isinstance(one, type) and issubclass(one, Transform):
                raise ValueError(f"transforms holds the class {one.__name__}; write {one.__name__}(...)")
            if not callable(one):
                raise TypeError(f"transforms must hold transforms and functions, not {one!r}")
        specs = [one._spec() if isinstance(one, Transform) else None for one in self.transforms]
        super().__init__(*(step for spec in specs for step in spec or []), native=None not in specs)

    def _parts(self) -> list[Callable[..., Any]]:
        return flatten(self.transforms)

    def __call__(self, *inputs: Any) -> Any:
        """Transform at once."""
        if self._native and not any(map(is_pil, inputs)):
            return super().__call__(*inputs)
        for transform in self.transforms:
            result = transform(*inputs)
            inputs = result if isinstance(result, tuple) else (result,)
        return result

    def __repr__(self) -> str:
        return f"Compose({self.transforms!r})"


class TypeCast(Transform):
    """Convert to a MindSpore dtype, a NumPy dtype or the type so named. Floats truncate and integers wrap."""

    def __init__(self, data_type: Any) -> None:
        name = check.dtype_name("data_type", data_type)
        if name == "str":
            super().__init__(native=False)
        else:
            super().__init__({"op": "TypeCast", "data_type": name})

    def _apply(self, value: Any, seed: int) -> Any:
        if not self._native and np.asarray(value).dtype.kind != "U":
            raise RuntimeError(f"TypeCast: only strings can be cast to strings, not {np.asarray(value).dtype}")
        return super()._apply(value, seed)


class OneHot(Transform):
    """Turn each integer label into a row of `num_classes` values, of the label's type or, if smoothed, float64."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        classes, rate = check.length("num_classes", num_classes), check.number("smoothing_rate", smoothing_rate)
        super().__init__({"op": "OneHot", "num_classes": classes, "smoothing_rate": rate})


class PadEnd(Transform):
    """Pad or cut each axis at its end to `pad_shape`, where None keeps an axis. Pads with 0 or "" by default."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: float | str | bytes | None = None) -> None:
        lengths = check.sequence("pad_shape", pad_shape)
        shape = [None if length is None else check.length("pad_shape", length) for length in lengths]
        super().__init__({"op": "PadEnd", "pad_shape": shape, "pad_value": _pad_value(pad_value)})


def _pad_value(value: object) -> Step | None:
    if value is None:
        return None
    if isinstance(value, (numbers.Integral, np.bool_)):
        return {"int": integer("pad_value", int(value), *_INT64)}
    if isinstance(value, numbers.Real):
        return {"float": repr(float(value))}
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, bytes):
        return {"bytes": list(value)}
    raise TypeError(f"pad_value must be a number, a str or bytes, not {value!r}")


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


def __getattr__(name: str) -> Any:
    raise not_offered(__name__, name)
