"""What the datasets and resume states in fixtures/ were made from. Add to this; never change it."""

from pathlib import Path

import mindrecord.dataset as ds
import numpy as np

KEY = "fixture test key"
# The rows whose scores were first set to -1, and then corrected.
EDITED = [0, 5, 25]
SCHEMA = {
    "id": {"type": "int64"},
    "名 字": {"type": "string"},
    "flag": {"type": "bool"},
    "score": {"type": "float32"},
    "image": {"type": "uint8", "shape": [4, -1, 3]},
    "tokens": {"type": "int64", "shape": [-1]},
    "data": {"type": "bytes"},
}


def rows(ids):
    return [
        {
            "id": i,
            "名 字": f"行{i}",
            "flag": i % 2 == 0,
            "score": i / 10,
            "image": np.arange(i, i + 48, dtype=np.uint8).reshape(4, 4, 3),
            "tokens": np.int64([i, -300, 70_000, 2**40])[: i % 5],
            "data": bytes([i]) * (i * 150),
        }
        for i in ids
    ]


def _cropped(path, **options):
    source = ds.MindDataset(path, ["id", "image"], **options)
    return source.map([ds.vision.RandomCrop(2), ds.vision.RandomHorizontalFlip()], "image")


def _second_half(path):
    ds.config.set_seed(11)
    return _cropped(path).split([0.5, 0.5])[1]


PIPELINES = {
    "shuffled": lambda path: _cropped(path, where="id > 2").batch(4),
    "sharded": lambda path: _cropped(path, num_shards=3, shard_id=1).repeat(2).batch(4, True),
    "other ranks": lambda path: _cropped(path, num_shards=2, shard_id=0).repeat(2).batch(4, True),
    "buffered": lambda path: _cropped(path, shuffle=False).shuffle(6).skip(1).take(20),
    "blocks": lambda path: _cropped(path, shuffle_block=4),
    "split": _second_half,
    "weighted": lambda path: _cropped(path, sampler=ds.WeightedRandomSampler(list(range(30)), 12)),
    "computed": lambda _: ds.GeneratorDataset(range(10**9), "id").take(12),
}


def rest(iterator):
    """What is left of an epoch and all of the next, in a form that JSON holds."""
    return [[value.ravel().tolist() for value in row] for _ in range(2) for row in iterator]


def _packs(path, mode):
    return ds.MindDataset(path).pack("tokens", 6, mode, eos=1, segments=4)


