"""Distributions of the random transforms. The streams are seeded, and each bound is about five standard errors."""

import collections
import threading

import numpy as np
import pytest
from mindrecord.dataset import config, vision
from mindrecord.dataset._runtime.seeds import row_seed
from PIL import Image

DRAWS = 1000


def positions(height, width):
    """Each pixel holds its row and column."""
    return np.dstack([*np.indices((height, width)), np.zeros((height, width))]).astype(np.uint8)


@pytest.fixture(autouse=True)
def seeded():
    row_seed(1)
    yield
    row_seed(None)


@pytest.fixture(params=[np.asarray, Image.fromarray], ids=["array", "pil"])
def sample(request):
    return lambda transform, image, count=DRAWS: np.array([transform(request.param(image)) for _ in range(count)])


@pytest.mark.parametrize("prob", [0, 0.2, 0.5, 1])
def test_flips_are_as_frequent_as_asked(sample, prob):
    flipped = sample(vision.RandomHorizontalFlip(prob), positions(1, 2))[:, 0, 0, 1]
    assert abs(flipped.mean() - prob) <= 5 * (prob * (1 - prob) / DRAWS) ** 0.5


def test_every_crop_is_equally_likely(sample):
    corners = sample(vision.RandomCrop((2, 3)), positions(4, 6))[:, 0, 0, :2]
    counts = collections.Counter(map(tuple, corners.tolist()))
    assert set(counts) == {(y, x) for y in range(3) for x in range(4)}
    assert all(abs(count - DRAWS / 12) < 45 for count in counts.values())


def test_a_short_axis_is_padded_on_both_sides(sample):
    rows = sample(vision.RandomCrop((1, 4), pad_if_needed=True, fill_value=9), np.uint8([[1, 2]]), 60)[:, 0]
    assert set(map(tuple, rows.tolist())) == {(9, 9, 1, 2), (9, 1, 2, 9), (1, 2, 9, 9)}


def test_resized_crops_have_even_area_and_log_even_shape(sample):
    crop = vision.RandomResizedCrop(80, (0.1, 0.4), (0.5, 2), vision.Inter.NEAREST)
    crops = sample(crop, positions(80, 80), 400)
    first, last = crops[:, 0, 0, :2].astype(int), crops[:, -1, -1, :2].astype(int)
    height, width = (last - first + 1).T
    quartiles = [0, 0.25, 0.5, 0.75, 1]
    np.testing.assert_allclose(np.quantile(height * width / 6400, quartiles), np.linspace(0.1, 0.4, 5), atol=0.04)
    np.testing.assert_allclose(np.quantile(np.log2(width / height), quartiles), np.linspace(-1, 1, 5), atol=0.25)
    np.testing.assert_allclose(((first + last) / 2).mean(axis=0), 39.5, atol=3.5)


def test_a_crop_that_never_fits_falls_back_to_the_middle(sample):
    crop = vision.RandomResizedCrop((4, 8), scale=(2, 2), ratio=(1, 2))
    np.testing.assert_array_equal(sample(crop, positions(4, 20), 1)[0], positions(4, 20)[:, 6:14])


@pytest.mark.parametrize(
    ("name", "low", "high"), [("brightness", 80, 240), ("contrast", 130, 190), ("saturation", 130, 190)]
)
def test_colour_factors_are_even(sample, name, low, high):
    # The first pixel's red is 160, and both its grey and the image's are 100.
    image = np.uint8([[[160, 74, 74], [100, 100, 100]]])
    reds = sample(vision.RandomColorAdjust(**{name: 0.5}), image)[:, 0, 0, 0]
    np.testing.assert_allclose(np.quantile(reds, [0, 0.25, 0.5, 0.75, 1]), np.linspace(low, high, 5), rtol=0.06)


def test_hue_turns_both_ways(sample):
    colours = sample(vision.RandomColorAdjust(hue=1 / 6), np.uint8([[[255, 0, 0]]]))[:, 0, 0].astype(int)
    turns = (colours[:, 1] - colours[:, 2]) / 255
    np.testing.assert_allclose(np.quantile(turns, [0, 0.25, 0.5, 0.75, 1]), np.linspace(-1, 1, 5), atol=0.16)


def test_colour_changes_come_in_any_order(sample):
    adjust = vision.RandomColorAdjust(brightness=(2, 2), contrast=(0, 0))
    greys = sample(adjust, np.uint8([[[200] * 3, [0] * 3]]))[:, 0, 0, 0]
    assert set(greys) == {128, 200}
    assert abs((greys == 200).mean() - 0.5) < 0.08


def test_a_float_image_is_adjusted_without_rounding():
    adjust = vision.RandomColorAdjust(brightness=(0.5, 0.5), hue=(1 / 3, 1 / 3))
    np.testing.assert_allclose(adjust(np.float32([[[0.9, 0.1, 0.3]]])), [[[0.15, 0.45, 0.05]]], atol=1e-6)


def test_several_inputs_get_the_same_draws():
    image, mask = vision.RandomCrop(3)(positions(90, 90), positions(90, 90)[..., 0])
    np.testing.assert_array_equal(image[..., 0], mask)


def corners():
    return [vision.RandomCrop(1)(positions(200, 200)).tolist() for _ in range(4)]


def test_a_row_seed_fixes_the_draws_of_its_own_thread():
    expected = corners()
    row_seed(1)
    other = threading.Thread(target=lambda: (row_seed(2), corners()))
    other.start()
    other.join()
    assert corners() == expected != corners()


def test_the_configured_seed_fixes_other_calls():
    row_seed(None)
    config.set_seed(5)
    expected = corners()
    config.set_seed(5)
    assert corners() == expected != corners()
