"""Every transform in the engine's registry against MindSpore's, from which it is rebuilt.

A new one is tested with its default arguments on a photo. `CASES` gives those that need more.
"""

import io

import mindrecord.dataset as ours
import mindspore.dataset as theirs
import numpy as np
import pytest
from mindrecord import _native
from mindrecord.dataset._foreign import as_ours
from mindspore import float32
from mindspore.dataset import transforms as t
from mindspore.dataset import vision as v
from PIL import Image

_noise = np.random.default_rng(0).integers(20, 90, (23, 31, 3))
PHOTO = (_noise + np.dstack([*np.indices((23, 31)) * 4, np.full((23, 31), 60)])).astype(np.uint8)
PLANES, NUMBERS = PHOTO.transpose(2, 0, 1).astype(np.float32), np.int32([3, 1, 300])
BATCH = (np.stack([PHOTO // (row + 1) for row in range(4)]), np.eye(4, dtype=np.int32))
METHODS = [v.Inter.NEAREST, v.Inter.LINEAR, v.Inter.CUBIC]
PARTS = [v.Invert(), v.VerticalFlip(), v.RandomPosterize(2)]


def encoded(kind):
    Image.fromarray(PHOTO).save(file := io.BytesIO(), kind)
    return np.frombuffer(file.getvalue(), np.uint8)


def on(*values, **arguments):
    return values, arguments


def of_photo(**arguments):
    return on(PHOTO, **arguments)


CASES = {
    "Decode": [on(encoded("JPEG")), on(encoded("PNG"))],
    "Resize": [of_photo(size=9), of_photo(size=(40, 12), interpolation=v.Inter.AREA)],
    "RandomResize": [of_photo(size=(9, 14))],
    "Crop": [of_photo(coordinates=(3, 5), size=(7, 9))],
    "CenterCrop": [of_photo(size=(9, 12))],
    "RandomCrop": [of_photo(size=(9, 12)), of_photo(size=(30, 31), padding=2, pad_if_needed=True)],
    "RandomResizedCrop": [of_photo(size=(9, 12)), of_photo(size=5, scale=(0.9, 1), ratio=(0.5, 1), max_attempts=2)],
    "Pad": [of_photo(padding=(1, 2, 3, 4), fill_value=(5, 6, 7))],
    "RandomColorAdjust": [of_photo(brightness=0.4, contrast=0.3, saturation=0.2, hue=0.1)],
    "RandomRotation": [
        of_photo(degrees=40),
        of_photo(degrees=(-15, -15), center=(5, 9), fill_value=(9, 99, 9)),
        *(of_photo(degrees=(33, 33), resample=method, expand=True) for method in METHODS),
        on(PHOTO[..., 0].astype(np.float32), degrees=(200, 200), resample=v.Inter.LINEAR),
    ],
    "RandomAffine": [
        of_photo(degrees=20, translate=(-0.2, 0.1, 0, 0.3), scale=(0.7, 1.2), shear=10),
        of_photo(degrees=0, translate=(0.2, 0.2), shear=(-5, -5)),
        *(
            of_photo(degrees=(15, 15), scale=(1.3, 1.3), shear=(7, 7, 9, 9), resample=method, fill_value=(9, 99, 199))
            for method in METHODS
        ),
    ],
    "CutOut": [of_photo(length=9, num_patches=2), on(PLANES, length=7, is_hwc=False)],
    "RandomErasing": [on(PLANES), on(PLANES, prob=1, value=(1, 2, 3)), on(PLANES * 0, prob=1, value="random")],
    "AutoContrast": [of_photo(), of_photo(cutoff=7.0, ignore=[80, 81, 100]), on(PHOTO[..., 0] * 0 + 9)],
    "Equalize": [of_photo(), on(PHOTO[..., 0] * 0 + 9)],
    "Invert": [of_photo(), on(PHOTO.astype(np.float32))],
    "GaussianBlur": [
        *(of_photo(kernel_size=size) for size in (3, (5, 9), 51)),
        of_photo(kernel_size=(3, 9), sigma=(1.0, 0.0)),
        on(PHOTO.astype(np.float32), kernel_size=23, sigma=1.3),
    ],
    **{name: [of_photo(), of_photo(degrees=(1.7, 1.7))] for name in ("RandomColor", "RandomSharpness")},
    "RandomPosterize": [of_photo(bits=(2, 4))],
    "RandomSolarize": [of_photo(), of_photo(threshold=(100, 102))],
    "Grayscale": [of_photo(), of_photo(num_output_channels=3)],
    "ConvertColor": [
        on({1: PHOTO[..., 0], 3: PHOTO, 4: np.dstack([PHOTO, PHOTO[..., 0]])}[channels], convert_mode=mode)
        for mode, channels in zip(v.ConvertMode, [3, 4, 3, 4, 3, 4, 3, 3, 1, 1, 4, 4])
    ],
    "Normalize": [of_photo(mean=[1, 2, 3], std=[4, 5, 6])],
    "NormalizePad": [on(PLANES, mean=[1, 2, 3], std=[4, 5, 6], dtype="float16", is_hwc=False)],
    "Rescale": [of_photo(rescale=0.3, shift=1)],
    "RandomApply": [of_photo(transforms=PARTS, prob=0.3)],
    "RandomChoice": [of_photo(transforms=PARTS), of_photo(transforms=[v.RandomCrop(9), v.RandomResizedCrop(9)])],
    "RandomOrder": [of_photo(transforms=[v.Crop((0, 0), 20), v.HorizontalFlip(), v.VerticalFlip()])],
    "RandomSelectSubpolicy": [of_photo(policy=[[(PARTS[0], 0.3), (PARTS[1], 1)], [(PARTS[2], 0.6)]])],
    "TypeCast": [on(NUMBERS, data_type=np.int8)],
    "OneHot": [on(NUMBERS, num_classes=301)],
    "PadEnd": [on(NUMBERS[None], pad_shape=[2, 5], pad_value=7)],
    "Fill": [on(NUMBERS, fill_value=2.7), on(np.array(["x", "yzw"]), fill_value="ab")],
    "Mask": [
        *(on(NUMBERS, operator=operator, constant=3.5, dtype=float32) for operator in t.Relational),
        on(np.array(["a", "c"]), operator=t.Relational.LT, constant="bb"),
    ],
    "Duplicate": [on(NUMBERS)],
    "Concatenate": [on(NUMBERS, NUMBERS, prepend=np.int32([7])), on(np.array(["a"]), append=np.array(["bc"]))],
    "MixUpBatch": [on(*BATCH), on(*BATCH, alpha=0.6)],
    "CutMixBatch": [
        on(*BATCH, image_batch_format=v.ImageBatchFormat.NHWC),
        on(BATCH[0].transpose(0, 3, 1, 2).copy(), BATCH[1], image_batch_format=v.ImageBatchFormat.NCHW, prob=0.5),
    ],
}
# MindSpore's policies depart from their papers, and its `Slice` cannot be read back.
NAMES = [name for name in _native.TRANSFORMS if "Augment" not in name and name != "Slice"]
ALL = [(name, number) for name in NAMES for number in range(len(CASES.get(name, [None])))]
DRAWS = 1500


def case(name, number):
    values, arguments = CASES.get(name, [of_photo()])[number]
    return (getattr(v, name, None) or getattr(t, name))(**arguments), values


def results(module, operations, values, count, workers=1):
    module.config.set_seed(3)
    inputs = [f"in{number}" for number in range(len(values))]
    outputs = {"Duplicate": ["a", "b"], "Concatenate": ["a"]}.get(type(operations[-1]).__name__, inputs)
    source = module.NumpySlicesDataset(tuple(value[None] for value in values), inputs).repeat(count)
    return list(source.map(operations, inputs, outputs, workers).create_tuple_iterator(num_epochs=1, output_numpy=True))


def assert_alike(found, expected):
    """Rows are the same within 1, or if they vary, so are the distributions of several measures of them."""
    assert {(a.dtype.kind, a.shape) for a in found[0]} == {(a.dtype.kind, a.shape) for a in expected[0]}
    assert [a.dtype for a in found[0] if a.dtype.kind != "U"] == [a.dtype for a in expected[0] if a.dtype.kind != "U"]
    if len({row[0].tobytes() for row in expected}) == 1:
        for our, their in zip(found[0], expected[0]):
            if their.dtype.kind == "U":
                assert our.tolist() == their.tolist()
            else:
                np.testing.assert_allclose(our, their, rtol=1e-6, atol=1 if their.dtype == np.uint8 else 1e-3)
        return

    def measures(rows):
        flat = [np.array([row[column].ravel() for row in rows], float) for column in range(len(rows[0]))]
        parts = [part for column in flat for part in (column, *np.array_split(column, 3, axis=1))]
        return [measure(part, axis=1) for part in parts for measure in (np.mean, np.std)]

    # The Kolmogorov-Smirnov distance, with some slack for rounding. Equal distributions pass 0.08 once in 7,000 tries.
    for our, their in zip(measures(found), measures(expected)):
        levels, slack = np.union1d(our, their), 0.002 * np.ptp(their) + 1e-6
        for one, other in ((our, their), (their, our)):
            gaps = np.searchsorted(np.sort(one), levels, "right") - np.searchsorted(np.sort(other), levels + slack)
            assert gaps.max() / len(our) < 0.08


@pytest.mark.parametrize(("name", "number"), ALL)
def test_on_arrays(name, number):
    operation, values = case(name, number)
    count = DRAWS if as_ours(operation)._chain.is_random else 1
    before = [v.ToPIL()] if "Grayscale" in name else []
    assert_alike(results(ours, [operation], values, count), results(theirs, [*before, operation], values, count))


def is_drawn_natively(name, number):
    operation, _ = case(name, number)
    return hasattr(operation, "parse") and as_ours(operation)._chain.is_random


@pytest.mark.parametrize(("name", "number"), [one for one in ALL if is_drawn_natively(*one)])
def test_with_mindspores_generators_the_draws_are_its_own(name, number):
    operation, values = case(name, number)
    expected = results(theirs, [operation], values, 60, workers=2)
    workers = [_native.WorkerDraws(3, worker) for worker in range(2)]
    for turn, row in enumerate(expected):
        for our, their in zip(as_ours(operation)._chain.apply(values, workers[turn % 2]), row):
            # Each of four changes of colour may add to a difference of 1.
            slack = 4 if name == "RandomColorAdjust" else 1 if their.dtype == np.uint8 else 1e-4
            np.testing.assert_allclose(our, their, rtol=0, atol=slack)


def takes_pil(name, number):
    operation, values = case(name, number)
    return values[0] is PHOTO and hasattr(operation, "_execute_py") and not hasattr(operation, "parse_transforms")


@pytest.mark.parametrize(("name", "number"), [one for one in ALL if takes_pil(*one) and one[0] != "RandomOrder"])
def test_on_pil_images(name, number):
    operation, values = case(name, number)
    if getattr(operation, "interpolation", None) == v.Inter.AREA:
        operation = v.Resize((40, 12), v.Inter.ANTIALIAS)
    if name == "RandomAffine":
        operation.fill_value = 0  # MindSpore does not pass it on to Pillow.
    count = DRAWS if as_ours(operation)._chain.is_random else 1
    assert_alike(*(results(module, [v.ToPIL(), operation], values, count) for module in (ours, theirs)))


def test_a_transform_that_we_lack_is_refused():
    source = ours.NumpySlicesDataset({"x": PHOTO[None]})
    for operation in (v.RandomAdjustSharpness(2), ours.transforms.Compose([v.RandomInvert()]), t.Slice(0)):
        with pytest.raises(TypeError, match="cannot rebuild"):
            source.map(operation)
