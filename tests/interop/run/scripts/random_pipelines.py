"""Builds seeded random pipelines from MindSpore alone, and prints all that can be seen of them."""

import copy
import faulthandler
import hashlib
import io
import json
import os
import random
import sys

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import transforms, vision
from mindspore.mindrecord import FileWriter
from PIL import Image

ROWS = 23
WORKERS = min(2, os.cpu_count())


def jpeg(number):
    file = io.BytesIO()
    Image.fromarray(np.random.RandomState(number).randint(0, 255, (20, 24, 3), np.uint8)).save(file, "JPEG")
    return file.getvalue()


def write():
    writer = FileWriter("rows", 3, overwrite=True)
    writer.set_header_size(1 << 16)
    writer.set_page_size(1 << 15)
    fields = {"id": "int64", "name": "string", "image": "bytes", "raw": "bytes"}
    writer.add_schema(
        {**{name: {"type": kind} for name, kind in fields.items()}, "x": {"type": "int32", "shape": [-1]}}
    )
    rows = [{"id": i, "name": "猫" * (i % 3) + "a", "image": jpeg(i), "raw": bytes([i, 0, 0])} for i in range(ROWS)]
    writer.write_raw_data([{**row, "x": np.arange(3, dtype=np.int32) * row["id"]} for row in rows])
    writer.commit()
    for number in range(ROWS):
        os.makedirs(f"images/{number % 3}", exist_ok=True)
        with open(f"images/{number % 3}/{number}.jpg", "wb") as file:
            file.write(jpeg(number))


class Indexed:
    def __len__(self):
        return ROWS

    def __getitem__(self, i):
        return np.int64(i), np.arange(3, dtype=np.int32) * int(i)


class Drawing(Indexed):
    def __getitem__(self, i):
        return np.int64(i), np.array([np.random.randint(100), random.randrange(100), i], np.int32)


def jitter(x):
    return x + np.array(np.random.randint(50) + random.randrange(50), x.dtype)


class Backwards(ds.Sampler):
    def __iter__(self):
        return iter(range(ROWS - 1, 3, -2))


def sampling(draw, kind):
    """None that `mindrecord run` corrects."""
    samplers = [
        lambda: ds.SequentialSampler(3, 15),
        lambda: ds.SubsetSampler(draw.sample(range(ROWS), 12)),
        lambda: ds.SubsetRandomSampler(draw.sample(range(ROWS), 12)),
        lambda: ds.DistributedSampler(2, 1, draw.random() < 0.7, draw.choice([None, 9])),
        ds.RandomSampler,
    ]
    if not kind.startswith("mind"):
        samplers += [lambda: ds.RandomSampler(draw.random() < 0.5, 14), *([] if kind == "processes" else [Backwards])]
    if kind in ("folder", "cifar"):
        samplers += [lambda: ds.PKSampler(3, shuffle=draw.random() < 0.5)] * 3
    if draw.random() < 0.35:
        return {"sampler": draw.choice(samplers)()}
    shards = {"num_shards": 3, "shard_id": draw.randrange(3)} if draw.random() < 0.4 else {}
    return {"shuffle": draw.random() < 0.6, **shards}


def records(draw, kind):
    options = {
        "shuffle": draw.choice([False, ds.Shuffle.FILES, ds.Shuffle.GLOBAL]),
        "num_parallel_workers": draw.randint(1, WORKERS),
        "num_samples": draw.choice([None, None, 9]),
        **({"num_shards": 2, "shard_id": draw.randrange(2)} if draw.random() < 0.5 else {}),
    }
    if kind == "csv":
        # The second shard wraps around to the first file. MindSpore hangs if `num_samples` ends the epoch just then.
        if options["num_samples"] and "shard_id" in options:
            options["shard_id"] = 0
        return ds.CSVDataset([f"{number}.csv" for number in range(4)], column_defaults=[0, 0], **options)
    by_rows = draw.random() < 0.5
    sizes = "uneven" if by_rows or options["num_parallel_workers"] == 1 else "even"
    files = [f"{sizes}{number}.tfrecord" for number in range(4)]
    return ds.TFRecordDataset(files, columns_list=["id", "x"], shard_equal_rows=by_rows, **options)


