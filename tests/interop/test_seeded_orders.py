"""Under a seed, our own sources that are no MindRecord files give MindSpore's order in every epoch."""

import foreign
import mindrecord.dataset as ours
import mindspore.dataset as theirs
import numpy as np
import pytest


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    spans = [range(7), range(7, 11), range(11, 20), range(20, 23), range(23, 28), range(28, 30)]
    files = {f"{n}.tfrecord": foreign.tfrecord({"id": [row]} for row in rows) for n, rows in enumerate(spans)}
    files |= {f"{n}.csv": "id\n" + "".join(f"{row}\n" for row in rows) for n, rows in enumerate(spans)}
    files |= {f"images/{row % 3}/{row:02}.jpg": bytes([row]) for row in range(20)}
    return foreign.put(tmp_path_factory.mktemp("orders"), files)


def numbers(ds, rows=23, **options):
    return ds.NumpySlicesDataset({"id": np.arange(rows) + rows}, **options)


def records(ds, **options):
    return ds.TFRecordDataset("*.tfrecord", num_parallel_workers=1, **options)


def table(ds, **options):
    return ds.CSVDataset("*.csv", column_defaults=[0], num_parallel_workers=1, **options)


def concatenation(ds):
    rows = numbers(ds, 5, shuffle=False) + numbers(ds, 7, shuffle=False) + numbers(ds, 9).map(lambda row: row)
    rows.use_sampler(ds.DistributedSampler(3, 1, False))
    return rows


class Listed:
    def __iter__(self):
        return iter([7, -1, 5])


class Echo:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return np.array(index)


RANK = {"num_shards": 3, "shard_id": 1}
CASES = {
    "shuffled": numbers,
    "many rows": lambda ds: numbers(ds, 70_000, sampler=ds.RandomSampler(num_samples=5)),
    "sharded": lambda ds: numbers(ds, **RANK).repeat(2),
    "offset": lambda ds: numbers(ds, sampler=ds.DistributedSampler(3, 0, offset=2)),
    "limited": lambda ds: numbers(ds, sampler=ds.RandomSampler(num_samples=9)),
    "draws": lambda ds: numbers(ds, sampler=ds.RandomSampler(True, 9)),
    "subset": lambda ds: numbers(ds, sampler=ds.SubsetRandomSampler([3, 1, 4, 15, 9, 2])),
    "any index": lambda ds: ds.GeneratorDataset(Echo(), "id", sampler=Listed()),
    "folder": lambda ds: ds.ImageFolderDataset("images", **RANK),
    "classes": lambda ds: ds.ImageFolderDataset("images", sampler=ds.PKSampler(4)),
    "shuffled classes": lambda ds: ds.ImageFolderDataset("images", sampler=ds.PKSampler(4, shuffle=True)),
    "records": records,
    "limited records": lambda ds: records(ds, num_samples=9),
    "own files": lambda ds: records(ds, **RANK),
    "shuffled files": lambda ds: records(ds, shuffle=ds.Shuffle.FILES, **RANK),
    "equal rows": lambda ds: records(ds, shard_equal_rows=True, num_shards=4, shard_id=3),
    "table": table,
    "sharded table": lambda ds: table(ds, **RANK),
    "concatenation": concatenation,
}


@pytest.mark.parametrize("name", CASES)
def test_three_epochs_are_the_same(root, monkeypatch, name):
    monkeypatch.chdir(root)

    def epochs(ds):
        ds.config.set_seed(5)
        rows = CASES[name](ds).create_tuple_iterator(num_epochs=3, output_numpy=True)
        return [[row[0].item() for row in rows] for _ in range(3)]

    assert epochs(ours) == epochs(theirs)
