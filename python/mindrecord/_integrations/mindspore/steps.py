"""A rule for each step but `map`. Each names the arguments that it knows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mindspore.dataset as theirs
from mindspore.dataset.engine import datasets

from ... import dataset as ours
from . import costs, settings
from .dealing import InWorker, dealing
from .facts import Declined, Place, Translated, differs
from .operations import uses_processes, workers_of
from .registry import rule


@rule(
    datasets.BatchDataset,
    arguments="batch_size drop_remainder per_batch_map input_columns output_columns python_multiprocessing max_rowsize",
)
def _batch(node: Any, inputs: list[Translated], place: Place) -> Translated:
    source = inputs[0]
    function = node.per_batch_map
    size = node.batch_size_func or node.batch_size
    work = costs.of_batch(source.work, size)
    if not function:
        return source.then(source.dataset.batch(size, node.drop_remainder, node.num_parallel_workers), work=work)
    forks = uses_processes(node)
    if forks:
        settings.check("processes")
    workers = workers_of(node)
    dataset = source.dataset.batch(
        size,
        node.drop_remainder,
        workers,
        per_batch_map=InWorker([function]),
        input_columns=node.input_columns or None,
        output_columns=node.output_columns or None,
        python_multiprocessing=forks,
    )
    dataset._node.dealing = dealing(place, workers, forks, workers == 1)
    return source.then(dataset, node.input_columns or source.raw, work)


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
    # MindSpore reads the rest of an epoch that is cut short. Our engine goes on as if it had only where it can seek.
    differs(place.is_cut and not inputs[0].dataset._node.inspect().can_seek(), "the order of later epochs")
    return inputs[0].then(inputs[0].dataset.shuffle(node.buffer_size))


@rule(datasets.FilterDataset, arguments="predicate input_columns")
def _filter(node: Any, inputs: list[Translated], _: Place) -> Translated:
    return inputs[0].then(inputs[0].dataset.filter(node.predicate, node.input_columns or None, workers_of(node)))


def _check_unread(inputs: list[Translated], place: Place) -> None:
    """Declines if an epoch may end before these inputs do. MindSpore draws for the unread rows, and we do not."""
    differs(place.is_cut and any(one.dataset._node.is_dealt() for one in inputs), "the draws of later epochs")


@rule(datasets.RepeatDataset, arguments="count")
def _repeat(node: Any, inputs: list[Translated], place: Place) -> Translated:
    _check_unread(inputs if node.count > 1 else [], place)
    return inputs[0].then(inputs[0].dataset.repeat(node.count))


@rule(datasets.SkipDataset, datasets.TakeDataset, arguments="count")
def _cut(node: Any, inputs: list[Translated], _: Place) -> Translated:
    kind = "skip" if isinstance(node, datasets.SkipDataset) else "take"
    rows = inputs[0].dataset
    return inputs[0].then(rows if node.count == -1 else ours.Dataset(rows._node.then(kind, count=node.count)))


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


def _shares(node: Any, inputs: list[ours.Dataset]) -> Iterator[ours.Dataset]:
    """A rank's rows of each input of a concatenation, whose rows go to the ranks in turn."""
    shards = node._sampler.num_shards
    are_steps = [is_step for is_step, _ in node._children_flag_and_nums]
    # The turns go on from epoch to epoch, but without those of a source that comes last.
    turns = sum(node.children_sizes_ if are_steps[-1] else node.children_sizes_[:-1])
    if any(are_steps) and turns % shards:
        raise Declined("each epoch gives this rank other rows of the concatenation, and another number of them")
    before = 0
    for child, rows, (is_step, count) in zip(node.children, inputs, node._children_flag_and_nums):
        if count == 0 or (count < shards and isinstance(child, theirs.MindDataset)):
            raise Declined("mindrecord does not offer this sampling of a concatenation")
        # MindSpore has handed the sampler on to each source.
        yield rows.shard(shards, (node._sampler.shard_id - before) % shards, equal_shards=False) if is_step else rows
        before += count


@rule(datasets.ConcatDataset, arguments="datasets")
def _concat(node: Any, inputs: list[Translated], place: Place) -> Translated:
    _check_unread(inputs[1:], place)
    parts = [one.dataset for one in inputs]
    if type(node._sampler) is theirs.DistributedSampler:
        parts = list(_shares(node, parts))
    elif type(node._sampler) is not theirs.SequentialSampler:
        raise Declined("mindrecord does not offer this sampling of a concatenation")
    return _joined(parts[0].concat(parts[1:]), inputs, max(one.work for one in inputs))
