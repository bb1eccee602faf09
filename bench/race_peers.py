"""Peers and physical limits for race.py: the same rows, the same clock, the same checksums.

Each peer is set up for speed: no compression, raw struct-packed records where the
format leaves serialising to the user, batched reads where it has them. None of them
builds a searchable index as MindRecord does. Libraries are imported off the clock.
"""

import importlib
import math
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from workloads import MEAN, NLP_FIELDS, SEED, STD, Contender, chunks, tally, tally_batches, tally_images

os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
    LITDATA_DISABLE_VERSION_CHECK="1",
    CUDA_VISIBLE_DEVICES="",
)
SYSTEMS = {}
PAIR = struct.Struct("<qq")
SMALL = np.dtype([("id", "<i8"), ("label", "<i8"), ("data", "u1", 3072)])
TOKENS = np.dtype([("data", "<i4", 2048)])
GAIN = (1 / np.float32(STD)).reshape(3, 1, 1)
BIAS = -np.float32(MEAN).reshape(3, 1, 1) * GAIN


def system(name, *modules):
    """Register a class; `modules` become its attributes, named by their last part."""

    def register(cls):
        def init(self, job):
            self.job = job
            for module in modules:
                setattr(self, module.rsplit(".", 1)[-1], importlib.import_module(module))

        cls.__init__, cls.format = init, cls.format or name
        SYSTEMS[name] = cls
        return cls

    return register


def pack_named(row):
    name = row["name"].encode()
    return PAIR.pack(row["label"], len(name)) + name + row.get("data", b"")


def unpack_named(record):
    label, size = PAIR.unpack_from(record)
    row = {"name": str(record[16 : 16 + size], "utf-8"), "label": label}
    if len(record) > 16 + size:
        row["data"] = record[16 + size :]
    return row


def unpack_small(record):
    key, label = PAIR.unpack_from(record)
    return {"id": key, "label": label, "data": record[16:]}


PACK = {
    "small": lambda r: PAIR.pack(r["id"], r["label"]) + r["data"],
    "tokens": lambda r: r["data"].tobytes(),
    "nlp": lambda r: b"".join([r[f].tobytes() for f in NLP_FIELDS]),
    "images": pack_named,
    "tiny": pack_named,
}
UNPACK = {
    "small": unpack_small,
    "tokens": lambda b: {"data": np.frombuffer(b, np.int32)},
    "nlp": lambda b: dict(zip(NLP_FIELDS, np.frombuffer(b, np.int64).reshape(8, -1))),
    "images": unpack_named,
    "tiny": unpack_named,
}


def columns(table):
    return {name: table[name] for name in table.dtype.names}


def collate(records, kind):
    return columns(np.frombuffer(b"".join(records), SMALL if kind == "small" else TOKENS))


def shuffled(n):
    return np.random.default_rng(SEED).permutation(n)


def random_box(height, width):
    """The usual RandomResizedCrop draw: (top, left, height, width)."""
    for _ in range(10):
        area, ratio = height * width * random.uniform(0.08, 1), math.exp(random.uniform(-0.2877, 0.2877))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if w <= width and h <= height:
            return random.randint(0, height - h), random.randint(0, width - w), h, w
    return 0, 0, height, width


