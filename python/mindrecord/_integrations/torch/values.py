"""A pipeline's values as PyTorch takes them."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.utils.data._utils.collate import default_collate_fn_map


class Strings(np.ndarray):
    """An array of strings or bytes. The default collate, which refuses plain ones, makes a list of their values."""


def _plain(array: np.ndarray[Any, Any]) -> Any:
    if array.dtype.kind == "S" and array.size == 1 and array.ndim <= 1:
        return array.tobytes()  # `item` would drop its trailing zeros.
    return array.item() if array.ndim == 0 else [_plain(array[index, ...]) for index in range(len(array))]


def _collate(batch: list[Strings], **_: object) -> list[Any]:
    return [_plain(array) for array in batch]


# This is how the documentation of `default_collate` says to extend it.
default_collate_fn_map[Strings] = _collate


def for_torch(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return torch.from_numpy(value) if value.dtype.kind in "biuf" else value.view(Strings)
