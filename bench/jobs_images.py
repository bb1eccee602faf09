"""Image jobs for jobs.py: kinds of file, a modern augmentation recipe, and a Python function in the pipeline."""

import importlib
import io
import pickle
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
from workloads import MEAN, SEED, STD, chunks, jpeg_pool, tally_images

BATCH, WORKERS = 32, 2


def recode(kind, pool):
    """The photos of race.py as progressive JPEG, as PNG, or as 2000x1500 mosaics of sixteen."""
    from PIL import Image

    photos = [Image.open(io.BytesIO(data)) for data in pool]
    if kind == "large":
        wide = [np.asarray(photo) for photo in photos if photo.width == 500]
        photos = [
            Image.fromarray(np.vstack([np.hstack(row) for row in chunks(part, 4)]))
            for part in chunks(wide, 16)
            if len(part) == 16
        ]
    options = {"format": "PNG"} if kind == "png" else {"format": "JPEG", "quality": 90, "progressive": kind != "large"}
    for photo in photos:
        photo.save(out := io.BytesIO(), **options)
        yield out.getvalue()


class Images:
    """Decode, random resized crop to 224, flip, normalise, channels first, batch."""

    unit, side = "images", 224
    systems = ("mindspore", "mindrecord", "opencv", "dali", "torchvision")
    SIZES: ClassVar = {"jpeg": 4096, "progressive": 2048, "large": 384, "png": 1024, "augment": 2048, "detect": 1024}

    def __init__(self, name, folder, scale):
        name = name.removesuffix("_later")
        kind = name if name in ("progressive", "large", "png") else "jpeg"
        self.n = max(1, round(self.SIZES[name] * scale / BATCH)) * BATCH
        self.path = folder / f"{kind}-{self.n}.mindrecord"
        cache = folder / f"{kind}.pool"
        if not cache.exists():
            pool = jpeg_pool(folder)
            cache.write_bytes(pickle.dumps(pool if kind == "jpeg" else list(recode(kind, pool))))
        pool = pickle.loads(cache.read_bytes())
        self.rows = [{"data": pool[i % len(pool)], "label": i % 1000} for i in range(self.n)]

    def amount(self, result):
        return self.n

    def check(self, system, result):
        return (result["rows"], result["checksum"]) == (self.n, sum(row["label"] for row in self.rows))

    def prepare(self, system):
        if system not in ("mindspore", "mindrecord"):
            return getattr(self, system)()
        ds, vision = (importlib.import_module(f"{system}.dataset{part}") for part in ("", ".vision"))
        if not self.path.exists():
            writer = importlib.import_module("mindrecord").FileWriter(str(self.path))
            writer.add_schema({"data": {"type": "bytes"}, "label": {"type": "int32"}})
            writer.write_raw_data(self.rows)
            writer.commit()
        ds.config.set_seed(SEED)

        def batches():
            source = ds.MindDataset(str(self.path), ["data", "label"], num_parallel_workers=WORKERS)
            return self.steps(source, vision).batch(BATCH)

        return self.epoch(batches)

    def epoch(self, batches):
        return lambda: self.tally(batches().create_dict_iterator(num_epochs=1, output_numpy=True))

    def tally(self, batches):
        return tally_images(((batch["data"], batch["label"]) for batch in batches), self.side)

    def steps(self, source, v):
        head = [v.Decode(), v.RandomResizedCrop(224)] if "png" in self.path.name else [v.RandomCropDecodeResize(224)]
        ops = [*head, v.RandomHorizontalFlip(), *self.extra(v), v.Normalize(MEAN, STD), v.HWC2CHW()]
        return source.map(ops, "data", num_parallel_workers=WORKERS)

    def extra(self, module):
        return []

    def opencv(self):
        import cv2
        import simplejpeg
        from race_peers import OpenCV

        peer = OpenCV()
        png = SimpleNamespace(
            decode_jpeg=lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        )
        peer.cv2, peer.simplejpeg = cv2, png if "png" in self.path.name else simplejpeg
        peer.job = SimpleNamespace(action="train", workers=WORKERS)
        return lambda: tally_images(peer.threaded(chunks(self.rows, BATCH)))

    def dali(self):
        """On the CPU, with its fused decode and crop, and without antialiasing, as the others."""
        from nvidia.dali import fn, pipeline_def, types

        feed = [
            ([np.frombuffer(row["data"], np.uint8) for row in part], np.array([row["label"] for row in part]))
            for part in chunks(self.rows, BATCH)
        ]

        @pipeline_def(batch_size=BATCH, num_threads=WORKERS, device_id=None, seed=SEED)
        def pipeline():
            data, label = fn.external_source(feed, num_outputs=2, cycle=True, no_copy=True)
            image = fn.resize(fn.decoders.image_random_crop(data, device="cpu"), size=(224, 224), antialias=False)
            return fn.crop_mirror_normalize(
                image, mean=MEAN, std=STD, dtype=types.FLOAT, mirror=fn.random.coin_flip()
            ), label

        built = pipeline()
        built.build()
        return lambda: tally_images(tuple(np.asarray(out.as_tensor()) for out in built.run()) for _ in feed)

    def torchvision(self):
        import torch
        from torchvision.io import decode_image
        from torchvision.transforms import v2

        ops = v2.Compose(
            [
                v2.RandomResizedCrop(224, antialias=False),
                v2.RandomHorizontalFlip(),
                *self.extra(v2),
                v2.ToDtype(torch.float32),
                v2.Normalize(MEAN, STD, inplace=True),
            ]
        )
        return self.loader(lambda data: ops(decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8))))

    def loader(self, transform):
        import torch

        rows = self.rows

        class Rows(torch.utils.data.Dataset):
            def __len__(self):
                return len(rows)

            def __getitem__(self, i):
                return transform(rows[i]["data"]), rows[i]["label"]

        loader = torch.utils.data.DataLoader(Rows(), BATCH, shuffle=True, num_workers=WORKERS)
        return lambda: tally_images(((x.numpy(), y.numpy()) for x, y in loader), self.side)


