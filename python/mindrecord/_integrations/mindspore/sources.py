"""A rule for each source. Each names the arguments that it knows."""

from __future__ import annotations

import json
from typing import Any

import mindspore.dataset as theirs

from ... import config
from ... import dataset as ours
from ..._base.text import function_name
from ...dataset._bridge import Bridge
from . import costs, settings
from .dealing import InWorker, dealing
from .facts import Declined, Place, Translated, differs
from .operations import decoding, uses_processes, workers_of
from .registry import rule
from .samplers import give_sampler

_SOURCE = "num_samples num_shards shard_id shuffle sampler"
# By the value of `shuffle_flag`.
_RECORD_SHUFFLES = (ours.Shuffle.FALSE, ours.Shuffle.FILES, ours.Shuffle.GLOBAL)


@rule(Bridge, arguments="node owner allows_bytes")
def _own(node: Any, _: list[Translated], place: Place) -> Translated:
    return Translated(ours.Dataset(node._origin().node), work=costs.HEAVY)


@rule(theirs.MindDataset, arguments=f"{_SOURCE} dataset_files columns_list padded_sample num_padded")
def _mind(node: Any, _: list[Translated], place: Place) -> Translated:
    padding = {"padded_sample": node.padded_sample, "num_padded": node.num_padded} if node.num_padded else {}
    # MindSpore has decrypted the files already.
    with config._without_key():
        dataset = ours.MindDataset(node.dataset_files, node.columns_list, workers_of(node), False, **padding)
    corrections = give_sampler(dataset, node, place)
    reader = dataset._node.reader()  # type: ignore[attr-defined]
    stored = [name for name, field in reader.schema().fields().items() if field["type"] == "bytes"]
    row_bytes = sum(size for _, _, size, _ in reader.layout()) / max(len(reader), 1)
    work = 1 + row_bytes / costs.BYTES_OF_A_ROW
    return Translated(dataset, work=work).with_raw(stored).correcting(corrections)


class _Indexed:
    """A script's source, which is read with the generators of the worker that a row is dealt to."""

    def __init__(self, source: Any) -> None:
        self._length = len(source)
        self._read = InWorker([source.__getitem__])
        self.__name__ = function_name(source)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        return self._read(index)


@rule(
    theirs.GeneratorDataset,
    theirs.NumpySlicesDataset,
    theirs.PaddedDataset,
    arguments=f"{_SOURCE} source data padded_samples column_names column_types schema python_multiprocessing "
    "max_rowsize batch_sampler collate_fn",
)
def _generator(node: Any, _: list[Translated], place: Place) -> Translated:
    workers = workers_of(node)
    is_indexed = hasattr(node.source, "__getitem__")
    forks = uses_processes(node) and workers > 1 and is_indexed
    if forks:
        settings.check("processes")
    given = {"schema": _schema(node.schema), "num_parallel_workers": workers, "python_multiprocessing": forks}
    columns = (node.column_names or None, node.column_types or None)
    if getattr(node, "has_batch_sampler", False):
        if node.collate_fn is not None or not hasattr(node.sampler, "sampler") or place.resumes:
            raise Declined("mindrecord takes only a plain batch_sampler, without a collate_fn, and from its start")
        differs(forks, "the draws of worker processes with a batch_sampler")
        dataset = ours.GeneratorDataset(node.source, *columns, batch_sampler=node.sampler.sampler, **given)
        return Translated(dataset, work=costs.HEAVY)
    work = costs.HEAVY if forks else costs.PYTHON_ROW
    if not is_indexed:
        return Translated(
            ours.GeneratorDataset(node.source, *columns, num_samples=node.num_samples, **given), work=work
        )
    dataset = ours.GeneratorDataset(_Indexed(node.source), *columns, **given)
    corrections = give_sampler(dataset, node, place)
    runs_users_code = not isinstance(node, (theirs.NumpySlicesDataset, theirs.PaddedDataset))
    dataset._node.dealing = dealing(place, workers, forks, workers == 1) if runs_users_code else None
    return Translated(dataset, work=work).correcting(corrections)


@rule(theirs.Cifar10Dataset, theirs.Cifar100Dataset, theirs.MnistDataset, arguments=f"{_SOURCE} dataset_dir usage")
def _published(node: Any, _: list[Translated], place: Place) -> Translated:
    dataset = getattr(ours, type(node).__name__)(node.dataset_dir, node.usage, None, workers_of(node), False)
    return Translated(dataset).correcting(give_sampler(dataset, node, place))


@rule(theirs.ImageFolderDataset, arguments=f"{_SOURCE} dataset_dir extensions class_indexing decode decrypt")
def _images(node: Any, _: list[Translated], place: Place) -> Translated:
    names = {"extensions": node.extensions, "class_indexing": node.class_indexing, "decrypt": node.decrypt}
    dataset = ours.ImageFolderDataset(node.dataset_dir, None, workers_of(node), False, **names)
    corrections = give_sampler(dataset, node, place)
    rows = dataset.map(decoding(ours.vision.Decode()), "image", None, workers_of(node)) if node.decode else dataset
    return Translated(rows, work=costs.HEAVY).correcting(corrections)


def _schema(schema: Any) -> Any:
    if not isinstance(schema, theirs.Schema):
        return schema
    made = ours.Schema()
    made.from_json(json.loads(schema.to_json()))
    return made


def _reading(node: Any) -> dict[str, Any]:
    """The arguments that all files of records have."""
    if node.shuffle_flag not in range(len(_RECORD_SHUFFLES)):
        raise Declined("this source has no such shuffle")
    shards = {"num_shards": node.num_shards, "shard_id": node.shard_id} if node.num_shards > 1 else {}
    shuffle = _RECORD_SHUFFLES[node.shuffle_flag]
    return {
        "num_samples": max(node.num_samples, 0),
        "num_parallel_workers": workers_of(node),
        "shuffle": shuffle,
        **shards,
    }


def _records(node: Any, place: Place, dataset: Any) -> Translated:
    dataset._node.interleaved = workers_of(node)
    dataset._node.shuffles_all = False
    if not len(dataset):
        raise Declined("this rank has no rows")
    if place.resumes and not dataset._node.inspect().can_seek():
        raise Declined("it resumes, and its epochs differ in length, as each gives this rank other files")
    return Translated(dataset)


@rule(
    theirs.TFRecordDataset, arguments=f"{_SOURCE} dataset_files schema columns_list shard_equal_rows compression_type"
)
def _tfrecord(node: Any, _: list[Translated], place: Place) -> Translated:
    if node.compression_type and node.num_samples > 0 and node.num_shards > 1:
        raise Declined("with num_samples, it shares out compressed files in a way of its own")
    own = {name: getattr(node, name) for name in ("columns_list", "shard_equal_rows", "compression_type")}
    dataset = ours.TFRecordDataset(node.dataset_files, _schema(node.schema), **own, **_reading(node))
    return _records(node, place, dataset)


@rule(theirs.CSVDataset, arguments=f"{_SOURCE} dataset_files field_delim column_defaults column_names")
def _csv(node: Any, _: list[Translated], place: Place) -> Translated:
    own = {name: getattr(node, name) for name in ("field_delim", "column_defaults", "column_names")}
    return _records(node, place, ours.CSVDataset(node.dataset_files, **own, **_reading(node)))
