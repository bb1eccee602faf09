"""Same seed, same rows, same order as MindSpore."""

import os
import random

import mindrecord.dataset as ours
import mindspore.dataset as theirs
import numpy as np
import pytest
from support import exact, write

SCHEMA = {
    "id": {"type": "int64"},
    "label": {"type": "int32"},
    "name": {"type": "string"},
    "score": {"type": "float32"},
    "data": {"type": "bytes"},
    "fixed": {"type": "float64", "shape": [2, 2]},
    "tokens": {"type": "int32", "shape": [-1]},
}
ROWS = 23
WORKERS = min(2, os.cpu_count())


def row(i):
    return {
        "id": i,
        "label": i % 3,
        "name": "猫" * (i % 4) + str(i),
        "score": i / 10,
        "data": bytes([i + 1]) * (1 + i % 5),
        "fixed": np.full((2, 2), i / 3),
        "tokens": np.arange(1 + i % 4, dtype=np.int32) * 1000 * i,
    }


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "rows", map(row, range(ROWS)), SCHEMA, shards=3)


def epochs(dataset, count):
    rows = dataset.create_dict_iterator(num_epochs=count, output_numpy=True)
    return [[(list(item), exact(item)) for item in rows] for _ in range(count)]


def compare(build, seed=5, count=3):
    results = []
    for module in (theirs, ours):
        module.config.set_seed(seed)
        dataset = build(module)
        facts = [dataset.get_col_names(), dataset.get_batch_size(), dataset.get_repeat_count()]
        results.append((facts, epochs(dataset, count)))
    assert results[1] == results[0]
    assert dataset.get_dataset_size() == len(results[1][1][0])


def random_pipeline(module, path, seed):
    draw = random.Random(seed)
    options = {
        "shuffle": draw.choice(
            [None, False, True] + [module.Shuffle[name] for name in ("GLOBAL", "FILES", "INFILE", "PARTIAL")]
        )
    }
    if draw.random() < 0.5:
        shards = draw.randint(1, 5)
        options.update(num_shards=shards, shard_id=draw.randrange(shards))
    columns = ["id", *draw.sample(["label", "name", "score", "data", "fixed"], 3)]
    dataset = module.MindDataset(path, [*columns, "tokens"], WORKERS, **options).project(columns)
    batched = False
    for _ in range(draw.randint(1, 5)):
        step, number = draw.randrange(9), draw.randint(2, 4)
        if step == 0 and not batched:
            dataset, batched = dataset.batch(number, drop_remainder=draw.random() < 0.5), True
        elif step == 1:
            dataset = dataset.repeat(number - 1)
        elif step == 2:
            dataset = dataset.shuffle(number * draw.choice([1, 10]))
        elif step == 3:
            dataset = dataset.take(number * 3)
        elif step == 4 and dataset.get_dataset_size() > 4:
            dataset = dataset.skip(number - 2)
        elif step == 5:
            dataset = dataset.map(lambda x: x * 2, "id", num_parallel_workers=WORKERS)
        elif step == 6 and not batched and dataset.get_dataset_size() > 15:
            dataset = dataset.filter(lambda x: x % 5 != 1, "id", num_parallel_workers=1)
        elif step == 7:
            extra = f"extra{len(dataset.get_col_names())}"
            dataset = dataset.map(lambda x: (x + 1, x), ["id"], [extra, "id"], num_parallel_workers=1)
        elif step == 8:
            dataset = dataset.map(module.transforms.TypeCast(np.int64), "id", num_parallel_workers=1)
    return dataset


@pytest.mark.parametrize("seed", range(int(os.environ.get("MINDRECORD_TEST_PIPELINES", "60"))))
def test_random_pipelines(path, seed):
    compare(lambda module: random_pipeline(module, path, seed), seed)


SAMPLED = {
    "all columns": lambda m: {"shuffle": False, "columns_list": None},
    "range": lambda m: {"sampler": m.SequentialSampler(3, 7)},
    "first rows": lambda m: {"shuffle": False, "num_samples": 4},
    "random": lambda m: {"sampler": m.RandomSampler()},
    "distributed": lambda m: {"sampler": m.DistributedSampler(4, 3)},
    "distributed files": lambda m: {"sampler": m.DistributedSampler(4, 1, m.Shuffle.FILES)},
    "few of a shard": lambda m: {"num_shards": 2, "shard_id": 1, "num_samples": 5},
    "offset": lambda m: {"sampler": m.DistributedSampler(4, 3, False, offset=0)},
    "subset": lambda m: {"sampler": m.SubsetSampler([5, 1, 1, 22])},
    "padded": lambda m: {
        "padded_sample": {"id": -1, "data": b"pad", "tokens": np.array([7], np.int32)},
        "num_padded": 2,
        "num_shards": 5,
        "shard_id": 4,
    },
}
# MindSpore's later epochs draw only from the first.
FIRST_EPOCH_ONLY = {
    "draws": lambda m: {"sampler": m.RandomSampler(True, 9)},
    "a few at random": lambda m: {"sampler": m.RandomSampler(False, 4)},
    "random subset": lambda m: {"sampler": m.SubsetRandomSampler([2, 4, 6, 8, 10, 12], 5)},
}