class LaterEpoch(Images):
    """A later epoch of one iterator. The peers keep nothing from one epoch to the next."""

    systems = ("mindrecord", "opencv", "dali")

    def epoch(self, batches):
        iterator = batches().create_dict_iterator(num_epochs=2, output_numpy=True)
        self.tally(iterator)

        def run():
            # The work that was done ahead, off the clock, was for the second epoch.
            iterator.seek(2)
            return self.tally(iterator)

        return run


class Augment(Images):
    """The same with RandAugment: two operations at magnitude 9."""

    systems = ("mindspore", "mindrecord", "torchvision")

    def extra(self, module):
        return [module.RandAugment(num_ops=2, magnitude=9)]


def letterbox(image):
    """What a detection script does in Python: a 640 by 640 float canvas, 4.9 MB a row."""
    canvas = np.full((3, 640, 640), 0.45, np.float32)
    canvas[:, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)
    return canvas


class Detect(Images):
    """Decode, then a Python function with a large result in two worker processes."""

    side, systems = 640, ("mindspore", "mindrecord", "torchvision")

    def steps(self, source, v):
        decoded = source.map(v.Decode(), "data", num_parallel_workers=WORKERS)
        return decoded.map(letterbox, "data", num_parallel_workers=WORKERS, python_multiprocessing=True)

    def torchvision(self):
        import simplejpeg

        return self.loader(lambda data: letterbox(simplejpeg.decode_jpeg(data)))


JOBS = {"jpeg": Images, "progressive": Images, "large": Images, "png": Images, "augment": Augment, "detect": Detect}
JOBS |= {"jpeg_later": LaterEpoch, "large_later": LaterEpoch}
