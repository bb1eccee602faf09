"""Python functions and random transforms, run as MindSpore's workers run them.

MindSpore deals a step's rows to its workers in turn, and each worker has generators of its own that live on through the
epochs. Our engine can deal rows in the same way, and these wrappers keep each worker's generators.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import mindspore.dataset as theirs
import numpy as np

from ..._base.text import function_name
from ..._native import WorkerDraws
from ...dataset._arguments.functions import Function
from ...dataset._runtime import seeds
from ...dataset._spec import Dealing
from ...dataset.transforms._transform import Transform, is_pil
from .facts import Place, chosen_seed

_seeded_processes: set[int] = set()


def dealing(place: Place, workers: int, forks: bool, draws_in_order: bool) -> Dealing | None:
    """The `Dealing` that reproduces MindSpore's random numbers in a step, or `None` if those differ between runs.

    `draws_in_order` matters for a step on threads. It says that the step has a built-in random transform, or calls
    Python on only one thread.
    """
    is_seeded = chosen_seed() is not None
    # Without a seed, a worker process goes on from NumPy's generator as it was at the fork.
    is_numpy_seeded = getattr(np.random.mtrand._rand._bit_generator, "_seed_seq", True) is None
    is_repeatable = (is_seeded or is_numpy_seeded) if forks else (is_seeded and draws_in_order)
    return Dealing(workers, theirs.config.get_seed(), place.makes_skipped) if is_repeatable else None


class InWorker:
    """Calls functions in turn. A worker process is first seeded, as MindSpore seeds its own."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._seed = chosen_seed()
        self._parent = os.getpid()
        self.__name__ = ", ".join(map(function_name, functions))

    def __call__(self, *values: Any) -> Any:
        if self._seed is not None and (process := os.getpid()) != self._parent and process not in _seeded_processes:
            _seeded_processes.add(process)
            theirs.config.set_seed((self._seed + (seeds.dealt_worker() or 0)) % 2**32)
        result: Any = values
        for function in self._functions:
            result = function(*(result if isinstance(result, tuple) else (result,)))
        return result


class Native:
    """One of our transforms among Python functions, in the place of one that MindSpore runs natively."""

    def __init__(self, ours: Transform, on_pil: Function | None) -> None:
        self._ours = ours
        # MindSpore makes an array of a PIL image, except in a worker process.
        self._on_pil = on_pil
        self._seed = chosen_seed()
        self._draws: dict[int, WorkerDraws] = {}
        self.__name__ = type(ours).__name__

    def __call__(self, *values: Any) -> Any:
        if self._on_pil is not None and len(values) == 1 and is_pil(values[0]):
            return self._on_pil(values[0])
        arrays = tuple(np.asarray(value) if is_pil(value) else value for value in values)
        worker = seeds.dealt_worker()
        if self._seed is None or worker is None or not self._ours._chain.is_random:
            return self._ours(*arrays)
        if worker not in self._draws:
            self._draws[worker] = WorkerDraws(self._seed, worker)
        return self._ours._call_with(self._draws[worker], arrays)
