"""Pipelines whose draws depend on how MindSpore seeds its workers. Prints a digest of each of their epochs."""

import hashlib
import json
import os
import random
import sys
from itertools import islice

import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import transforms, vision

WORKERS = min(2, os.cpu_count())
IMAGES = np.random.RandomState(0).randint(0, 255, (11, 8, 8, 3), np.uint8)
CASES = []
case = CASES.append


def images(**columns):
    return ds.NumpySlicesDataset({"image": IMAGES, **columns}, shuffle=False)


def noise(value):
    return value + np.uint8(np.random.randint(9) + random.randrange(9))


class Noisy:
    def __len__(self):
        return len(IMAGES)

    def __getitem__(self, index):
        return IMAGES[index] + np.uint8(np.random.randint(99))


def mixed(rows, info):
    return ([rows[at] for at in np.random.permutation(len(rows))],)


@case
def source_on_one_thread():
    return ds.GeneratorDataset(Noisy(), "image").batch(4)


@case
def source_in_processes_with_only_numpy_seeded():
    ds.config.set_seed(5489)
    np.random.seed(3)
    return ds.GeneratorDataset(Noisy(), "image", num_parallel_workers=WORKERS, shuffle=False)


@case
def function_on_one_thread():
    return images().map([vision.RandomHorizontalFlip(), noise, vision.RandomVerticalFlip()], num_parallel_workers=1)


@case
def function_in_processes_that_a_take_cuts_short():
    return images().map(noise, python_multiprocessing=True).take(4)


@case
def per_batch_map_in_processes():
    return images().batch(3, per_batch_map=mixed, input_columns=["image"], python_multiprocessing=True)


@case
def per_batch_map_on_one_thread():
    return images().batch(3, num_parallel_workers=1, per_batch_map=mixed, input_columns=["image"])


def on_pil():
    flips = transforms.RandomOrder([vision.RandomHorizontalFlip(), vision.RandomCrop(6)])
    drawn = [vision.RandomCrop(7), vision.RandomVerticalFlip(), flips, vision.RandomGrayscale(0.5)]
    return [vision.ToPIL(), *drawn, vision.ToTensor(), vision.RandomErasing(0.8)]


@case
def transforms_of_pil_images_on_one_thread():
    return images().map(on_pil(), num_parallel_workers=1)


@case
def transforms_of_pil_images_in_processes():
    return images().map(on_pil(), python_multiprocessing=True)


@case
def a_native_transform_after_a_function_that_gives_a_pil_image():
    return images().map([vision.ToPIL(), lambda image: image, vision.RandomCrop(5), vision.RandomHorizontalFlip()])


@case
def an_image_and_its_mask_in_two_maps():
    rows = images(mask=IMAGES[..., :1]).map(vision.RandomHorizontalFlip(), "image")
    return rows.map(vision.RandomHorizontalFlip(), "mask")


@case
def an_image_and_its_mask_in_one_map():
    return images(mask=IMAGES[::-1]).map([vision.RandomCrop(5), vision.RandomVerticalFlip()], ["image", "mask"])


@case
def a_random_map_with_fewer_workers_than_the_one_before():
    return images().map(vision.CenterCrop(7)).map(vision.RandomCrop(4), num_parallel_workers=1)


@case
def batches_that_are_cut_and_mixed():
    batches = images(label=np.eye(11, dtype=np.float32)).batch(4, True)
    return batches.map(vision.CutMixBatch(vision.ImageBatchFormat.NHWC), ["image", "label"])


@case
def two_shuffled_sources_in_a_zip():
    return ds.zip(tuple(ds.NumpySlicesDataset({name: np.arange(9)}) for name in "ab"))


def flipped():
    return images().map(vision.RandomHorizontalFlip())


def drawn_and_cut():
    """A later step ends each epoch early. Some of these are left to MindSpore."""
    steps = {
        "shuffle": lambda: flipped().shuffle(4),
        "repeat": lambda: flipped().repeat(2),
        "concat": lambda: flipped() + flipped(),
        "filter": lambda: images().filter(lambda image: image.sum() % 5 > 0).shuffle(4),
    }
    return {
        **{f"{name}, take": lambda make=make: make().take(5) for name, make in steps.items()},
        **{
            f"{name}, zip": lambda make=make: make().zip(images().rename("image", "other").take(5))
            for name, make in steps.items()
        },
        "concat, later rows": lambda: (flipped() + flipped()).shuffle(30).take(9),
        "endless": lambda: flipped().shuffle(4).repeat().batch(7),
    }


def digests(make):
    ds.config.set_seed(11)
    rows = make().create_tuple_iterator(num_epochs=3, output_numpy=True)
    epochs = [repr([[np.round(value, 4).tolist() for value in row] for row in islice(rows, 30)]) for _ in range(3)]
    return [hashlib.sha1(epoch.encode()).hexdigest()[:6] for epoch in epochs]


ds.config.set_num_parallel_workers(WORKERS)
cases = drawn_and_cut() if sys.argv[1:] == ["cut"] else {make.__name__: make for make in CASES}
print(json.dumps({name: digests(make) for name, make in cases.items()}))