def _mixed(path, ranks, rank):
    stream = ds.mix([_packs(path, "cut"), _packs(path, "whole")], [3, 1], 48, source_column="source")
    return stream.shard(ranks, rank).batch(4 // ranks)


def _augmented(path):
    steps = [ds.vision.RandAugment(), ds.vision.RandomRotation(30), ds.vision.CenterCrop(1)]
    return ds.MindDataset(path, ["id", "image"], where="id < 9").map(steps, "image")


def _rounds(path):
    mixed = ds.mix([ds.MindDataset(path, ["id"])], [1], 10**9)
    return mixed.skip(10**8).take(8)


LATER_PIPELINES = {
    "cut": lambda path: _packs(path, "cut"),
    "whole": lambda path: _packs(path, "whole").batch(2),
    "mixed": lambda path: _mixed(path, 2, 1),
    "mixed rows": _rounds,
    "augmented": _augmented,
    "shard step": lambda path: ds.MindDataset(path, ["id"]).shuffle(5).shard(3, 2),
    "taken over": lambda path: _mixed(path, 4, 3),
}


def _many_documents(path):
    """More than 127 fit into a pack."""
    rows = ds.MindDataset(path, ["tokens"])
    return rows.concat([rows] * 7).pack("tokens", 600, "whole").project("tokens")


def _ids(path, **options):
    return ds.MindDataset(path, ["id"], **options)


def _by_epoch(info):
    return 2 + info.get_epoch_num()


def _slices(rows=21, **options):
    return ds.NumpySlicesDataset({"id": np.arange(rows) + rows, "label": np.arange(rows) % 3}, **options)


def _records(path, **options):
    return ds.TFRecordDataset(str(Path(path).parents[1] / "records" / "*.tfrecord"), **options)


def _sharded_concat():
    ds.config.set_seed(11)
    rows = _slices(9, shuffle=False) + _slices(13).map(lambda number: number, "id")
    rows.use_sampler(ds.DistributedSampler(2, 1, False))
    return rows


# Their defaults have changed since, and their states keep the old order.
CORRECTED_PIPELINES = {
    "num_samples": lambda path: _ids(path, num_samples=20),
    "partial sample": lambda path: _ids(path, num_samples=20, shuffle=ds.Shuffle.PARTIAL),
    "short shards": lambda path: _ids(path).shard(4, 3),
    "wrapped index": lambda path: _ids(path, sampler=ds.SubsetSampler([3, 31, 64, -40, 7])),
    "many documents": lambda path: _many_documents(path).repeat(2),
    "mixed documents": lambda path: ds.mix([_many_documents(path), _many_documents(path).repeat(5)], [1, 1], 12),
    "mixed sample": lambda path: ds.mix([_ids(path, num_samples=40), _ids(path)], [3, 1]),
    "repeated sizes": lambda path: _ids(path).batch(_by_epoch).repeat(2),
    "held out": lambda path: ((rows := _ids(path)).take(20), rows.skip(20))[1],
    "indexed": lambda _: _slices(),
    "indexed shard": lambda _: _slices(num_shards=3, shard_id=1),
    "indexed offset": lambda _: _slices(sampler=ds.DistributedSampler(3, 1, offset=1)),
    "indexed subset": lambda _: _slices(sampler=ds.SubsetRandomSampler([3, 1, 4, 15, 9, 2])),
    "indexed weights": lambda _: _slices(sampler=ds.WeightedRandomSampler([1, 2, 3] * 7, 9)),
    "indexed draws": lambda _: _slices(sampler=ds.RandomSampler(True, 7)),
    "indexed classes": lambda _: _slices(sampler=ds.PKSampler(2, shuffle=True)),
    "records": lambda path: _records(path, num_samples=9),
    "own files": lambda path: _records(path, num_shards=2, shard_id=1).batch(2),
    "own files, limited": lambda path: _records(path, num_shards=2, shard_id=0, num_samples=5),
    "own files in order": lambda path: _records(path, num_shards=2, shard_id=1, shuffle=False),
    "equal rows": lambda path: _records(path, num_shards=2, shard_id=1, shard_equal_rows=True),
    "sharded concat": lambda _: _sharded_concat(),
    "sharded blocks": lambda path: _ids(path, num_shards=2, shard_id=1, shuffle_block=4),
}


def _ended_packs(path):
    return ds.MindDataset(path, ["tokens"]).pack("tokens", 8, "whole", eos=70_000).batch(2)


def _same_draws(path):
    rows = ds.MindDataset(path, ["id", "image"]).map(lambda image: (image, image), "image", ["image", "mask"])
    for column in ("image", "mask"):
        rows = rows.map(ds.vision.RandomCrop(2), column, draws="same")
    return rows


def _buckets(path):
    return ds.MindDataset(path, ["id", "tokens"]).bucket_batch_by_length(["tokens"], [2], [4, 3])


NEWER_PIPELINES = {
    "chosen blocks": lambda path: _ids(path, shuffle_block=True).batch(4),
    "unequal shards": lambda path: _ids(path).shard(4, 3, equal_shards=False),
    "ended packs": _ended_packs,
    "same draws": _same_draws,
    "filtered": lambda path: _ids(path).filter(lambda number: number % 3 > 0).batch(4),
    "buckets": _buckets,
}
ALL_PIPELINES = {**PIPELINES, **LATER_PIPELINES, **CORRECTED_PIPELINES, **NEWER_PIPELINES}
