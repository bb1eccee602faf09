"""Our transforms give MindSpore's results."""

import io
import random

import cv2
import mindspore
import mindspore.dataset as their_dataset
import numpy as np
import pytest
from mindrecord.dataset import transforms, vision
from mindrecord.dataset._runtime.seeds import row_seed
from mindrecord.dataset.transforms._transform import flatten
from PIL import Image

SIDES = [(vision, transforms), (their_dataset.vision, their_dataset.transforms)]
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def picture(rng, height, width, channels=3):
    coarse = rng.integers(0, 256, (height // 6 + 1, width // 6 + 1, channels), np.uint8)
    smooth = coarse.repeat(6, 0).repeat(6, 1)[:height, :width]
    return np.clip(smooth + rng.integers(-20, 20, smooth.shape), 0, 255).astype(np.uint8)


def compare(make, value, tolerance=0):
    """`make` builds a list of transforms from a vision and a transforms module. Ours run fused and one by one."""
    ours, theirs = (make(*side) for side in SIDES)
    expected = stepwise = value
    for our, their in zip(ours, theirs):
        stepwise, expected = our(stepwise), their(expected)
    for found in (stepwise, transforms.Compose(ours)(value)):
        assert type(found) is type(expected)
        found, wanted = np.asarray(found), np.asarray(expected)
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), ours
        if tolerance:
            np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance, err_msg=repr(ours))
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=repr(ours))


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


@pytest.mark.parametrize("sampling", ["411", "420", "422", "440", "444"])
def test_jpeg(rng, sampling):
    for index in range(60):
        image = picture(rng, *rng.integers(1, [7, 40, 200][index % 3], 2), channels=1 if index % 10 == 0 else 3)
        options = {
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR: getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}"),
            cv2.IMWRITE_JPEG_QUALITY: rng.choice([3, 50, 90, 100]),
            cv2.IMWRITE_JPEG_PROGRESSIVE: index % 4 == 0,
            cv2.IMWRITE_JPEG_OPTIMIZE: rng.integers(2),
            cv2.IMWRITE_JPEG_RST_INTERVAL: rng.choice([0, 0, 1, 5]),
        }
        file = cv2.imencode(".jpg", image, [int(number) for pair in options.items() for number in pair])[1]
        compare(lambda v, t: [v.Decode()], file.ravel())


def test_other_files(rng):
    files = []
    for extension in (".png", ".tiff"):
        for shape in [(9, 11), (9, 11, 3)]:
            files.append(cv2.imencode(extension, rng.integers(0, 65536, shape, np.uint16))[1].tobytes())
    for kind, mode in [("JPEG", "CMYK"), ("PNG", "RGBA"), ("PNG", "P"), ("BMP", "RGB"), ("TIFF", "RGB")]:
        file, image = io.BytesIO(), Image.frombytes("CMYK", (30, 20), picture(rng, 20, 30, 4).tobytes())
        (image if mode == "CMYK" else image.convert("RGB").convert(mode)).save(file, kind)
        files.append(file.getvalue())
    # The same four channels, declared as YCCK and not declared at all.
    cmyk = files[4]
    flag = cmyk.index(b"Adobe") + 11
    files += [cmyk[:flag] + b"\x02" + cmyk[flag + 1 :], cmyk.replace(b"Adobe", b"Other")]
    for file in files:
        compare(lambda v, t: [v.Decode(**({"to_8_bits": True} if "mindrecord" in v.__name__ else {}))], file)


@pytest.mark.parametrize("method", ["NEAREST", "LINEAR", "AREA", "CUBIC", "PILCUBIC"])
def test_resize(rng, method):
    for index in range(150):
        size = tuple(rng.integers(2, [12, 60, 150][index % 3], 2).tolist())
        source = rng.integers(4, 150, 2) if index % 4 else np.multiply(size, rng.integers(2, 5, 2))
        image = picture(rng, *source, channels=3 if method == "PILCUBIC" else rng.choice([1, 2, 3, 4]))
        size = size[0] if index % 7 == 0 else size
        compare(lambda v, t, size=size: [v.Resize(size, v.Inter[method])], image, tolerance=method == "CUBIC")


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("method", ["NEAREST", "LINEAR", "AREA", "CUBIC"])
def test_resize_of_other_types(rng, dtype, method):
    for size in [(20, 31), (80, 99), (18, 27), (12, 18), (20, 70)]:
        image = (picture(rng, 36, 54) * 100.3).astype(dtype)
        tolerance = 0 if method == "NEAREST" else 1 if np.issubdtype(dtype, np.integer) else 0.01
        compare(lambda v, t, size=size: [v.Resize(size, v.Inter[method])], image, tolerance)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, np.float32, np.float64])
def test_arithmetic(rng, dtype):
    image = (rng.random((21, 35, 3)) * 255).astype(dtype)
    compare(lambda v, t: [v.Normalize(MEAN, STD), v.HWC2CHW()], image)
    compare(lambda v, t: [v.Rescale(1 / 255, -0.3), v.Normalize([0.5], [0.2])], image)
    compare(lambda v, t: [v.ToTensor(), v.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.1], is_hwc=False)], image)
    compare(lambda v, t: [v.ToTensor(mindspore.float64), t.TypeCast(mindspore.float16)], image)