@pytest.mark.parametrize("case", [*SAMPLED, *FIRST_EPOCH_ONLY])
def test_samplers(path, case):
    options = {**SAMPLED, **FIRST_EPOCH_ONLY}[case]
    columns = {"columns_list": ["id", "data", "tokens"]}
    compare(lambda m: m.MindDataset(path, **{**columns, **options(m)}), count=3 if case in SAMPLED else 1)


def test_shards_by_block(path, monkeypatch):
    monkeypatch.setenv("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "true")
    compare(lambda m: m.MindDataset(path, ["id", "data"], num_shards=4, shard_id=3))


def test_a_long_shuffle(tmp_path):
    path = write(tmp_path / "long", [{"id": i} for i in range(46_400)], {"id": {"type": "int32"}}, page_size=1 << 22)
    compare(lambda m: m.MindDataset(path).batch(10_000), count=2)


def chained(m, source):
    dataset = source(["id", "data"], sampler=m.SequentialSampler(2, 15))
    dataset.add_sampler(m.DistributedSampler(2, 1, False))
    return dataset


def sharded_concat(m, source):
    dataset = source(["id", "data"]) + source(["id", "data"])
    dataset.use_sampler(m.DistributedSampler(3, 0, False))
    return dataset


def two_outputs(ids, names, info):
    return [i + 100 * info.get_batch_num() + 1000 * info.get_epoch_num() for i in ids], names


STEPS = {
    "chained samplers": chained,
    "sharded concat": sharded_concat,
    "concat": lambda m, source: (source(["id", "data"]).take(5) + source(["id", "data"]).skip(20)).batch(3),
    "zip": lambda m, source: m.zip((source(["id", "data"]), source(["tokens"]).skip(3))),
    "rename": lambda m, source: source(["id", "data", "name"]).rename(["name", "id"], ["a", "b"]),
    "pad all": lambda m, source: source(["tokens", "fixed", "id"]).padded_batch(4, pad_info={}),
    "pad and cut": lambda m, source: source(["tokens", "fixed"]).padded_batch(
        4, True, pad_info={"tokens": ([3], -1), "fixed": ([None, 5], 0.5)}
    ),
    "batch function": lambda m, source: source(["data", "id", "name"]).batch(
        5, per_batch_map=two_outputs, input_columns=["id", "name"], output_columns=["a", "b"]
    ),
    "buckets": lambda m, source: source(["tokens", "id"]).bucket_batch_by_length(
        ["tokens"], [2, 4], [4, 3, 2], pad_info={"tokens": (None, -1)}
    ),
    "buckets by a function": lambda m, source: source(["tokens", "id"]).bucket_batch_by_length(
        ["id", "tokens"], [3, 9], [5, 4, 1], lambda _, t: len(t), {"tokens": ([None], 0)}, True, True
    ),
    "growing batches": lambda m, source: source(["id", "data"]).batch(lambda info: 1 + info.get_batch_num()),
    "plain results": lambda m, source: source(["data", "id"]).map(
        lambda x: (int(x), float(x), [1, 2], "text", b"bytes", True), "id", list("abcdef")
    ),
    "fewer outputs": lambda m, source: source(["data", "id", "label"]).map(np.add, ["label", "id"], ["sum"]),
    "first column": lambda m, source: source(["tokens", "id"]).map([np.negative, np.flip]),
    "generator": lambda m, _: m.GeneratorDataset(
        lambda: (([i, i], b"x" * (i + 1), str(i)) for i in range(7)), ["a", "b", "c"]
    ).batch(3),
    "slices": lambda m, _: m.NumpySlicesDataset({"b": [[1, 2], [3, 4]], "a": ["x", "yz"]}, shuffle=False),
    "sharded slices": lambda m, _: m.NumpySlicesDataset((np.arange(7.0),), shuffle=False, num_shards=3, shard_id=2),
}


@pytest.mark.parametrize("case", STEPS)
def test_steps(path, case):
    def build(m):
        return STEPS[case](m, lambda columns, **options: m.MindDataset(path, columns, **options or {"shuffle": False}))

    compare(build, count=2)


def test_descriptions(path):
    found = []
    for m in (theirs, ours):
        m.config.set_seed(1)
        dataset = m.MindDataset(path)
        batches = m.MindDataset(path, ["id", "data", "name"], shuffle=False).batch(4).repeat()
        found.append([(d.output_shapes(), d.output_types(), len(d), d.num_classes()) for d in (dataset, batches)])
        found[-1].append(exact(list(m.MindDataset(path, ["id", "fixed"])[7])))
    assert found[1] == found[0]


def test_init_step(path):
    found = []
    for m in (theirs, ours):
        m.config.set_seed(3)
        dataset = m.MindDataset(path, ["id", "data"], num_shards=2, shard_id=0).batch(5)
        dataset.set_init_step(4)
        rows = dataset.create_dict_iterator(num_epochs=3, output_numpy=True)
        found.append([[exact(batch) for batch in rows] for _ in range(2)])
    assert found[1] == found[0]
