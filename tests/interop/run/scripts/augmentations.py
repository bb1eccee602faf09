"""Each random transform in a pipeline as scripts have it. Prints a few pixels of each row of three epochs."""

import io
import json
import os

import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import transforms, vision
from PIL import Image

AFTER_DECODING = [
    vision.CutOut(9, 2),
    vision.RandomAffine(20, (0.1, 0.1), (0.9, 1.1), 5, vision.Inter.BILINEAR),
    vision.RandomColor(),
    vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
    vision.RandomCrop(30, 4),
    vision.RandomPosterize((3, 7)),
    vision.RandomResize(20),
    vision.RandomResizedCrop(24),
    vision.RandomRotation(30, vision.Inter.BILINEAR),
    vision.RandomSelectSubpolicy([[(vision.RandomCrop(20), 0.5)], [(vision.Invert(), 0.7), (vision.CutOut(9), 1)]]),
    vision.RandomSharpness(),
    vision.RandomSolarize(),
    vision.RandomVerticalFlip(),
    transforms.RandomApply([vision.RandomResizedCrop(24)]),
    transforms.RandomChoice([vision.RandomCrop(20), vision.RandomResizedCrop(24)]),
]


def jpeg(number):
    pixels = np.random.RandomState(number).randint(0, 255, (3, 3, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).resize((40 + 9 * number, 90 - 7 * number), Image.BICUBIC).save(file, "JPEG")
    return np.frombuffer(file.getvalue(), np.uint8)


def pixels(*maps):
    rows = ds.GeneratorDataset([jpeg(number) for number in range(7)], "image")
    for operations in maps:
        rows = rows.map(operations, num_parallel_workers=min(2, os.cpu_count()))
    rows = rows.map([vision.RandomHorizontalFlip(), vision.Resize((3, 3), vision.Inter.AREA)], num_parallel_workers=1)
    epochs = rows.batch(7).create_tuple_iterator(num_epochs=3, output_numpy=True)
    return [value for _ in range(3) for (images,) in epochs for value in images.ravel().tolist()]


ds.config.set_seed(2)
seen = {type(one).__name__: pixels([vision.Decode(), one]) for one in AFTER_DECODING}
seen["decoded in another map"] = pixels(vision.Decode(), [vision.RandomResizedCrop(24), vision.RandomVerticalFlip()])
seen["RandomCropDecodeResize"] = pixels(vision.RandomCropDecodeResize(24))
print(json.dumps(seen))
