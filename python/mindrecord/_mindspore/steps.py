"""A rule for each step. Each names the attributes that it knows."""

from __future__ import annotations

from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine import datasets

from .. import dataset as ours
from ..dataset._runtime.context import Context
from ..dataset.transforms._transform import Transform
from . import operations
from .facts import BYTES, PIXELS, Declined, Place, Translated, differs
from .operations import workers_of
from .registry import rule

# Handing an item to MindSpore's engine costs about what it spends on a row.
_PAYING_BATCH = 4


@rule(
    datasets.MapDataset,
    attributes="operations input_columns output_columns python_multiprocessing process_pool callbacks "
    "max_rowsize offload",
)
def _map(node: Any, inputs: list[Translated], _: Place) -> Translated:
    if node.callbacks or node.offload or (node.offload is None and theirs.config.get_auto_offload()):
        raise Declined("it has callbacks, or is offloaded")
    source = inputs[0]
    made: list[Any] = []
    columns = node.input_columns or source.dataset.get_col_names()[:1]
    known = [source.holds.get(name) for name in columns]
    holds = BYTES if BYTES in known else known[0] if len(known) == 1 else None
    decodes = False
    for operation in operations.opened(node.operations):
        before, (translated, holds) = holds, operations.translate(operation, holds)
        made = [*made, translated]
        decodes = decodes or (holds == PIXELS and before != PIXELS)
    forks = node.python_multiprocessing and not all(isinstance(one, Transform) for one in made)
    differs(forks, "the random numbers in worker processes")
    outputs = node.output_columns or columns
    dataset = source.dataset.map(
        made, columns, outputs, workers_of(node), python_multiprocessing=node.python_multiprocessing
    )
    return source.then(dataset, [*columns, *outputs], decodes).holding(dict.fromkeys(outputs, holds) if holds else {})


@rule(
    datasets.BatchDataset,
    attributes="batch_size batch_size_func drop_remainder per_batch_map input_columns output_columns "
    "python_multiprocessing process_pool max_rowsize",
)
def _batch(node: Any, inputs: list[Translated], _: Place) -> Translated:
    source = inputs[0]
    function = node.per_batch_map
    differs(function and node.python_multiprocessing, "the random numbers in worker processes")
    mapping = {"input_columns": node.input_columns or None, "output_columns": node.output_columns or None}
    settings = (
        {"per_batch_map": function, "python_multiprocessing": node.python_multiprocessing, **mapping}
        if function
        else {}
    )
    size = node.batch_size_func or node.batch_size
    workers = workers_of(node) if function else node.num_parallel_workers
    dataset = source.dataset.batch(size, node.drop_remainder, workers, **settings)
    return source.then(dataset, (node.input_columns or source.holds) if function else (), _pays(size))


def _pays(size: Any) -> bool:
    return callable(size) or bool(size >= _PAYING_BATCH)


@rule(datasets.PaddedBatchDataset, attributes="batch_size batch_size_func drop_remainder pad pad_info")
def _padded_batch(node: Any, inputs: list[Translated], _: Place) -> Translated:
    size = node.batch_size_func or node.batch_size
    padding = node.pad_info if node.pad else None
    return inputs[0].then(
        inputs[0].dataset.padded_batch(size, node.drop_remainder, node.num_parallel_workers, padding), pays=_pays(size)
    )


_BUCKETS = (
    "column_names bucket_boundaries bucket_batch_sizes element_length_function "
    "pad_info pad_to_bucket_boundary drop_remainder"
)


@rule(datasets.BucketBatchByLengthDataset, attributes=_BUCKETS)
def _buckets(node: Any, inputs: list[Translated], _: Place) -> Translated:
    settings = {name: getattr(node, name) for name in _BUCKETS.split()}
    dataset = inputs[0].dataset.bucket_batch_by_length(**{**settings, "pad_info": node.pad_info or None})
    return inputs[0].then(dataset, pays=_pays(min(node.bucket_batch_sizes)))


@rule(datasets.ShuffleDataset, attributes="buffer_size reshuffle_each_epoch")
def _shuffle(node: Any, inputs: list[Translated], place: Place) -> Translated:
    if not node.reshuffle_each_epoch:
        raise Declined("the parts of a split must agree on the order")
    can_seek = inputs[0].dataset._node.plan(Context(processes=False)).can_seek()
    differs(place.is_cut or not can_seek, "the order of later epochs")
    return inputs[0].then(inputs[0].dataset.shuffle(node.buffer_size))


@rule(datasets.FilterDataset, attributes="predicate input_columns")
def _filter(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(inputs[0].dataset.filter(node.predicate, node.input_columns or None, workers_of(node)))


@rule(datasets.RepeatDataset, datasets.SkipDataset, datasets.TakeDataset, attributes="count")
def _counting(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(getattr(inputs[0].dataset, type(node).__name__.removesuffix("Dataset").lower())(node.count))


@rule(datasets.ProjectDataset, attributes="columns")
def _project(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(inputs[0].dataset.project(node.columns))


@rule(datasets.RenameDataset, attributes="input_column_names output_column_names")
def _rename(node: Any, inputs: list[Translated], _: Place) -> Translated:
    source = inputs[0]
    old = node.input_column_names
    new = node.output_column_names
    renamed = {after: source.holds[before] for before, after in zip(old, new) if before in source.holds}
    return source.then(source.dataset.rename(old, new), old).holding(renamed)


def _joined(dataset: ours.Dataset, inputs: list[Translated]) -> Translated:
    stored = {name: BYTES for one in inputs for name, holds in one.holds.items() if holds == BYTES}
    return Translated(dataset, stored, all(one.pays for one in inputs))


@rule(datasets.ZipDataset, attributes="")
def _zip(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return _joined(inputs[0].dataset.zip([one.dataset for one in inputs[1:]]), inputs)


@rule(
    datasets.ConcatDataset,
    attributes="datasets _sampler children_sizes_ _children_sizes _children_flag_and_nums _children_start_end_index_",
)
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
    return _joined(dataset, inputs)
