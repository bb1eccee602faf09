"""The seeded rows that all systems are given, and the checksums that show that they gave them back."""

import importlib.util
import io
import pickle
from pathlib import Path

import numpy as np

SEED = 7
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
CIFAR_MEAN, CIFAR_STD = [0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]
PHOTOS = [
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "motorcycle_right.png",
    "rocket.jpg",
]
NLP_FIELDS = [
    f"{side}_{mark}_{what}" for side in ("source", "target") for mark in ("sos", "eos") for what in ("ids", "mask")
]
SCHEMAS = {
    "small": {"id": {"type": "int64"}, "label": {"type": "int64"}, "data": {"type": "bytes"}},
    "tokens": {"data": {"type": "int32", "shape": [-1]}},
    "nlp": {name: {"type": "int64", "shape": [-1]} for name in NLP_FIELDS},
    "images": {"name": {"type": "string"}, "label": {"type": "int32"}, "data": {"type": "bytes"}},
    "tiny": {"name": {"type": "string"}, "label": {"type": "int32"}},
}
INDEXES = {"small": ["id", "label"], "images": ["name", "label"]}


def jpeg_pool(root, count=512):
    """Distinct 500x375 (a quarter 375x500) q90 crops, half 4:4:4 and half 4:2:0."""
    cache = root / "jpegs.pickle"
    if not cache.exists():
        from PIL import Image

        folder = Path(importlib.util.find_spec("skimage").origin).parent / "data"
        photos = [Image.open(folder / name).convert("RGB") for name in PHOTOS]
        rng, pool = np.random.default_rng(SEED), []
        for _ in range(count):
            photo = photos[rng.integers(len(photos))]
            w, h = (375, 500) if rng.random() < 0.25 else (500, 375)
            zoom = min(photo.width / w, photo.height / h) * rng.uniform(0.8, 0.999)
            x, y = rng.uniform(0, photo.width - w * zoom), rng.uniform(0, photo.height - h * zoom)
            crop = photo.resize((w, h), Image.LANCZOS, (x, y, x + w * zoom, y + h * zoom))
            out = io.BytesIO()
            crop.save(out, "JPEG", quality=90, subsampling=int(rng.choice([0, 2])))
            pool.append(out.getvalue())
        cache.write_bytes(pickle.dumps(pool))
    return pickle.loads(cache.read_bytes())


def make_rows(kind, n, root):
    """The corpus as FileWriter takes it: a list of dicts."""
    rng = np.random.default_rng(SEED)
    if kind in ("small", "cifar"):
        return [{"id": i, "label": i % 10, "data": rng.bytes(3072)} for i in range(n)]
    if kind == "tokens":
        return [{"data": row} for row in rng.integers(0, 50_000, (n, 2048), np.int32)]
    if kind == "nlp":
        ids, lengths = rng.integers(0, 30_000, (n, 4, 10)), rng.integers(5, 11, n).tolist()
        return [
            {name: np.ones(k, np.int64) if f % 2 else ids[i, f // 2, :k] for f, name in enumerate(NLP_FIELDS)}
            for i, k in enumerate(lengths)
        ]
    if kind == "images":
        pool = jpeg_pool(root)
        return [
            {"name": f"n{i % 1000:08}_{i}.JPEG", "label": i % 1000, "data": bytes(bytearray(pool[i % len(pool)]))}
            for i in range(n)
        ]
    return [{"name": f"item_{i:09}", "label": i % 1000} for i in range(n)]


def tally(rows):
    """Count rows and sum the label and one payload byte of each: cheap and order-free."""
    count = total = 0
    for row in rows:
        count += 1
        if "label" in row:
            total += int(row["label"])
        if "data" in row:
            total += bytes(row["data"])[-8]
        elif "target_eos_ids" in row:
            total += bytes(row["target_eos_ids"])[-8]
    return {"rows": count, "checksum": total}


def tally_batches(batches):
    count = total = 0
    for batch in batches:
        count += len(batch["data"])
        total += sum(batch["data"].view(np.uint8)[:, -8].tolist())
        if "label" in batch:
            total += sum(batch["label"].tolist())
    return {"rows": count, "checksum": total}


def tally_images(batches, side=224):
    """Sum the labels of (images, labels) batches; `pixel_mean` is over a 4x4 grid per image."""
    count, total, pixels = 0, 0, 0.0
    for images, labels in batches:
        assert images.dtype == np.float32 and images.shape[1:] == (3, side, side), images.shape
        count += len(images)
        total += sum(labels.tolist())
        pixels += float(images[:, :, side // 8 :: side // 4, side // 8 :: side // 4].sum())
    return {"rows": count, "checksum": total, "pixel_mean": round(pixels / count / 48, 4)}


def chunks(items, size):
    return (items[i : i + size] for i in range(0, len(items), size))


class Contender:
    """One method per action: it sets up off the clock and returns the function to time.
    Subclasses add `store` (rows -> files) and `load` (files -> rows in any order)."""

    format = None  # names the cached corpus

    def __init__(self, job):
        self.job = job

    def write(self):
        rows = self.job.data
        return lambda: self.store(rows, self.job.out)
