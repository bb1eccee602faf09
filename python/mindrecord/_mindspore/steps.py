"""A rule for each step. Each names the arguments that it knows."""

from __future__ import annotations

from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine import datasets

from .. import dataset as ours
from ..dataset._runtime.context import Context
from ..dataset.transforms._transform import Geometric, Transform
from ..dataset.vision._image import OfImage
from . import costs, operations, settings
from .facts import Declined, Place, Translated, differs
from .operations import workers_of
from .registry import rule


@rule(
    datasets.MapDataset,
    arguments="operations input_columns output_columns python_multiprocessing callbacks max_rowsize offload",
)
def _map(node: Any, inputs: list[Translated], _: Place) -> Translated:
    if node.callbacks or node.offload:
        raise Declined("it has callbacks, or is offloaded")
    settings.check("map")
    source = inputs[0]
    columns = node.input_columns or source.dataset.get_col_names()[:1]
    outputs = node.output_columns or columns
    listed = operations.opened(node.operations)
    made = [operations.translate(operation) for operation in listed]
    forks = node.python_multiprocessing and not all(isinstance(one, Transform) for one in made)
    if forks:
        settings.check("processes")
    differs(forks, "the random numbers in worker processes")
    dataset = source.dataset.map(made, columns, outputs, workers_of(node), python_multiprocessing=forks)
    is_heavy = forks or any(isinstance(one, (OfImage, Geometric, ours.vision.Decode)) for one in made)
    after = source.then(dataset, [*columns, *outputs], source.work + (costs.HEAVY if is_heavy else costs.STEP))
    if source.raw.intersection(columns) and all(map(operations.keeps_bytes, made)):
        after = after.with_raw(outputs)
    return after.correcting(one for operation in made for one in operations.corrections_of(operation))


@rule(
    datasets.BatchDataset,
    arguments="batch_size drop_remainder per_batch_map input_columns output_columns python_multiprocessing max_rowsize",
)
def _batch(node: Any, inputs: list[Translated], _: Place) -> Translated:
    source = inputs[0]
    function = node.per_batch_map
    if function and node.python_multiprocessing:
        settings.check("processes")
    differs(function and node.python_multiprocessing, "the random numbers in worker processes")
    mapping = {"input_columns": node.input_columns or None, "output_columns": node.output_columns or None}
    given = (
        {"per_batch_map": function, "python_multiprocessing": node.python_multiprocessing, **mapping}
        if function
        else {}
    )
    size = node.batch_size_func or node.batch_size
    workers = workers_of(node) if function else node.num_parallel_workers
    dataset = source.dataset.batch(size, node.drop_remainder, workers, **given)
    return source.then(
        dataset, (node.input_columns or source.raw) if function else (), costs.of_batch(source.work, size)
    )


@rule(datasets.PaddedBatchDataset, arguments="batch_size drop_remainder pad_info")
def _padded_batch(node: Any, inputs: list[Translated], _: Place) -> Translated:
    size = node.batch_size_func or node.batch_size
    padding = node.pad_info if node.pad else None
    return inputs[0].then(
        inputs[0].dataset.padded_batch(size, node.drop_remainder, node.num_parallel_workers, padding),
        work=costs.of_batch(inputs[0].work, size),
    )


_BUCKETS = (
    "column_names bucket_boundaries bucket_batch_sizes element_length_function "
    "pad_info pad_to_bucket_boundary drop_remainder"
)


@rule(datasets.BucketBatchByLengthDataset, arguments=_BUCKETS)
def _buckets(node: Any, inputs: list[Translated], _: Place) -> Translated:
    given = {name: getattr(node, name) for name in _BUCKETS.split()}
    dataset = inputs[0].dataset.bucket_batch_by_length(**given)
    return inputs[0].then(dataset, work=costs.of_batch(inputs[0].work, min(node.bucket_batch_sizes)))


@rule(datasets.ShuffleDataset, arguments="buffer_size")
def _shuffle(node: Any, inputs: list[Translated], place: Place) -> Translated:
    if not node.reshuffle_each_epoch:
        raise Declined("the parts of a split must agree on the order")
    can_seek = inputs[0].dataset._node.plan(Context(processes=False)).can_seek()
    differs(place.is_cut or not can_seek, "the order of later epochs")
    return inputs[0].then(inputs[0].dataset.shuffle(node.buffer_size))


@rule(datasets.FilterDataset, arguments="predicate input_columns")
def _filter(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(inputs[0].dataset.filter(node.predicate, node.input_columns or None, workers_of(node)))


@rule(datasets.RepeatDataset, datasets.SkipDataset, datasets.TakeDataset, arguments="count")
def _counting(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(getattr(inputs[0].dataset, type(node).__name__.removesuffix("Dataset").lower())(node.count))


@rule(datasets.ProjectDataset, arguments="columns")
def _project(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(inputs[0].dataset.project(node.columns))


@rule(datasets.RenameDataset, arguments="input_columns output_columns")
def _rename(node: Any, inputs: list[Translated], _: Place) -> Translated:
    source = inputs[0]
    old = node.input_column_names
    new = node.output_column_names
    renamed = [after for before, after in zip(old, new) if before in source.raw]
    return source.then(source.dataset.rename(old, new), old).with_raw(renamed)


def _joined(dataset: ours.Dataset, inputs: list[Translated], work: float) -> Translated:
    stored = frozenset(name for one in inputs for name in one.raw)
    return Translated(dataset, stored, work + costs.STEP)


@rule(datasets.ZipDataset, arguments="datasets")
def _zip(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return _joined(inputs[0].dataset.zip([one.dataset for one in inputs[1:]]), inputs, sum(one.work for one in inputs))


@rule(datasets.ConcatDataset, arguments="datasets")
def _concat(node: Any, inputs: list[Translated], _: Place) -> Translated:
    dataset: Any = inputs[0].dataset.concat([one.dataset for one in inputs[1:]])
    # MindSpore has handed a `DistributedSampler` on to the inputs that are sources, and shards the others itself.
    sharded = [
        not is_step and rows >= getattr(node._sampler, "num_shards", 0) and rows > 0
        for is_step, rows in node._children_flag_and_nums
    ]
    is_distributed = type(node._sampler) is theirs.DistributedSampler
    if is_distributed and all(is_step for is_step, _ in node._children_flag_and_nums):
        differs(True, "this rank's share")
        dataset.use_sampler(ours.DistributedSampler(node._sampler.num_shards, node._sampler.shard_id, False))
    elif type(node._sampler) is not theirs.SequentialSampler and not (is_distributed and all(sharded)):
        raise Declined("mindrecord does not offer this sampling of a concatenation")
    return _joined(dataset, inputs, max(one.work for one in inputs))
