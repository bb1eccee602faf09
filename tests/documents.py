"""Rows of tokens in which each token tells its row and its place."""

import numpy as np
from support import write

SCHEMA = {"id": {"type": "int64"}, "x": {"type": "int32", "shape": [-1]}, "y": {"type": "int64", "shape": [-1]}}
EOS, PAD = 7, -100


def tokens(row, length):
    return [(row + 1) * 1000 + place for place in range(length)]


def documents(lengths, first=0):
    rows = [(row, tokens(row, length)) for row, length in enumerate(lengths, first)]
    return [{"id": row, "x": np.int32(x), "y": -np.int64(x)} for row, x in rows]


def corpus(path, lengths, shards=1, first=0, **options):
    return write(path, documents(lengths, first), SCHEMA, shards, **options)


def epoch(iterator):
    return [{name: value.tolist() for name, value in item.items()} for item in iterator]


def iterate(dataset):
    return dataset.create_dict_iterator(output_numpy=True)