class OpenCV:
    """simplejpeg (libjpeg-turbo, exact DCT) and OpenCV; both release the GIL."""

    def augment(self, jpeg, out=None):
        cv2, image = self.cv2, self.simplejpeg.decode_jpeg(jpeg)
        height, width = image.shape[:2]
        if self.job.action == "train":
            y, x, h, w = random_box(height, width)
            image = cv2.resize(image[y : y + h, x : x + w], (224, 224))
            image = cv2.flip(image, 1) if random.random() < 0.5 else image
        else:
            h, w = (256 * side // min(height, width) for side in (height, width))
            image = cv2.resize(image, (w, h))[(h - 224) // 2 :, (w - 224) // 2 :][:224, :224]
        out = np.empty((3, 224, 224), np.float32) if out is None else out
        for c, plane in enumerate(cv2.split(image)):
            cv2.addWeighted(plane, GAIN.item(c), plane, 0, BIAS.item(c), out[c], cv2.CV_32F)
        return out

    def augment_batch(self, rows):
        images = np.empty((len(rows), 3, 224, 224), np.float32)
        for row, out in zip(rows, images):
            self.augment(row["data"], out)
        return images, np.array([row["label"] for row in rows])

    def threaded(self, batches):
        self.cv2.setNumThreads(0)
        with ThreadPoolExecutor(self.job.workers) as pool:
            pending = []
            for rows in batches:
                pending.append(pool.submit(self.augment_batch, rows))
                if len(pending) > self.job.workers:
                    yield pending.pop(0).result()
            yield from (future.result() for future in pending)


class Indexed(Contender, OpenCV):
    """A random-access store. `attach` opens it; `fetch` gives rows and `fetch_batch` arrays."""

    def stream(self, order):
        return (row for part in chunks(order, 1024) for row in self.fetch(part))

    def load(self, folder):
        return self.stream(np.arange(self.attach(folder)))

    def epoch(self):
        return shuffled(self.attach(self.job.corpus))

    def open(self):
        return lambda: tally(self.fetch(self.epoch()[:1]))

    def rows(self):
        return lambda: tally(self.stream(self.epoch()))

    def scan(self):
        return lambda: tally(self.load(self.job.corpus))

    def batches(self):
        return lambda: tally_batches(map(self.fetch_batch, chunks(self.epoch(), self.job.batch)))

    def train(self):
        return lambda: tally_images(self.threaded(map(self.fetch, chunks(self.epoch(), self.job.batch))))

    eval = train


@system("bagz", "bagz", "cv2", "simplejpeg")
class Bagz(Indexed):
    def fetch(self, indices):
        return list(map(UNPACK[self.job.kind], self.records(indices.tolist())))

    def fetch_batch(self, indices):
        return collate(self.records(indices.tolist()), self.job.kind)

    def store(self, rows, folder):
        with self.bagz.Writer(str(folder / "data.bag")) as writer:  # .bag is uncompressed
            for record in map(PACK[self.job.kind], rows):
                writer.write(record)

    def attach(self, folder):
        options = self.bagz.Reader.Options(
            limits_storage=self.bagz.LimitsStorage.IN_MEMORY, max_parallelism=self.job.workers
        )
        reader = self.bagz.Reader(str(folder / "data.bag"), options)
        self.records = reader.read_indices
        return len(reader)


@system("hf", "datasets", "datasets.arrow_writer", "pyarrow", "cv2", "simplejpeg")
class HuggingFace(Indexed):
    def record_batches(self, rows):
        pa, kind = self.pyarrow, self.job.kind
        for part in chunks(rows, 256 if kind == "images" else 1000):
            if kind == "tokens":
                flat = np.concatenate([row["data"] for row in part])
                yield pa.record_batch({"data": pa.FixedSizeListArray.from_arrays(flat, 2048)})
            else:
                types = {"data": pa.binary(3072) if kind == "small" else pa.binary()}
                yield pa.record_batch({k: pa.array([row[k] for row in part], types.get(k)) for k in part[0]})

    def fetch(self, indices):
        rows = self.take(indices).to_pylist()
        if self.job.kind in ("tokens", "nlp"):  # only when checking a write
            dtype = np.int32 if self.job.kind == "tokens" else np.int64
            return [{k: np.array(v, dtype) for k, v in row.items()} for row in rows]
        return rows

    def fetch_batch(self, indices):
        table = self.take(indices)
        data = table["data"].combine_chunks()
        if self.job.kind == "tokens":
            return {"data": data.flatten().to_numpy().reshape(-1, 2048)}
        return {
            "id": table["id"].to_numpy(),
            "label": table["label"].to_numpy(),
            "data": np.frombuffer(data.buffers()[-1], np.uint8)[: len(data) * 3072].reshape(-1, 3072),
        }

    def store(self, rows, folder):
        with self.arrow_writer.ArrowWriter(path=str(folder / "data.arrow")) as writer:
            for batch in self.record_batches(rows):
                writer.write_table(self.pyarrow.Table.from_batches([batch]))
            writer.finalize()

    def attach(self, folder):
        dataset = self.datasets.Dataset.from_file(str(folder / "data.arrow")).with_format("arrow")
        self.take = dataset.__getitem__
        return len(dataset)


@system("raw_fsync")
class RawFsync(Contender):
    """The disk's own rate: it writes and syncs bytes that were packed beforehand."""

    def write(self):
        rows = self.job.data
        data, result = memoryview(b"".join(map(PACK[self.job.kind], rows))), tally(rows)

        def put(i):
            share = math.ceil(len(data) / self.job.workers)
            with open(self.job.out / str(i), "wb") as f:
                f.writelines(chunks(data[i * share : (i + 1) * share], 1 << 20))
                f.flush()
                os.fsync(f.fileno())

        def run():
            with ThreadPoolExecutor(self.job.workers) as pool:
                list(pool.map(put, range(self.job.workers)))
            return result

        return run
