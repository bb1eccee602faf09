"""What all transforms share: their native steps, calling them at once, and the random stream of such calls."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any, Union

import numpy as np

from ... import _native
from .._runtime.seeds import stream

Step = dict[str, Any]
Seed = Union[int, _native.WorkerDraws]
# What a step has beside the parameters that decide where pixels go.
_NO_GEOMETRY = ("op", "interpolation", "resample", "fill_value", "padding_mode")


def is_pil(value: object) -> bool:
    """Whether this is a PIL image. Nothing is one unless somebody has imported Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def flatten(operations: Iterable[Callable[..., Any]]) -> list[Callable[..., Any]]:
    """The operations as `map` runs them, with every `Compose` opened."""
    return [part for one in operations for part in (one._parts() if isinstance(one, Transform) else [one])]


class Transform:
    """The base class of all transforms. Pass one to `Dataset.map`, or call it on an array."""

    # For one that starts by decoding: a function that decodes what it cannot.
    _decoder: Callable[[Any], Any] | None = None

    def __init__(self, *steps: Step, native: bool = True) -> None:
        self._steps = list(steps)
        self._native = native
        self._chain = _native.Chain(json.dumps(steps))

    def _spec(self) -> list[Step] | None:
        """The steps for the engine, or None if this is no native transform of one column."""
        return self._steps if self._native and self._chain.outputs is None else None

    def _parts(self) -> list[Callable[..., Any]]:
        """What `map` runs for this."""
        return [self]

    def _geometry(self) -> list[str]:
        """The transforms in it that move pixels, each as its name and the parameters that decide where to."""
        return []

    def _random_geometry(self) -> list[str]:
        """Those of `_geometry` whose outcome is drawn. An image and its mask must get the same draws for these."""
        return []

    def __call__(self, *inputs: Any) -> Any:
        """Applies the transform now. Given several images, it makes the same random choices for each."""
        if not inputs:
            raise TypeError(f"{type(self).__name__} needs an input")
        return self._call_with(stream().getrandbits(64) if self._chain.is_random else 0, inputs)

    def _call_with(self, seed: Seed, inputs: tuple[Any, ...]) -> Any:
        if self._chain.outputs is None:
            # A worker's generators move on once, however many inputs there are.
            seeds = [seed if isinstance(seed, int) else seed.copy() for _ in inputs[1:]]
            outputs = tuple(map(self._apply, inputs, [*seeds, seed]))
        else:
            outputs = tuple(self._chain.apply([self._array(value) for value in inputs], seed))
        return outputs[0] if len(outputs) == 1 else outputs

    def _apply(self, value: Any, seed: Seed) -> Any:
        return self._chain.apply([self._array(value)], seed)[0]

    def _array(self, value: object) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in "biufSU":
            raise TypeError(f"{type(self).__name__} needs numbers or strings, but got {type(value).__name__}")
        return array

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_chain"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _chain=_native.Chain(json.dumps(state["_steps"])))

    def __repr__(self) -> str:
        settings = (f"{name}={value!r}" for step in self._steps for name, value in step.items() if name != "op")
        return f"{type(self).__name__}({', '.join(settings)})"


def _size_of(image: Any) -> tuple[int, ...]:
    if is_pil(image):
        return (image.height, image.width)
    shape: tuple[int, ...] = np.shape(image)
    return shape if len(shape) < 3 else shape[-3:-1]


class Geometric(Transform):
    """A transform that moves pixels. Images that it is given together must have the same size."""

    def _geometry(self) -> list[str]:
        step = self._steps[-1]
        settings = (f"{name}={value}" for name, value in step.items() if name not in _NO_GEOMETRY)
        return [f"{step['op']}({', '.join(settings)})"]

    def _random_geometry(self) -> list[str]:
        is_drawn = self._chain.is_random and self._steps[-1].get("prob") not in (0, 1)
        return self._geometry() if is_drawn else []

    def _call_with(self, seed: Seed, inputs: tuple[Any, ...]) -> Any:
        if len(inputs) > 1:
            self._check_alike(inputs)
        return super()._call_with(seed, inputs)

    def _check_alike(self, images: tuple[Any, ...]) -> None:
        name = type(self).__name__
        sizes = [_size_of(image) for image in images]
        if len(set(sizes)) > 1:
            raise RuntimeError(
                f"{name} moves the pixels of images that lie on one another, but got the sizes {sizes}. Give it only "
                "images and masks of one size, and move boxes or points in a function of your own"
            )
        if len(set(map(is_pil, images))) > 1:
            raise RuntimeError(f"{name} would move a PIL image and an array differently; make both arrays, or both PIL")
