"""MindSpore's random transforms, when a script's own function calls them for a row.

Under a seed, each such call starts its generator afresh, so every row gets the same draws. Here each call starts afresh
from a seed of the row's. Two calls for one row, as for an image and its mask, thus still draw alike.
"""

from __future__ import annotations

import weakref
from typing import Any, Callable

import numpy as np
from mindspore.dataset.transforms.py_transforms_util import Implementation

from ...dataset._foreign import as_ours
from ...dataset._runtime import seeds
from ...dataset.transforms._transform import Transform
from . import operations
from .corrections import Correction
from .facts import chosen_seed

# Ours for each of MindSpore's transforms that draws natively, with the attributes that it was made from.
_counterparts: weakref.WeakKeyDictionary[Any, tuple[str, Transform | None]] = weakref.WeakKeyDictionary()


def _counterpart(theirs: Any) -> Transform | None:
    # Scripts change a transform's strength between epochs.
    attributes = repr(vars(theirs))
    if _counterparts.get(theirs, ("", None))[0] != attributes:
        try:
            made = as_ours(theirs)
        except (TypeError, ValueError):
            made = None
        is_drawn = isinstance(made, Transform) and made._native and made._chain.is_random
        _counterparts[theirs] = (attributes, operations.decoding(made) if is_drawn else None)  # type: ignore[arg-type, assignment]
    return _counterparts[theirs][1]


def call(method: Callable[..., Any], theirs: Any, *inputs: Any) -> Any:
    """Takes the place of a transform's `__call__`."""
    row_seed = seeds._row.seed
    is_native = theirs.implementation != Implementation.PY and all(isinstance(one, np.ndarray) for one in inputs)
    if row_seed is None or not is_native or chosen_seed() is None or (ours := _counterpart(theirs)) is None:
        return method(theirs, *inputs)
    try:
        # A script may set a seed of its own for each row.
        outputs = ours._call_with(hash((row_seed, chosen_seed())) % 2**64, inputs)
    except RuntimeError:
        return method(theirs, *inputs)
    for correction in (Correction.ONE_DRAW, *operations.corrections_of(ours)):
        correction.tell()
    return outputs
