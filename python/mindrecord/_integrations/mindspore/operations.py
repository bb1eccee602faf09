"""The operations of a `map`."""

from __future__ import annotations

import math
import sys
from typing import Any

import mindspore.dataset as theirs
import numpy as np

from ...dataset._foreign import as_ours, is_mindspores
from ...dataset.transforms import Concatenate, Duplicate, OneHot, PadEnd, Slice
from ...dataset.transforms._compound import Compound, Function
from ...dataset.transforms._transform import Transform
from . import options
from .corrections import Correction
from .facts import Declined

_POLICIES = ("RandAugment", "AutoAugment", "TrivialAugmentWide")


def workers_of(node: Any) -> int:
    workers: int = node.num_parallel_workers or theirs.config.get_num_parallel_workers()
    return workers


def uses_processes(node: Any) -> bool:
    """Only on Linux, where they are forked. Spawning would run a script without a `__main__` guard again."""
    return bool(node.python_multiprocessing) and sys.platform == "linux"


def _decode_as_mindspore(file: Any) -> Any:
    return theirs.vision.Decode()(np.frombuffer(file, np.uint8))


def decoding(operation: Function) -> Function:
    """Decodes as MindSpore does: to 8 bits, and with its decoder for an image that we refuse."""
    if isinstance(operation, Compound):
        return operation._with_members([decoding(member) for member in operation.transforms])
    if isinstance(operation, Transform) and operation._native and operation._steps[0]["op"] == "Decode":
        first, *rest = operation._steps
        asked = {"to_8_bits": True, **({"upright": False} if options.is_set("exact") else {})}
        Transform.__init__(operation, {**first, **asked}, *rest)
        operation._decoder = _decode_as_mindspore
    return operation


def opened(operations: list[Any]) -> list[Any]:
    """With each `Compose` replaced by its members."""
    is_compose = [type(one) is theirs.transforms.Compose for one in operations]
    return [part for one, opens in zip(operations, is_compose) for part in (opened(one.transforms) if opens else [one])]


def translate(operation: Any) -> Function:
    """Our form of an operation."""
    name = type(operation).__name__
    try:
        made = as_ours(operation)
    except TypeError:
        members = " with these members" if hasattr(operation, "parse_transforms") else ""
        raise Declined(f"mindrecord does not offer {name}{members}") from None
    return decoding(made) if is_mindspores(operation) else made


def keeps_bytes(operation: Function) -> bool:
    return isinstance(operation, (PadEnd, Slice, Duplicate, Concatenate))


def smooths(operation: Function) -> bool:
    return isinstance(operation, OneHot) and operation._steps[0]["smoothing_rate"] > 0


def _needs_more_bits(element: dict[str, Any]) -> bool:
    """Whether a number that fills an array is changed by rounding to ``float32``."""
    number = element.get("int", float(element.get("float", 0)))
    with np.errstate(over="ignore"):
        return bool(float(np.float32(number)) != number and not math.isnan(number))


def corrections_of(operation: Function) -> set[Correction]:
    """Where one of our transforms does not copy MindSpore's."""
    if isinstance(operation, Compound):
        return {correction for member in operation.transforms for correction in corrections_of(member)}
    step: dict[str, Any] = (
        operation._steps[0] if isinstance(operation, Transform) and operation._steps else {"op": None}
    )
    applies = {
        Correction.POLICY: step["op"] in _POLICIES,
        Correction.FILL: step["op"] == "RandomRotation" and step["fill_value"] != step["fill_value"][::-1],
        Correction.NORMALIZE_PAD: step["op"] == "NormalizePad" and step["is_hwc"],
        Correction.PAD_VALUE: step["op"] == "PadEnd" and _needs_more_bits(step["pad_value"] or {}),
    }
    return {correction for correction, does in applies.items() if does}
