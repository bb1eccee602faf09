"""The operations of a `map`."""

from __future__ import annotations

from typing import Any

import mindspore.dataset as theirs
import numpy as np

from ..dataset._foreign import as_ours, is_mindspores
from ..dataset.transforms._compound import Compound, Function
from ..dataset.transforms._transform import Transform
from .facts import PIXELS, Declined, differs

_DECODERS = ("Decode", "RandomCropDecodeResize")
# What keeps its input's type, and what gives MindSpore's very bits only for uint8.
_KEEP_TYPE = {
    *("Resize", "CenterCrop", "Crop", "Pad", "HorizontalFlip", "VerticalFlip", "Invert", "Equalize", "AutoContrast"),
    *("ConvertColor", "GaussianBlur", "ToPIL", "PadEnd", "Slice", "Duplicate", "Concatenate"),
}
_NEED_PIXELS = ("Resize", "ConvertColor", "GaussianBlur")


def workers_of(node: Any) -> int:
    workers: int = node.num_parallel_workers or theirs.config.get_num_parallel_workers()
    return workers


def _decode_as_mindspore(file: Any) -> Any:
    return theirs.vision.Decode()(np.frombuffer(file, np.uint8))


def decoding(operation: Function) -> Function:
    """Has MindSpore decode an image that we refuse."""
    if isinstance(operation, Compound):
        return operation._with_members([decoding(member) for member in operation.transforms])
    if isinstance(operation, Transform) and operation._native and type(operation).__name__ in _DECODERS:
        operation._decoder = _decode_as_mindspore
    return operation


def opened(operations: list[Any]) -> list[Any]:
    """With each `Compose` replaced by its members."""
    is_compose = [type(one) is theirs.transforms.Compose for one in operations]
    return [part for one, opens in zip(operations, is_compose) for part in (opened(one.transforms) if opens else [one])]


def translate(operation: Any, holds: str | None) -> tuple[Function, str | None]:
    """Our form of an operation on a column that `holds` this, and what it then holds."""
    name = type(operation).__name__
    try:
        made = as_ours(operation)
    except TypeError:
        raise Declined(
            f"mindrecord does not offer {name}"
            + (" with these members" if hasattr(operation, "parse_transforms") else "")
        ) from None
    if not (is_mindspores(operation) and isinstance(made, Transform)):
        return made, None
    step = made._steps[0] if made._steps else {}
    differs(made._chain.is_random, f"the draws of {name}")
    is_rounded = step.get("interpolation") == "cubic" or (name in _NEED_PIXELS and holds != PIXELS)
    is_corrected = (
        (name == "NormalizePad" and step["is_hwc"])
        or step.get("smoothing_rate")
        or "float" in (step.get("pad_value") or {})
    )
    differs(is_rounded or is_corrected, f"some values of {name}")
    if name in _DECODERS:
        return decoding(made), PIXELS
    return decoding(made), holds if name in _KEEP_TYPE else None
