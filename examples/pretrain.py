"""Trains a tiny language model on three mixed corpora, stops on 4 ranks and goes on with 2.

The ranks take turns in this one process, and their counts are summed as gradients would be.
"""

import itertools
import json

import mindrecord
import mindrecord.dataset as ds
import numpy as np

VOCABULARY = 64
EOS = 0
LENGTH = 128
GLOBAL_BATCH = 8
STEPS = 200
WEIGHTS = {"web": 0.7, "code": 0.2, "books": 0.1}

# Each made-up corpus counts upwards in steps of its own.
random = np.random.default_rng(0)
for step, name in enumerate(WEIGHTS, 1):
    counted = (random.integers(VOCABULARY) + step * np.arange(length) for length in random.integers(10, 300, 500))
    rows = ({"input_ids": np.int32(1 + tokens % (VOCABULARY - 1))} for tokens in counted)
    mindrecord.write(rows, f"{name}.mindrecord", overwrite=True)


def batches(ranks, rank):
    # The one token of overlap is the last position's target.
    corpora = {
        name: ds.MindDataset(f"{name}.mindrecord").pack("input_ids", LENGTH + 1, overlap=1, eos=EOS) for name in WEIGHTS
    }
    stream = ds.mix(corpora, WEIGHTS, size=STEPS * GLOBAL_BATCH)
    return stream.shard(ranks, rank).batch(GLOBAL_BATCH // ranks).create_dict_iterator(output_numpy=True)


def train(model, ranks, steps=None):
    """The model counts which token follows which. Returns the last step's loss."""
    for step in itertools.islice(zip(*ranks), steps):
        tokens = np.concatenate([batch["input_ids"] for batch in step])
        pairs = tokens[:, :-1], tokens[:, 1:]
        loss = -np.log((model / model.sum(1, keepdims=True))[pairs]).mean()
        np.add.at(model, pairs, 1)
    return loss


ds.config.set_seed(1)
model = np.ones((VOCABULARY, VOCABULARY))
ranks = [batches(4, rank) for rank in range(4)]
print(f"Loss after 5 steps on 4 ranks: {train(model, ranks, 5):.2f}")
checkpoint = json.dumps(ranks[0].state_dict())

ranks = [batches(2, rank) for rank in range(2)]
for rank in ranks:
    rank.load_state_dict(json.loads(checkpoint))
print(f"Loss at the end, on 2 ranks: {train(model, ranks):.2f}")

unbroken = np.ones_like(model)
train(unbroken, [batches(1, 0)])
print(f"The same model as from one unbroken run: {np.array_equal(model, unbroken)}")