def random_pipeline(seed, pil):
    def make(v, t):
        dice = random.Random(seed)

        def size():
            return dice.randint(20, 50), dice.randint(20, 50)

        def geometry():
            methods = ["NEAREST", "LINEAR", *(["CUBIC", "ANTIALIAS"] if pil else ["AREA", "PILCUBIC"])]
            return dice.choice(
                [
                    v.Resize(dice.choice([size(), size()[0]]), v.Inter[dice.choice(methods)]),
                    v.CenterCrop(size()),
                    v.Pad([dice.randint(0, 9) for _ in range(4)], (1, 2, 3), dice.choice(list(v.Border))),
                    v.RandomHorizontalFlip(1),
                ]
            )

        endings = [[], [v.Normalize(MEAN, STD), v.HWC2CHW()], [v.ToTensor()], [v.Rescale(0.3, 1), t.TypeCast(np.int8)]]
        return [v.Decode(pil), *(geometry() for _ in range(dice.randint(1, 4))), *dice.choice(endings)]

    return make


@pytest.mark.parametrize("pil", [False, True])
def test_random_pipelines(rng, pil):
    for seed in range(200):
        file = cv2.imencode(".jpg", picture(rng, *rng.integers(30, 120, 2)))[1].ravel()
        compare(random_pipeline(seed, pil), file)


def test_to_tensor_of_a_pil_image_in_map(rng):
    image = picture(rng, 20, 30)
    source = their_dataset.NumpySlicesDataset({"x": image[None]})
    mapped = source.map([their_dataset.vision.ToPIL(), their_dataset.vision.ToTensor()])
    to_pil, to_tensor = flatten([vision.ToPIL(), vision.ToTensor()])
    np.testing.assert_array_equal(to_tensor(to_pil(image)), next(mapped.create_tuple_iterator(output_numpy=True))[0])


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "hue"])
def test_colour_change_of_a_fixed_amount(rng, name):
    image = rng.integers(0, 256, (100, 128, 3), np.uint8)
    for amount in (0.13, -0.21, 0.5) if name == "hue" else (0, 0.7, 1.3):
        compare(lambda v, t, k=amount: [v.RandomColorAdjust(**{name: (k, k)})], image, tolerance=name == "hue")
        if amount >= 0:
            # A PIL image always goes through HSV, before or after the change, so there are two results.
            adjusters = [v.RandomColorAdjust(**{name: (amount, amount)}) for v, _ in SIDES]
            ours, theirs = ({adjust(Image.fromarray(image)).tobytes() for _ in range(25)} for adjust in adjusters)
            assert ours == theirs


def test_arrays():
    table = np.arange(12).reshape(3, 4)
    odd = np.array([-1.5, 300.7, 1e10, np.nan, np.inf, 1 + 2**-11 + 2**-30])
    for dtype in (bool, np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.float16):
        compare(lambda v, t, dtype=dtype: [t.TypeCast(dtype)], odd)
    for labels in (np.array(1, np.int32), np.uint8([2]), np.array([[1], [6]])):
        compare(lambda v, t: [t.OneHot(7)], labels)
    compare(lambda v, t: [t.OneHot(7, 0.3)], np.array(1))
    compare(lambda v, t: [t.PadEnd([5, 2], -2.7)], table)
    compare(lambda v, t: [t.PadEnd([3], "pad")], np.array(["a"]))
    compare(lambda v, t: [t.Slice([2, 0], slice(3, 0, -2)), t.Slice(..., -1)], table)


@pytest.mark.parametrize(
    "make",
    [
        lambda v: v.RandomResizedCrop(8),
        lambda v: v.RandomResizedCrop(8, scale=(0.5, 2), ratio=(0.3, 1.1), max_attempts=2),
        lambda v: v.RandomCrop((50, 30), padding=(4, 2), pad_if_needed=True, padding_mode=v.Border.REFLECT),
        lambda v: v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
    ],
)
def test_random_transforms_have_the_same_distribution(make):
    image = np.dstack([*np.indices((40, 60)) * 4, np.full((40, 60), 90)]).astype(np.uint8)
    their_dataset.config.set_seed(3)
    rows = (
        their_dataset.NumpySlicesDataset({"x": image[None]})
        .repeat(1500)
        .map(make(their_dataset.vision), "x", num_parallel_workers=1)
    )
    theirs = np.array([row[0] for row in rows.create_tuple_iterator(output_numpy=True)], int)
    row_seed(3)
    ours = np.array([make(vision)(image) for _ in theirs], int)
    row_seed(None)

    def measures(images):
        first, last = images[:, 0, 0], images[:, -1, -1]
        return np.hstack([first, last, last - first]).T

    # Kolmogorov-Smirnov distance: equal distributions pass 0.08 about once in 7,000 tries.
    for our, their in zip(measures(ours), measures(theirs)):
        levels = np.arange(-255, 256)[:, None]
        assert np.abs((our <= levels).mean(axis=1) - (their <= levels).mean(axis=1)).max() < 0.08
