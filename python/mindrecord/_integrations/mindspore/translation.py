"""Decides who runs each node of one of MindSpore's trees, and puts bridges in the place of what we run."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine import datasets

from ...dataset import Dataset, config
from ...dataset._bridge import Bridge
from ...dataset._foreign import as_ours
from ...dataset.transforms._transform import Transform
from . import costs, maps, operations, settings, sources, steps  # noqa: F401, importing registers the rules
from .facts import Declined, Place, Translated, chosen_seed
from .holdout import holdout_of
from .registry import rule_for

_PASS_SKIPS_ON = (
    datasets.TransferDataset,
    datasets.BatchDataset,
    datasets.PaddedBatchDataset,
    datasets.MapDataset,
    datasets.ProjectDataset,
    datasets.RenameDataset,
)


@dataclasses.dataclass
class Assignment:
    """One of MindSpore's nodes, with our translation of the pipeline up to it, or the reason why there is none."""

    node: Any
    inputs: list[Assignment]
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

    def all(self) -> Iterator[Assignment]:
        yield self
        for one in self.inputs:
            yield from one.all()

    def served(self) -> Assignment:
        self.is_served = True
        for one in self.inputs:
            one.served()
        return self


def _name(operation: Any) -> str:
    operation = getattr(operation, "transform", operation) if type(operation).__name__ == "FuncWrapper" else operation
    return str(getattr(operation, "__name__", type(operation).__name__))


def translate(dataset: Any) -> Assignment:
    config._settings["prefetch_size"] = theirs.config.get_prefetch_size()
    return _assign(dataset, Place(False, bool(dataset.get_init_step()), False))


def prepare_to_resume(dataset: Any) -> None:
    """Turns MindSpore's fast recovery off where MindSpore itself would.

    It resumes a pipeline with a shuffle by replaying it from the first epoch, and from then on does so for every
    pipeline. Our engine could seek instead, but that would change the random numbers that later steps draw.
    """
    everything = list(translate(dataset).all())
    shuffles = any(isinstance(one.node, datasets.ShuffleDataset) for one in everything)
    may_draw = any(one.dataset._node.is_dealt() if one.ours else not one.is_queue for one in everything)
    if shuffles and may_draw and chosen_seed() is not None:
        theirs.config.set_fast_recovery(False)


def _assign(node: Any, place: Place) -> Assignment:
    cuts = isinstance(node, (datasets.ZipDataset, datasets.TakeDataset))
    makes_skipped = place.makes_skipped or not isinstance(node, _PASS_SKIPS_ON)
    before = place._replace(is_cut=place.is_cut or cuts, makes_skipped=makes_skipped)
    if (holdout := holdout_of(node)) is not None:
        whole = _assign(holdout.whole, before)
        with contextlib.suppress(Declined):
            if whole.ours is not None:
                return Assignment(node, [whole], holdout.translate(whole.ours))
    inputs = [_assign(child, before) for child in node.children]
    step = _attempt(node, inputs, place)
    if step.ours is None and type(node) is datasets.MapDataset and inputs[0].ours is not None:
        return _split(step, place)
    return step


def _attempt(node: Any, inputs: list[Assignment], place: Place) -> Assignment:
    try:
        if isinstance(node, datasets.TransferDataset):
            raise Declined("the device queue is its own")
        settings.check("every")
        rule = rule_for(node)
        translated = [one.ours for one in inputs if one.ours is not None]
        if len(translated) < len(inputs):
            raise Declined("it runs an earlier step")
        made = rule(node, translated, place)
        made.dataset.get_col_names()
        return Assignment(node, inputs, made)
    except Declined as reason:
        return Assignment(node, inputs, None, str(reason))
    # If the pipeline is wrong, MindSpore will say so in its own words.
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        return Assignment(node, inputs, None, f"mindrecord says: {error}")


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


def _split(whole: Assignment, place: Place) -> Assignment:
    """Gives us as many of a map's first operations as we can run."""
    node = whole.node
    listed = operations.opened(whole.node.operations)
    most = next((at for at, one in enumerate(listed) if not _gives_one_array(one)), len(listed) - 1)
    for count in range(most if len(node.input_columns) <= 1 else 0, 0, -1):
        first = _attempt(_with(node, operations=listed[:count], output_columns=node.input_columns), whole.inputs, place)
        if first.ours is not None:
            return Assignment(_with(node, operations=listed[count:]), [first], None, whole.reason, unsplit=node)
    return whole


def bridged(step: Assignment) -> Any:
    """The tree for MindSpore's engine. The steps that we run in it are marked."""
    if isinstance(step.node, Bridge):
        return step.served().node
    if step.ours is not None:
        if step.ours.raw:
            step.reason = "raw bytes cannot pass into its engine unchanged"
        elif step.ours.work >= costs.HANDOVER:
            return Bridge(step.served().dataset._node, step.node, allows_bytes=True)
        else:
            step.reason = "handing it such small items would cost more than it saves"
    children = [bridged(one) for one in step.inputs]
    if step.unsplit is not None and not step.inputs[0].is_served:
        return _with(step.unsplit, children=children[0].children)
    return (
        step.node
        if all(new is old for new, old in zip(children, step.node.children))
        else _with(step.node, children=children)
    )
