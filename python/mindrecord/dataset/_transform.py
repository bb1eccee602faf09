"""What all transforms share: their native steps, calling them at once, and the random stream of such calls."""

from __future__ import annotations

import functools
import json
import random
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mindrecord import _native

from . import config

Step = dict[str, Any]


class _Row(threading.local):
    seed: int | None = None
    stream: random.Random | None = None


_row = _Row()
# It has no state for a forked process to share.
_unseeded = random.SystemRandom()


def row_seed(seed: int | None) -> None:
    """Make this thread's calls of random transforms draw from a stream with this seed, or with None stop that."""
    _row.seed, _row.stream = seed, None


@functools.lru_cache(maxsize=1)
def _configured_stream(seed: int, _times_set: int) -> random.Random:
    """Starts again whenever the seed is set, even to the same value."""
    return random.Random(seed)


def _stream() -> random.Random:
    if _row.seed is None:
        seed = config._chosen_seed()
        return _unseeded if seed is None else _configured_stream(seed, config._times_seeded)
    if _row.stream is None:
        _row.stream = random.Random(_row.seed)
    return _row.stream


def is_pil(value: object) -> bool:
    """Whether this is a PIL image. Nothing is one unless somebody has imported Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def not_offered(module: str, name: str) -> AttributeError:
    """The error for a name that `module` lacks."""
    message = f"module {module!r} has no attribute {name!r}"
    if name[:1].isupper():
        message += ": mindrecord does not offer it. Any Python function can go in map() in its place."
    return AttributeError(message)


def flatten(operations: Iterable[Callable[..., Any]]) -> list[Callable[..., Any]]:
    """The operations as `map` runs them, with every `Compose` opened."""
    return [part for one in operations for part in (one._parts() if isinstance(one, Transform) else [one])]


class Transform:
    """The base of all transforms. Give one to `map`, or call it on an array."""

    def __init__(self, *steps: Step, native: bool = True) -> None:
        self._steps = list(steps)
        self._native = native
        self._random = any(step["op"].startswith("Random") for step in steps)
        self._chain = _native.Chain(json.dumps(steps))

    def _spec(self) -> list[Step] | None:
        """The steps for the engine, or None if this has to run in Python."""
        return self._steps if self._native else None

    def _parts(self) -> list[Callable[..., Any]]:
        """What `map` runs for this."""
        return [self]

    def __call__(self, *inputs: Any) -> Any:
        """Transform at once. Several inputs give a tuple, and get the same random draws."""
        if not inputs:
            raise TypeError(f"{type(self).__name__} needs an input")
        seed = _stream().getrandbits(64) if self._random else 0
        outputs = tuple(self._apply(value, seed) for value in inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _apply(self, value: Any, seed: int) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in "biufSU":
            raise TypeError(f"{type(self).__name__} needs numbers or strings, but got {type(value).__name__}")
        return self._chain.apply(array, seed)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_chain"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _chain=_native.Chain(json.dumps(state["_steps"])))

    def __repr__(self) -> str:
        settings = (f"{name}={value!r}" for step in self._steps for name, value in step.items() if name != "op")
        return f"{type(self).__name__}({', '.join(settings)})"
