"""Conversions of unusual values, which the extension hands back to Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _as_array(value: Any) -> NDArray[Any]:
    """A plain array in row-major, native order."""
    if hasattr(value, "asnumpy"):
        value = value.asnumpy()
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise ValueError("the array has masked elements, which the format cannot hold; fill them")
    array = np.asarray(value)
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def as_field_value(value: Any) -> Any:
    """An equal ``bool``, ``int``, ``float``, ``str``, ``bytes`` or plain array. Raises with the reason if none is."""
    if value is None:
        raise ValueError("the value is None, and the format has no empty values; give one that stands for none")
    if isinstance(value, str):
        try:
            return str.encode(value).decode()
        except UnicodeEncodeError as error:
            raise ValueError(f"the string is not valid Unicode ({error.reason}); store it as bytes") from None
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(memoryview(value))
    if isinstance(value, (int, np.integer)) and not isinstance(value, np.timedelta64):
        number = int(value)
        if -(2**63) <= number < 2**63:
            return number
        if abs(number) < 2**1023 and float(number) == number:
            return float(number)
        raise ValueError("the integer does not fit 64 bits; store it as a string")
    array = _as_array(value)
    if array.dtype.kind == "S" and array.size == 1:
        return array.tobytes()
    if array.dtype.kind == "U" and array.ndim == 0:
        return as_field_value(array.item())
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        kind = f"an array of {array.dtype}" if isinstance(value, np.ndarray) else f"this {type(value).__name__}"
        raise ValueError(f"{kind} cannot be stored; give a number, a string, bytes or an array of numbers")
    # NumPy makes floats of a list that mixes them with integers, or has integers of both signs beyond 63 bits.
    if isinstance(value, (list, tuple)) and array.dtype.kind == "f" and np.any(np.abs(array) >= 2**53):
        given = np.asarray(value, object).ravel()
        if any(int(a) != b for a, b in zip(given, array.ravel().tolist()) if isinstance(a, (int, np.integer))):
            raise ValueError("no one type holds all of the list's numbers exactly; give a NumPy array")
    return array.item() if array.ndim == 0 else array


def as_tensor(value: Any) -> Any:
    """What a mapped function or a generator gave, as an array."""
    if value is None:
        raise ValueError("a value is None; return an array, a number, a string or bytes for each column")
    return _as_array(value)


class WholeBatch(dict[Any, Any]):
    """A dictionary that a function has made for a whole batch, and that is not collated again."""


def by_key(dicts: Sequence[dict[Any, Any]]) -> dict[Any, list[Any]]:
    if any(other.keys() != dicts[0].keys() for other in dicts):
        raise RuntimeError("the dictionaries of a batch have different keys")
    return {key: [other[key] for other in dicts] for key in dicts[0]}


def _stacked(values: list[Any]) -> Any:
    """One array, or else the list: of arrays that differ in shape, say, or of bytes, whose last zeros it would drop."""
    try:
        array = np.array(values)
    except ValueError:
        return values
    is_text = array.dtype.kind == "U" and all(np.asarray(value).dtype.kind == "U" for value in values)
    return array if array.dtype.kind in "biuf" or is_text else values


def collate(dicts: list[dict[Any, Any]], shape: Sequence[int]) -> dict[Any, Any]:
    """A batch of dictionaries, as one dictionary of arrays."""
    if len(shape) > 1:
        step = len(dicts) // shape[0]
        dicts = [collate(dicts[start : start + step], shape[1:]) for start in range(0, len(dicts), step)]
    if isinstance(dicts[0], WholeBatch):
        return dict(dicts[0])
    return {key: _stacked(values) for key, values in by_key(dicts).items()}
