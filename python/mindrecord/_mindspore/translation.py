"""Decides who runs each node of one of MindSpore's trees, and puts bridges in the place of what we run."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine import datasets

from ..dataset import Dataset, config
from ..dataset._bridge import Bridge
from ..dataset._foreign import as_ours
from ..dataset.transforms._transform import Transform
from . import operations, options, sources, steps  # noqa: F401, importing registers the rules
from .facts import BYTES, Declined, Place, Translated
from .registry import rule_for


@dataclasses.dataclass
class Part:
    """A node, with our form of all up to it, or the reason why there is none."""

    node: Any
    inputs: list[Part]
    ours: Translated | None
    reason: str = ""
    is_served: bool = False
    # For the second half of a `map` that was split: the whole one.
    unsplit: Any = None

    @property
    def dataset(self) -> Dataset:
        assert self.ours is not None
        return self.ours.dataset

    @property
    def is_queue(self) -> bool:
        return isinstance(self.node, datasets.TransferDataset)

    @property
    def name(self) -> str:
        names = (_name(one) for one in operations.opened(getattr(self.node, "operations", [])))
        return f"{type(self.node).__name__}({', '.join(names)})".removesuffix("()")

    def served(self) -> Part:
        self.is_served = True
        for one in self.inputs:
            one.served()
        return self


def _name(operation: Any) -> str:
    operation = getattr(operation, "transform", operation) if type(operation).__name__ == "FuncWrapper" else operation
    return str(getattr(operation, "__name__", type(operation).__name__))


def translate(dataset: Any) -> Part:
    config._settings["prefetch_size"] = theirs.config.get_prefetch_size()
    return _part(dataset, Place(False, bool(dataset.get_init_step())))


def _part(node: Any, place: Place) -> Part:
    cuts = isinstance(node, datasets.ZipDataset) or (isinstance(node, datasets.RepeatDataset) and node.count == -1)
    inputs = [_part(child, place._replace(is_cut=place.is_cut or cuts)) for child in node.children]
    part = _attempt(node, inputs, place)
    if part.ours is None and type(node) is datasets.MapDataset and inputs[0].ours is not None:
        return _split(part, place)
    return part


def _attempt(node: Any, inputs: list[Part], place: Place) -> Part:
    try:
        if isinstance(node, datasets.TransferDataset):
            raise Declined("the device queue is its own")
        if theirs.config.get_debug_mode():
            raise Declined("its debug mode is on")
        rule = rule_for(node)
        translated = [one.ours for one in inputs if one.ours is not None]
        if len(translated) < len(inputs):
            raise Declined("it runs an earlier step")
        made = rule(node, translated, place)
        made.dataset.get_col_names()
        return Part(node, inputs, made)
    except Declined as reason:
        return Part(node, inputs, None, str(reason))
    # If the pipeline is wrong, MindSpore will say so in its own words.
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        return Part(node, inputs, None, f"mindrecord says: {error}")


def _gives_one_array(operation: Any) -> bool:
    try:
        made = as_ours(operation)
    except (TypeError, ValueError):
        return False
    return isinstance(made, Transform) and made._spec() is not None


def _with(node: Any, **changes: Any) -> Any:
    other = copy.copy(node)
    vars(other).update(changes)
    return other


def _split(whole: Part, place: Place) -> Part:
    """Gives us as many of a map's first operations as we can run."""
    node = whole.node
    listed = operations.opened(whole.node.operations)
    most = next((at for at, one in enumerate(listed) if not _gives_one_array(one)), len(listed) - 1)
    for count in range(most if len(node.input_columns) <= 1 else 0, 0, -1):
        first = _attempt(_with(node, operations=listed[:count], output_columns=node.input_columns), whole.inputs, place)
        if first.ours is not None:
            return Part(_with(node, operations=listed[count:]), [first], None, whole.reason, unsplit=node)
    return whole


def bridged(part: Part) -> Any:
    """The tree for MindSpore's engine. The parts that we run in it are marked."""
    if isinstance(part.node, Bridge):
        return part.served().node
    if part.ours is not None:
        if BYTES in part.ours.holds.values():
            part.reason = "raw bytes cannot pass into its engine unchanged"
        elif part.ours.pays or options.is_set("strict"):
            return Bridge(part.served().dataset._node, part.node, allows_bytes=True)
        else:
            part.reason = "handing it such small items would cost more than it saves"
    children = [bridged(one) for one in part.inputs]
    if part.unsplit is not None and not part.inputs[0].is_served:
        return _with(part.unsplit, children=children[0].children)
    return (
        part.node
        if all(new is old for new, old in zip(children, part.node.children))
        else _with(part.node, children=children)
    )
