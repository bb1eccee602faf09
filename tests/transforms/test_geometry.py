"""Images that must stay together, fill colours, and the ranges of the policies."""

import io
import math

import mindrecord.dataset as ds
import numpy as np
import pytest
from mindrecord.dataset import transforms, vision
from mindrecord.dataset._runtime.seeds import row_seed
from PIL import Image, ImageOps

IMAGE = np.random.default_rng(0).integers(30, 220, (40, 48, 3), np.uint8)
MOVING = [
    vision.RandomHorizontalFlip(1.0),
    vision.RandomCrop(1),
    vision.RandomResizedCrop(4),
    vision.RandomRotation(30),
    vision.Resize(4),
    vision.RandAugment(),
    transforms.Compose([vision.VerticalFlip()]),
    transforms.RandomApply([vision.HorizontalFlip()], 1.0),
]


@pytest.fixture(autouse=True)
def seeded():
    row_seed(1)
    yield
    row_seed(None)


@pytest.mark.parametrize("transform", MOVING, ids=repr)
def test_boxes_are_not_taken_for_a_picture(transform):
    rows = ds.NumpySlicesDataset({"image": IMAGE[None], "boxes": np.float32([[[15, 2, 11, 10]]])})
    with pytest.raises(RuntimeError, match=r"sizes \[\(40, 48\), \(1, 4\)\]"):
        list(rows.map(transform, ["image", "boxes"]))
    np.testing.assert_array_equal(*transform(IMAGE, IMAGE.copy()))
    with pytest.raises(RuntimeError, match="both arrays"):
        transform(IMAGE, Image.fromarray(IMAGE))


def test_files_of_other_sizes_are_not_cropped_together():
    def encoded(pixels):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    for crop in (vision.RandomCropDecodeResize(4), transforms.Compose([vision.Decode(), vision.RandomCrop(4)])):
        np.testing.assert_array_equal(*crop(encoded(IMAGE), encoded(IMAGE)))
        with pytest.raises(RuntimeError, match="sizes"):
            crop(encoded(IMAGE), encoded(IMAGE[:20]))


def test_random_geometry_leaves_out_what_an_image_and_its_mask_do_differently():
    smooth = transforms.Compose([vision.RandomCropDecodeResize(8), vision.RandomColor(), vision.Resize(4)])
    sharp = vision.RandomResizedCrop(8, interpolation=vision.Inter.NEAREST)
    assert smooth._random_geometry() == sharp._random_geometry() != vision.RandomResizedCrop(9)._random_geometry()
    assert transforms.RandomApply([vision.HorizontalFlip(), len])._random_geometry() == ["HorizontalFlip()"]
    assert vision.RandomHorizontalFlip(1.0)._random_geometry() == vision.RandomResize(4)._random_geometry() == []


@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray])
@pytest.mark.parametrize(
    "make",
    [
        lambda fill: vision.Pad(1, fill),
        lambda fill: vision.RandomCrop((42, 50), 1, fill_value=fill),
        lambda fill: vision.RandomRotation((45, 45), fill_value=fill),
        lambda fill: vision.RandomAffine((45, 45), fill_value=fill),
    ],
)
def test_a_fill_is_red_green_and_blue(kind, make):
    assert np.asarray(make((250, 9, 0))(kind(IMAGE)))[0, 0].tolist() == [250, 9, 0]


def test_a_whole_turn_either_way_is_any_angle():
    assert len({vision.RandomRotation(360)(IMAGE).tobytes() for _ in range(10)}) > 5


def by_the_papers(shear, translation, degrees, bits, threshold):
    """What the geometric and the tonal changes of one magnitude give, by Pillow, which the papers' code uses."""
    image, fill = Image.fromarray(IMAGE), (250, 0, 0)
    pictures = [ImageOps.posterize(image, bits), ImageOps.solarize(image, math.ceil(threshold))]
    for sign in (1, -1):
        across, down = (sign * int(pixels) for pixels in translation)
        maps = [
            (1, sign * shear, 0, 0, 1, 0),
            (1, 0, 0, sign * shear, 1, 0),
            (1, 0, across, 0, 1, 0),
            (1, 0, 0, 0, 1, down),
        ]
        pictures += [image.transform(image.size, Image.Transform.AFFINE, one, fillcolor=fill) for one in maps]
        pictures.append(image.rotate(sign * degrees, fillcolor=fill))
    return np.array(pictures)


@pytest.mark.parametrize(
    ("make", "amounts"),
    [
        (lambda **fill: vision.RandAugment(1, 30, **fill), (0.3, (48 * 150 / 331, 40 * 150 / 331), 30, 4, 0)),
        (
            lambda **fill: vision.RandAugment(1, 5, 9, **fill),
            (0.1875, (30 * 150 / 331, 25 * 150 / 331), 18.75, 6, 95.6),
        ),
        (lambda **fill: vision.TrivialAugmentWide(2, **fill), (0.99, (32, 32), 135, 2, 0)),
    ],
)
def test_a_policy_has_the_papers_ranges(make, amounts):
    policy = make(fill_value=(250, 0, 0))
    found = np.unique([policy(IMAGE) for _ in range(600)], axis=0)
    for number, expected in enumerate(by_the_papers(*amounts)):
        # A position that lies just between two pixels may be rounded either way.
        assert (found == expected).all(-1).mean((1, 2)).max() > 0.93, number
    assert found.std((1, 2)).min() > 0


def test_a_policy_draws_its_changes_evenly():
    policy = vision.RandAugment(1, 30)
    results = [policy(IMAGE) for _ in range(2800)]
    for expected in (IMAGE, vision.AutoContrast()(IMAGE), 255 - IMAGE):
        assert 135 < sum(np.array_equal(result, expected) for result in results) < 265
