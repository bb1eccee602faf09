"""MindSpore's transforms, rebuilt as ours. Called as functions, its random ones give every row the same draw."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from . import transforms, vision
from .transforms._compound import Compound, Function
from .transforms._transform import Transform

# What MindSpore keeps beside a transform's arguments.
_BOOKKEEPING = {
    "implementation",
    "device_target",
    "random",
    "transforms",
    "output_type",
    "c_size",
    "c_center",
    "slice_input_",
}


# Where an argument is kept under another name or in another form: the attribute, and how to read it.
_KEPT_AS: dict[tuple[str, str], tuple[str, Callable[[Any], Any]]] = {
    ("Resize", "size"): ("py_size", lambda size: size),
    ("RandomRotation", "center"): ("py_center", lambda center: center),
    ("CutMixBatch", "image_batch_format"): ("image_batch_format", vision.ImageBatchFormat),
    ("PadEnd", "pad_shape"): ("pad_shape", lambda shape: [None if axis < 0 else axis for axis in shape.as_list()]),
    # MindSpore keeps the slices in C++, where we cannot read them, so `mindrecord run` records them.
    ("Slice", "slices"): ("noted_slices", list),
}


def is_mindspores(operation: object) -> bool:
    """Whether it is one of MindSpore's transforms, or derives from one."""
    bases = ("TensorOperation", "PyTensorOperation")
    return any(one.__name__ in bases and one.__module__.startswith("mindspore.") for one in type(operation).__mro__)


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if hasattr(value, "as_array"):
        array = value.as_array()
        return array if array.ndim else array.item()
    return as_ours(value) if callable(value) and type(value).__name__ != "DataType" else value


@functools.cache
def _counterpart(module: str, name: str) -> tuple[type[Transform], list[str]] | None:
    """Our class, and its arguments that MindSpore has too."""
    homes = {"mindspore.dataset.vision.transforms": vision, "mindspore.dataset.transforms.transforms": transforms}
    ours = getattr(homes.get(module), name, None)
    if ours is None:
        return None
    return ours, [name for name, one in inspect.signature(ours).parameters.items() if one.kind != one.KEYWORD_ONLY]


def as_ours(operation: Function) -> Function:
    """The operation with each of MindSpore's transforms in it rebuilt. Raises `TypeError` for one that we lack."""
    if type(operation).__name__ == "FuncWrapper" and type(operation).__module__.startswith("mindspore."):
        return as_ours(vars(operation)["transform"])
    if isinstance(operation, Compound):
        members = [as_ours(member) for member in operation.transforms]
        same = all(new is old for new, old in zip(members, operation.transforms))
        return operation if same else operation._with_members(members)
    if not is_mindspores(operation):
        return operation
    name = type(operation).__name__
    kept = vars(operation)
    counterpart = _counterpart(type(operation).__module__, name)
    ours, parameters = counterpart or (None, [])
    places = [_KEPT_AS.get((name, parameter), (parameter, _plain)) for parameter in parameters]
    attributes = {attribute for attribute, _ in places}
    if (
        ours is None
        or not attributes <= set(kept) <= attributes | _BOOKKEEPING
        or kept.get("device_target") == "Ascend"
    ):
        raise TypeError(
            f"{name} is a transform of MindSpore's that mindrecord cannot rebuild; use mindrecord's if there is one. "
            "If it draws nothing at random, a function of your own may call it"
        )
    arguments = [read(kept[attribute]) for attribute, read in places]
    return ours(*(arguments[0] if name == "Slice" else arguments))
