"""Sizes, checked as MindSpore's writer checks its arguments."""

from __future__ import annotations

import numpy as np

from .. import _native
from ..common.exceptions import ParamValueError


def is_int(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def byte_size(value: int | str) -> int:
    """A number of bytes, given as such or as text like ``"1GB"``."""
    try:
        if isinstance(value, str):
            return _native.parse_size(value)
    except ValueError as error:
        raise ParamValueError(str(error)) from None
    if not is_int(value) or not 0 < value < 2**63:
        raise ParamValueError(f'a size is a number of bytes above 0 or a text such as "1GB", not {value!r}')
    return int(value)
