"""Sampling that `mindrecord run` corrects, and sampling beside it that must stay. Prints three epochs of each."""

import json
import sys

import mindspore.dataset as ds
import numpy as np

ROWS = 23


def numbers(**options):
    return ds.NumpySlicesDataset({"id": np.arange(ROWS)}, **options)


def stored(**options):
    return ds.MindDataset(sys.argv[1], ["id"], **options)


def sharded(part):
    part.use_sampler(ds.DistributedSampler(2, 1))
    return part


class Echo:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return np.array(index)


class Listed:
    def __iter__(self):
        return iter([7, -1, 5])


CASES = {
    "weighted": lambda: numbers(sampler=ds.WeightedRandomSampler([1, 2, 3] * 7, 9)),
    "weighted without replacement": lambda: numbers(sampler=ds.WeightedRandomSampler([1, 2, 3] * 7, 9, False)),
    "num_samples": lambda: numbers(num_samples=20, shuffle=True),
    "train": lambda: numbers(shuffle=True).split([15, 8])[0],
    "held out": lambda: numbers(shuffle=True).split([15, 8])[1],
    "stored sample": lambda: stored(sampler=ds.RandomSampler(num_samples=9)),
    "kept: train of rows in order": lambda: numbers(shuffle=False).split([15, 8])[0],
    "kept: a shard of a split": lambda: sharded(numbers(shuffle=False).split([15, 8])[0]),
    "kept: stored train": lambda: stored().split([15, 8])[0],
    "kept: stored rows in order, held out": lambda: stored(shuffle=False).split([15, 8])[1],
    "kept: a shard of a stored split": lambda: sharded(stored(shuffle=False).split([15, 8])[0]),
    "kept: indices that only the source judges": lambda: ds.GeneratorDataset(Echo(), "id", sampler=Listed()),
}


def read(dataset):
    rows = dataset.create_tuple_iterator(num_epochs=3, output_numpy=True)
    return [[row[0].item() for row in rows] for _ in range(3)]


def epochs(make):
    ds.config.set_seed(5)
    return read(make())


def held_out(whole, seed):
    """The rows that a training and a held-out set have in three epochs, for each way to cut them."""
    ds.config.set_seed(seed)
    rows = whole().map(lambda value: value, num_parallel_workers=1)
    pairs = [(rows.take(15), rows.skip(15)), rows.split([15, 8]), rows.split([15, 8], randomize=False)]
    return [[sorted(set().union(*read(part))) for part in pair] for pair in pairs]


if sys.argv[2:] == ["held out"]:
    wholes = [numbers, stored, lambda: numbers(shuffle=False).shuffle(9)]
    print(json.dumps([pair for whole in wholes for seed in (5, 5489) for pair in held_out(whole, seed)]))
else:
    print(json.dumps({name: epochs(make) for name, make in CASES.items()}))
