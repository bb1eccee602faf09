"""The rule for `map`."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from typing import Any, NamedTuple

import mindspore.dataset as theirs
from mindspore.dataset.engine import datasets
from mindspore.dataset.transforms.py_transforms_util import Implementation

from ... import dataset as ours
from ...dataset._arguments.functions import Function, InTurn, RowFunction
from ...dataset._foreign import is_mindspores
from ...dataset._runtime.context import Context
from ...dataset._spec import Dealing, Deferred
from ...dataset.transforms._transform import Geometric, Transform
from ...dataset.vision._image import OfImage
from . import costs, operations, options, settings
from .corrections import Correction
from .dealing import InWorker, Native, dealing
from .facts import Declined, Place, Translated, chosen_seed, differs
from .operations import uses_processes, workers_of
from .registry import rule


class _Operation(NamedTuple):
    given: Any
    # What we run for it.
    made: Function
    # Whether it stands for a transform that MindSpore runs in C++.
    is_native: bool

    @property
    def draws_natively(self) -> bool:
        return self.is_native and isinstance(self.made, Transform) and self.made._chain.is_random

    @property
    def fits_engine(self) -> bool:
        return self.is_native and isinstance(self.made, Transform) and self.made._spec() is not None

    def among_functions(self, forks: bool) -> Function:
        if not (self.is_native and isinstance(self.made, Transform)):
            return self.made
        return Native(self.made, self.given if forks and hasattr(self.given, "_execute_py") else None)


@dataclasses.dataclass
class _Fresh(Deferred):
    """Operations as one function, whose generators start anew for each iterator."""

    listed: list[_Operation]
    forks: bool

    def resolve(self, context: Context, workers: int | None) -> object:
        function = InWorker([one.among_functions(self.forks) for one in self.listed])
        return RowFunction("map", [function], InTurn([function]), self.forks).resolve(context, workers)


def _in_python(given: Any) -> Function:
    """A transform that MindSpore runs in Python. Under a seed, a random one stays MindSpore's, to keep its draws."""
    own = copy.copy(given)
    own.implementation = Implementation.PY
    try:
        made = operations.translate(given)
    except Declined:
        return InWorker([own])
    may_draw = isinstance(made, Transform) and (made._chain.is_random or type(made).__name__.startswith("Random"))
    return InWorker([own]) if may_draw and chosen_seed() is not None else made


def _translate(listed: list[Any]) -> list[_Operation]:
    """A transform that MindSpore has in both forms runs in Python if the one before it does."""
    translated = []
    is_python = False
    for given in listed:
        is_theirs = is_mindspores(given)
        is_python = is_theirs and (
            given.implementation == Implementation.PY or (given.implementation is None and is_python)
        )
        made = _in_python(given) if is_python else operations.translate(given)
        operation = _Operation(given, made, is_theirs and not is_python)
        is_mixed = isinstance(made, Transform) and not made._native and hasattr(given, "parse_transforms")
        differs(operation.is_native and is_mixed, f"the draws of {type(given).__name__} with these members")
        translated.append(operation)
    return translated


def _most_earlier_workers(node: Any) -> int:
    """Among the steps that the engine could fuse into this one."""
    earlier = node.children[0]
    if isinstance(earlier, datasets.MapDataset):
        return max(workers_of(earlier), _most_earlier_workers(earlier))
    return workers_of(earlier) if isinstance(earlier, theirs.ImageFolderDataset) and earlier.decode else 0


def _dealt(
    rows: ours.Dataset, node: Any, listed: list[_Operation], columns: list[str], how: Dealing, forks: bool
) -> ours.Dataset:
    """A map that reproduces MindSpore's draws. Operations that draw nothing are not dealt, so they can be fused."""
    first = list(itertools.takewhile(lambda one: one.fits_engine and len(columns) == 1, listed))
    rest = listed[len(first) :]
    drawing = max((count for count, one in enumerate(first, 1) if one.draws_natively), default=0)
    if drawing:
        rows = rows.map([one.made for one in first[:drawing]], columns, None, how.workers, draws="independent")
        rows._node.dealing = how if chosen_seed() is not None else None
        rows._node._steps[0].arguments["stands_alone"] = _most_earlier_workers(node) > how.workers
    if first[drawing:]:
        rows = rows.map([one.made for one in first[drawing:]], columns, None, how.workers)
    outputs = node.output_columns or columns
    if not rest:
        return rows if outputs == columns else rows.rename(columns, outputs)
    rows = rows.map(InWorker([]), columns, outputs, how.workers, draws="same")
    rows._node._steps[0].arguments["function"] = _Fresh(rest, forks)
    rows._node.dealing = how
    return rows


@rule(
    datasets.MapDataset,
    arguments="operations input_columns output_columns python_multiprocessing callbacks max_rowsize offload",
)
def _map(node: Any, inputs: list[Translated], place: Place) -> Translated:
    if node.callbacks or node.offload:
        raise Declined("it has callbacks, or is offloaded")
    settings.check("map")
    source = inputs[0]
    columns = node.input_columns or source.dataset.get_col_names()[:1]
    outputs = node.output_columns or columns
    workers = workers_of(node)
    listed = _translate(operations.opened(node.operations))
    made = [one.made for one in listed]
    calls_python = not all(isinstance(one, Transform) for one in made)
    # With a seed it matters which generator a transform in Python has, so it is forked for where MindSpore forks.
    forks = uses_processes(node) and (
        calls_python or (chosen_seed() is not None and not all(one.is_native for one in listed))
    )
    if forks:
        settings.check("processes")
    draws_natively = any(one.draws_natively for one in listed)
    how = dealing(place, workers, forks, draws_natively or (calls_python and workers == 1))
    if how is not None:
        dataset = _dealt(source.dataset, node, listed, columns, how, forks)
    else:
        # Under a seed, transforms that two functions call for one row draw alike, as they do on MindSpore.
        draws = "same" if calls_python and chosen_seed() is not None else "independent"
        dataset = source.dataset.map(made, columns, outputs, workers, python_multiprocessing=forks, draws=draws)
    is_heavy = forks or any(isinstance(one, (OfImage, Geometric, ours.vision.Decode, InWorker)) for one in made)
    after = source.then(dataset, [*columns, *outputs], source.work + (costs.HEAVY if is_heavy else costs.STEP))
    if source.raw.intersection(columns) and all(map(operations.keeps_bytes, made)):
        after = after.with_raw(outputs)
    corrections = {correction for one in listed if one.is_native for correction in operations.corrections_of(one.made)}
    # Whether a single row has several labels is told when one does.
    if any(map(operations.smooths, made)) and (source.dataset.get_batch_size() != 1 or options.is_set("exact")):
        corrections.add(Correction.SMOOTHING)
    if forks and draws_natively and chosen_seed() is not None:
        corrections.add(Correction.ONE_DRAW)
    return after.correcting(corrections)
