import numpy as np
import pytest
from mindrecord.dataset import transforms, vision
from mindrecord.dataset.vision import Border, Inter
from PIL import Image

IMAGE = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, np.float32, np.float64])
def test_normalize_in_either_layout(dtype):
    image = IMAGE.astype(dtype)
    expected = (IMAGE - np.float32(MEAN)) / np.float32(STD)
    assert_same(vision.Normalize(MEAN, STD)(image), expected)
    assert_same(vision.Normalize(MEAN, STD, is_hwc=False)(image.transpose(2, 0, 1)), expected.transpose(2, 0, 1))
    assert_same(transforms.Compose([vision.Normalize(MEAN, STD), vision.HWC2CHW()])(image), expected.transpose(2, 0, 1))
    assert_same(vision.Normalize([1], [2])(image[..., 0]), (IMAGE[..., 0] - np.float32(1)) / 2)


def test_rescale_and_to_tensor():
    assert_same(vision.Rescale(0.5, -1)(IMAGE), IMAGE * np.float32(0.5) - 1)
    assert_same(vision.ToTensor()(IMAGE), IMAGE.transpose(2, 0, 1) * np.float32(1 / 255))
    assert_same(vision.ToTensor(np.float16)(np.full((1, 2), 510.0)), np.float16([[[2, 2]]]))
    assert_same(vision.HWC2CHW()(IMAGE[..., 0]), IMAGE[..., 0])


@pytest.mark.parametrize("mode", list(Border))
def test_pad_is_numpys(mode):
    small = IMAGE[:3, :4]
    expected = np.pad(small, [(2, 9), (11, 0), (0, 0)], mode.value)
    assert_same(vision.Pad((11, 2, 0, 9), padding_mode=mode)(small), expected)
    assert_same(np.asarray(vision.Pad((11, 2, 0, 9), padding_mode=mode)(Image.fromarray(small))), expected)


def test_pad_takes_a_pair_and_a_colour():
    assert vision.Pad((1, 0), (1, 2, 3))(np.zeros((1, 1, 3), np.float32)).tolist() == [[[1, 2, 3], [0] * 3, [1, 2, 3]]]


def test_center_crop_rounds_down_and_pads():
    assert_same(vision.CenterCrop((10, 20))(IMAGE), IMAGE[13:23, 16:36])
    assert vision.CenterCrop((2, 2))(np.uint8([[1, 2, 3]])).tolist() == [[0, 0], [1, 2]]


def test_resize_sizes():
    assert vision.Resize(20)(IMAGE).shape == (20, 28, 3)
    assert vision.Resize(20)(IMAGE.transpose(1, 0, 2)).shape == (28, 20, 3)
    assert vision.Resize((5, 6))(np.stack([IMAGE] * 2)).shape == (2, 5, 6, 3)
    # Exactly 2034, but not in single precision.
    assert vision.Resize(252, Inter.NEAREST)(np.zeros((70, 565), np.uint8)).shape == (252, 2033)


def test_resize_values():
    row = np.uint8([[0, 100, 200, 40]])
    assert vision.Resize((1, 8))(row).tolist() == [[0, 25, 75, 125, 175, 160, 80, 40]]
    assert vision.Resize((1, 2), Inter.NEAREST)(row).tolist() == [[0, 200]]
    assert vision.Resize((1, 1), Inter.AREA)(row).tolist() == [[85]]


@pytest.mark.parametrize("size", [(1, 1), (5, 9), (37, 20), (30, 53), (90, 40), (100, 111)])
def test_pilcubic_is_pillows(size):
    expected = np.asarray(Image.fromarray(IMAGE).resize(size[::-1], Image.Resampling.BICUBIC))
    assert_same(vision.Resize(size, Inter.PILCUBIC)(IMAGE), expected)


def test_a_pil_image_stays_one_until_it_becomes_numbers():
    steps = [vision.ToPIL(), vision.Resize(20, Inter.ANTIALIAS), vision.CenterCrop(16), vision.RandomHorizontalFlip(1)]
    expected = np.asarray(Image.fromarray(IMAGE).resize((28, 20), Image.Resampling.LANCZOS))[2:18, 6:22][:, ::-1]
    assert isinstance(transforms.Compose(steps)(IMAGE), Image.Image)
    assert_same(transforms.Compose([*steps, vision.HWC2CHW()])(IMAGE), expected.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("transform", "value", "message"),
    [
        (vision.RandomCrop(38), IMAGE, r"RandomCrop: the size \(38, 38\) is larger"),
        (vision.Resize(8), np.uint8([1, 2]), "put Decode first"),
        (vision.Resize(8), np.array([b"\xff\xd8"]), "put Decode first"),
        (vision.Resize(8), IMAGE[:0], "is empty"),
        (vision.Resize(8), IMAGE.astype(np.int32), "put TypeCast first"),
        (vision.Resize((2**16, 2**16)), IMAGE, "past the limit"),
        (vision.Pad(2**31 - 1), IMAGE, "past the limit"),
        (vision.CenterCrop(2**31 - 1), Image.fromarray(IMAGE), "past the limit"),
        (vision.Normalize(MEAN, STD), IMAGE.transpose(2, 0, 1), "has 53 channels"),
        (vision.RandomColorAdjust(0.4), IMAGE[..., 0], "3 channels"),
        (vision.HWC2CHW(), IMAGE[None], "needs the shape"),
    ],
)
def test_bad_data(transform, value, message):
    with pytest.raises(RuntimeError, match=message):
        transform(value)


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (TypeError, lambda: vision.Resize(2.5)),
        (TypeError, lambda: vision.Resize((1, 2, 3))),
        (TypeError, lambda: vision.Resize(8, 2)),
        (TypeError, lambda: vision.Resize(8)([[1, 2]])),
        (TypeError, lambda: vision.Resize(8, Inter.ANTIALIAS)(IMAGE)),
        (ValueError, lambda: vision.CenterCrop(0)),
        (ValueError, lambda: vision.Normalize([1], [0])),
        (ValueError, lambda: vision.Normalize([1], [256])),
        (ValueError, lambda: vision.Normalize([1, 2], [1])),
        (TypeError, lambda: vision.Normalize(1, 1)),
        (ValueError, lambda: vision.Rescale(1e300, 0)),
        (ValueError, lambda: vision.RandomHorizontalFlip(1.5)),
        (ValueError, lambda: vision.RandomHorizontalFlip(float("nan"))),
        (ValueError, lambda: vision.RandomColorAdjust(hue=0.6)),
        (ValueError, lambda: vision.RandomColorAdjust(brightness=-1)),
        (ValueError, lambda: vision.RandomResizedCrop(8, scale=(1, 0.5))),
        (ValueError, lambda: vision.RandomResizedCrop(8, ratio=(0, 1))),
        (ValueError, lambda: vision.Pad((1, 2, 3))),
        (ValueError, lambda: vision.Pad(1, 256)),
        (TypeError, lambda: vision.Pad(1, padding_mode="edge")),
        (TypeError, lambda: vision.Decode(1)),
        (TypeError, lambda: vision.ToTensor(None)),
        (TypeError, lambda: vision.ToTensor(str)),
    ],
)
def test_bad_arguments(error, make):
    with pytest.raises(error):
        make()
