"""Files as cameras and tools really write them, and Decode's options."""

import io
import re
import warnings

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
from mindrecord.dataset import vision
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)


def encode(image, kind, **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def by_pillow(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_upright_turns_as_the_tag_says(kind, tag):
    exif = Image.Exif()
    exif[274] = tag
    file = encode(PIXELS, kind, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    for options in ({}, {"unchanged": True}, {"to_pil": True}):
        np.testing.assert_array_equal(vision.Decode(upright=True, **options)(file), expected)
    cropped = ds.transforms.Compose([vision.Decode(upright=True), vision.Crop((3, 5), 9)])(file)
    np.testing.assert_array_equal(cropped, expected[3:12, 5:14])
    assert vision.Decode()(file).shape == PIXELS.shape


def with_palette(colours):
    image = Image.frombytes("P", (56, 40), (PIXELS[..., 0] % colours).tobytes())
    image.putpalette(PIXELS.ravel()[: 3 * colours].tolist())
    return image


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        *((with_palette(colours), kind) for colours in (3, 200) for kind in ("PNG", "GIF", "BMP")),
        *((Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 200), kind) for kind in ("PNG", "TIFF")),
        *((Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]])).convert(mode), "PNG") for mode in ("RGBA", "LA", "L")),
        *((Image.fromarray(PIXELS).convert(mode), "JPEG") for mode in ("L", "RGB")),
    ],
)
def test_unchanged_keeps_channels_depth_and_indices(image, kind):
    file = encode(image, kind)
    expected = np.asarray(Image.open(io.BytesIO(file)))
    np.testing.assert_array_equal(vision.Decode(unchanged=True)(file), expected, strict=True)
    np.testing.assert_array_equal(vision.Decode(True, unchanged=True)(file), expected)


@pytest.mark.parametrize("progressive", [False, True])
def test_unusual_jpegs_decode_as_in_libjpeg(progressive):
    plain = encode(PIXELS, "JPEG", progressive=progressive)
    files = [plain[:2] + bytes([0xFF, 0xE5, 0, length]) + plain[2:] for length in (0, 1, 2)]
    marked = encode(PIXELS, "JPEG", progressive=progressive, restart_marker_blocks=2)
    second = marked.index(b"\xff\xd1", marked.index(b"\xff\xda")) + 1
    files += [
        marked[:second] + bytes([0xD0 + number]) + marked[second + 1 :] for number in (range(8), [5])[progressive]
    ]
    # Four blocks of luma may as well be one above another. In a unit of three, the blocks are those of 4:4:4.
    frame = re.search(rb"\xff[\xc0\xc2]", plain).start()
    if not progressive:
        files.append(plain[: frame + 5] + b"\0\x60\0\x20\3\1\x14" + plain[frame + 12 :])
    for file in files:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*lacks a part")
            np.testing.assert_array_equal(vision.Decode()(file), by_pillow(file))


@pytest.mark.parametrize("to_pil", [False, True])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_cut_jpeg_is_an_error_that_names_the_option_that_takes_it(to_pil, progressive):
    file = encode(PIXELS, "JPEG", progressive=progressive)[:-200]
    with pytest.raises(RuntimeError, match="allow_truncated=True"):
        vision.Decode(to_pil)(file)
    with pytest.warns(UserWarning, match="lacks a part"):
        pixels = np.asarray(vision.Decode(to_pil, allow_truncated=True)(file))
    # libjpeg smooths a progressive image that is not complete.
    assert np.abs(pixels.astype(int) - by_pillow(file + b"\xff\xd9")).mean() <= 4 * progressive


@pytest.mark.filterwarnings("ignore:.*lacks a part")
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_mutated_jpegs_that_we_take_have_libjpegs_pixels(options):
    whole, dice, taken, differing = encode(PIXELS, "JPEG", **options), np.random.default_rng(1), 0, 0
    data = whole.index(b"\xff\xda") + 14
    for _ in range(300):
        file = bytearray(whole)
        file[dice.integers(data, len(file) - 2)] ^= 1 << dice.integers(8)
        try:
            found, expected = vision.Decode()(file), by_pillow(file)
        except (RuntimeError, OSError):
            continue
        taken, differing = taken + 1, differing + (not np.array_equal(found, expected))
    # Damage can give coefficients so large that libjpeg's own kernels disagree.
    assert taken > 100 > 20 * differing


@pytest.mark.parametrize("operations", [[vision.Decode()], [vision.Decode(True)], [lambda x: x, vision.Decode()]])
def test_an_undecodable_image_is_skipped_like_a_damaged_row(tmp_path, operations):
    good = encode(PIXELS, "JPEG")
    mindrecord.write({"id": range(5), "data": [good, good[:-45], good, b"<html>", good]}, tmp_path / "x")
    source = ds.MindDataset(tmp_path / "x", shuffle=False, on_damage="skip")
    rows = source.map(operations, "data").map(vision.CenterCrop(8), "data").batch(2).create_dict_iterator()
    with pytest.warns(UserWarning, match="2 damaged rows were skipped"):
        assert [batch["id"].tolist() for batch in rows] == [[0, 2], [4]]
    assert [(one.path, one.row) for one in rows.skipped] == [(str(tmp_path / "x"), 1), (str(tmp_path / "x"), 3)]
    with pytest.warns(UserWarning, match="x, row 1 lacks a part"):
        assert len(list(source.take(3).map(vision.Decode(allow_truncated=True), "data"))) == 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("to_pil", [False, True])
def test_deep_grey_is_not_cut_unasked(tmp_path, kind, to_pil):
    depths = PIXELS[..., 0].astype(np.uint16) * 200
    file = encode(depths, kind)
    mindrecord.write({"data": [file]}, tmp_path / "x")
    with pytest.raises(RuntimeError, match="unchanged=True"):
        list(ds.MindDataset(tmp_path / "x", on_damage="skip").map(vision.Decode(to_pil)))
    np.testing.assert_array_equal(vision.Decode(to_pil, to_8_bits=True)(file), np.dstack([depths >> 8] * 3))