def concatenation(draw):
    parts = [
        ds.NumpySlicesDataset({"id": np.arange(n), "x": np.arange(n) + n}, shuffle=False)
        for n in (13, 2, draw.choice([7, 9, 9]))
    ]
    parts = [part.map(lambda x: x, "x") if draw.random() < 0.5 else part for part in parts]
    rows = parts[0].concat(parts[1:])
    rows.use_sampler(ds.DistributedSampler(3, draw.randrange(3), False))
    return rows


def augmentations(draw):
    """Those whose pixels are MindSpore's to the bit. test_registry.py has the draws of all."""
    choices = [
        vision.HorizontalFlip(),
        vision.RandomHorizontalFlip(),
        vision.RandomVerticalFlip(0.3),
        vision.RandomCrop(6, 2),
        vision.RandomSolarize((10, 200)),
        vision.RandomPosterize((2, 7)),
        vision.CutOut(3),
        transforms.RandomApply([vision.RandomVerticalFlip(), vision.Invert()]),
        transforms.RandomChoice([vision.Invert(), vision.RandomHorizontalFlip()]),
        vision.AdjustGamma(2.0),
        lambda image: 255 - image,
    ]
    return draw.sample(choices, draw.randint(1, 3))


def source(draw):
    """It has the columns `id` and `x`, and perhaps others."""
    kinds = ["mind", "mind images", "indexed", "generator", "slices", "folder", "csv", "tfrecord", "concatenation"]
    kind = draw.choice([*kinds, *kinds, "mind", "mind images", "cifar", "processes"])
    options = sampling(draw, kind)
    if kind in ("csv", "tfrecord"):
        return records(draw, kind)
    if kind == "concatenation":
        return concatenation(draw)
    if kind == "indexed":
        return ds.GeneratorDataset(Indexed(), ["id", "x"], **options)
    if kind == "processes":
        return ds.GeneratorDataset(Drawing(), ["id", "x"], num_parallel_workers=WORKERS, **options)
    if kind == "generator":
        return ds.GeneratorDataset(lambda: (Indexed()[i] for i in range(ROWS)), ["id", "x"], shuffle=False)
    if kind == "slices":
        return ds.NumpySlicesDataset({"id": np.arange(ROWS), "x": np.arange(ROWS * 3).reshape(-1, 3)}, **options)
    if kind == "mind":
        return ds.MindDataset("rows0", ["id", "x", *draw.choice([[], [], ["name"], ["raw"]])], WORKERS, **options)
    if kind == "cifar":
        rows = ds.Cifar10Dataset("cifar", "test", sampler=ds.RandomSampler(num_samples=ROWS)).rename("label", "id")
    elif kind == "folder":
        rows = ds.ImageFolderDataset("images", num_parallel_workers=WORKERS, **options).rename("label", "id")
    else:
        rows = ds.MindDataset("rows0", ["id", "image"], WORKERS, **options)
    fixed = [*([] if kind == "cifar" else [vision.Decode()]), vision.CenterCrop(6)]
    if draw.random() < 0.5:
        rows = rows.map(fixed, "image")
        fixed = []
    last = draw.choice([[], [vision.HWC2CHW()]])
    return rows.map([*fixed, *augmentations(draw), *last], "image", "x", draw.randint(1, WORKERS))


def can_split(rows):
    """`mindrecord run` corrects the splits of shuffled rows, but for a MindDataset's."""
    is_corrected = rows.is_shuffled() and not isinstance(rows, ds.MindDataset)
    return not (is_corrected or rows.is_sharded() or isinstance(getattr(rows, "sampler", None), ds.Sampler))


