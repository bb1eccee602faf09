"""A rule for each source. Each names the arguments that it knows."""

from __future__ import annotations

import json
from typing import Any

import mindspore.dataset as theirs

from .. import config
from .. import dataset as ours
from ..dataset._bridge import Bridge
from . import costs, settings
from .facts import Declined, Place, Translated, differs
from .operations import decoding, workers_of
from .registry import rule
from .samplers import give_sampler

_SOURCE = "num_samples num_shards shard_id shuffle sampler"
_LEVELS = ["false", "files", "global", "infile", "partial", "adaptive"]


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
    forks = bool(node.python_multiprocessing and workers > 1 and is_indexed)
    if forks:
        settings.check("processes")
    differs(forks, "the random numbers in worker processes")
    given = {"schema": _schema(node.schema), "num_parallel_workers": workers, "python_multiprocessing": forks}
    if getattr(node, "has_batch_sampler", False):
        if node.collate_fn is not None or not hasattr(node.sampler, "sampler") or place.resumes:
            raise Declined("mindrecord takes only a plain batch_sampler, without a collate_fn, and from its start")
        given["batch_sampler"] = node.sampler.sampler
    elif not is_indexed:
        given["num_samples"] = node.num_samples
    dataset = ours.GeneratorDataset(node.source, node.column_names or None, node.column_types or None, **given)
    corrections = give_sampler(dataset, node, place) if is_indexed and "batch_sampler" not in given else ()
    is_heavy = forks or "batch_sampler" in given
    return Translated(dataset, work=costs.HEAVY if is_heavy else costs.PYTHON_ROW).correcting(corrections)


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


def _records(node: Any) -> dict[str, Any]:
    """The arguments that files of records share."""
    interleaves = len(node.dataset_files) > 1 and workers_of(node) > 1
    differs(node.shuffle_flag or interleaves or node.num_shards > 1, "the order of the records")
    shards = {"num_shards": node.num_shards, "shard_id": node.shard_id} if node.num_shards > 1 else {}
    order = {"shuffle": ours.Shuffle(_LEVELS[node.shuffle_flag]), "num_samples": max(node.num_samples, 0)}
    return {"dataset_files": node.dataset_files, "num_parallel_workers": workers_of(node), **shards, **order}


@rule(
    theirs.TFRecordDataset, arguments=f"{_SOURCE} dataset_files schema columns_list shard_equal_rows compression_type"
)
def _tfrecord(node: Any, _: list[Translated], place: Place) -> Translated:
    own = {name: getattr(node, name) for name in ("columns_list", "shard_equal_rows", "compression_type")}
    return Translated(ours.TFRecordDataset(schema=_schema(node.schema), **own, **_records(node)))


@rule(theirs.CSVDataset, arguments=f"{_SOURCE} dataset_files field_delim column_defaults column_names")
def _csv(node: Any, _: list[Translated], place: Place) -> Translated:
    own = {name: getattr(node, name) for name in ("field_delim", "column_defaults", "column_names")}
    return Translated(ours.CSVDataset(**own, **_records(node)))
