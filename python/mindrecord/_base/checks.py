"""Argument checks. A wrong type is a ``TypeError`` and a wrong value a ``ValueError``, as in MindSpore."""

from __future__ import annotations

import numpy as np

INT32_MAX = 2**31 - 1
INT64_MAX = 2**63 - 1


def integer(name: str, value: object, least: int = 0, most: int = INT64_MAX) -> int:
    if not isinstance(value, (int, np.integer)) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be {f'at least {least}' if value < least else f'at most {most}'}, not {value}")
    return int(value)


def optional_integer(name: str, value: object, least: int = 0, most: int = INT64_MAX) -> int | None:
    return None if value is None else integer(name, value, least, most)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def names(name: str, value: object) -> list[str]:
    """One column name, or a list of different ones."""
    listed = [value] if isinstance(value, str) else value
    if not isinstance(listed, (list, tuple)) or not all(isinstance(item, str) for item in listed):
        raise TypeError(f"{name} must be a column name or a list of them, not {value!r}")
    if not listed or not all(listed) or len(set(listed)) < len(listed):
        raise ValueError(f"{name} must name at least one column, and each only once, not {value!r}")
    return list(listed)


def workers(value: object) -> int | None:
    """An upper limit on threads, so it may pass the number of cores."""
    return optional_integer("num_parallel_workers", value, 1)