def step(draw, rows):
    size = rows.get_dataset_size()
    steps = [
        lambda: (
            rows.split([0.6, 0.4], randomize=draw.random() < 0.5)[draw.randrange(2)]
            if size > 8 and can_split(rows)
            else rows
        ),
        lambda: rows.map(lambda x: x + 1, "x"),
        lambda: rows.map(jitter, "x", python_multiprocessing=True) if draw.random() < 0.4 else rows,
        lambda: rows.map([transforms.TypeCast(ms.float32), lambda x: x * 2], "x"),
        lambda: rows.map(transforms.Slice(slice(0, 2)), "x") if rows.output_shapes()[-1] == [3] else rows,
        lambda: unique(rows) if rows.output_shapes()[rows.get_col_names().index("id")] == [] else rows,
        lambda: rows.map(lambda x: x, "x", callbacks=[Callback()]),
        lambda: rows.filter(lambda i: int(np.sum(i)) % 4 != 1, ["id"]) if size > 8 else rows,
        lambda: rows.shuffle(draw.choice([2, 5, 100])),
        lambda: rows.skip(size // 4),
        lambda: rows.take(size - size // 3),
        lambda: rows.repeat(2),
        lambda: rows.project(["x", "id"]),
        lambda: rows.zip(ds.NumpySlicesDataset(np.arange(50), [f"z{draw.randrange(10**9)}"], shuffle=False)),
        lambda: rows + copy.deepcopy(rows).take(2),
    ]
    return draw.choice(steps)()


def unique(rows):
    rows = rows.map(lambda i: i.reshape(1, 1), "id").map(transforms.Unique(), "id", ["id", "b", "c"])
    return rows.project(["id", "x"])


class Callback(ds.DSCallback):
    def ds_begin(self, context):
        pass


def pipeline(seed):
    draw = random.Random(seed)
    ds.config.set_seed(seed)
    # To resume a shuffle, MindSpore turns this off for good.
    ds.config.set_fast_recovery(True)
    rows = source(draw)
    for _ in range(draw.randrange(3)):
        rows = step(draw, rows)
    if draw.random() < 0.8:
        rows = rows.batch(draw.choice([2, 4, 5]), drop_remainder=draw.random() < 0.3 and rows.get_dataset_size() > 5)
    for _ in range(draw.randrange(3)):
        rows = step(draw, rows)
    return rows


def digest(row):
    arrays = [value.asnumpy() if isinstance(value, ms.Tensor) else value for value in row]
    text = repr(
        [
            (
                type(value).__name__,
                array.dtype.kind,
                array.itemsize if array.dtype.kind not in "SU" else 0,
                array.shape,
                array.tolist(),
            )
            for value, array in zip(row, arrays)
        ]
    )
    return hashlib.sha1(text.encode()).hexdigest()[:6]


def epochs(iterator, count):
    return [" ".join(map(digest, iterator)) for _ in range(count)]


def may_hang_in_reset(rows):
    """MindSpore's engine sometimes does, where it shuffles in a buffer or streams files."""
    is_risky = type(rows).__name__ in ("ShuffleDataset", "CSVDataset", "TFRecordDataset")
    return is_risky or any(map(may_hang_in_reset, rows.children))


def loses_its_order(rows):
    """Whether a resumed run of MindSpore's has another order than an unbroken one. Ours has the same."""
    if isinstance(rows, (ds.TFRecordDataset, ds.CSVDataset)):
        return rows.shuffle_flag == 2 and (rows.num_shards > 1 or rows.num_samples > 0)
    return any(map(loses_its_order, rows.children))


def observe(seed):
    print(f"\nseed {seed}", file=sys.stderr, flush=True)
    faulthandler.dump_traceback_later(60, exit=True)
    rows = pipeline(seed)
    size = rows.get_dataset_size()
    seen = {
        "facts": [type(rows).__name__, size, rows.get_col_names(), rows.get_batch_size(), rows.get_repeat_count()],
        "columns": [rows.output_shapes(), [kind.kind for kind in rows.output_types()]],
        "epochs": epochs(rows.create_tuple_iterator(num_epochs=3 if seed % 2 else -1, output_numpy=True), 3),
        "tensors": [{name: digest([value]) for name, value in row.items()} for row in rows.create_dict_iterator(1)],
    }
    if loses_its_order(rows):
        return seen
    start = random.Random(seed).randrange(size, 2 * size)
    rows = pipeline(seed)
    rows.set_init_step(start)
    seen["resumed"] = epochs(rows.create_tuple_iterator(num_epochs=3, output_numpy=True), 2)
    if "mindrecord" not in sys.modules:
        return seen
    iterator = pipeline(seed).create_tuple_iterator(num_epochs=3, output_numpy=True)
    if type(iterator).__module__.startswith("mindrecord") or not may_hang_in_reset(rows):
        next(iterator)
        iterator._reset(start, size)
        seen["reset"] = epochs(iterator, 2)
    return seen


ds.config.set_num_parallel_workers(WORKERS)
write()
print(json.dumps({seed: observe(seed) for seed in range(int(sys.argv[1]), int(sys.argv[2]))}))
